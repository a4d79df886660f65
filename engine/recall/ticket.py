"""The ticket in hand: a record that the agent looked up, and that says what its task is."""

from itertools import takewhile

from .orders import Orders
from .runs import Run
from .work import Work

_LEAST_CHARS = 200


def ticket_in_hand(work: Work, orders: Orders) -> Run | None:
    """The last that it looked up, unless a commit or a reply has followed, if an order or a later command names it."""
    since = max(work.commits[0].action.row if work.commits else -1, orders.last_reply)
    later: list[str] = []
    for run in takewhile(lambda run: run.action.row > since, work.calls.values()):
        if run.shows and not run.failing and len(run.output) >= _LEAST_CHARS and (key := run.parts[-1].record):
            named = (key in order.text or key.rpartition(".")[0] in order.text.split() for order in orders.task)
            return run if key in later or any(named) else None
        later += [word for part in run.parts for word in part.words]
    return None
