"""The Python side of Claude Code's mod, which starts it as `python -m`."""

import re
import time
from collections.abc import Generator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ...control.open_session import OpenSession
from ...control.resident import Conversation, Pipe, serve
from ...control.room import Incoming
from ...meter.gauge import Reported
from ...model.abilities import Abilities
from ...model.message import Json
from ...model.session import Session
from ...strategies.strategy import Strategy
from . import forks, layout
from .foresight import foreseen
from .live_view import LAG_SECONDS, POLL_SECONDS, LiveView
from .port import ModPort
from .reader import ClaudeReader
from .reports import reported


def _has_messages(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return any(b'"parentUuid"' in line for line in file)
    return False


class ClaudePipe(Pipe):
    """mod.mjs."""

    reader = ClaudeReader()
    watches_mail = False

    def abilities(self, event: Json) -> Abilities:
        return layout.SUBAGENT_ABILITIES if layout.parent_folder(Path(event["log"])) else layout.ABILITIES

    def log_of(self, event: Json) -> Path:
        """A fork's log may be written only with its first prompt. Until then it lacks just what its origin does."""
        path, deadline = Path(event["log"]), time.monotonic() + LAG_SECONDS / 2
        copied = event.get("copied")
        if copied and event["event"] == "step" and not _has_messages(path):
            forks.inherit(path, origin := forks.origin_of(path, copied))
            return origin or path
        is_needed = event["event"] == "tool" or (copied and event["event"] == "now")
        while is_needed and not _has_messages(path) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        return path

    @contextmanager
    def viewing(self, event: Json, opened: OpenSession) -> Generator[None]:
        log = opened.log
        if event.get("copied") and log.path == Path(event["log"]) and not log.records.path.exists():
            parent = log.header.parent
            origin = self.find(log.path, parent) if parent else forks.origin_of(log.path, event["copied"])
            forks.inherit(log.path, origin, parent=parent)
            opened.refresh(relocate=False)
        (view := LiveView(event, opened)).catch_up()
        with foreseen(opened, rows) if (rows := view.rows_ahead(event)) else nullcontext():
            yield

    def port(self, conversation: Conversation, opened: OpenSession) -> ModPort:
        return ModPort(conversation, opened)

    def find(self, beside: Path, session_id: str) -> Path | None:
        project = (layout.parent_folder(beside) or beside).parent
        return project / f"{session_id}.jsonl" if re.fullmatch(r"[\w-]+", session_id) else None

    def reported(self, event: Json, session: Session, incoming: Incoming) -> Reported:
        return reported(event["settings"], session)

    def resets_early(self, strategy: Strategy) -> bool:
        return False


if __name__ == "__main__":
    serve(ClaudePipe())
