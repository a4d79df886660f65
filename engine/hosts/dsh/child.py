"""The Python side of DSH's plugin, which starts it as `python -m`."""

from collections.abc import Mapping
from pathlib import Path

from ...control.open_session import OpenSession
from ...control.port import Addition, Checkpoint
from ...control.resident import Conversation, Pipe, serve
from ...control.room import Incoming
from ...meter.gauge import Reported
from ...model.abilities import Abilities
from ...model.message import Json
from ...model.record import Record
from ...model.session import Session
from . import layout
from .policy import reported
from .reader import DshReader
from .transaction import TransactionPort


class PluginPort(TransactionPort):
    """Has the plugin do each thing, inside the running DSH."""

    def __init__(self, conversation: Conversation) -> None:
        self._do, self._idle = conversation.do, conversation.event.get("turn") is None
        self.tool_names: Mapping[str, str] = conversation.event.get("toolNames", {})

    def begin(self, window_id: str, record: Record) -> None:
        self._do("begin", compactionId=window_id, record=record)

    def commit(self, seqs: list[int], checkpoint: Checkpoint) -> None:
        self._do("commit", seqs=seqs, text=checkpoint.text, record=checkpoint.record, route=checkpoint.route)

    def abort(self, error: str) -> None:
        self._do("close", error=error)

    def ask_model(self, prompt: str, options: Json) -> str:
        return self._do("askModel", prompt=prompt, options=options)

    def summarise(self, seqs: list[int]) -> str:
        return self._do("summarise", seqs=seqs)

    def compact(self, seqs: list[int], record: Record, usual: bool) -> bool:
        """An idle DSH can only compact up to its last message."""
        if self._idle and not usual:
            return False
        self.store(record)
        self._do("compact", seqs=seqs)
        return True

    def edit(self, seq: int, text: str) -> None:
        self._do("edit", seq=seq, text=text)

    def put_back(self, seq: int, earlier: int, text: str) -> None:
        self._do("edit", seq=seq, earlier=earlier)

    def add(self, addition: Addition) -> None:
        self._do("append", message=addition)

    def store(self, record: Record) -> None:
        self._do("store", record=record)


class DshPipe(Pipe):
    """plugin.mjs."""

    reader = DshReader()

    def abilities(self, event: Json) -> Abilities:
        return layout.abilities_of(event["settings"]["format"])

    def port(self, conversation: Conversation, opened: OpenSession) -> PluginPort:
        return PluginPort(conversation)

    def find(self, beside: Path, session_id: str) -> Path | None:
        return layout.find(beside, session_id)

    def reported(self, event: Json, session: Session, incoming: Incoming) -> Reported:
        return reported(event["settings"], session, incoming.window, incoming.output)

    def takes_records(self, session: Session) -> bool:
        """A record that lands after a subagent's last turn would make its run read as aborted."""
        return session.working or not session.header.subagent


if __name__ == "__main__":
    serve(DshPipe())
