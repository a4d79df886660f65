"""The confirmation before anything changes a session. Cancel is the default."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.timer import Timer
from textual.widgets import Button, Input, Static

from ...engine.control.operator import Preview
from ...engine.model.text import short
from ...widgets.losses import Sifting
from ...widgets.page import Page
from ...widgets.reader import Reader
from ...widgets.styled import plain, set_titles
from .dialogs import Editor, Keys
from .lost import LossDialog, OnLines

_TYPING_PAUSE = 0.4
_QUOTE_WIDTH, _LINES_AROUND_QUOTE = 69, 10
_QUOTE_OPENING = 5000
"""Characters enough to fill the quotation's room on any screen."""


class Confirmed(NamedTuple):
    """The checkpoint as the operator left it, and their note."""

    text: str
    note: str


class Comparison(NamedTuple):
    """What a checkpoint would lose, and its size."""

    title: str
    sifting: Sifting
    tokens: int


class ResetTools(NamedTuple):
    """What the preview of a reset can do besides being confirmed."""

    compare: Callable[[str], Comparison] | None = None
    """Reads the log."""
    pin: OnLines | None = None
    other_strategy: Callable[[], None] | None = None


class Confirm(LossDialog[Confirmed]):
    """Shows what a request does and costs. For a reset it also shows the checkpoint, and what it would lose."""

    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "confirm"),
        Binding("ctrl+s", "confirm", priority=True),
        Binding("n", "cancel"),
        Binding("e", "edit"),
        Binding("s", "other_strategy"),
        Binding("up", "scroll_quote(-1)"),
        Binding("down", "scroll_quote(1)"),
        Binding("pageup", "turn_quote(-1)"),
        Binding("pagedown", "turn_quote(1)"),
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
    ]

    def __init__(self, preview: Preview, tools: ResetTools) -> None:
        super().__init__(preview.title, Sifting(), tools.pin, large=bool(tools.compare))
        self._preview, self._tools = preview, tools
        self._editor = Editor(preview.text) if preview.editable and tools.compare else None
        self._note = Input(placeholder="A note for this and every later window (optional)", compact=True)
        self._recount: Timer | None = None
        self._quote = Reader().add_class("quoted") if preview.text and not tools.compare else None

    def body(self) -> ComposeResult:
        preview = self._preview
        for name, value in preview.facts:
            yield Horizontal(Static(plain(name), classes="aside"), Static(plain(value)), classes="fact")
        if self._quote:
            self._size_quote()  # now, so that the buttons do not move under the pointer
            self._quote.can_focus = False
            yield self._quote
        if preview.refusal:
            yield Static(plain(f"Cannot be sent: {preview.refusal}"), classes="error")
        if self._tools.compare:
            with Horizontal(classes="columns"):
                if self._editor:
                    yield self._editor
                yield Vertical(self.losses, self.losses.detail, id="would-lose")
        if self._editor:
            yield self._note
        with Horizontal(classes="buttons"):
            yield Button("Cancel", id="cancel", compact=True)
            yield Button("Copy the text" if preview.refusal else "Confirm", id="confirm", compact=True)

    @property
    def _typing(self) -> bool:
        return self.focused is not None and self.focused in (self._editor, self._note)

    def keys(self) -> Keys:
        verb = "copy" if self._preview.refusal else "confirm"
        if self._typing:
            return [("ctrl+s", verb), ("tab", "next"), ("esc", "stop typing")]
        keys = [("y", verb), *[("e", "edit")] * bool(self._editor)]
        keys += [("down", "more")] * bool(self._quote and self._quote.page.height > self._quote.lines_in_view)
        keys += (
            self.list_keys()
            if self.losses.has_focus
            else [("p", "pin a line")] * bool(self._tools.pin and self.losses.count)
        )
        return [*keys, *[("s", "other strategy")] * bool(self._tools.other_strategy), ("esc", "cancel")]

    @property
    def _text(self) -> str:
        return self._editor.edited if self._editor else self._preview.text

    @property
    def has_unsaved_text(self) -> bool:
        return bool(self._editor and (self._editor.changed or self._note.value.strip()))

    def on_descendant_focus(self) -> None:
        self.losses.detail.display = self.focused in (self.losses, self.losses.detail)

    def on_mount(self) -> None:
        self.losses.detail.display = False
        self._compare()

    def _size_quote(self) -> None:
        if self._quote:
            room = self.host_app.size.height - len(self._preview.facts) - _LINES_AROUND_QUOTE
            lines = Page.of(None, self._preview.text[:_QUOTE_OPENING], _QUOTE_WIDTH).height
            self._quote.styles.height = max(1, min(lines, room))

    def on_resize(self) -> None:
        super().on_resize()
        if self.is_mounted:
            self._size_quote()

    def on_reader_resized(self) -> None:
        if (quote := self._quote) is None:
            return
        width = quote.text_width

        def show(page: Page) -> None:
            if width == quote.text_width:
                quote.show(page)
                self.show_keys()

        self.in_background(lambda: Page.of("quote", self._preview.text, width), show)

    def action_scroll_quote(self, by: int) -> None:
        if self._quote:
            self._quote.action_move(by)

    def action_turn_quote(self, by: int) -> None:
        if self._quote:
            self._quote.action_turn_page(by)

    def on_text_area_changed(self) -> None:
        if self._recount:
            self._recount.stop()
        self._recount = self.set_timer(_TYPING_PAUSE, self._compare)

    def _compare(self) -> None:
        compare, text = self._tools.compare, self._text

        def show(found: Comparison) -> None:
            if text == self._text:
                self.losses.sifting.lines = found.sifting.lines
                self.losses.sifting.pinned |= found.sifting.pinned
                self.losses.list_lines(found.title)
                self.show_keys()
                if self._editor:
                    set_titles(self._editor, f"Checkpoint · ≈{short(found.tokens)} tokens")

        if compare:
            self.in_background(lambda: compare(text), show)

    def action_back(self) -> None:
        if self._typing:
            self.set_focus(self.query_one("#cancel"))
        else:
            super().action_back()

    def action_edit(self) -> None:
        if self._editor:
            self.set_focus(self._editor)

    def action_other_strategy(self) -> None:
        if other := self._tools.other_strategy:
            self.leave(lambda: self.is_active and (self.dismiss(), other()))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if event.input is self._note:
            self.set_focus(self.query_one("#confirm"))

    @on(Button.Pressed, "#confirm")
    def action_confirm(self) -> None:
        if self._editor and not (self._text + self._note.value).strip():
            self.complain("The checkpoint is empty.")
        else:
            self.dismiss(Confirmed(self._text, self._note.value))
