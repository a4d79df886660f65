"""The loss report, and what it shares with the preview of a reset: a list to mark, filter and pin from."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from ...engine.model.text import short
from ...engine.reading.log import Log
from ...engine.recall import memory
from ...engine.recall.loss import GROUPS, LossReport
from ...widgets.document import Document
from ...widgets.losses import LossLine, LossList, Sifting
from ...widgets.page import Page
from ...widgets.reader import Reader
from ...widgets.styled import set_titles
from .dialogs import Dialog, Keys

T = TypeVar("T")
OnLines = Callable[[list[LossLine], Callable[[], None]], None]
"""Asks to do something with some lines, and calls back once it is in the log."""


def sifting_of(log: Log, report: LossReport) -> Sifting:
    """Reads the log."""
    session = log.session

    def line(heading: str, kind: str, text: str, row: int, aside: str = "") -> LossLine:
        return LossLine(heading, kind, text, row, session.name(row), session.role(row), aside)

    again = f"Read or run again: {short(sum(each.tokens for each in report.redone))} tokens"
    lines = [line(GROUPS[loss.group], loss.kind, loss.text, loss.row) for loss in report.losses]
    lines += [line(again, each.kind, each.text, each.row, f"{short(each.tokens):>5}") for each in report.redone]
    pins = [memo for memo in memory.stored(log, session.memory.held) if memo.kind == "pin"]
    pinned = {
        each.text
        for each in lines
        for pin in pins
        if pin.text == each.text or (pin.seq == session.table.seq[each.row] and each.text in pin.text)
    }
    return Sifting(lines, pinned)


class LossDialog(Dialog[T]):
    """A dialog with a list of losses in it. `pin` is None where the host cannot hold one."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("p", "pin"), Binding("slash", "filter", priority=True)]

    def __init__(self, title: str, sifting: Sifting, pin: OnLines | None, *, large: bool = True) -> None:
        super().__init__(title, large=large)
        self.losses, self._pin = LossList(sifting), pin

    @property
    def on_a_line(self) -> bool:
        return self.losses.has_focus and self.losses.sifting.current is not None

    def list_keys(self) -> Keys:
        keys = [("p", "pin"), ("space", "mark")] * bool(self._pin and self.on_a_line)
        return keys + [("/", "filter")] * bool(self.losses.sifting.lines)

    def on_reader_resized(self) -> None:
        self.losses.lay_out_detail()

    def action_pin(self) -> None:
        if self._pin and self.losses.is_attached and not self.losses.has_focus:
            self.set_focus(self.losses)
        elif self._pin and (lines := self.losses.chosen):
            self._pin(lines, lambda: self.later(self.losses.note_pinned, lines))

    async def action_filter(self) -> None:
        if self.losses.is_attached:
            await self.open_field("Filter: enter keeps it, esc clears it", self.losses.sifting.words)

    def _filter(self, words: str) -> None:
        self.losses.sifting.words = words
        self.losses.list_lines()
        self.show_keys()

    def on_input_changed(self, event: Input.Changed) -> None:
        if event.input.id == "find":
            self._filter(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if event.input.id == "find":
            self.close_field()
            self.set_focus(self.losses)

    def action_back(self) -> None:
        if self.close_field() or self.losses.sifting.words:
            self._filter("")
            self.set_focus(self.losses)
        else:
            self.action_cancel()


class AnchorLosses(NamedTuple):
    """What one anchor lost, ready for the dialog."""

    anchor: int
    """Its index."""
    label: str
    title: str
    at_risk: bool
    checkpoint: str
    sifting: Sifting
    neighbours: dict[str, tuple[str, int]]
    """The label and index of the reset before and of the one after, by the key that leads there."""


class LossActions(NamedTuple):
    """What can be done from the report on this host; None for what cannot."""

    pin: OnLines | None
    bring_back: OnLines | None
    brief: Callable[[], None] | None


class Lost(LossDialog[LossLine | int]):
    """What an anchor took out of sight, beside its checkpoint.

    Gives the line whose source is to be shown, or the index of another anchor to report on.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "bring_back"),
        Binding("B", "brief"),
        Binding("left_square_bracket", "turn_to('[')"),
        Binding("right_square_bracket", "turn_to(']')"),
        Binding("q,l", "cancel"),
    ]

    def __init__(self, lost: AnchorLosses, actions: LossActions) -> None:
        super().__init__(f"What {lost.label} took out of sight", lost.sifting, actions.pin)
        self._lost, self._actions, self._checkpoint = lost, actions, Reader("checkpoint").add_class("pane")
        self._laid_out = 0

    def body(self) -> ComposeResult:
        if self._lost.at_risk:
            yield Static("The summary cannot be read, so these may or may not be in it.", classes="aside")
        yield Horizontal(self.losses, Vertical(self.losses.detail, self._checkpoint), classes="columns")

    def keys(self) -> Keys:
        actions, listed = self._actions, self.on_a_line
        keys = [*[("enter", "source")] * listed, *[("b", "bring back")] * bool(actions.bring_back and listed)]
        keys += [*[("B", "brief")] * bool(actions.brief), *self.list_keys()]
        keys[-1:-1] = [(key, label) for key, (label, _) in self._lost.neighbours.items()]
        return [*keys, ("esc", "back")]

    def on_mount(self) -> None:
        self.losses.list_lines(self._lost.title)
        set_titles(self._checkpoint, "The checkpoint")

    def on_reader_resized(self) -> None:
        if (width := self._checkpoint.text_width) == self._laid_out:
            return
        self._laid_out, text = width, self._lost.checkpoint or "There is none."

        def lay_out() -> Page:
            document = Document()
            document.add_markdown(text)
            return Page.of("checkpoint", document.text, width, document.marks)

        self.in_background(lay_out, lambda page: width == self._laid_out and self._checkpoint.show(page))

    def on_rows_chosen(self) -> None:
        self.dismiss(self.losses.sifting.current)

    def action_bring_back(self) -> None:
        if self._actions.bring_back and (lines := self.losses.chosen):
            self._actions.bring_back(lines, lambda: self.later(self.losses.unmark))

    def action_turn_to(self, key: str) -> None:
        if neighbour := self._lost.neighbours.get(key):
            self.dismiss(neighbour[1])

    def action_brief(self) -> None:
        if self._actions.brief:
            self._actions.brief()
