"""Fitting every step of a session into the chart's width."""

from bisect import bisect_right
from itertools import pairwise

from ...engine.model.session import Session
from ...widgets.chart import Bar

_MOST_COLUMNS_A_STEP = 3
_MOST_SAMPLES = 64


def columns_of(session: Session, width: int) -> list[Bar | str]:
    """Each window has at least one bar and its cut. Where even that does not fit, neighbours share them."""
    steps, windows = session.steps, session.windows
    if not len(steps):
        return []
    together = -(-2 * len(windows) // max(2, width))
    firsts = sorted({0, *range(len(windows) - 1, 0, -together)})
    edges = [*(steps.count(windows[first].start - 1) if first else 0 for first in firsts), len(steps)]
    spare = max(0, width - (2 * len(firsts) - 1))
    columns: list[Bar | str] = []
    for first, (start, stop) in zip(firsts, pairwise(edges), strict=True):
        columns += [f"T{first}"] * bool(first)
        share = 1 + spare * stop // len(steps) - spare * start // len(steps)
        count = min(share, _MOST_COLUMNS_A_STEP * (stop - start))
        for column in range(count):
            low, high = (start + (stop - start) * each // count for each in (column, column + 1))
            among = range(max(low, high - 1), low - 1, -1 - (high - low) // _MOST_SAMPLES)
            step = max(among, key=steps.prompts.__getitem__)
            columns.append(Bar(steps.rows[step] - 1, steps.prompts[step], session.window_at(steps.rows[step]).number))
    return columns


def column_at(columns: list[Bar | str], row: int) -> int | None:
    bars = [(column.row, at) for at, column in enumerate(columns) if isinstance(column, Bar)]
    return bars[max(0, bisect_right(bars, (row, len(columns))) - 1)][1] if bars else None
