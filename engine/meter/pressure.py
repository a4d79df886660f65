"""How large the next request will be: the host's last figure, and what it has not counted yet."""

from collections.abc import Callable

from ..model.session import Session
from ..model.table import Kind

Counter = Callable[[list[int]], int]
"""Our count of some rows."""


def is_measured(session: Session, row: int) -> bool:
    """Whether a request of this window has reported its usage."""
    return session.steps.count(row) > session.steps.count(session.window_at(row).start)


def _fresh(session: Session, row: int, surface: list[int]) -> list[int]:
    """The messages that the last request did not hold."""
    step, kinds = session.steps.rows[session.steps.count(row) - 1], session.table.kind
    if kinds[step] == Kind.ASSISTANT:
        return [item for item in surface if item >= step]
    # The usage has a row of its own, which can come after the reply's results.
    reply = next((item for item in reversed(surface) if item < step and kinds[item] == Kind.ASSISTANT), step)
    return [item for item in surface if item > reply]


def _in_reading(session: Session, item: int) -> bool:
    """Whether the host's meter moved for this message. A bare prompt size leaves out the reply that reports it."""
    readings, steps = session.readings, session.steps
    at, step = readings.count(item) - 1, steps.count(item) - 1
    if at < 0 or readings.rows[at] != item:
        return False
    return step < 0 or steps.rows[step] != item or readings.values[at] != steps.prompts[step]


def uncounted(session: Session, row: int, surface: list[int]) -> list[int]:
    """In a measured window, the messages that the host's figure leaves out."""
    return [item for item in _fresh(session, row, surface) if not _in_reading(session, item)]


def pressure(session: Session, row: int, surface: list[int], count: Counter) -> int:
    used = session.readings.at(row)
    if used is None or not is_measured(session, row):
        # Straight after a reset the host's figure can be far off, in either direction.
        limits = session.limits_at(row)
        return limits.system + limits.tools + count(surface)
    counted = [item for item in _fresh(session, row, surface) if _in_reading(session, item)]
    shortfall = count(counted) - sum(session.table.tokens[item] for item in counted)
    return used + max(0, shortfall) + count(uncounted(session, row, surface))
