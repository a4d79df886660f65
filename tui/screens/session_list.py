"""The screen that lists every session."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.message import Message
from textual.widgets import Static

from ...engine.catalog.discovery import searched_folders
from ...engine.catalog.summary import SessionSummary, by_urgency, nest
from ...engine.model.text import plural
from ...widgets.lines import Banner, KeyBar, Lines
from ...widgets.rows import Rows
from ...widgets.styled import Spans, plain, spread
from ...widgets.summaries import SummaryList, summary_heading
from ..keys import LIST_KEYS, Key, bindings, footer
from .base import BaseScreen

if TYPE_CHECKING:
    from textual.widgets import Input

_MOST_WARNINGS = 4
_ORDERS: dict[str, Callable[[Iterable[SessionSummary]], list[SessionSummary]]] = {
    "who needs you first": by_urgency,
    "fullest first": lambda summaries: sorted(summaries, key=lambda each: -(each.budget_percent or 0)),
    "most windows first": lambda summaries: sorted(summaries, key=lambda each: -(each.number or 0)),
    "by folder": lambda summaries: sorted(summaries, key=lambda each: each.header.cwd),
    "by title": lambda summaries: sorted(summaries, key=lambda each: each.title.lower()),
}


class SessionList(BaseScreen[None]):
    """The sessions of every host, with each subagent under its parent."""

    AUTO_FOCUS = "#sessions"
    BINDINGS: ClassVar[list[BindingType]] = bindings(LIST_KEYS)

    @dataclass
    class Opened(Message):
        """The operator chose this session."""

        path: Path

    def __init__(self) -> None:
        super().__init__()
        self._all: list[SessionSummary] | None = None
        self._order = 0
        self._headline, self._rows = Lines(), SummaryList()
        self._words: list[str] = []
        self._nothing, self._banner = Static(id="nothing"), Banner()

    def compose(self) -> ComposeResult:
        yield self._headline
        yield self._banner
        yield Lines(lambda width: [summary_heading(width)])
        yield self._nothing
        yield self._rows
        yield KeyBar(footer(LIST_KEYS))

    def offered_keys(self) -> Sequence[Key]:
        return LIST_KEYS

    def show(self, summaries: list[SessionSummary], warnings: Sequence[str]) -> None:
        self._all = summaries
        self._banner.say([[(" ! ", "bad bold"), (warning, "bad")] for warning in warnings[:_MOST_WARNINGS]])
        self._arrange()

    def _arrange(self) -> None:
        if self._all == [] and not self._nothing.display:
            folders = "\n".join(f"  {folder}" for folder in searched_folders())
            offer = "Press d to watch a scripted agent instead."
            self._nothing.update(plain(f"No sessions were found in\n\n{folders}\n\n{offer}"))
        self._nothing.display, self._rows.display = self._all == [], self._all != []
        words, (order, arranged) = self._words, list(_ORDERS.items())[self._order]
        everything = self._all or []

        def matches(summary: SessionSummary) -> bool:
            header, state = summary.header, f"{summary.activity} {summary.attention or ''}"
            text = f"{summary.title} {header.cwd} {header.host} {header.id} {state}"
            return all(word in text.lower() for word in words)

        shown = nest(arranged(filter(matches, everything) if words else everything))
        self._rows.empty = "No session matches." if everything else self._rows.empty
        self._rows.list_sessions(shown)
        needy = sum(bool(summary.attention) for summary in shown)
        left: Spans = [
            (" ctxtop  ", "accent bold"),
            (f"{plural(len(shown), 'session')}, {sum(summary.live for summary in shown)} live", "bold"),
            (f", {needy} need{'s' * (needy == 1)} you" * bool(needy), "warn bold"),
            (f" · filter: {' '.join(words)}" * bool(words), "bold"),
        ]
        self._headline.show(lambda width: [spread(left, [(f"{order} ", "muted")], width)])
        if shown and not self.focused:
            self._rows.focus()

    @on(Rows.Chosen)
    def action_open(self) -> None:
        if summary := self._rows.current:
            self.post_message(self.Opened(summary.path))

    async def action_filter(self) -> None:
        await self.open_field("Filter: enter keeps it, esc clears it", " ".join(self._words))

    def on_input_changed(self, event: "Input.Changed") -> None:
        self._words = event.value.lower().split()
        self._arrange()

    def on_input_submitted(self) -> None:
        self.close_field()
        self.set_focus(self._rows)

    def action_clear(self) -> None:
        self._words = []
        self._arrange()
        self.on_input_submitted()

    def action_help(self) -> None:
        from .texts import help_dialog

        self.open_dialog(help_dialog(LIST_KEYS))

    def action_order(self) -> None:
        self._order = (self._order + 1) % len(_ORDERS)
        self._arrange()

    def action_demo(self) -> None:
        self.host_app.exit("demo")
