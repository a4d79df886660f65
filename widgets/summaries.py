"""The session list: a line for each session and, below one that runs or needs the operator, how it stands."""

import time
from collections.abc import Sequence

from ..engine.catalog.summary import SessionSummary
from ..engine.model.text import age, one_line, short
from .cells import fit, fit_path
from .rows import Rows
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
    (state, style), percent = activity_badge(summary.attention or summary.activity), summary.budget_percent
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


def _standing_line(summary: SessionSummary) -> Spans:
    style = activity_badge(summary.attention)[1].removesuffix(" bold") if summary.attention else "muted"
    return [("  ↳ ", "muted"), (str(summary.standing), style)]


class SummaryList(Rows):
    """The cursor passes over the second lines, and stays on its session as the order changes, unless it is on top."""

    def __init__(self) -> None:
        super().__init__("sessions", "Looking for sessions…")
        self._entries: list[tuple[SessionSummary, bool]] = []

    @property
    def current(self) -> SessionSummary | None:
        return self._entries[self.cursor][0] if self._entries else None

    def list_sessions(self, summaries: Sequence[SessionSummary]) -> None:
        held = self.current.location if self.current and self.cursor else None
        self._entries = entries = [
            (summary, second) for summary in summaries for second in (False, True)[: 1 + summary.standing_is_news]
        ]

        def draw(index: int, width: int) -> Spans:
            summary, second = entries[index]
            return _standing_line(summary) if second else summary_line(summary, width)

        cursor = next((at for at, (summary, _) in enumerate(entries) if summary.location == held), 0)
        self.show(len(entries), draw, cursor if cursor != self.cursor else None)

    def _is_second(self, index: int) -> bool:
        return 0 <= index < self.count and self._entries[index][1]

    def index_at(self, line: int) -> int:
        return line - self._is_second(line)

    def action_move(self, by: float) -> None:
        target = self.cursor + int(by)
        target = self.index_at(max(0, min(target + (by > 0 and self._is_second(target)), self.count - 1)))
        self.place(target + self._is_second(target + 1))  # so that both of its lines come into view
        self.place(target)
