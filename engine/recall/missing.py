"""A loss, and what the searches for the different sorts of loss have in common."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice, takewhile
from typing import Literal

from msgspec import Struct

from . import prose, symbols
from .orders import Orders
from .sight import Sight
from .work import Step, Touch, Work

Group = Literal["orders", "work", "facts"]

JUST_NOW, LATEST, RECENT = 8, 20, 60
"""In steps: what the agent was looking at as the window ended, what it is busy with, and what is still its work."""


class Loss(Struct):
    """One thing that the model can no longer see, and the row that shows it."""

    kind: str
    text: str
    row: int
    group: Group = "facts"
    weight: float = 0
    note: str = ""
    """Why it matters or where it came up, in a few words. It may quote the log."""


def weightiest(losses: Iterable[Loss], most: int) -> list[Loss]:
    """So that one sort does not fill the screen."""
    return sorted(losses, key=lambda loss: -loss.weight)[:most]


class Missing:
    """The work as the window ended, beside what is in sight, and what the report has named so far."""

    def __init__(self, work: Work, orders: Orders, sight: Sight) -> None:
        self.work, self.orders, self.sight = work, orders, sight
        self.named: set[str] = set()
        self._ages = {step.row: age for age, step in enumerate(work.steps)}
        self.in_hand = work.at + 1 if orders.task and not orders.unanswered else orders.last_reply + 1
        """The first row of the turn that is under way."""

    def age(self, row: int) -> int:
        """In steps."""
        return self._ages.get(row, max(len(self._ages), 2 * RECENT))

    def fresh(self, row: int) -> float:
        return 20 / (20 + self.age(row))

    def steps_in_hand(self, most: int) -> list[Step]:
        return list(takewhile(lambda step: step.row >= self.in_hand, self.work.steps[:most]))

    def is_open(self, touch: Touch) -> bool:
        """Whether a look is still to be acted on: an edit or a reply since has used what it showed."""
        acted = max(self.in_hand, self.work.last_edit if self.sight.has_summary else 0)
        return touch.row >= acted and self.age(touch.row) < (JUST_NOW if self.sight.has_summary else LATEST)

    @cached_property
    def _ordered(self) -> set[str]:
        return {term for order in self.orders.task[-8:] if self.sight.says(order.text[:200]) for term in order.terms}

    def restates(self, text: str) -> bool:
        """Whether it adds little to the orders of the task that are still in sight."""
        about = prose.terms(text)
        return 2 * len(about & self._ordered) > len(about)

    def unseen(self, names: Iterable[str], most: int = 5) -> list[str]:
        """Those that are neither in sight nor in an earlier line of the report."""
        wanted = (name for name in dict.fromkeys(names) if symbols.NAME.search(name) and name not in self.named)
        unseen = list(islice((name for name in wanted if not self.sight.holds(name.rpartition(".")[2])), most))
        self.named.update(unseen)
        return unseen
