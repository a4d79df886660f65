"""The rows that the history lists, and a line for each that is in or near view."""

import re
import time
from bisect import bisect_left
from collections.abc import Sequence

from ...engine.control.open_session import OpenSession
from ...engine.meter.snapshot import Snapshot
from ...engine.model.action import Intent
from ...engine.model.session import Session
from ...engine.model.table import Fate, Kind
from ...engine.model.text import one_line, plural
from ...engine.reading.actions import action_behind, has_failed
from ...engine.reading.log import Log
from ...widgets.history import Call, Gist, HistoryLine, HistoryList
from .search import RunningSearch
from .view import Scope, View

_MARGIN = 16
_IN_VIEW_SECONDS, _MARGIN_SECONDS = 0.03, 0.003
_UNREAD = Gist("…")


def relative(text: str, folder: str) -> str:
    """Paths in the session's folder without that folder."""
    folder = folder.rstrip("/\\")
    if len(folder) < 2:
        return text
    inside = rf"(?<![\w./\\-]){re.escape(folder)}(?:[/\\](?=[\w.])|([/\\]?)(?![\w.-]))"
    return re.sub(inside, lambda found: "" if found[1] is None else ".", text.removeprefix(f"cd {folder} && "))


def call_of(log: Log, tool: str, intent: Intent, arguments: str = "") -> Call:
    target = one_line(relative((intent.target or arguments)[:2000], log.header.cwd))
    name = tool.rpartition(f"{intent.server}__")[2] if intent.server else tool
    on_files = intent.verb in ("read", "edit", "write")
    paths = tuple(one_line(relative(path, log.header.cwd), 1000) for path in intent.paths if on_files)
    return Call(
        f"{intent.server}:{name}" if intent.server else name,
        "" if intent.verb == "other" else intent.verb,
        target,
        paths,
    )


def standing(session: Session, row: int) -> str:
    if session.fate[row] == Fate.UNSENT:
        return "never sent"
    return session.state(row) if session.state(row) == "pruned" else session.describe(row)


def gist_of(log: Log, row: int) -> Gist:
    session, message = log.session, log.message(row)
    if session.fate[row] == Fate.LOG_ONLY:
        return Gist(f"{message.event}  {message.preview(120)}", time=message.time)
    texts = [block.text for block in message.blocks[:20] if block.type in ("text", "media")]
    is_result = session.table.kind[row] == Kind.RESULT
    said = " ".join(one_line(log.reader.printed(text) if is_result else text) for text in texts).strip()
    said = relative(said, log.header.cwd) if is_result else said
    calls = [call_of(log, call.tool, log.reader.intent(call), call.text) for call in message.calls[:6]]
    failed = message.failed
    if not calls and message.answers and (action := action_behind(log, row)):
        calls, failed = [call_of(log, action.tool, action.intent)], has_failed(log, action.intent, message)
    thought = "" if said or calls else one_line(" ".join(block.text[:1000] for block in message.blocks)) or "(no text)"
    return Gist(said or thought, tuple(calls), failed, message.time, bool(thought))


def listed_rows(opened: OpenSession, scope: Scope, snapshot: Snapshot, search: RunningSearch | None) -> Sequence[int]:
    session = opened.log.session
    rows: Sequence[int]
    if search:  # it may have read further than the feed has
        rows = search.rows[: bisect_left(search.rows, len(session.fate))]
    elif scope.in_context:
        rows = snapshot.surface
    elif scope.anchor is not None:
        rows = session.anchors[scope.anchor].shadowed[:]
    else:
        within = session.window_rows(scope.window) if scope.window else range(len(session.fate))
        first, stop = (bisect_left(session.messages, end) for end in (within.start, within.stop))
        rows = within if scope.everything else session.messages[first:stop]
    return sorted(rows, key=lambda row: opened.sizes.of(row, scope.at), reverse=True) if scope.by_size else rows


def _title(session: Session, scope: Scope, count: int, search: RunningSearch | None) -> str:
    parts = ["History"]
    if search and scope.search:
        state = f", {search.done:.0%}" if search.running else ", stopped" * (search.done < 1)
        parts = [f"Search “{scope.search.query.text}”", plural(count, "hit") + state]
    elif scope.in_context:
        parts = ["In context" if scope.at is None else f"In context at #{session.table.seq[max(0, scope.at)]}"]
    elif scope.window:
        parts.append(f"window {scope.window}")
    elif scope.anchor is not None:
        parts.append(f"hidden by {session.anchors[scope.anchor].label or 'a prune'}")
    return " · ".join(parts + ["all events"] * scope.everything + ["largest first"] * scope.by_size)


class HistoryBuilder:
    """Remembers what it read for the lines near view, so that scrolling reads only the new ones."""

    def __init__(self, opened: OpenSession) -> None:
        self._opened = opened
        self._gists: dict[int, Gist] = {}
        self.unfinished = False
        """Whether the last list has lines that there was no time to read."""

    def build(self, rows: Sequence[int], top: int, view: View, search: RunningSearch | None) -> HistoryList:
        """Lines are read from the middle of the pane outwards, for as long as there is time."""
        log, top = self._opened.log, max(0, min(top, len(rows) - view.height))
        places, middle = range(len(rows))[max(0, top - _MARGIN) : top + view.height + _MARGIN], top + view.height // 2
        near, began = [rows[at] for at in sorted(places, key=lambda at: abs(at - middle))], time.monotonic()
        gists = self._gists = {row: self._gists[row] for row in near if row in self._gists}
        for rank, row in enumerate(near):
            seconds = _IN_VIEW_SECONDS if rank <= view.height else _MARGIN_SECONDS
            if row not in gists and time.monotonic() - began < seconds:
                gists[row] = gist_of(log, row)
        self.unfinished = len(gists) < len(near)
        lines = {row: self._line(row, view.scope.at, search) for row in near}
        name_width = 1 + max([len(str(log.session.events)), *(len(line.name) for line in lines.values())])
        empty = "No messages here." if search is None else "" if search.running else search.error or "No match."
        title = _title(log.session, view.scope, len(rows), search)
        return HistoryList(title, rows, lines, name_width, view.scope.by_size, empty)

    def _line(self, row: int, at: int | None, search: RunningSearch | None) -> HistoryLine:
        session, gist = self._opened.log.session, self._gists.get(row, _UNREAD)
        if search and (hit := search.hits.get(row)):
            gist = gist._replace(text=hit.excerpt, match=hit.span)
        tokens = None if session.fate[row] == Fate.LOG_ONLY else self._opened.sizes.of(row, at)
        return HistoryLine(
            session.name(row), session.role(row), standing(session, row), tokens, row < session.inherited, gist
        )
