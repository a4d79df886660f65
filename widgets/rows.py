"""A list of any length with a cursor. Only the lines in view are ever drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from textwrap import wrap
from typing import ClassVar

from textual import events, on
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.scrollbar import ScrollTo, ScrollUp
from textual.strip import Strip

from .scroller import Scroller
from .styled import Spans


class Rows(Scroller):
    """Draws each line by a function, and repaints only those that changed."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose")]

    @dataclass
    class _Event(Message):
        rows: "Rows"

        @property
        def control(self) -> "Rows":
            return self.rows

    @dataclass
    class Moved(_Event):
        """The user moved the cursor."""

        index: int

    class Chosen(_Event):
        """Enter, or a click."""

    class Scrolled(_Event):
        """Other lines are in view, for whatever reason."""

    class Dragged(_Event):
        """The user scrolled with the wheel or the scrollbar."""

    def __init__(self, id: str | None = None, empty: str = "", *, click_chooses: bool = False) -> None:
        super().__init__(id=id)
        self.count = self.cursor = 0
        self.empty, self._click_chooses = empty, click_chooses
        self._draw: Callable[[int, int], Spans] = lambda _index, _width: []
        self._lines: list[tuple[Spans, str]] = []

    def show(self, count: int, draw: Callable[[int, int], Spans], cursor: int | None = None) -> None:
        """`draw(index, width)` gives one line."""
        self._draw = draw
        if count != self.count:
            self.count = count
            self.set_length(count)
        if cursor is not None or self.cursor >= count:
            self.place(self.cursor if cursor is None else cursor)
        else:
            self._repaint_changes()

    def keep_to_newest(self, count: int) -> int | None:
        """The cursor for `show`, in a list that grows: it stays on the last line if it was there."""
        return count - 1 if count != self.count and self.cursor >= self.count - 1 else None

    def _line(self, index: int, width: int) -> tuple[Spans, str]:
        if index >= self.count:
            words = [] if self.count else wrap(self.empty, max(8, width - 2))
            return [(f" {words[index]}", "muted")] if index < len(words) else [], ""
        if index != self.cursor:
            return [(" ", ""), *self._draw(index, width - 1)], ""
        mark = ("▌", "accent") if self.has_focus else ("▏", "muted")
        return [mark, *self._draw(index, width - 1)], "cursor" if self.has_focus else "resting"

    def _repaint_changes(self) -> None:
        top, width, before = self.top, self.line_width, self._lines
        self._lines = [self._line(top + y, width) for y in range(self.size.height if width > 1 else 0)]
        changed = [y for y, line in enumerate(self._lines) if before[y : y + 1] != [line]]
        if changed:
            self.refresh_lines(top + changed[0], changed[-1] - changed[0] + 1)

    def render_line(self, y: int) -> Strip:
        return self.painter.paint(*self._lines[y]) if y < len(self._lines) else self.painter.paint([])

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._repaint_changes()

    def place(self, index: int) -> None:
        self.cursor = max(0, min(index, self.count - 1))
        lines = self.lines_in_view
        nearest = min(max(self.top, self.cursor - lines + 1), self.cursor)
        top = nearest if abs(nearest - self.top) <= lines else self.cursor - lines // 2  # a far jump lands mid-pane
        top = max(0, min(top, self.count - lines))
        if top != self.top:
            self.jump(top)
        else:
            self._repaint_changes()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._repaint_changes()
        self.post_message(self.Scrolled(self))

    @on(events.MouseScrollUp)
    @on(ScrollUp)
    @on(ScrollTo)
    def _dragged(self) -> None:
        self.post_message(self.Dragged(self))

    def on_resize(self) -> None:
        self.place(self.cursor)
        self.post_message(self.Scrolled(self))

    def action_move(self, by: float) -> None:
        self.place(self.cursor + int(by))
        self.post_message(self.Moved(self, self.cursor))

    def action_choose(self) -> None:
        if self.count:
            self.post_message(self.Chosen(self))

    def index_at(self, line: int) -> int:
        """Where a click on this line puts the cursor."""
        return line

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self.top + offset.y < self.count:
            self.action_move(self.index_at(self.top + offset.y) - self.cursor)
            if self._click_chooses or event.chain > 1:
                self.action_choose()
