"""What a log proves of a window that it does not state: how full it got, and where the host compacted."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.anchors import Anchor, Limits, Window
from ..model.session import Session

_LEAST_GROWTH = 2
"""A compaction of a window that has not grown to this many times its base was forced, and shows no trigger."""
_SLACK = 0.05
"""A host decides on its own estimate of the next request, which differs this much from what is then reported."""


class Firing(NamedTuple):
    """An automatic compaction: the trigger lay between these two sizes."""

    passed: int
    reached: int

    def fits(self, trigger: int) -> bool:
        return not outlived(self.passed, trigger) and trigger <= self.reached * (1 + _SLACK / 2)


def outlived(size: int, trigger: int) -> bool:
    """Whether going on from a request of this size refutes a trigger."""
    return size > trigger * (1 + _SLACK)


def passed(session: Session, window: Window) -> int:
    """The largest request of a window that was followed by another."""
    steps, rows = session.steps, session.window_rows(window.number)
    first = steps.count(max(rows.start, _model_since(session, rows.stop - 1)) - 1)
    return max(steps.prompts[first : max(first, steps.count(rows.stop - 1) - 1)], default=0)


def _same(one: Limits, other: Limits) -> bool:
    return (one.model, one.window) == (other.model, other.window)


def _model_since(session: Session, row: int) -> int:
    limits = session.limits_at(row)
    while limits.row > 0 and _same(earlier := session.limits_at(limits.row - 1), limits):
        limits = earlier
    return limits.row


def _firing(session: Session, anchor: Anchor) -> Firing | None:
    if not anchor.number or not anchor.before or anchor.trigger != "auto":
        return None
    window, steps = session.windows[anchor.number - 1], session.steps
    ours = window.trigger or anchor.kind not in ("summary", "server")
    if ours or window.base is None:
        return None
    # A log that starts in mid-session has a first base that is no start.
    following = session.windows[anchor.number].base
    if anchor.before < _LEAST_GROWTH * min(window.base, following or window.base):
        return None
    last = steps.rows[steps.count(anchor.row) - 1]
    stale = anchor.before == session.readings.at(last)  # the host logs no figure of its own for the moment
    unsent = sum(session.table.tokens[row] for row in anchor.shadowed if row > last) if stale else 0
    return Firing(passed(session, window), anchor.before + unsent)


def _firings(session: Session, limits: Limits, settled: dict[int, Firing | None]) -> Iterator[Firing]:
    for anchor in session.anchors:
        if not anchor.number or not _same(session.limits_at(anchor.row), limits):
            continue
        firing = settled[anchor.number] if anchor.number in settled else _firing(session, anchor)
        if anchor.number < len(session.windows) - 1:  # the window that it opened has closed too
            settled[anchor.number] = firing
        if firing:
            yield firing


class Evidence(NamedTuple):
    """Of one model, over the whole session."""

    peak: int
    firings: list[Firing]

    @classmethod
    def of(cls, session: Session, limits: Limits, settled: dict[int, Firing | None]) -> "Evidence":
        """`settled` keeps, from one call to the next, what can no longer change."""
        steps, peak = session.steps, 0
        for span, following in zip(session.limits, [*session.limits[1:], None], strict=False):
            first, stop = steps.count(span.row - 1), steps.count(following.row - 1) if following else len(steps)
            if first < stop and _same(span, limits):
                prompts = steps.prompts[first:stop]
                fullest = steps.rows[first + prompts.index(most := max(prompts))]
                peak = max(peak, most, session.readings.at(fullest) or 0)
        return cls(peak, list(_firings(session, limits, settled)))
