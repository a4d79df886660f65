"""The confirmation before anything changes a session. Cancel is the default."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.timer import Timer
from textual.widgets import Button, Input, Static

from ...engine.control.operator import Operator, Preview
from ...engine.control.request import Request
from ...engine.meter.tokenizer import tokenizer
from ...engine.model.errors import CtxtopError
from ...engine.model.text import short, utf8
from ...engine.recall.loss import LossReport
from ...widgets.ink import plain, set_titles
from ...widgets.rows import Rows
from .dialogs import Dialog, Editor
from .lost import show_losses

_TYPING_PAUSE = 0.4


class Confirm(Dialog[Request | str]):
    """Gives the request to send, or "strategy" if the operator wants another one."""

    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "confirm"),
        Binding("ctrl+s", "confirm", priority=True),
        Binding("n", "cancel"),
        Binding("e", "edit"),
        Binding("s", "other_strategy"),
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
    ]

    def __init__(self, operator: Operator, preview: Preview, *, offers_strategies: bool = False) -> None:
        super().__init__()
        self._operator, self._preview, self._offers_strategies = operator, preview, offers_strategies
        self._editor = Editor(preview.text) if preview.editable else None
        self._note = Input(placeholder="A note for this and every later window (optional)", compact=True)
        self._losses = Rows(empty="Looking…")
        self._recount: Timer | None = None

    def compose(self) -> ComposeResult:
        preview = self._preview
        keys = ["y copies" if preview.refusal else "y confirms", *["e edits"] * preview.editable]
        keys += [*["s other strategy"] * self._offers_strategies, "esc cancels"]
        with self.frame(preview.title, " · ".join(keys), large=bool(preview.span)):
            yield Static(plain("\n".join(f"{name:<9}{value}" for name, value in preview.facts)))
            if preview.refusal:
                yield Static(plain(f"Cannot be sent: {preview.refusal}"), classes="refusal")
            if preview.span:
                with Horizontal(classes="columns"):
                    if self._editor:
                        yield self._editor
                    yield self._losses.add_class("pane")
            if self._editor:
                yield self._note
            with Horizontal(classes="buttons"):
                yield Button("Cancel", id="cancel", compact=True)
                yield Button("Copy the text" if preview.refusal else "Confirm", id="confirm", compact=True)

    def on_mount(self) -> None:
        if self._preview.span:
            self._compare()

    def on_text_area_changed(self) -> None:
        if self._recount:
            self._recount.stop()
        self._recount = self.set_timer(_TYPING_PAUSE, self._compare)

    def _compare(self) -> None:
        text = self._editor.edited if self._editor else self._preview.text

        def show(found: tuple[LossReport, int]) -> None:
            report, tokens = found
            show_losses(self._losses, self._operator.opened.log.session, report)
            title = "At risk, unless the model keeps it" if report.at_risk else "Would be lost"
            set_titles(self._losses, title, "matched literally")
            if self._editor:
                set_titles(self._editor, f"Checkpoint · ≈{short(tokens)} tokens")

        self.in_background(lambda: (self._operator.losses(self._preview, text), tokenizer.count(text)), show)

    def action_edit(self) -> None:
        if self._editor:
            self._editor.focus()

    def action_other_strategy(self) -> None:
        if self._offers_strategies:
            self.dismiss("strategy")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.query_one("#confirm").focus()

    @on(Button.Pressed, "#confirm")
    def action_confirm(self) -> None:
        request = self._preview.request
        if self._editor:
            try:
                request = self._operator.amended(self._preview, self._editor.edited, self._note.value)
            except CtxtopError as error:
                return self.complain(str(error))
        if self._preview.refusal:
            self.host_app.copy_to_clipboard(utf8(request.text).decode())
            self.say("The text is on your clipboard.")
        self.dismiss(None if self._preview.refusal else request)
