"""Where the sessions of Claude Code are, and how to recognise them."""

from collections.abc import Iterator
from pathlib import Path

from ...model.action import Intent
from ...model.message import Block, Json, Message, as_text
from ...model.session import Header
from ...reading.reader import Reader, home_from, label_of
from . import rows, tools
from .translate import ClaudeTranslator


class ClaudeReader(Reader):
    """Finds and reads Claude Code's logs."""

    name = "claude-code"
    title = "Claude Code"
    translator = ClaudeTranslator
    decode = staticmethod(rows.decode)

    def roots(self) -> list[Path]:
        return [home_from("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"]

    def discover(self) -> Iterator[Path]:
        for root in self.roots():
            yield from root.glob("*/*.jsonl")
            yield from root.glob("*/*/subagents/agent-*.jsonl")

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        row = rows[-1]
        if "parentUuid" not in row or "sessionId" not in row:
            return None
        session, cwd = label_of(row["sessionId"]), as_text(row.get("cwd"))
        if row.get("isSidechain"):
            return Header(self.name, path.stem, cwd, parent=session, subagent=True)
        # A resumed session can begin with rows that still bear the old id; its file has the new one.
        return Header(self.name, path.stem if len(path.stem) == 36 and path.stem.count("-") == 4 else session, cwd)

    def message(self, row: Json, part: int, path: Path) -> Message:
        return rows.message(row)

    def intent(self, call: Block) -> Intent:
        return tools.intent(call)
