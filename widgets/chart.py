"""The prompt size at each step, cut at each anchor. A click travels to that step."""

from dataclasses import dataclass
from itertools import groupby

from textual import events
from textual.message import Message

from ..engine.meter.snapshot import Snapshot, Step
from .ink import Ink
from .lines import Lines

_LEVELS = " ▁▂▃▄▅▆▇█"


class Chart(Lines):
    @dataclass
    class Picked(Message):
        row: int

    def __init__(self) -> None:
        super().__init__()
        self._columns: list[Step | None] = []
        self._plotted: object = None

    def plot(self, snapshot: Snapshot) -> None:
        plotted = (snapshot.steps, snapshot.at, snapshot.meter.scale.trigger, len(snapshot.windows))
        if plotted != self._plotted:
            self._plotted = plotted
            self.show(lambda width: self._lines(snapshot, width))

    def _lines(self, snapshot: Snapshot, width: int) -> list[Ink]:
        steps, height = snapshot.steps, max(1, self.size.height)
        each = max(1, min(3, width // (len(steps) + len({step.window for step in steps}) or 1)))
        columns: list[Step | None] = []
        for before, step in zip([None, *steps], steps, strict=False):
            columns += [None] * bool(before and before.window != step.window) + [step] * each
        travelled = [step for step in steps if step.row <= snapshot.row][-1:] if snapshot.at is not None else []
        stop = max(width, columns.index(travelled[0]) + width // 2) if travelled else len(columns)
        self._columns = columns[:stop][-width:]
        top = max([snapshot.meter.scale.trigger, *(step.tokens for step in self._columns if step)])

        def cell(step: Step | None, level: int) -> tuple[str, str]:
            if step is None:
                return "╎", "summary"
            eighths = max(1, round(step.tokens / top * height * 8)) - level * 8
            glyph = _LEVELS[max(0, min(8, eighths))]
            if step in travelled:
                return "│" if glyph == " " else glyph, "warn bold"
            return glyph, "accent" if step.window == snapshot.windows[-1].number else "tools"

        rows = ([cell(step, level) for step in self._columns] for level in reversed(range(height)))
        return [
            [("".join(g for g, _ in run), style) for style, run in groupby(row, key=lambda c: c[1])] for row in rows
        ]

    def on_click(self, event: events.Click) -> None:
        if step := next(filter(None, self._columns[event.x : event.x + 2]), None):
            self.post_message(self.Picked(step.row))
