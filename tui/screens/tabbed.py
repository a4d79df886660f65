"""A dialog that shows one of several lists, with Tab to change between them."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType

from ...widgets.lines import KeyBar
from ...widgets.rows import Rows
from ...widgets.styled import Spans
from .dialogs import Dialog

T = TypeVar("T")


class _Tabs(KeyBar):
    """Each tab has a digit, so a click on it is that key."""

    chosen = 0

    def spans(self, keys: Sequence[tuple[str, str]]) -> Spans:
        return [
            piece
            for at, (key, label) in enumerate(keys)
            for piece in ((f" {key}", "accent bold"), (" ", ""), (label, self._style(at)), (" ", ""))
        ]

    def _style(self, at: int) -> str:
        return "bold underline" if at == self.chosen else "muted"


class TabbedDialog(Dialog[T]):
    """A subclass puts `tabs` and `rows` in its body, and fills `rows` in `show_tab`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "turn(1)"),
        Binding("shift+tab", "turn(-1)"),
        *(Binding(str(at + 1), f"tab({at})") for at in range(5)),
        Binding("q", "cancel"),
    ]

    def __init__(self, title: str, names: Sequence[str], chosen: int) -> None:
        super().__init__(title, large=True)
        self.tabs, self.rows = _Tabs(), Rows("listed", "Reading…").add_class("pane")
        self._names, self.tabs.chosen = [(str(at), name) for at, name in enumerate(names, 1)], chosen

    def show_tab(self, tab: int) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.tabs.offer(self._names)
        self.set_focus(self.rows)

    def action_turn(self, by: int) -> None:
        self.action_tab((self.tabs.chosen + by) % len(self._names))

    def action_tab(self, tab: int) -> None:
        if tab < len(self._names) and tab != self.tabs.chosen:
            self.tabs.chosen = tab
            self.tabs.offer(self._names)
            self.show_tab(tab)
