"""The operator's requests: previewing each, asking, and sending it."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..engine.catalog.registry import operator_of
from ..engine.meter.tokenizer import tokenizer
from ..engine.model.abilities import Abilities
from ..engine.model.table import Kind
from ..engine.model.text import utf8
from ..engine.strategies.choice import HANDOFF, STRATEGIES
from ..engine.strategies.strategy import Strategy
from .feed.update import Update
from .navigator import Navigator
from .screens.base import BaseScreen

if TYPE_CHECKING:  # the dialogs and the operator are imported on first use, to spare the first frame
    from ..engine.control.operator import Operator, Preview
    from ..engine.control.request import Request
    from ..widgets.losses import LossLine
    from .screens.confirm import Comparison, Confirmed, ResetTools
    from .screens.notes import MemoryChange, SessionMemory

T = TypeVar("T")
Done = Callable[[], None]
_STEPS_KEPT = "10"
_NEXT_STEP = "the agent's next step"
_STORED = f"is stored, and takes effect at {_NEXT_STEP}"


def _nothing() -> None:
    pass


def _queued(label: str) -> str:
    return f"Queued: {label}, until {_NEXT_STEP if label.endswith(('result', 'results')) else 'a safe point'}."


def _compare(operator: "Operator", preview: "Preview", text: str) -> "Comparison":
    from .screens.confirm import Comparison
    from .screens.lost import sifting_of

    with operator.opened.lock:
        report = operator.losses(preview, text)
        title = "At risk, unless the model keeps it" if report.at_risk else "Would be lost"
        return Comparison(title, sifting_of(operator.opened.log, report), tokenizer.count(text))


class RequestController:
    """Each request has a thread and a copy of the session to itself, so one that waits for minutes holds up nothing."""

    def __init__(self, screen: BaseScreen[Any], navigator: Navigator, changed: Callable[[], None]) -> None:
        self._screen, self._navigator, self._changed = screen, navigator, changed
        self.abilities: Abilities = frozenset()
        self.pending: dict[str, str] = {}
        """Our own requests that are on their way: id -> what to say of it."""
        self._queued: list[tuple[str, str]] = []
        self._automatic: str | None = None
        self._cancel = threading.Event()

    def show(self, update: Update) -> None:
        self.abilities, self._queued, self._automatic = (
            update.abilities,
            update.control.queued,
            update.snapshot.automatic,
        )

    @property
    def strategies(self) -> list[Strategy]:
        """Those that this host can run."""
        return [strategy for strategy in STRATEGIES.values() if strategy.needs <= self.abilities]

    def offers(self, action: str) -> bool:
        """Whether the host can do it. A key that is not offered still says what to do instead."""
        return {
            "compact": bool(self.strategies),
            "strategy": len(self.strategies) > 1 and "store" in self.abilities,
            "bring_back": "add" in self.abilities,
            "pin": "store" in self.abilities,
            **dict.fromkeys(("drop", "drop_older"), self.abilities >= {"edit", "store"}),
            "withdraw": bool(self.abilities),
        }.get(action, True)

    @property
    def waiting(self) -> list[tuple[str, bool]]:
        """What to say of each request that is on its way, whoever made it, and whether it can be cancelled."""
        queued = {request: (_queued(label), True) for request, label in self._queued}
        own = {request: (text, text.startswith("Queued")) for request, text in self.pending.items()}
        return list((own | queued).values())

    # Previewing, asking and sending

    def _with_operator(
        self, work: "Callable[[Operator], T]", then: "Callable[[Operator, T], object]", typed: str = ""
    ) -> None:
        open_copy = self._navigator.open_copy()

        def run() -> "tuple[Operator, T]":
            tokenizer.load(wait=1)  # not at the start: it takes 40 MB, and many only ever read
            operator = operator_of(open_copy())
            return operator, work(operator)

        self._screen.in_background(run, lambda done: then(*done), typed)

    def _ask(
        self,
        prepare: "Callable[[Operator], Preview]",
        done: Done = _nothing,
        tools: "Callable[[Operator, Preview], ResetTools] | None" = None,
    ) -> None:
        """The question opens over the screen or dialog that is on top now, unless the operator has left it."""
        from .screens.confirm import Confirm, ResetTools

        asker = cast("BaseScreen[Any]", self._screen.host_app.screen)

        def ask(operator: "Operator", preview: "Preview") -> None:
            dialog = Confirm(preview, tools(operator, preview) if tools else ResetTools())
            asker.open_dialog(dialog, lambda answer: answer and self._confirmed(operator, preview, answer, done))

        if isinstance(asker, BaseScreen):  # pyright: ignore[reportUnnecessaryIsInstance]
            self._with_operator(prepare, ask)

    def _confirmed(self, operator: "Operator", preview: "Preview", answer: "Confirmed", done: Done) -> None:
        def amend() -> "Request":
            with operator.opened.lock:
                return operator.amended(preview, *answer) if preview.editable else preview.request

        def copy(request: "Request") -> None:
            self._screen.host_app.copy_to_clipboard(utf8(request.text).decode())
            self._screen.say("The text is on your clipboard.")

        typed = "\n\n".join(filter(None, [answer.text * (answer.text != preview.text), answer.note]))
        self._screen.in_background(
            amend, copy if preview.refusal else partial(self._send, operator, typed=typed, done=done), typed
        )

    def _send(self, operator: "Operator", request: "Request", typed: str = "", done: Done = _nothing) -> None:
        screen, cancel = self._screen, self._cancel

        def send() -> None:
            waiting = _queued(request.label)
            try:
                if not operator.send(request, lambda: screen.later(self._set_pending, request.id, waiting), cancel):
                    stored = request.record.drops or request.record.undrops
                    screen.say(f"The {request.label} {_STORED if stored else 'is in the log'}.")
            finally:
                screen.later(self._set_pending, request.id, None)

        self._set_pending(request.id, f"Working on the {request.label}…")
        screen.in_background(send, lambda _: done(), typed)

    def _submit(self, prepare: "Callable[[Operator], Request]", typed: str = "") -> None:
        """For what needs no confirmation."""
        self._with_operator(prepare, partial(self._send, typed=typed), typed)

    def _set_pending(self, request_id: str, text: str | None) -> None:
        if text is None:
            self.pending.pop(request_id, None)
        else:
            self.pending[request_id] = text
        self._changed()

    def withdraw(self) -> None:
        queued = [request for request, _ in self._queued]
        if not queued and not self.pending:
            return self._screen.complain("Nothing is queued.")
        self._cancel.set()
        self._cancel = threading.Event()
        self._with_operator(
            lambda operator: list(map(operator.channel.withdraw, queued)), lambda _operator, _withdrawn: self._changed()
        )

    # Resets

    def compact(self, strategy: Strategy | None = None) -> None:
        """By default, with the strategy in force."""
        other = partial(self._screen.later, self._choose_strategy, "Compact by", self.compact)
        self._reset(strategy, other if len(self.strategies) > 1 else None)

    def hand_off(self) -> None:
        self._reset(HANDOFF, None)

    def _reset(self, strategy: Strategy | None, other: Done | None) -> None:
        from .screens.confirm import ResetTools

        pin = self.pin_lines if self.offers("pin") else None
        self._ask(
            lambda operator: operator.reset(strategy and strategy.name),
            tools=lambda operator, preview: ResetTools(partial(_compare, operator, preview), pin, other),
        )

    def _choose_strategy(self, title: str, then: Callable[[Strategy], None]) -> None:
        from .screens.dialogs import Choose

        strategies = self.strategies
        options = [[(f"{each.name:<10} ", "bold"), (each.about, "muted")] for each in strategies]
        current = next((at for at, each in enumerate(strategies) if each.name == self._automatic), 0)
        self._screen.open_dialog(Choose(title, options, current), lambda at: at is None or then(strategies[at]))

    def choose_strategy(self) -> None:
        if not self.offers("strategy"):
            return self._screen.complain("This host has no other strategy to choose.")
        self._choose_strategy(
            "This session's strategy", lambda chosen: self._submit(lambda operator: operator.choose(chosen.name))
        )

    # Dropping results

    def drop(self, rows: list[int], done: Done) -> None:
        if rows:
            self._ask(lambda operator: operator.drop(rows), done)

    def drop_results(self, rows: list[int], done: Done) -> None:
        """Of a group, whose calls are not worth a word in the preview."""

        def prepare(operator: "Operator") -> "Preview":
            kinds = operator.opened.log.session.table.kind
            return operator.drop([row for row in rows if kinds[row] == Kind.RESULT] or rows)

        self._ask(prepare, done)

    def drop_older(self) -> None:
        from ..engine.control.drops import older_than
        from .screens.dialogs import AskLine

        def answered(steps: str | None) -> None:
            if steps and steps.isdecimal() and len(steps) < 10:
                self._ask(lambda operator: operator.drop(older_than(operator.opened.log.session, int(steps))))
            elif steps:
                self._screen.complain(f"“{steps}” is not a number of steps.")

        if not self.offers("drop_older"):
            return self._screen.complain("ctxtop cannot drop results on this host.")
        hint = "Keep the results of how many of the last steps? A preview follows."
        self._screen.open_dialog(AskLine("Drop older results", hint, _STEPS_KEPT), answered)

    # Getting things back

    def bring_back(self, rows: list[int], done: Done) -> None:
        if rows:
            self._ask(lambda operator: operator.restore(rows), done)

    def bring_back_lines(self, lines: "list[LossLine]", done: Done) -> None:
        self.bring_back([line.row for line in lines], done)

    def pin(self, items: Sequence[int | tuple[int, str]], done: Done) -> None:
        """Whole messages by their rows, or a part of each."""
        if items:
            self._ask(lambda operator: operator.preview_pins(items), done)

    def pin_lines(self, lines: "list[LossLine]", done: Done) -> None:
        self.pin([(line.row, line.text) for line in lines], done)

    def brief(self, anchor: int) -> None:
        """Tell the model what the summary of the anchor with this index left out."""
        self._ask(lambda operator: operator.brief(operator.opened.log.session.anchors[anchor]))

    # Notes

    def open_notes(self) -> None:
        from .screens.notes import Notes, gather

        def show(memory: "SessionMemory") -> None:
            self._screen.open_dialog(Notes(memory), lambda change: change and self._change_memory(memory, change))

        self._navigator.read(gather, show)

    def _change_memory(self, memory: "SessionMemory", change: "MemoryChange") -> None:
        from .screens.dialogs import AskLine, EditText

        def note(text: str | None) -> None:
            if text:
                self._submit(lambda operator: operator.note(text), text)

        def notebook(text: str | None) -> None:
            if text is not None:
                self._submit(lambda operator: operator.write_notebook(text), text)

        if change.action == "add":
            self._screen.open_dialog(
                AskLine("Add a note", "The model sees it at its next step and after every reset."), note
            )
        elif change.action == "edit":
            self._screen.open_dialog(EditText("The notebook", change.text, memory.most_notebook_bytes), notebook)
        else:
            self._submit(lambda operator: operator.forget(change.text))
