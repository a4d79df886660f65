"""What the lists and the reader share: a Line API view that only scrolls up and down."""

from typing import ClassVar, cast

from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.reactive import Reactive
from textual.scroll_view import ScrollView
from textual.strip import Strip

from .styled import Painter, StyledWidget


class Scroller(ScrollView, StyledWidget, can_focus=True):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Its subclasses draw one line at a time, so that its cost does not grow with its length."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "turn_page(-1)"),
        Binding("pagedown", "turn_page(1)"),
        Binding("home", "move(-1e18)"),
        Binding("end", "move(1e18)"),
    ]

    painter: Painter

    def render_lines(self, crop: Region) -> list[Strip]:
        self.painter = Painter.of(self, self.line_width)
        return super().render_lines(crop)

    @property
    def line_width(self) -> int:
        return max(0, self.size.width - 1)

    @property
    def top(self) -> int:
        return self.scroll_offset.y

    @property
    def lines_in_view(self) -> int:
        return max(1, self.size.height)

    def set_length(self, lines: int) -> None:
        """Without laying the whole screen out again, which a tail would do at every event."""
        self.set_reactive(cast(Reactive[Size], ScrollView.virtual_size), Size(0, lines))
        self.vertical_scrollbar.window_virtual_size = lines
        if self.scroll_y > self.max_scroll_y:
            self.jump(self.max_scroll_y)

    def jump(self, top: float) -> None:
        self.scroll_target_y = self.scroll_y = max(0, top)

    def action_move(self, by: float) -> None:
        self.jump(self.top + by)

    def action_turn_page(self, by: int) -> None:
        self.action_move(by * self.lines_in_view)
