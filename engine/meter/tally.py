"""The meter at one row, shared out among all that the window holds. It reads no text, so it is the same everywhere."""

from collections.abc import Iterable

from msgspec import Struct

from ..model.session import Session
from ..model.table import Kind
from .growth import Growth, divide, growth_at, most_tokens, reply_start
from .pressure import branch_window, last_step, uncounted, used_at

_SYSTEM, _TOOLS, _UNLOGGED = -1, -2, -3
"""Stand for what is no message, among the rows."""
_MOST_MEASURED = 2000
"""Steps, which is more than a real window holds. The messages of older ones are estimated."""
_RATE_STEPS = 100
_MOST_REMEMBERED = 50_000


class Tally(Struct, frozen=True):
    """`counted`, `system`, `tools` and `unlogged` add up to the meter, where it has a figure."""

    used: int | None
    counted: dict[int, int]
    """Message -> its tokens, in the order of the window."""
    waiting: dict[int, int]
    """The same, estimated, for the messages that the host has yet to count."""
    system: int
    tools: int
    unlogged: int
    rate: float
    """Reported tokens for each that we estimate."""


def _spread(sizes: dict[int, int], among: Iterable[int], change: int) -> int:
    """Grow or shrink these in proportion. Returns the part of the change that they could not take."""
    keys = list(among)
    weights = [sizes[key] for key in keys]
    taken = max(change, -sum(weights)) if any(weights) else 0
    if taken:
        sizes.update(zip(keys, divide(sum(weights) + taken, weights), strict=True))
    return change - taken


class Scales:
    """Weighs the messages of one session, and remembers the steps that can no longer change."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._growths: dict[int, Growth] = {}

    def _growth(self, step: int) -> Growth:
        rows = self._session.steps.rows
        if (known := self._growths.get(rows[step])) is None:
            known = growth_at(self._session, step)
            if len(self._growths) > _MOST_REMEMBERED:
                self._growths = {}
            if step < len(rows) - 2:
                self._growths[rows[step]] = known
        return known

    def _carrier(self, item: int, steps: int) -> Growth:
        """Of the request that first held a message, if it is among the first so many."""
        step = self._session.steps.count(item)
        for each in range(step, min(step + 2, steps)):
            growth = self._growth(each)
            if item in growth.sizes or item in growth.reasoning:
                return growth
        return Growth({}, {})

    def on_arrival(self, item: int, rate: float) -> int:
        """What a message took when it was first sent."""
        growth = self._carrier(item, len(self._session.steps))
        return growth.sizes.get(item, round(self._session.table.tokens[item] * rate)) + growth.reasoning.get(item, 0)

    def _rate(self, steps: int) -> float:
        tokens, real, estimated = self._session.table.tokens, 0, 0
        for step in range(max(0, steps - _RATE_STEPS), steps):
            sizes = self._growth(step).sizes
            real, estimated = real + sum(sizes.values()), estimated + sum(map(tokens.__getitem__, sizes))
        # A few small messages are mostly wrapping, so the rate starts at one.
        return (real + 2000) / (estimated + 2000)

    def _measured(self, items: list[int], first: int, steps: int) -> Growth:
        """All that the steps say of these messages. Step `first` opens their window."""
        found, oldest = Growth({}, {}), max(first, steps - _MOST_MEASURED)
        since = self._session.steps.rows[oldest] if oldest < steps else len(self._session.fate)
        kept = [item for item in items[:_MOST_MEASURED] if item < since] if oldest == first else []
        for growth in (*(self._carrier(item, steps) for item in kept), *map(self._growth, range(oldest, steps))):
            found.sizes.update(growth.sizes)
            found.reasoning.update(growth.reasoning)
        return found

    def _fresh(self, step: int, surface: list[int]) -> tuple[dict[int, int], set[int]]:
        """Of the messages since a request: what the host's meter added for some, and those that it left out."""
        session, tokens = self._session, self._session.table.tokens
        row, start = session.steps.rows[step], reply_start(session, step)
        left_out = set(uncounted(session, row, surface))
        reply = [item for item in surface if start <= item <= row and session.table.kind[item] == Kind.ASSISTANT]
        added = {item: tokens[item] for item in surface if item > row and item not in left_out}
        if (output := (session.readings.at(row) or 0) - session.steps.prompts[step]) <= 0:
            return added, left_out.union(reply)
        added.update(zip(reply, divide(output, [tokens[item] for item in reply]), strict=True))
        return added, left_out.difference(reply)

    def tally(self, row: int, surface: list[int]) -> Tally:
        session, tokens, limits = self._session, self._session.table.tokens, self._session.limits_at(row)
        used, step_row = used_at(session, row, surface), last_step(session, row)
        reported = step_row is not None and session.readings.at(row) is not None
        steps = session.steps.count(row if step_row is None else step_row)
        first = min(steps, session.steps.count(branch_window(session, row).start - 1))
        rate = self._rate(steps) if reported else 1.0
        measured, reasoning = self._measured(surface, first, steps)
        fresh, left_out = self._fresh(steps - 1, surface) if reported else ({}, set[int]())
        measured.update(fresh)

        def size(item: int) -> int:
            return (measured[item] if item in measured else round(tokens[item] * rate)) + reasoning.get(item, 0)

        sizes = {item: size(item) for item in surface if item not in left_out}
        sizes[_SYSTEM], sizes[_TOOLS] = limits.system, 0 if limits.inferred else limits.tools
        whole = sizes[_TOOLS] > 0
        """The log has every part of a request."""
        sizes[_UNLOGGED] = limits.tools * limits.inferred
        if reported and not whole and first < steps:
            opening = session.surface_at(reply_start(session, first) - 1)
            sizes[_UNLOGGED] = max(0, session.steps.prompts[first] - limits.system - sum(map(size, opening)))
        if used is not None:
            self._settle(sizes, used, {key for key in sizes if key not in measured}, reasoning, whole)
        parts = [sizes.pop(key) for key in (_SYSTEM, _TOOLS, _UNLOGGED)]
        waiting = {item: size(item) for item in surface if item in left_out}
        return Tally(used, sizes, waiting, parts[0], parts[1], parts[2], rate)

    def _settle(
        self, sizes: dict[int, int], used: int, estimated: set[int], reasoning: dict[int, int], whole: bool
    ) -> None:
        """Make the sizes add up to the meter, changing first those that are the least sure."""
        gap = used - sum(sizes.values())
        unsure = [key for key in sizes if key in estimated and key != _UNLOGGED]
        weight = sum(sizes[key] for key in unsure)
        if gap >= 0:
            sizes[_UNLOGGED] += _spread(sizes, unsure, gap) if whole and weight + gap <= most_tokens(weight) else gap
            return
        for item in sorted(reasoning.keys() & sizes.keys()):  # the host no longer sends it
            dropped = min(-gap, reasoning[item], sizes[item])
            sizes[item], gap = sizes[item] - dropped, gap + dropped
        error = max(gap, -weight // 2)
        gap += _spread(sizes, unsure, error) - error
        # What is left, the host cleared without a word, and old results are what hosts clear.
        kinds = self._session.table.kind
        results = [key for key in sizes if key >= 0 and kinds[key] == Kind.RESULT]
        _spread(sizes, results if sum(sizes[key] for key in results) > -gap else sizes, gap)
