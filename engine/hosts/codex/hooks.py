"""What our hooks have in common: the port that they act through, and the one message that each can add."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import asdict

from ...control.open_session import OpenSession
from ...control.port import Addition, Port
from ...model.errors import Refused
from ...model.record import Record
from ...model.session import Session
from . import layout


class RecordPort(Port):
    """Stores records in ctxtop's own file, which needs nothing of Codex."""

    tool_names = layout.TOOL_NAMES
    most_result_bytes = 9000
    """Codex cuts the middle out of more than 10,000 bytes, for a model that is not in its catalogue."""

    def __init__(self, opened: OpenSession) -> None:
        self.opened = opened

    def store(self, record: Record) -> None:
        self.opened.log.records.store(self.opened.log.session, record)
        self.opened.refresh(relocate=False)

    def expect(self, text: str, record: Record) -> None:
        self.opened.log.records.expect(self.opened.log.session, (text, record))


class HookPort(RecordPort):
    """Holds a message that the operator asked for until the hook answers."""

    asked: Addition | None = None

    def add(self, addition: Addition) -> None:
        if self.asked:
            raise Refused("another request went with this step; ask again")
        self.asked = addition


def unsent_checkpoint(home: Path, session: Session) -> str:
    """The text of a handoff that emptied the window and was then cut short. Its record is stored already."""
    path = layout.unsent_checkpoint(home, session.header.id)
    with suppress(FileNotFoundError):
        if session.anchors and session.anchors[-1].taskless and session.windows[-1].base is None:
            return path.read_bytes().decode()
        path.unlink()
    return ""


def joined(additions: Sequence[Addition]) -> Addition:
    """Codex makes one message of all that a hook adds."""
    fields = {name: value for each in additions for name, value in asdict(each.record).items() if value}
    return Addition("\n\n".join(each.text for each in additions), Record(**fields))
