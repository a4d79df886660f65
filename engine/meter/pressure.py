"""How large the next request will be: the host's last figure, and what it has not counted yet."""

from collections.abc import Callable

from ..model.anchors import Window
from ..model.session import Session
from ..model.table import Kind

Counter = Callable[[list[int]], int]
"""Our count of some rows."""


def branch_window(session: Session, row: int) -> Window:
    """The window that the model is in. After a branch back past a compaction, that is an earlier one."""
    if not session.jumps:
        return session.window_at(row)
    index = session.anchor_at(row)
    while index >= 0 and not session.anchors[index].number:
        index = session.anchors[index].parent
    return session.windows[session.anchors[index].number or 0 if index >= 0 else 0]


def last_step(session: Session, row: int) -> int | None:
    """The row of the last usage that was reported on this branch, unless a reset has come since."""
    step = next(session.on_branch(session.steps.rows, row), None)
    return step if step is not None and step >= branch_window(session, row).start else None


def counted(session: Session, row: int, surface: list[int], count: Counter) -> int:
    """Our own count of a whole request."""
    limits = session.limits_at(row)
    return limits.system + limits.tools + count(surface)


def used_at(session: Session, row: int, surface: list[int]) -> int | None:
    """The host's figure or, if it has none after a reset, our estimate."""
    used, tokens = session.readings.at(row), session.table.tokens
    if used is not None or session.window_at(row).number == 1:
        return used
    # A host's own figure for the reset also covers what it adds without logging.
    stated = session.anchors[at].after if (at := session.anchor_at(row)) >= 0 else None
    return max(stated or 0, counted(session, row, surface, lambda rows: sum(map(tokens.__getitem__, rows))))


def fresh(session: Session, step: int, surface: list[int]) -> list[int]:
    """The messages that a request did not hold."""
    kinds = session.table.kind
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


def uncounted(session: Session, step: int, surface: list[int]) -> list[int]:
    """The messages that the host's figure leaves out."""
    return [item for item in fresh(session, step, surface) if not _in_reading(session, item)]


def pressure(session: Session, row: int, surface: list[int], count: Counter) -> int:
    used, step = session.readings.at(row), last_step(session, row)
    if used is None or step is None:
        # Straight after a reset the host's figure can be far off, in either direction.
        return counted(session, row, surface, count)
    estimated = [item for item in fresh(session, step, surface) if _in_reading(session, item)]
    shortfall = count(estimated) - sum(session.table.tokens[item] for item in estimated)
    return used + max(0, shortfall) + count(uncounted(session, step, surface))
