"""The ticket in hand: a record that the agent looked up, and that says what its task is."""

import re
from typing import NamedTuple

from ..model.tokens import estimate
from .orders import Orders
from .runs import Run
from .work import Work

_LEAST_TOKENS = 50


class Ticket(NamedTuple):
    """The command that showed it, and its part of what that printed."""

    run: Run
    text: str


def _part(output: str, key: str, keys: list[str]) -> str:
    """Where one call showed several records, each opens with a line that starts with its id."""
    starts = {each: re.search(rf"(?m)^\W{{0,3}}{re.escape(each)}(?!\S)", output) for each in keys}
    start = found.start() if (found := starts[key]) else 0
    return output[
        start : min((each.start() for each in starts.values() if each and each.start() > start), default=None)
    ]


def ticket_in_hand(work: Work, orders: Orders) -> Ticket | None:
    """One that is not closed and that, since the last commit and reply, a command named or an order had it look up."""
    since = max(work.commits[0].action.row if work.commits else -1, orders.last_reply)
    ordered = {word for order in orders.task for word in re.findall(r"\w[\w.-]*\w|\d", order.text[:4000], re.ASCII)}
    named: set[str] = set()
    closed: set[str] = set()
    for run in work.calls.values():
        lately = run.action.row > since
        if run.shows and not run.failing and estimate(run.output) >= _LEAST_TOKENS:
            keys = [part.record for part in run.parts if part.record]
            for key in (key for key in keys if key not in closed):
                if key in named or (lately and not ordered.isdisjoint((key, key.rpartition(".")[0]))):
                    return Ticket(run, _part(run.output, key, keys).strip())
        closed.update(word for part in run.parts if part.closes for word in part.words)
        named.update(word for part in run.parts if lately and not part.shows for word in part.words)
        if not lately and not named:
            break
    return None
