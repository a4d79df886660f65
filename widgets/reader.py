"""The reading pane."""

from textual.message import Message
from textual.strip import Strip

from .page import BLANK, Page
from .scroller import Scroller


class Reader(Scroller):
    """Shows a page, and keeps its place while the page is about the same thing."""

    class Resized(Message):
        """Its text needs laying out again."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.page = BLANK

    @property
    def text_width(self) -> int:
        return max(8, self.line_width)

    def show(self, page: Page) -> None:
        if page is self.page:
            return
        top = self.top if page.key == self.page.key else page.first_match() - self.lines_in_view // 3
        self.page = page
        self.set_length(page.height)
        self.jump(top)
        self.refresh()

    def on_resize(self) -> None:
        if self.line_width:
            self.post_message(self.Resized())

    def render_line(self, y: int) -> Strip:
        number = self.top + y
        return self.painter.paint(self.page.line(number) if number < self.page.height else [])
