"""What the operator is told as a session goes on: thresholds, resets, failed attempts and changes of attention."""

from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..model.anchors import Anchor
from ..model.session import Header
from ..model.text import one_line, plural, short
from ..reading.actions import title_of
from ..reading.log import Log
from ..recall.attention import Attention, Standing, standing_of, time_at, turn_of
from .open_session import OpenSession

_MOST_ANCHORS = 3
_ALARM_PERCENT = 75
NewsKind = Literal["threshold", "reset", "failed-attempt", "attention", "finished"]


class News(Struct, frozen=True):
    """One thing that happened in one session."""

    kind: NewsKind
    text: str
    urgent: bool
    """Whether it is worth a bell."""
    time: float
    header: Header
    title: str
    path: Path
    attention: Attention | None = None
    """Of the kind `attention`: what is needed now, or None if nothing is any more."""
    percent: int | None = None
    anchor: Anchor | None = None


def _news(log: Log, kind: NewsKind, text: str, urgent: bool, row: int) -> News:
    return News(kind, text, urgent, time_at(log, row), log.header, title_of(log), log.path)


class Announcer:
    """Tells each thing once, merged on a jump. The first look gives only a present need, and what is after `since`."""

    def __init__(self, since: float | None = None) -> None:
        self._since = since
        self._told: tuple[int, set[int], int] | None = None
        """The window, the thresholds told of in it, and the number of anchors."""
        self._looked: object = None
        self._standing: Standing | None = None
        self._attention: Attention | None = None

    def news(self, opened: OpenSession, live: bool) -> list[News]:
        log = opened.log
        looked, self._looked = self._looked, (log.modified, log.session.last_row, turn_of(log, live))
        changes = () if looked == self._looked else self._of_standing(log, standing_of(log, live))
        return [*self._of_windows(opened), *changes]

    def _is_new(self, log: Log, row: int) -> bool:
        return self._since is not None and row >= log.session.inherited and time_at(log, row) >= self._since

    def _before(self, opened: OpenSession, settled: int) -> tuple[int, set[int], int]:
        log, session = opened.log, opened.log.session
        steps, window = session.steps.rows, session.windows[-1]
        old = bisect_left(steps, True, key=lambda row: self._is_new(log, row))
        row = steps[old] - 1 if old < len(steps) else session.last_row
        seen = bisect_left(session.anchors, True, hi=settled, key=lambda anchor: self._is_new(log, anchor.row))
        return window.number, set(opened.gauge().crossed(window, row) if row >= window.start else ()), seen

    def _of_windows(self, opened: OpenSession) -> Iterator[News]:
        log, gauge, session = opened.log, opened.gauge(), opened.log.session
        window = session.windows[-1]
        crossed, settled = set(gauge.crossed(window)), len(session.anchors)
        settled -= bool(settled and session.anchors[-1].status == "open")
        number, told, seen = self._told or self._before(opened, settled)
        told = told if number == window.number else set[int]()
        self._told = (window.number, told | crossed, settled)
        for anchor in [each for each in session.anchors[seen:settled] if each.status != "pruned"][-_MOST_ANCHORS:]:
            if anchor.label:
                text = f"{anchor.label}: {anchor.kind} hid {plural(len(anchor.shadowed), 'message')}."
                yield replace(_news(log, "reset", text, anchor.trigger != "operator", anchor.row), anchor=anchor)
            elif anchor.status == "failed":
                text = f"A {anchor.kind} attempt failed: {one_line(anchor.error, 300)}"
                yield replace(_news(log, "failed-attempt", text, False, anchor.row), anchor=anchor)
        if percent := max(crossed - told, default=0):
            left = short(gauge.meter(session.last_row, []).left)
            text = f"Window {window.number} has used {percent}% of its budget; {left} to the reset."
            yield replace(_news(log, "threshold", text, percent >= _ALARM_PERCENT, session.last_row), percent=percent)

    def _of_standing(self, log: Log, now: Standing) -> Iterator[News]:
        before, needed, attention = self._standing, self._attention, now.attention(log.modified)
        self._standing, self._attention = now, attention
        moved = (before.phase, before.row) != (now.phase, now.row) if before else self._is_new(log, now.row)
        if attention and (attention != needed or (moved and attention != "looping")):
            text = f"{attention.capitalize()}: {now.detail}"
            yield replace(_news(log, "attention", text, True, now.row), attention=attention)
        elif needed and not now.need:
            yield _news(log, "attention", f"No longer {needed}.", False, log.session.last_row)
        # A host can log one ending in several rows.
        if moved and now.phase == "finished" and now.row >= 0 and not log.header.subagent:
            order = next(log.session.on_branch(log.session.orders), -1)
            if not before or before.phase != "finished" or order > before.row:
                yield _news(log, "finished", "Finished.", False, now.row)
