"""Where the sessions of Claude Code are, and how to recognise them."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from ...model.action import Intent
from ...model.anchors import Limits
from ...model.message import Block, Json, Message, Order, as_object, as_text
from ...model.session import Header, Session, TurnState
from ...reading.locks import recently_written
from ...reading.reader import Reader, Setting, label_of
from . import layout, messages, rows, tools
from .processes import open_sessions
from .settings import Settings, unextended_window, usual_trigger
from .translate import ClaudeTranslator

_HELPERS = ("agent-acompact-", "agent-aprompt_suggestion-")
"""Claude Code's own calls aside, which it logs as if they were subagents."""


class ClaudeReader(Reader):
    """Finds and reads Claude Code's logs."""

    name = "claude-code"
    title = "Claude Code"
    translator = ClaudeTranslator
    decode = staticmethod(rows.decode)
    text_elsewhere = rows.SPILL_MARK.encode()
    records_beside = True

    def roots(self) -> list[Path]:
        return [layout.home() / "projects"]

    def discover(self) -> Iterator[Path]:
        for root in self.roots():
            for pattern in ("*/*.jsonl", "*/*/subagents/**/agent-*.jsonl"):
                yield from (path for path in root.glob(pattern) if not path.name.startswith(_HELPERS))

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
        return messages.spill_folder(path)

    def message(self, row: Json, part: int, path: Path) -> Message:
        return messages.message(row, part, path)

    def intent(self, call: Block) -> Intent:
        return tools.intent(call)

    def order(self, message: Message, call: Block | None) -> Order:
        return messages.order_in(message)

    def live(self, paths: Sequence[Path]) -> set[Path]:
        open_in = cache(open_sessions)

        def is_live(path: Path) -> bool:
            home, parent = layout.home_of(path), layout.parent_folder(path)
            running = open_in(home) if home else None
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
