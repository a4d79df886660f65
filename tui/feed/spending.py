"""The session's cost and cache misses for its screen, kept up by looking only at the steps that are new."""

from ...engine.control.open_session import OpenSession
from ...engine.meter.cost import Spend, agent_steps, as_stated, summary_steps, together
from ...engine.meter.misses import Miss, misses

_STEPS_AT_A_TIME = 1500
_SOURCES = {"host": "the host's figure", "config": "your prices", "list price": "list price"}


def worded(spend: Spend) -> str:
    if not spend.sources:
        return "no price known" * bool(spend.unpriced)
    return f"{spend.money}, {' and '.join(_SOURCES[source] for source in sorted(spend.sources))}"


class Spending:
    """The last step is never settled, because a later row can revise it."""

    def __init__(self, opened: OpenSession) -> None:
        self._opened = opened
        self.total = Spend()
        self.misses: list[Miss] = []
        self._basis: object = None
        self._summaries, self._settled = Spend(), Spend()
        self._settled_misses: list[Miss] = []
        self._settled_row = -1

    def advance(self) -> bool:
        """Go on by a little. True if there is more to do, or something new to show."""
        session, config = self._opened.log.session, self._opened.config
        steps, basis, first = session.steps, (config.prices, len(session.summary_steps)), self._settled.steps
        # A step that turns out to be a summary's moves to the other list.
        if basis != self._basis or (first and (first >= len(steps) or steps.rows[first - 1] != self._settled_row)):
            self._basis, self._settled, self._settled_misses, first = basis, Spend(), [], 0
            self._summaries = together(step.spend for step in summary_steps(session, config))
        stop = min(first + _STEPS_AT_A_TIME, max(0, len(steps) - 1))
        if stop > first:
            new = (step.spend for step in agent_steps(session, config, first, stop))
            self._settled, self._settled_row = together([self._settled, *new]), steps.rows[stop - 1]
            self._settled_misses += misses(session, first, stop)
        if stop < len(steps) - 1:
            return True
        before, last = (self.total, self.misses), (step.spend for step in agent_steps(session, config, stop))
        total = together([self._summaries, self._settled, *last])
        self.total = (None if steps.count(session.inherited - 1) else as_stated(session, total)) or total
        self.misses = [*self._settled_misses, *misses(session, stop)]
        return (self.total, self.misses) != before
