"""What the operator is looking at, and the rows, lines and text that follow from it. Reads the log."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from ..engine.control.open_session import OpenSession
from ..engine.meter.snapshot import Snapshot
from ..engine.model.errors import BadInput
from ..engine.model.session import Session
from ..engine.model.table import Fate
from ..engine.model.text import plural
from ..engine.reading.log import Log
from ..engine.recall.export import heading
from ..engine.recall.query import Hit, Query
from ..widgets.entries import Event
from ..widgets.page import Mark, Page

_MOST_HIGHLIGHTS = 2000


class Search:
    """Its hits grow while it runs."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.hits: dict[int, Hit] = {}
        self.rows: list[int] = []
        self.done = 0.0
        self.cancelled = False

    @property
    def running(self) -> bool:
        return self.done < 1 and not self.cancelled


class Scope(Struct, frozen=True):
    """Which rows the history lists. At most one of the first four is set."""

    window: int | None = None
    anchor: int | None = None
    search: Search | None = None
    in_context: bool = False
    everything: bool = False
    by_size: bool = False
    highlight: str = ""
    at: int | None = None
    """The row that was travelled to."""

    @property
    def query(self) -> Query | None:
        return self.search.query if self.search else Query(self.highlight) if self.highlight else None

    @property
    def is_whole(self) -> bool:
        return self.window is None and self.anchor is None and self.search is None and not self.in_context

    def title(self, snapshot: Snapshot, count: int) -> str:
        parts = ["History"]
        if self.search:
            state = f", {self.search.done:.0%}" if self.search.running else ", stopped" * (self.search.done < 1)
            parts = [f"Search “{self.search.query.text}”", plural(count, "hit") + state]
        elif self.in_context:
            parts = ["In context" if snapshot.at is None else f"In context at #{snapshot.at}"]
        elif self.window:
            parts.append(f"window {self.window}")
        elif self.anchor is not None and self.anchor < len(snapshot.anchors):
            parts.append(f"hidden by {snapshot.anchors[self.anchor].label or 'a prune'}")
        return " · ".join(parts + ["all events"] * self.everything + ["largest first"] * self.by_size)


def listed_rows(opened: OpenSession, scope: Scope, snapshot: Snapshot) -> Sequence[int]:
    session = opened.log.session
    rows: Sequence[int]
    if scope.search:
        rows = scope.search.rows.copy()
    elif scope.in_context:
        rows = snapshot.surface
    elif scope.anchor is not None:
        rows = session.anchors[scope.anchor].shadowed
    else:
        stretch = session.window_rows(scope.window) if scope.window else range(len(session.fate))
        first, stop = (bisect_left(session.messages, end) for end in (stretch.start, stretch.stop))
        rows = stretch if scope.everything else session.messages[first:stop]
    return sorted(rows, key=opened.sizes.of, reverse=True) if scope.by_size else rows


def describe_row(opened: OpenSession, row: int, scope: Scope, text: str | None) -> Event:
    """Reads nothing. `text` is the row's preview, or None while it has not been read."""
    session = opened.log.session
    hit = scope.search.hits.get(row) if scope.search else None
    said = (hit.excerpt, hit.span) if hit else ("…" if text is None else text, None)
    return Event(
        session.name(row), session.role(row), session.state(row), session.hidden_by(row), opened.sizes.of(row), *said
    )


def preview(log: Log, row: int) -> str:
    message = log.message(row)
    return f"{message.event}  {message.preview(120)}" if log.session.fate[row] == Fate.LOG_ONLY else message.preview()


class Reading(NamedTuple):
    row: int
    title: str
    hint: str
    page: Page


def anchor_behind(session: Session, row: int) -> int | None:
    """The index of the anchor that this row is a checkpoint of."""
    index = session.anchor_at(session.row_at(session.table.seq[row]))
    return index if index >= 0 and row in session.anchors[index].checkpoints and session.anchors[index].number else None


def replacement(session: Session, row: int) -> int | None:
    anchor = session.shadowed_by(row)
    return anchor.checkpoints[-1] if anchor and anchor.checkpoints else None


def read(opened: OpenSession, row: int, width: int, query: Query | None) -> Reading:
    """The message, then whatever explains it: the full original, or what took its place."""
    log, session = opened.log, opened.log.session
    text, original, successor = log.message(row).text, session.original(row), replacement(session, row)
    marks: list[Mark] = []
    try:
        marks += (
            [(*span, "match bold underline") for span in islice(query.spans(text), _MOST_HIGHLIGHTS)] if query else []
        )
    except BadInput:  # too slow on this text; the search itself has said so
        marks = []
    sections = [("the full original", original)] if original != row else []
    if successor is not None:
        label = session.hidden_by(row) if session.state(row) == "hidden" else None
        sections.append((f"replaced by {label}'s checkpoint" if label else "shortened to", successor))
    for name, other in sections:
        rule = f"── {name}, #{session.name(other)} ──"
        marks.append((len(text) + 2, len(text) + 2 + len(rule), "summary bold"))
        text += f"\n\n{rule}\n{log.message(other).text}"
    is_message = session.fate[row] != Fate.LOG_ONLY
    tokens = f" · {'' if opened.sizes.exact else '≈'}{opened.sizes.total([row]):,} tokens" if is_message else ""
    hints = {
        "enter what it hid": anchor_behind(session, row) is not None,
        "enter original": original != row,
        "r replacement": successor is not None,
        "b bring back": is_message and session.fate[row] != Fate.VISIBLE,
        "y copy": True,
    }
    page = Page.of((row, query), text, width, marks)
    return Reading(row, heading(log, row) + tokens, " · ".join(filter(hints.get, hints)), page)
