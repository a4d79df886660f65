"""A dialog with a list on the left and text on the right."""

from collections.abc import Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Static

from ...widgets.ink import plain
from ...widgets.lines import KeyBar
from ...widgets.page import Page
from ...widgets.reader import Reader
from ...widgets.rows import Rows
from .dialogs import Dialog

T = TypeVar("T")


class Browser(Dialog[T]):
    def __init__(self, title: str, about: str, keys: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._asked, self._about, self._keys = title, about, keys
        self.rows, self.reader = Rows().add_class("pane"), Reader().add_class("pane")

    def compose(self) -> ComposeResult:
        with self.frame(self._asked, "", large=True):
            yield Static(plain(self._about), classes="aside")
            yield Horizontal(self.rows, self.reader, classes="columns")
            yield KeyBar([*self._keys, ("esc", "close")])

    def text(self) -> str:
        """For the right-hand side."""
        raise NotImplementedError

    def on_reader_resized(self) -> None:
        self.lay_out()

    def lay_out(self) -> None:
        text, width = self.text(), self.reader.text_width

        def show(page: Page) -> None:
            if (text, width) == (self.text(), self.reader.text_width):
                self.reader.show(page)

        self.in_background(lambda: Page.of(text, text, width), show)
