"""Text laid out for the reader. It can take a moment on megabytes, so it is done off the UI thread."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from rich.cells import get_character_cell_size

from ..engine.model.columns import Ints
from ..engine.model.text import inert
from .ink import Ink

Mark = tuple[int, int, str]
"""(start, end, style). Marks do not overlap."""


@cache
def _cells(character: str) -> int:
    return 4 if character == "\t" else get_character_cell_size(character)


def _line_starts(text: str, width: int) -> Ints:
    starts, at, size = Ints.of([0], "q"), 0, len(text)
    while at < size:
        line = text[at : at + width + 1].partition("\n")[0]
        room = width if line.isascii() and "\t" not in line else bisect_right([*accumulate(map(_cells, line))], width)
        room = max(1, min(room, width))
        if len(line) <= room:
            at += len(line) + 1
        else:
            at += line.rfind(" ", room // 2, room) + 1 or room
        starts.append(at)
    return starts


class Page(NamedTuple):
    key: object
    """What it shows; the reader keeps its place while this stays the same."""
    text: str
    starts: Ints
    marks: Sequence[Mark]

    @classmethod
    def of(cls, key: object, text: str, width: int, marks: Sequence[Mark] = ()) -> "Page":
        text = inert(text)
        return cls(key, text, _line_starts(text, max(8, width)), sorted(marks))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def first_match(self) -> int:
        return next((bisect_right(self.starts, start) - 1 for start, _, style in self.marks if "match" in style), 0)

    def line(self, number: int) -> Ink:
        at, stop = self.starts[number], self.starts[number + 1]
        stop -= self.text[stop - 1 : stop] == "\n"
        ink: Ink = []
        for start, end, style in self.marks[bisect_right(self.marks, at, key=lambda mark: mark[1]) :][: stop - at]:
            if start >= stop:
                break
            ink += [(self.text[at:start], ""), (self.text[max(at, start) : min(end, stop)], style)]
            at = min(end, stop)
        return [*ink, (self.text[at:stop], "")]
