"""Text laid out for the reader. It can take a moment on megabytes, so it is done off the UI thread."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from rich.cells import get_character_cell_size

from ..engine.model.columns import Ints
from ..engine.model.text import inert
from .styled import MATCH, Spans

Mark = tuple[int, int, str]
"""(start, end, style). The marks of one layer are in order and do not overlap."""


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


def _within(marks: Sequence[Mark], start: int, stop: int) -> Iterator[Mark]:
    for at in range(bisect_right(marks, start, key=lambda mark: mark[1]), len(marks)):
        if marks[at][0] >= stop:
            return
        yield marks[at]


class Page(NamedTuple):
    """A text with the places where its lines begin at one width, and its styles."""

    key: object
    """What it shows; the reader keeps its place while this stays the same."""
    text: str
    starts: Ints
    layers: tuple[Sequence[Mark], ...]
    """Each is drawn over those before it."""
    matches: Sequence[Mark]

    @classmethod
    def of(
        cls, key: object, text: str, width: int, marks: Sequence[Mark] = (), matches: Iterable[tuple[int, int]] = ()
    ) -> "Page":
        text = inert(text)
        return cls(key, text, _line_starts(text, max(8, width)), (marks,), [(*span, MATCH) for span in matches])

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    def first_match(self) -> int:
        return bisect_right(self.starts, self.matches[0][0]) - 1 if self.matches else 0

    def line(self, number: int) -> Spans:
        at, stop = self.starts[number], min(self.starts[number + 1], len(self.text))
        stop -= self.text[stop - 1 : stop] == "\n"
        marks = [mark for layer in (*self.layers, self.matches) for mark in _within(layer, at, stop)]
        cuts = sorted({at, stop, *(max(at, min(edge, stop)) for start, end, _ in marks for edge in (start, end))})
        return [
            (self.text[left:right], " ".join(style for start, end, style in marks if start <= left < end))
            for left, right in pairwise(cuts)
        ]


BLANK = Page.of(None, "", 80)
