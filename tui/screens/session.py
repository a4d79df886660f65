"""The session screen: its keys, and the actions that change a session."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message

from ...engine.catalog.registry import operator_of
from ...engine.control.config_file import ConfigFile
from ...engine.model.anchors import Anchor
from ...engine.model.memory import StrategyName
from .session_browsing import SessionBrowsing

if TYPE_CHECKING:
    from ...engine.control.operator import Operator, Preview
    from ...engine.control.request import Request
    from ...engine.recall.loss import Loss

_LOSSES_SHOWN = 500
_STRATEGIES: dict[StrategyName, str] = {
    "summary": "the host's own rolling summary; one model call",
    "index": "an append-only index; one model call for each entry",
    "notebook": "the agent's notebook and a recent tail; no model call",
    "handoff": "task and notes only; no model call",
}


class SessionScreen(SessionBrowsing):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("c", "compact", "Compact", tooltip="reset the window, keeping a recent tail"),
        Binding("h", "handoff", "Hand off", tooltip="a fresh window with no model call"),
        Binding("u", "withdraw", "Cancel request", tooltip="withdraw what is queued"),
        # With priority, a key that opens a text field takes effect before the text typed after it arrives.
        Binding(
            "slash", "search", "Search", key_display="/", priority=True, tooltip="the whole log; ctrl+r for a regex"
        ),
        Binding("l", "lost", "What was lost", tooltip="by the chosen anchor"),
        Binding("b", "bring_back", "Bring back", tooltip="put the hidden message back in the window"),
        Binding("p", "pin", "Pin", tooltip="carry the message across every reset"),
        Binding("n", "notes", "Notes", tooltip="notes, pins, the notebook and the index"),
        Binding("S", "strategy", "Strategy", tooltip="choose it for this session"),
        Binding("f", "follow", "Follow", tooltip="follow the tail, or pause"),
        Binding("g", "go_to", "Go to", priority=True, tooltip="a seq, an anchor or a window"),
        Binding("r", "replacement", "Replacement", tooltip="go to what took this message's place"),
        Binding("v", "toggle_scope('in_context')", "In context", tooltip="only what the model sees"),
        Binding("e", "toggle_scope('everything')", "Every event", tooltip="bookkeeping rows too"),
        Binding("o", "toggle_scope('by_size')", "Largest first", tooltip="sort by tokens"),
        Binding(
            "left_square_bracket", "step(-1)", "Step back", key_display="[", tooltip="the window at the step before"
        ),
        Binding("right_square_bracket", "step(1)", "Step forward", key_display="]"),
        Binding("space", "mark", "Mark", tooltip="choose several for b, y or x"),
        Binding("y", "copy", "Copy", tooltip="the exact text; works over SSH"),
        Binding("x", "export", "Export", tooltip="what is listed, as Markdown or JSON lines"),
        Binding("z", "zoom", "Zoom", tooltip="the reader alone"),
        Binding(
            "exclamation_mark", "problems", "Problems", key_display="!", tooltip="damage, warnings, state of control"
        ),
        Binding("escape", "back", "Back", key_display="esc", tooltip="stop a search, or leave a filter"),
        Binding("s", "sessions", "Sessions", tooltip="the session list"),
        Binding("t", "app.toggle_theme", "Theme", tooltip="light or dark"),
        Binding("question_mark", "help", "Help", key_display="?"),
        Binding("q", "app.quit", "Quit"),
        Binding("ctrl+r", "toggle_regex"),
    ]

    class Left(Message):
        """The operator wants the session list."""

    def __init__(self, path: Path, config_file: ConfigFile, override: int | None) -> None:
        super().__init__(path, config_file, override)
        self._cancel = threading.Event()

    def action_sessions(self) -> None:
        self.post_message(self.Left())

    def _with_operator(self, work: "Callable[[Operator], object]", then: Callable[[Any], object]) -> None:
        if self.latest:
            self.in_background(lambda: work(self._operator()), then)

    def _operator(self) -> "Operator":
        return operator_of(self.feed.opened)

    # Resets

    def action_compact(self) -> None:
        self._preview_reset(None, offers_strategies=True)

    def action_handoff(self) -> None:
        self._preview_reset("handoff", offers_strategies=False)

    def _preview_reset(self, strategy: StrategyName | None, *, offers_strategies: bool) -> None:
        offers = offers_strategies and bool(self.latest and "replace" in self.feed.opened.abilities)
        self._with_operator(lambda operator: operator.reset(strategy), lambda preview: self._confirm(preview, offers))

    def _confirm(self, preview: "Preview", offers_strategies: bool = False) -> None:
        from .confirm import Confirm

        def answered(answer: "Request | str | None") -> None:
            if isinstance(answer, str):
                self._choose_strategy("Compact by", lambda name: self._preview_reset(name, offers_strategies=True))
            elif answer:
                self.marked.clear()
                self._send(answer)

        if self.is_current:  # a key pressed twice must not stack two questions
            self.host_app.clear_notifications()  # on a small screen they would cover its buttons
            self.host_app.push_screen(Confirm(self._operator(), preview, offers_strategies=offers_strategies), answered)

    def _choose_strategy(self, title: str, then: Callable[[StrategyName], None]) -> None:
        from .dialogs import Choose

        names = list(_STRATEGIES)
        options = [[(f"{name:<10}", "bold"), (about, "muted")] for name, about in _STRATEGIES.items()]
        current = next(
            (
                at
                for at, name in enumerate(names)
                if self.latest and name == (self.latest.snapshot.automatic or "summary")
            ),
            0,
        )
        self.host_app.push_screen(Choose(title, options, current), lambda at: None if at is None else then(names[at]))

    def action_strategy(self) -> None:
        self._choose_strategy(
            "This session's strategy",
            lambda name: self._with_operator(lambda operator: operator.choose(name), self._send),
        )

    def _set_pending(self, request_id: str, text: str | None) -> None:
        if text is None:
            self.pending.pop(request_id, None)
        else:
            self.pending[request_id] = text
        self.show_banner()
        self.feed.poke()

    def _send(self, request: "Request") -> None:
        cancel = self._cancel

        def send(operator: "Operator") -> Anchor | None:
            try:
                waiting = f"Queued: {request.label}, until a safe point."
                return operator.send(request, lambda: self.later(self._set_pending, request.id, waiting), cancel)
            finally:
                self.later(self._set_pending, request.id, None)

        self._set_pending(request.id, f"Working on the {request.label}…")
        self._with_operator(send, lambda anchor: None if anchor else self.say(f"The {request.label} is in the log."))

    def action_withdraw(self) -> None:
        queued = self.latest.control.queued if self.latest else []
        if not queued and not self.pending:
            return self.complain("Nothing is queued.")
        self._cancel.set()
        self._cancel = threading.Event()
        self._with_operator(
            lambda operator: [operator.channel.withdraw(each) for each, _ in queued], lambda _: self.feed.poke()
        )

    # Getting things back

    def action_bring_back(self) -> None:
        self._bring_back(self.chosen_rows())

    def _bring_back(self, rows: list[int]) -> None:
        if rows:
            self._with_operator(lambda operator: operator.restore(rows), self._confirm)

    def action_pin(self) -> None:
        if self.latest and self.row is not None:
            name = self.latest.log.session.name(self.row)
            self._with_operator(lambda operator: operator.pin(name), self._send)

    def _anchor_in_question(self) -> Anchor | None:
        """The one under the ledger's cursor, or that hid the message in the reader, or the last."""
        assert self.latest
        session, anchors = self.latest.log.session, self.latest.snapshot.anchors
        if self.anchors.has_focus and anchors:
            return anchors[self.anchors.cursor]
        hid = None if self.row is None else session.shadowed_by(session.newest_copy(self.row))
        return hid or next((anchor for anchor in reversed(anchors) if anchor.number), None)

    def action_lost(self) -> None:
        from ...engine.recall.loss import lost_by
        from .lost import Lost

        if not self.latest or not (anchor := self._anchor_in_question()):
            return self.complain("Nothing has been compacted yet.")
        log, label = self.latest.log, anchor.label or "the prune"
        self.in_background(
            lambda: lost_by(log, anchor, _LOSSES_SHOWN),
            lambda report: (
                self.is_current and self.host_app.push_screen(Lost(log.session, label, report), self._act_on_loss)
            ),
        )

    def _act_on_loss(self, choice: "tuple[str, Loss] | None") -> None:
        match choice:
            case ("source", loss):
                self.show_row(loss.row, loss.text)
            case ("restore", loss):
                self._bring_back([loss.row])
            case ("pin", loss):
                self._with_operator(lambda operator: operator.pin_text(loss.text), self._send)
            case _:
                pass

    def action_notes(self) -> None:
        from .notes import Notes, gather

        if self.latest:
            log, snapshot = self.latest.log, self.latest.snapshot
            about = (
                f"Strategy: {snapshot.automatic or 'summary'}{', automatic' * bool(snapshot.automatic)}. S changes it."
                * ("replace" in self.feed.opened.abilities)
            )
            self.in_background(
                lambda: gather(log),
                lambda found: self.is_current and self.host_app.push_screen(Notes(found, about), self._act_on_notes),
            )

    def _act_on_notes(self, choice: tuple[str, str] | None) -> None:
        from .dialogs import Ask, Edit

        def note(text: str | None) -> None:
            if text:
                self._with_operator(lambda operator: operator.note(text), self._send)

        def notebook(text: str | None) -> None:
            if text is not None:
                self._with_operator(lambda operator: operator.write_notebook(text), self._send)

        match choice:
            case ("add", _):
                self.host_app.push_screen(
                    Ask("Add a note", "The model sees it at its next step and after every reset."), note
                )
            case ("edit", text):
                most = self.feed.opened.config_file.latest.max_notebook_bytes
                self.host_app.push_screen(Edit("The notebook", text, most), notebook)
            case ("remove", key):
                self._with_operator(lambda operator: operator.forget(key), self._send)
            case _:
                pass
