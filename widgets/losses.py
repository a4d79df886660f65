"""The lines of a loss report under their headings, to be marked and filtered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType

from ..engine.model.text import one_line
from .page import Page
from .reader import Reader
from .rows import Rows
from .styled import ROLE_COLOURS, Spans, set_titles

_KIND_STYLES = {"instruction": "user", "error": "bad"}


class LossLine(NamedTuple):
    """One thing that the model no longer sees, and the message that it came from."""

    heading: str
    kind: str
    text: str
    row: int
    name: str
    role: str
    aside: str = ""


@dataclass
class Sifting:
    """How far the operator has got with a report. It outlives the dialog, so that Escape can lead back to it."""

    lines: Sequence[LossLine] = ()
    pinned: set[str] = field(default_factory=set[str])
    """The texts of the lines that are pinned."""
    marked: set[LossLine] = field(default_factory=set[LossLine])
    words: str = ""
    current: LossLine | None = None


class LossList(Rows):
    """The cursor passes over headings. `detail` shows its line whole, wherever a dialog puts it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "mark")]

    def __init__(self, sifting: Sifting) -> None:
        super().__init__(empty="Looking…")
        self.add_class("pane")
        self.sifting, self.detail = sifting, Reader("detail").add_class("pane")
        self._entries: list[LossLine | str] = []
        self._title = ""

    @property
    def chosen(self) -> list[LossLine]:
        """Those that are marked, or else the one under the cursor."""
        sifting = self.sifting
        return [line for line in sifting.lines if line in sifting.marked] or list(filter(None, [sifting.current]))

    def list_lines(self, title: str | None = None) -> None:
        sifting, self._entries, self._title = self.sifting, [], self._title if title is None else title
        words, heading = sifting.words.lower().split(), ""
        for line in sifting.lines:
            if all(word in f"{line.kind} #{line.name} {line.text}".lower() for word in words):
                self._entries += [line] if line.heading == heading else [heading := line.heading, line]
        self.empty = "No line matches." if sifting.lines else "Nothing that matters was found missing."
        cursor = self._entries.index(sifting.current) if sifting.current and sifting.current in self._entries else 1
        self.show(len(self._entries), self._draw_entry, cursor)
        self._show_current()

    def note_pinned(self, lines: Iterable[LossLine]) -> None:
        self.sifting.pinned.update(line.text for line in lines)
        self.unmark()

    def unmark(self) -> None:
        self.sifting.marked.clear()
        self.list_lines()

    def _draw_entry(self, index: int, width: int) -> Spans:
        line = self._entries[index]
        if isinstance(line, str):
            return [(line, "accent bold")]
        return [
            ("✔" if line in self.sifting.marked else " ", "accent bold"),
            (
                f"{line.kind:<11} " if width >= 60 else f"{line.kind} " * (len(line.kind) <= 5),
                _KIND_STYLES.get(line.kind, "muted"),
            ),
            (f"{'#' + line.name:>6} " if width >= 48 else "", ROLE_COLOURS.get(line.role, "muted")),
            ("pinned " * (line.text in self.sifting.pinned), "good bold"),
            (f"{line.aside} " * bool(line.aside), "muted"),
            (one_line(line.text), ""),
        ]

    def _show_current(self) -> None:
        entry, sifting = self._entries[self.cursor] if self._entries else None, self.sifting
        line = sifting.current = entry if isinstance(entry, LossLine) else None
        states = [
            f"filter: {sifting.words}" * bool(sifting.words),
            f"{len(sifting.marked)} marked" * bool(sifting.marked),
        ]
        set_titles(self, self._title, " · ".join(filter(None, states)))
        set_titles(self.detail, f"{line.kind} · from #{line.name} {line.role}" if line else "")
        self.lay_out_detail()

    def lay_out_detail(self) -> None:
        line = self.sifting.current
        self.detail.show(page := Page.of(line, line.text if line else "", self.detail.text_width))
        self.detail.styles.height = 2 + max(3, page.height)

    def action_move(self, by: float) -> None:
        if self._entries:
            target = max(1, min(self.cursor + int(by), self.count - 1))
            if isinstance(self._entries[target], str):
                target += -1 if by < 0 else 1
            if by < 0:
                self.place(target - 1)  # so that a heading comes into view with its first line
            self.place(target)
            self._show_current()

    def action_mark(self) -> None:
        if self.sifting.current:
            self.sifting.marked ^= {self.sifting.current}
            self.action_move(1)
