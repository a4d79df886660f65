"""Where the sessions of Claude Code are, and how to recognise them."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ...model.action import Intent
from ...model.anchors import Limits
from ...model.message import Block, Json, Message, Order, as_object, as_text
from ...model.session import Header, Session, TurnState
from ...reading.locks import recently_written
from ...reading.reader import Reader, Setting, Translator, label_of
from ...reading.walking import entries, entries_under
from ...storage.scan import Decode
from . import layout
from .processes import open_sessions
from .settings import Settings, unextended_window, usual_trigger

_HELPERS = ("agent-acompact-", "agent-aprompt_suggestion-")
"""Claude Code's own calls aside, which it logs as if they were subagents."""


class ClaudeReader(Reader):
    """Finds and reads Claude Code's logs."""

    name = "claude-code"
    title = "Claude Code"
    shows_presence = True
    text_elsewhere = layout.SPILL_MARK.encode()
    records_beside = True

    def roots(self) -> list[Path]:
        return [layout.home() / "projects"]

    def discover(self) -> Iterator[str]:
        for entry in (entry for root in self.roots() for project in entries(root) for entry in entries(project.path)):
            if entry.name.endswith(".jsonl"):
                found = [entry]
            else:
                below = entries_under(os.path.join(entry.path, "subagents"))
                found = (each for each in below if each.name.startswith("agent-") and each.name.endswith(".jsonl"))
            yield from (each.path for each in found if not each.name.startswith(_HELPERS))

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        row = rows[-1]
        if "parentUuid" not in row or "sessionId" not in row:
            return None
        session, cwd = label_of(row["sessionId"]), as_text(row.get("cwd"))
        if row.get("isSidechain"):
            return Header(self.name, path.stem, cwd, parent=session, subagent=True)
        # A resumed session can begin with rows that still bear the old id; its file has the new one.
        session = path.stem if len(path.stem) == 36 and path.stem.count("-") == 4 else session
        parent = label_of(as_object(row.get("forkedFrom")).get("sessionId"))
        return Header(self.name, session, cwd, parent=parent, fork=bool(parent))

    def side_folder(self, path: Path) -> Path:
        from . import messages

        return messages.spill_folder(path)

    @property
    def decode(self) -> Decode:
        from .rows import decode

        return decode

    @property
    def translator(self) -> type[Translator]:
        from .translate import ClaudeTranslator

        return ClaudeTranslator

    def message(self, row: Json, part: int, path: Path) -> Message:
        from . import messages

        return messages.message(row, part, path)

    def intent(self, call: Block) -> Intent:
        from . import tools

        return tools.intent(call)

    def printed_with_status_1(self, result: str) -> str | None:
        status, _, printed = result.partition("\n")
        return printed if status == "Exit code 1" else None

    def order(self, message: Message, call: Block | None) -> Order:
        from . import messages

        return messages.order_in(message)

    def live(self, paths: Sequence[Path]) -> set[Path]:
        open_in, homes = cache(open_sessions), dict[tuple[str, Path | None], Path | None]()

        def is_live(path: Path) -> bool:
            parent = layout.parent_folder(path)
            if (place := (os.path.dirname(path), parent)) not in homes:
                homes[place] = layout.home_of(path)
            running = open_in(home) if (home := homes[place]) else None
            if running is None:
                return recently_written(path)
            return parent.name in running and recently_written(path) if parent else path.stem in running

        return set(filter(is_live, paths))

    def turn_state(self, path: Path, session: Session) -> TurnState:
        home = layout.home_of(path)
        match ((home and open_sessions(home)) or {}).get(path.stem):
            case "busy":
                return "working"
            case "waiting":
                return "waiting"
            case "idle" if session.working:
                return "interrupted"
            case _:
                return session.turn.state

    def own_window(self, path: Path, header: Header, limits: Limits) -> Setting | None:
        home = layout.home_of(path)
        return (home and Settings(home, header.cwd).window(limits.model)) or unextended_window(limits.model)

    def own_trigger(self, path: Path, header: Header, limits: Limits, window: int) -> Setting | None:
        home = layout.home_of(path)
        return home and Settings(home, header.cwd).trigger(window)

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return usual_trigger(window, limits)
