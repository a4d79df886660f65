"""Where the sessions of DSH are, and how to recognise them."""

import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...model.action import Intent
from ...model.anchors import Limits
from ...model.errors import BadInput
from ...model.message import Block, Json, Message, Order, as_text
from ...model.session import Header
from ...reading.reader import Reader, Translator, time_of
from ...reading.walking import entries
from ...storage.scan import Decode
from . import layout
from .policy import stock_policy
from .presence import live_logs


class DshReader(Reader):
    """Finds and reads DSH's logs."""

    name = "dsh"
    title = "DSH"
    shows_presence = True
    not_live = "stopped"

    def roots(self) -> list[Path]:
        moved = os.environ.get("DSH_SESSION_ROOT")
        return [layout.home() / "sessions", *([Path(moved)] if moved else [])]

    def discover(self) -> Iterator[str]:
        for root in self.roots():
            folders = (folder.path for project in entries(root) for folder in entries(project.path))
            yield from (os.path.join(folder, name) for folder in folders if (name := layout.newest_name(folder)))

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        row = rows[-1]
        if row.get("type") == "session" and "createdAt" in row:
            version, subagent = row.get("version"), row.get("origin") == "subagent"
            if not isinstance(version, int) or not 0 <= version <= layout.NEWEST_FORMAT:
                raise BadInput(
                    f"DSH format {version!r} is not one that this ctxtop reads (0 to {layout.NEWEST_FORMAT})"
                )
            identity, cwd, parent = (as_text(row.get(key)) for key in ("id", "cwd", "parentSession"))
            return Header(
                self.name,
                identity,
                cwd,
                version,
                parent,
                subagent,
                bool(row.get("isSeeded") or row.get("seedLength")),
                time_of(row["createdAt"]),
            )
        if "seq" in row and "time" in row and "/" in as_text(row.get("type")):  # its header is damaged
            return Header(self.name, path.parent.name)
        return None

    def first_window(self, header: Header) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(header.id)))

    @property
    def decode(self) -> Decode:
        from .rows import decode

        return decode

    @property
    def translator(self) -> type[Translator]:
        from .translate import DshTranslator

        return DshTranslator

    def message(self, row: Json, part: int, path: Path) -> Message:
        from . import messages

        return messages.message(row, part, path)

    def printed_with_status_1(self, result: str) -> str | None:
        printed, _, status = result.rpartition("\n")
        exited = status in ("[exit code: 1]", "[Command finished with exit code 1]")
        return printed.removeprefix("(no output)") if exited else None

    def order(self, message: Message, call: Block | None) -> Order:
        from . import orders

        return orders.order(message, call)

    def intent(self, call: Block) -> Intent:
        from . import tools

        return tools.intent(call)

    def current(self, path: Path) -> Path:
        version = layout.format_of(path)
        latest = layout.newest(path.parent) if version is not None else None
        return latest if latest and (layout.format_of(latest) != version or not path.exists()) else path

    def warnings(self, path: Path) -> list[str]:
        newer = [name for version, name in layout.generations(path.parent).items() if version > layout.NEWEST_FORMAT]
        return [f"{name} is in a newer format than ctxtop reads, so this may be out of date" for name in newer]

    def text_tokens(self, text: str) -> int:
        from . import tokens

        return tokens.text_tokens(text)

    def live(self, paths: Sequence[Path]) -> set[Path]:
        """By its lock, or by the word of our plugin, which also reaches into a container."""
        return live_logs(paths) if paths else set()

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        policy = stock_policy(header.format)
        return policy.trigger(window, limits.output) if policy else window * 4 // 5
