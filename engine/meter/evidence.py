"""What a log proves of a window that it does not state: how full it got, and where the host compacted."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.anchors import Anchor, Limits, Window
from ..model.session import Session

_LEAST_GROWTH = 2
"""A compaction of a window that has not grown to this many times its base was forced, and shows no trigger."""
_SLACK = 0.05
"""A host decides on its own estimate of the next request, which differs this much from what is then reported."""
_RUN = 2048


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


class Evidence(NamedTuple):
    """Of one model, over the whole session."""

    peak: int
    firings: list[Firing]


class Witness:
    """Gathers the evidence of one session as it grows, and remembers what lies before its last two windows."""

    def __init__(self) -> None:
        self._firings: dict[int, tuple[Limits, Firing | None]] = {}
        """An anchor's number -> the model that it compacted, and what it shows."""
        self._fullest: dict[tuple[int, int], int] = {}
        """A run of steps -> the first of them with the largest request."""

    def evidence(self, session: Session, limits: Limits) -> Evidence:
        steps, peak = session.steps, 0
        for span, following in zip(session.limits, [*session.limits[1:], None], strict=False):
            first, stop = steps.count(span.row - 1), steps.count(following.row - 1) if following else len(steps)
            if first < stop and _same(span, limits):
                step = max(self._fullest_of_runs(session, first, stop), key=steps.prompts.__getitem__)
                peak = max(peak, steps.prompts[step], session.readings.at(steps.rows[step]) or 0)
        shown = (self._shown_by(session, anchor, anchor.number) for anchor in session.anchors if anchor.number)
        return Evidence(peak, [firing for model, firing in shown if firing and _same(model, limits)])

    def _fullest_of_runs(self, session: Session, first: int, stop: int) -> Iterator[int]:
        settled = session.steps.count(session.windows[-2:][0].start)
        for start in range(first, stop, _RUN):
            run = start, min(start + _RUN, stop)
            if (step := self._fullest.get(run)) is None:
                prompts = session.steps.prompts[slice(*run)]
                step = start + prompts.index(max(prompts))
                if run[1] <= settled:
                    self._fullest[run] = step
            yield step

    def _shown_by(self, session: Session, anchor: Anchor, number: int) -> tuple[Limits, Firing | None]:
        if (shown := self._firings.get(number)) is None:
            shown = session.limits_at(anchor.row), _firing(session, anchor)
            if number < len(session.windows) - 1:  # the window that it opened has closed too
                self._firings[number] = shown
        return shown
