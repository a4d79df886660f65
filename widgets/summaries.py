"""The lines of the session list."""

import time

from ..engine.catalog.listing import SessionSummary
from ..engine.model.text import age, one_line, short
from .cells import fit, fit_path
from .styled import Spans, activity_badge, heat

_BAR = 5
_ROOM_FOR_ALL = 100


def _widths(width: int) -> tuple[int, int, int]:
    """Of the budget's bar, the title and the folder."""
    bar = _BAR if width >= _ROOM_FOR_ALL else 0
    rest = max(16, width - 48 - bar)
    folder = min(40, rest // 3)
    return bar, rest - folder, folder


def summary_heading(width: int) -> Spans:
    bar, title, _ = _widths(width - 2)
    figures = f"{'budget':>{bar + 6}} {'context':>12} {'win':>3} {'age':>4}"
    return [(f" {'state':<10} {'host':<6} {figures} {fit('title', title)} folder", "muted")]


def summary_line(summary: SessionSummary, width: int) -> Spans:
    (state, style), percent = activity_badge(summary.activity), summary.budget_percent
    bar, title_width, folder_width = _widths(width)
    filled = min(bar, round((percent or 0) * bar / 100))
    size = f"{short(summary.used)}/{'~' * summary.assumed}{short(summary.window)}" if summary.window else ""
    indent = "  " * (summary.depth - 1) + "└ " * bool(summary.depth)
    title = indent + one_line(summary.error or summary.title or summary.header.id)
    return [
        (f"{fit(state, 10)} ", "bad" if summary.error else style),
        (f"{fit(summary.header.host.partition('-')[0], 6)} ", "muted"),
        ("▰" * filled, heat(percent)),
        ("▱" * (bar - filled), "faint"),
        (f"{'' if percent is None else f'{percent}%':>6} ", heat(percent)),
        (f"{size:>12} {summary.number or '':>3} ", ""),
        (f"{age(time.time() - summary.modified):>4} ", "muted"),
        (f"{fit(title, title_width)} ", "bold" if summary.live else ""),
        (fit_path(summary.header.cwd, folder_width), "muted"),
    ]
