"""What all dialogs share, and the small ones."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.events import ScreenResume, ScreenSuspend
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static, TextArea

from ...engine.model.text import clip, inert
from ...widgets.document import Document
from ...widgets.lines import KeyBar
from ...widgets.page import Page
from ...widgets.reader import Reader
from ...widgets.rows import Rows
from ...widgets.styled import Spans, plain, set_titles
from ..notices import Notice
from .base import BaseScreen

T = TypeVar("T")
Keys = list[tuple[str, str]]


class Dialog(BaseScreen[T | None], ModalScreen[T | None]):
    """A frame around `body`, with a line for notices and a footer of `keys`. It gives None if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back")]

    def __init__(self, title: str, *, large: bool = False) -> None:
        super().__init__()
        self._frame = Vertical(classes="dialog large" if large else "dialog")
        self._notice, self._footer = Static(id="notice"), KeyBar()
        set_titles(self._frame, title)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def keys(self) -> Keys:
        """Those that work where the focus is."""
        return [("esc", "close")]

    def compose(self) -> ComposeResult:
        with self._frame:
            yield from self.body()
            yield self._notice
            yield self._footer

    @on(ScreenResume)
    @on(ScreenSuspend)
    def show_keys(self) -> None:
        self._footer.offer(self.keys() if self.is_active else ())

    def on_mount(self) -> None:
        self.show_keys()

    def on_descendant_focus(self) -> None:
        self.show_keys()

    def show_in_place(self, notice: Notice) -> bool:
        self._notice.update(plain(clip(notice.text, 300)))
        self._notice.set_classes(notice.level)
        self._notice.display = True
        return True

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Only once, however many keys were already on their way."""
        return super().dismiss(result) if self.is_active else AwaitComplete.nothing()

    def leave(self, then: Callable[[], object]) -> None:
        """Do something that drops what was typed here, after asking if there is any."""
        if self.has_unsaved_text:
            self.open_dialog(Discard(), lambda discard: discard and then())
        else:
            then()

    def action_back(self) -> None:
        self.action_cancel()

    @on(Button.Pressed, "#cancel")
    def action_cancel(self) -> None:
        self.leave(self.dismiss)


class Discard(Dialog[bool]):
    """The question before typed text is thrown away. Keeping it is the default."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "discard"), Binding("n,enter", "cancel")]

    def __init__(self) -> None:
        super().__init__("Discard what you typed?")

    def body(self) -> ComposeResult:
        yield Static("It has not been sent or saved.")

    def keys(self) -> Keys:
        return [("y", "discard"), ("enter", "keep it")]

    def action_discard(self) -> None:
        self.dismiss(True)


class Editor(TextArea):
    """Shows log text inertly, and gives back the original of every line that was left alone."""

    def __init__(self, text: str) -> None:
        super().__init__(inert(text), classes="pane editor", highlight_cursor_line=False)
        self._original, self._lines = text, {inert(line): line for line in text.split("\n")}

    @property
    def changed(self) -> bool:
        return self.text != inert(self._original)

    @property
    def edited(self) -> str:
        return (
            "\n".join(self._lines.get(line, line) for line in self.text.split("\n")) if self.changed else self._original
        )


class AskLine(Dialog[str]):
    """Asks for one line. With no `suggestion` the answer is the operator's own words, which are not dropped unasked."""

    def __init__(self, title: str, hint: str, suggestion: str = "") -> None:
        super().__init__(title)
        self._hint, self._suggestion, self._input = hint, suggestion, Input(inert(suggestion), compact=True)

    def body(self) -> ComposeResult:
        yield Static(plain(self._hint), classes="aside")
        yield self._input

    def keys(self) -> Keys:
        return [("enter", "accept"), ("esc", "cancel")]

    @property
    def has_unsaved_text(self) -> bool:
        return bool(self._input.value.strip()) and not self._suggestion

    def on_mount(self) -> None:
        self.set_focus(self._input)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value.strip() or None)


class EditText(Dialog[str]):
    """Edits a text of limited size."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", priority=True)]

    def __init__(self, title: str, text: str, most_bytes: int) -> None:
        super().__init__(title, large=True)
        self._editor, self._most_bytes = Editor(text), most_bytes

    def body(self) -> ComposeResult:
        yield self._editor
        with Horizontal(classes="buttons"):
            yield Button("Cancel", id="cancel", compact=True)
            yield Button("Save", "primary", id="save", compact=True)

    def keys(self) -> Keys:
        return [("ctrl+s", "save"), ("esc", "cancel")]

    @property
    def has_unsaved_text(self) -> bool:
        return self._editor.changed

    @on(Button.Pressed, "#save")
    def action_save(self) -> None:
        size = len(self._editor.edited.encode(errors="replace"))
        if size > self._most_bytes:
            self.complain(f"That is {size:,} bytes and the limit is {self._most_bytes:,}.")
        else:
            self.dismiss(self._editor.edited)


class Choose(Dialog[int]):
    """Gives the index of one option."""

    def __init__(self, title: str, options: Sequence[Spans], current: int = 0) -> None:
        super().__init__(title)
        self._options, self._current, self._rows = options, current, Rows(click_chooses=True)

    def body(self) -> ComposeResult:
        self._rows.styles.height = min(12, len(self._options))
        yield self._rows

    def keys(self) -> Keys:
        return [("enter", "choose"), ("esc", "cancel")]

    def on_mount(self) -> None:
        self._rows.show(len(self._options), lambda index, _: self._options[index], self._current)

    def on_rows_chosen(self) -> None:
        self.dismiss(self._rows.cursor)


class ShowText(Dialog[None]):
    """A text to read, as tall as it needs to be."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,question_mark,exclamation_mark,m,enter", "cancel"),
        Binding("y", "copy"),
    ]

    def __init__(self, title: str, document: Document) -> None:
        super().__init__(title)
        self._document, self._reader = document, Reader()

    def body(self) -> ComposeResult:
        self._reader.styles.height = 1
        yield self._reader

    def keys(self) -> Keys:
        scrolls = self._reader.page.height > self.host_app.size.height - 4
        return [*[("down", "more")] * scrolls, ("y", "copy"), ("esc", "close")]

    def on_reader_resized(self) -> None:
        self._reader.show(page := Page.of(self.id, self._document.text, self._reader.text_width, self._document.marks))
        self._reader.styles.height = max(1, min(page.height, self.host_app.size.height - 4))
        self.show_keys()

    def on_resize(self) -> None:
        super().on_resize()
        if self.is_mounted:
            self.on_reader_resized()

    def action_copy(self) -> None:
        self.host_app.copy_to_clipboard(self._reader.page.text)
        self.say("Copied.")
