"""Small dialogs."""

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static, TextArea

from ...engine.model.text import inert
from ...widgets.ink import Ink, plain, set_titles
from ...widgets.rows import Rows
from .base import Base

T = TypeVar("T")
_LEGEND = """\
● in context   T2 hidden by T2   cut pruned   off abandoned branch
✓ threshold crossed   ✉ notice sent to the model   ≈ our estimate
Tab moves between panes. Enter or a click on a window or an anchor filters
the history. A click on the chart travels to that step. Ctrl+P: commands."""


class Dialog(Base[T | None], ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel")]

    @staticmethod
    def frame(title: str, subtitle: str = "esc closes", *, large: bool = False) -> Vertical:
        box = Vertical(classes="dialog large" if large else "dialog")
        set_titles(box, title, subtitle)
        return box

    @on(Button.Pressed, "#cancel")
    def action_cancel(self) -> None:
        self.dismiss(None)


class Editor(TextArea):
    """Shows log text inertly, and gives back the original of every line that was left alone."""

    def __init__(self, text: str) -> None:
        super().__init__(inert(text), classes="pane", highlight_cursor_line=False)
        self._original, self._lines = text, {inert(line): line for line in text.split("\n")}

    @property
    def edited(self) -> str:
        if self.text == inert(self._original):
            return self._original
        return "\n".join(self._lines.get(line, line) for line in self.text.split("\n"))


class Ask(Dialog[str]):
    def __init__(self, title: str, hint: str, value: str = "") -> None:
        super().__init__()
        self._asked, self._hint, self._value = title, hint, value

    def compose(self) -> ComposeResult:
        with self.frame(self._asked, "enter accepts · esc cancels"):
            yield Static(plain(self._hint), classes="aside")
            yield Input(inert(self._value), compact=True)

    def on_mount(self) -> None:
        self.set_focus(self.query_one(Input))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value.strip() or None)


class Edit(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", priority=True)]

    def __init__(self, title: str, text: str, most_bytes: int) -> None:
        super().__init__()
        self._asked, self._editor, self._most_bytes = title, Editor(text), most_bytes

    def compose(self) -> ComposeResult:
        with self.frame(self._asked, "ctrl+s saves · esc cancels", large=True):
            yield self._editor
            with Horizontal(classes="buttons"):
                yield Button("Cancel", id="cancel", compact=True)
                yield Button("Save", "primary", id="save", compact=True)

    @on(Button.Pressed, "#save")
    def action_save(self) -> None:
        size = len(self._editor.edited.encode(errors="replace"))
        if size > self._most_bytes:
            self.complain(f"That is {size:,} bytes and the limit is {self._most_bytes:,}.")
        else:
            self.dismiss(self._editor.edited)


class Choose(Dialog[int]):
    def __init__(self, title: str, options: Sequence[Ink], current: int = 0) -> None:
        super().__init__()
        self._asked, self._options, self._current = title, options, current
        self._rows = Rows(click_chooses=True)

    def compose(self) -> ComposeResult:
        self._rows.styles.height = len(self._options)
        with self.frame(self._asked, "enter chooses · esc cancels"):
            yield self._rows

    def on_mount(self) -> None:
        self._rows.show(len(self._options), lambda index, _: self._options[index], self._current)

    def on_rows_chosen(self) -> None:
        self.dismiss(self._rows.cursor)


class Tell(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark,exclamation_mark,enter", "cancel")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._asked, self._text = title, text

    def compose(self) -> ComposeResult:
        with self.frame(self._asked), VerticalScroll() as scroll:
            scroll.set_styles("height: auto; max-height: 88vh; scrollbar-size-vertical: 1;")
            yield Static(plain(self._text))


class Help(Tell):
    def __init__(self, bindings: list[Binding]) -> None:
        keys = (f"{each.key_display or each.key:>6}  {each.description:<17} {each.tooltip}" for each in bindings)
        super().__init__("Keys", "\n".join([*keys, "", _LEGEND]))
