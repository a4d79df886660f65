import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...message import Json, Message, as_text
from ...session import Header
from ..base import Host, home_from, label_of
from . import rows
from .translate import Translator

if TYPE_CHECKING:
    from ...control.channel import Channel
    from ...log import Log


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    translator = Translator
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

    def channel(self, log: "Log") -> "Channel":
        from ...control.channel import ReadOnly

        stopped = shlex.join(["claude", "-p", "--resume", log.header.parent or log.header.id, "/compact"])
        instead = {
            "compact": f"Type /compact in Claude Code, or for a stopped session run in its folder: {stopped}",
            "handoff": "Type /clear in Claude Code and paste the handoff text.",
        }
        return ReadOnly("Claude Code offers no way into a running session", instead)
