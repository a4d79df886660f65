"""Fitting every step of a session into the chart's width."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from ...engine.meter.misses import Miss
from ...engine.model.session import Session
from ...engine.model.text import short
from ...widgets.chart import Bar

_MOST_COLUMNS_A_STEP = 3
_MOST_SAMPLES = 64


def _worded(session: Session, miss: Miss) -> str:
    return f"{short(miss.tokens)} at #{session.name(miss.row)}, {miss.reason}"


def _largest_miss(session: Session, misses: Sequence[Miss], first_row: int, last_row: int) -> str:
    start, stop = (bisect_left(misses, row, key=lambda miss: miss.row) for row in (first_row, last_row + 1))
    return _worded(session, max(misses[start:stop], key=lambda miss: miss.tokens)) if stop > start else ""


def miss_caption(session: Session, misses: Sequence[Miss], column: Bar | str | None) -> str:
    """Of the column that was travelled to, if it has a miss; else of the last."""
    if isinstance(column, Bar) and column.miss:
        return f"▲ this cache miss: {column.miss}"
    count = "cache miss:" if len(misses) == 1 else f"{len(misses):,} cache misses; last:"
    return f"▲ {count} {_worded(session, misses[-1])}" if misses else ""


def columns_of(session: Session, width: int, misses: Sequence[Miss] = ()) -> list[Bar | str]:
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
            row, miss = steps.rows[step], _largest_miss(session, misses, steps.rows[low], steps.rows[among[0]])
            columns.append(Bar(row - 1, steps.prompts[step], session.window_at(row).number, miss))
    return columns


def column_at(columns: list[Bar | str], row: int) -> int | None:
    bars = [(column.row, at) for at, column in enumerate(columns) if isinstance(column, Bar)]
    return bars[max(0, bisect_right(bars, (row, len(columns))) - 1)][1] if bars else None
