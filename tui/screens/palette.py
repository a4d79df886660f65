"""The command palette. Textual's own can crash on quick keys and clicks."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from ...widgets.rows import Rows
from ...widgets.styled import Spans
from ..keys import Key
from .dialogs import Dialog, Keys


def _line(key: Key) -> Spans:
    return [(f"{key.key:>5}  ", "accent bold"), (f"{key.name:<16}", "bold"), (key.about, "muted")]


class Palette(Dialog[Key]):
    """Finds one of a screen's keys by what it does."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("up", "move(-1)"), Binding("down", "move(1)")]

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__("Commands")
        self._offered, self._listed = keys, list(keys)
        self._input = Input(placeholder="Type what you want to do", compact=True)
        self._rows = Rows("commands", "No command matches.", click_chooses=True)

    def body(self) -> ComposeResult:
        yield from (self._input, self._rows)

    def keys(self) -> Keys:
        return [("enter", "run"), ("esc", "close")]

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self.on_input_changed()

    def on_input_changed(self) -> None:
        typed = self._input.value.lower()
        found = (
            key for key in self._offered if all(word in f"{key.name} {key.about}".lower() for word in typed.split())
        )
        self._listed = listed = sorted(found, key=lambda key: typed.strip() not in key.name.lower())
        self._rows.show(len(listed), lambda index, _: _line(listed[index]), 0)

    def action_move(self, by: int) -> None:
        self._rows.action_move(by)

    def on_rows_chosen(self) -> None:
        if self._listed:
            self.dismiss(self._listed[self._rows.cursor])

    on_input_submitted = on_rows_chosen
