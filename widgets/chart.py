"""The size of the prompt over the whole session, with its resets and cache misses. A click travels to that step."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from textual import events
from textual.message import Message

from ..engine.model.text import short
from .lines import Lines
from .styled import Spans

_LEVELS = " ▁▂▃▄▅▆▇█"
_SCALE_WIDTH = 6


class Bar(NamedTuple):
    """One column: the largest request among the steps that it stands for."""

    row: int
    tokens: int
    window: int
    miss: str = ""
    """The largest cache miss among them, in words."""


class Plot(Struct, frozen=True):
    """The chart's columns. A string is a cut, with the label of the anchor that made it."""

    columns: list[Bar | str] = []
    window: int = 0
    """The one that is shown in the meter."""
    travelled: int | None = None
    """The column that was travelled to."""
    misses: str = ""
    """What the marks stand for."""


def _labels(plot: Plot, width: int) -> dict[int, str]:
    """Column -> a character of the top line. Where cuts are close, the later ones are named."""
    written: dict[int, str] = {}
    free = width + 1
    for at, column in reversed(list(enumerate(plot.columns))):
        if isinstance(column, str) and (start := min(at, width - len(column))) + len(column) < free:
            written |= dict(enumerate(column, start))
            free = start
    return written


def chart_lines(plot: Plot, width: int, height: int) -> list[Spans]:
    top = max((column.tokens for column in plot.columns if isinstance(column, Bar)), default=0)
    if not top:
        return [[("No request has been answered yet.", "muted")]]
    labels, columns = _labels(plot, width), plot.columns

    def cell(at: int, level: int) -> tuple[str, str]:
        if level == height - 1 and at in labels:
            return labels[at], "summary bold"
        if at >= len(columns):
            return " ", ""
        if isinstance(bar := columns[at], str):
            return "╎", "summary"
        glyph = _LEVELS[max(0, min(8, max(1, round(bar.tokens / top * height * 8)) - level * 8))]
        if bar.miss and not level and columns[at - 1 : at] != [bar]:  # a wide step is marked once
            return "▲", f"{'warn' if at == plot.travelled else 'bad'}{' reverse' * (glyph >= '▄')}"
        if at == plot.travelled:
            return "│" if glyph == " " else glyph, "warn bold"
        return glyph, "accent" if bar.window == plot.window else "tools"

    def line(level: int) -> Spans:
        scale = short(top) if level == height - 1 else "" if level else "0"
        runs = groupby((cell(at, level) for at in range(width)), key=lambda each: each[1])
        return [(f"{scale:>5}▕", "muted"), *(("".join(glyph for glyph, _ in run), style) for style, run in runs)]

    return [line(level) for level in reversed(range(height))]


class Chart(Lines):
    """Draws a plot that was made for its width."""

    @dataclass
    class Picked(Message):
        """A click on the step whose request ends at this row."""

        row: int

    class Resized(Message):
        """It needs a plot of another width."""

    def __init__(self) -> None:
        super().__init__()
        self._plot: Plot | None = None

    @property
    def plot_width(self) -> int:
        return max(1, self.size.width - _SCALE_WIDTH)

    def plot(self, plot: Plot) -> None:
        if plot != self._plot:
            self._plot = plot
            self.show(lambda _: chart_lines(plot, self.plot_width, max(1, self.size.height)))

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def on_click(self, event: events.Click) -> None:
        near = self._plot.columns[max(0, event.x - _SCALE_WIDTH) :][:2] if self._plot else []
        if bar := next((column for column in near if isinstance(column, Bar)), None):
            self.post_message(self.Picked(bar.row))
