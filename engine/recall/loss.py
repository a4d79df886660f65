"""The loss report: what a reset took out of the model's sight, and what the agent then had to fetch again."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from ..model.anchors import Anchor
from ..model.errors import Refused
from ..model.session import Session
from ..model.table import Kind
from ..reading.log import Log
from .missing import Group, Loss, Missing
from .missing_facts import missing_facts
from .missing_orders import missing_decisions, missing_orders
from .missing_work import missing_work
from .orders import orders_until
from .redone import Redone, redone_after
from .sight import Sight
from .work import Work

__all__ = [
    "GROUPS",
    "MATCHING",
    "Comparison",
    "Group",
    "Loss",
    "LossReport",
    "Redone",
    "compare",
    "dropped_orders",
    "lost_by",
]

MATCHING = "Matched by words, with no model: what was kept in quite other words may be listed too."
GROUPS: dict[Group, str] = {"orders": "Orders that still bind", "work": "Work in progress", "facts": "Facts"}
"""In the order of a report, each with its heading."""
_HOSTS_OWN = (Kind.SYSTEM, Kind.CONTEXT)
_MOST_DECISIONS = 4
_MOST_ORDERS = 10
"""On the first screen. The newest are taken."""


class LossReport(Struct, frozen=True):
    """The weightiest losses by group: orders oldest first, and the others by weight."""

    losses: list[Loss]
    more: bool
    at_risk: bool
    """The summary cannot be read, so these may or may not be in it."""
    checkpoint: str
    redone: list[Redone] = []
    """Only for an anchor that is in the log."""

    @property
    def verdict(self) -> str:
        return "at risk" if self.at_risk else "lost"


def _put_back(session: Session, anchor: Anchor) -> list[int]:
    """What the host and our pins add again before the next request, and so was never out of sight."""
    step = session.steps.count(anchor.settled)
    stop = session.steps.rows[step] if step < len(session.steps.rows) else len(session.fate)
    following = session.messages_in(range(anchor.settled + 1, stop))
    return [row for row in following if session.table.kind[row] in _HOSTS_OWN or row in session.memory.messages]


class Comparison:
    """The session as it stood at row `at`, against what is in sight once `span` has given way to `checkpoint`."""

    def __init__(self, log: Log, span: Sequence[int], kept: Sequence[int], checkpoint: str, at: int) -> None:
        self.log, self.checkpoint, self.at = log, checkpoint, at
        self.gone, self.kept = set(span), set(kept)
        self._first, self._last = min(span, default=0), max(span, default=-1)
        self.sight = Sight(log, checkpoint, kept)
        self.orders = orders_until(log, at)

    @classmethod
    def at_anchor(cls, log: Log, anchor: Anchor) -> "Comparison":
        if anchor.status in ("failed", "open"):
            raise Refused(
                f"that attempt {'failed' if anchor.status == 'failed' else 'never finished'}, so it hid nothing"
            )
        kept = [row for row in log.session.surface_at(anchor.settled) if row not in anchor.checkpoints]
        # A host may log its own instructions again as part of the checkpoint. They sum nothing up.
        standing = [row for row in anchor.checkpoints if log.session.table.kind[row] in _HOSTS_OWN]
        checkpoint = "\n\n".join(log.message(row).text for row in anchor.checkpoints if row not in standing)
        at = max([*anchor.shadowed, *kept], default=anchor.start)
        return cls(log, anchor.shadowed, kept + standing + _put_back(log.session, anchor), checkpoint, at)

    @cached_property
    def work(self) -> Work:
        return Work(self.log, self.at)

    @cached_property
    def _before(self) -> Sight:
        """The earlier checkpoints and quotations in the span, which may have carried things from further back."""
        kinds = self.log.session.table.kind
        return Sight(self.log, "", (row for row in self.gone if kinds[row] in (Kind.SUMMARY, Kind.NOTICE)))

    def _counts(self, loss: Loss, ever: bool) -> bool:
        """Whether this reset took it or, with `ever`, any reset did."""
        if loss.row in self.kept:
            return False
        session = self.log.session
        unsent = session.state(loss.row) == "log-only" and self._first <= loss.row <= self._last
        if ever or unsent or loss.row in self.gone or session.newest_copy(loss.row) in self.gone:
            return True
        if loss.kind in ("instruction", "todo"):
            return self._before.says(loss.text)
        return self._before.holds_path(loss.text.partition(": ")[0])

    def lost_orders(self, ever: bool = False) -> list[Loss]:
        missing = missing_orders(self.orders, self.sight)
        return [loss for loss in missing if self._counts(loss, ever)]

    def losses(self, ever: bool = False) -> list[Loss]:
        """The weightiest first."""
        missing = Missing(self.work, self.orders, self.sight)
        others = (*missing_work(missing), *missing_facts(missing))
        ranked = sorted((loss for loss in others if self._counts(loss, ever)), key=lambda loss: -loss.weight)
        orders = self.lost_orders(ever)[::-1]
        listed = {loss.row for loss in orders}
        decisions = (loss for loss in missing_decisions(self.orders, self.sight) if loss.row not in listed)
        orders += islice((loss for loss in decisions if self._counts(loss, ever)), _MOST_DECISIONS)
        return orders[:_MOST_ORDERS] + ranked[:_MOST_ORDERS] + orders[_MOST_ORDERS:] + ranked[_MOST_ORDERS:]

    def report(self, limit: int, at_risk: bool, redone: Sequence[Redone] = ()) -> LossReport:
        losses = self.losses() if self.gone else []
        return LossReport(grouped(losses[:limit]), len(losses) > limit, at_risk, self.checkpoint, list(redone))


def grouped(losses: Iterable[Loss]) -> list[Loss]:
    places = {group: place for place, group in enumerate(GROUPS)}
    return sorted(
        losses, key=lambda loss: (places[loss.group], loss.row if loss.group == "orders" else 0, -loss.weight)
    )


def compare(
    log: Log, span: Sequence[int], kept: Sequence[int], checkpoint: str, limit: int, at_risk: bool = False
) -> LossReport:
    """For a reset that is only planned."""
    return Comparison(log, span, kept, checkpoint, log.session.last_row).report(limit, at_risk)


def lost_by(log: Log, anchor: Anchor, limit: int) -> LossReport:
    comparison = Comparison.at_anchor(log, anchor)
    return comparison.report(limit, anchor.opaque, redone_after(comparison.work, anchor, comparison.gone))


def dropped_orders(log: Log, anchor: Anchor) -> list[Loss]:
    """The orders that still bind and that this anchor took out of sight. Cheap enough to ask of every new anchor."""
    return Comparison.at_anchor(log, anchor).lost_orders() if anchor.status == "ok" and not anchor.opaque else []
