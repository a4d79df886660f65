"""The operator's side: each action is previewed as a request, and sent only once it is confirmed."""

import threading
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..meter.snapshot import shadowed_runs
from ..meter.tokenizer import tokenizer
from ..model.abilities import Abilities
from ..model.anchors import Anchor
from ..model.errors import BadInput, NotFound, Refused
from ..model.memory import StrategyName
from ..model.record import VERSION, Cause, Record, StoredMemo
from ..model.text import one_line, plural, short, show_runs
from ..reading.actions import title_of
from ..recall import loss, memory
from ..recall.select import items_at
from ..strategies.choice import STRATEGIES
from .host import Host
from .open_session import OpenSession
from .plan import Planner
from .request import PATIENCE_SECONDS, Request, new_id
from .restore import check_fit, quotation, room_left
from .span import choose_span, history

_INSTEAD = {
    "add": "Copy the text with y, or print it with `ctxtop read`, and paste it as a message.",
    "store": "Tell the agent in a message.",
}
_LOSSES_SHOWN = 200
_MEMORY_SHARE = 4


class Preview(Struct, frozen=True):
    request: Request
    title: str
    facts: list[tuple[str, str]]
    """Labelled lines for the confirmation."""
    text: str = ""
    editable: bool = False
    calls_model: bool = False
    before: int | None = None
    after: int | None = None
    span: list[int] = []
    kept: list[int] = []
    refusal: str = ""
    """Why it cannot be sent. A handoff's text can still be copied."""


class Operator:
    """Previews and sends requests for one open session."""

    def __init__(self, opened: OpenSession, host: Host) -> None:
        self.opened, self.host, self.channel = opened, host, host.channel(opened)

    @property
    def can_replace(self) -> bool:
        return "replace" in self.host.abilities

    def check(self, needs: Abilities) -> None:
        """Refuse, with the next step, what cannot be done on this host or at this moment."""
        if not needs <= self.host.abilities:
            instead = _INSTEAD.get(min(needs)) or self.host.instead(
                "replace" if needs <= {"replace"} else "compact", self.opened.log.header
            )
            raise Refused(f"ctxtop cannot do that on {self.host.reader.title}. {instead}")
        self.channel.check(needs)

    def _session_line(self) -> tuple[str, str]:
        log = self.opened.log
        return "Session", f"{one_line(title_of(log), 60)} ({log.header.id})".lstrip()

    def reset(self, strategy: StrategyName | None, note: str = "") -> Preview:
        opened, refusal = self.opened, ""
        strategy = strategy or opened.choice.strategy.name
        try:
            self.check(STRATEGIES[strategy].needs)
        except Refused as error:
            if strategy != "handoff":
                raise
            refusal = str(error)
        with opened.lock:
            return self.preview_reset(strategy, note.strip(), refusal)

    def preview_reset(self, strategy: StrategyName, note: str = "", refusal: str = "") -> Preview:
        opened = self.opened
        session, steerable = opened.log.session, "replace" in opened.abilities
        state = self.channel.state(opened.is_live())
        opened.reported = state.reported
        memos = [memory.new_memo("note", "operator", note)] if note else []
        planner = Planner(opened, STRATEGIES[strategy], new_id(), state.tool_names if steerable else None, memos)
        if not steerable:
            span = history(planner.sizes)
        elif strategy == "summary":
            span = choose_span(planner.sizes, 0)
        else:
            span = planner.span(tail=strategy != "handoff", early=True)
        if not span:
            raise Refused("there is nothing to replace: the model has yet to read all that is in the window")
        known = strategy in ("notebook", "handoff")
        draft = planner.draft(span, Cause(strategy, "operator")) if strategy != "summary" else None
        if draft and not refusal:
            try:
                planner.check(span, draft.text)
            except Refused as error:
                refusal = str(error)
        text = draft.text if draft else ""
        after = planner.size_after(span, text) if steerable else None
        label = "handoff" if strategy == "handoff" else f"compaction ({strategy})"
        request = Request("reset", label, planner.window_id, strategy=strategy, window=len(session.windows))
        request.span, request.text = session.seqs(span), text if known else ""
        request.record = Record(VERSION, memos=memos)
        runs = show_runs(shadowed_runs(session, span), 6)
        growth = "" if known else " plus what the model writes"
        facts = [
            self._session_line(),
            (
                "Shadows",
                f"{plural(len(span), 'message')}, seqs {runs}" + ("" if steerable else " (the host may keep some)"),
            ),
            ("Tokens", f"{short(session.used)} now" + ("" if after is None else f" → ≈{short(after)}{growth}")),
            ("Model", "no model call" if known else f"one call to {planner.limits.model or 'the model'}"),
        ]
        title = f"{'Hand off' if strategy == 'handoff' else 'Compact'} window {len(session.windows)}"
        title += "" if strategy == "handoff" else f" · {strategy}"
        return Preview(
            request, title, facts, text, known, not known, session.used, after, span, planner.kept(span), refusal
        )

    def amended(self, preview: Preview, text: str, note: str) -> Request:
        """The request, with the checkpoint as the operator edited it and a note added."""
        memos = [memory.new_memo("note", "operator", note.strip())] if note.strip() else []
        text = "\n\n".join([text, *memory.sections(memos, self.opened.config_file.latest)])
        if not text.strip():
            raise Refused("the checkpoint is empty")
        record = replace(preview.request.record, memos=[*preview.request.record.memos, *memos])
        return replace(preview.request, text=text, record=record)

    def losses(self, preview: Preview, text: str) -> loss.LossReport:
        log = self.opened.log
        returning = [memo.text for memo in memory.stored(log, log.session.memory.held) if memo.author == "operator"]
        text = "\n".join([text, *returning])
        return loss.compare(log, preview.span, preview.kept, text, _LOSSES_SHOWN, preview.calls_model)

    def restore(self, rows: list[int]) -> Preview:
        opened = self.opened
        log = opened.log
        self.check(frozenset({"add"}))
        with opened.lock:
            if opened.log is not log:
                raise Refused("the log was rewritten meanwhile; choose the messages again")
            opened.reported = self.channel.state(opened.is_live()).reported
            rows = sorted({log.session.original(row) for row in rows})
            text, seqs = quotation(log, rows), log.session.seqs(rows)
            tokens = tokenizer.count(text)
            check_fit(opened, tokens)
            facts = [
                self._session_line(),
                ("Messages", ", ".join(f"#{log.session.name(row)} {log.session.role(row)}" for row in rows)),
                ("Tokens", f"≈{short(tokens)}, of {short(room_left(opened))} left before the next reset"),
                ("Model", "no model call"),
            ]
            used = log.session.used
        request = Request("restore", "restore", text=text, record=Record(VERSION, quotes=seqs))
        title = f"Bring back {plural(len(rows), 'message')}"
        return Preview(request, title, facts, text, before=used, after=None if used is None else used + tokens)

    def _store(self, label: str, **fields: Any) -> Request:
        self.check(frozenset({"store"}))
        return Request("store", label, record=Record(VERSION, **fields))

    def _remember(self, memo: StoredMemo) -> Request:
        if not memo.text.strip():
            raise BadInput(f"the {memo.kind} is empty")
        request = self._store(memo.kind, memos=[memo])
        with self.opened.lock:
            log = self.opened.log
            held = [each for each in memory.stored(log, log.session.memory.held) if each.author == "operator"]
            limit = self.opened.gauge().scale(log.session.windows[-1], log.session.last_row).trigger // _MEMORY_SHARE
        if any((each.kind, each.text) == (memo.kind, memo.text) for each in held):
            raise Refused(f"that {memo.kind} is there already")
        if (tokens := sum(tokenizer.count(each.text) for each in (*held, memo))) > limit:
            raise Refused(
                f"notes and pins would take ≈{short(tokens)} tokens of every window; the limit is {short(limit)}"
            )
        return request

    def note(self, text: str) -> Request:
        return self._remember(memory.new_memo("note", "operator", text.strip()))

    def pin_text(self, text: str) -> Request:
        return self._remember(memory.new_memo("pin", "operator", text.strip()))

    def pin(self, name: str) -> Request:
        log = self.opened.refresh()
        row = log.session.original(items_at(log.session, name)[0])
        if log.session.state(row) == "log-only":
            raise Refused(f"#{name} is bookkeeping, not a message")
        return self._remember(memory.new_memo("pin", "operator", log.message(row).text, log.session.table.seq[row]))

    def forget(self, name: str) -> Request:
        """A pin or a note by its key or its text, or a pin by its seq."""
        log = self.opened.refresh()
        memos = memory.stored(log, log.session.memory.held)
        keys = [memo.key for memo in memos if name.lstrip("#") in (memo.key, str(memo.seq), memo.text)]
        if not keys:
            raise NotFound(f"no pin or note {name!r}; `ctxtop note SESSION` lists them")
        return self._store("removal", forget=keys)

    def write_notebook(self, text: str) -> Request:
        memory.check_notebook(text, self.opened.config)
        return self._store("notebook", memos=[memory.new_memo("notebook", "operator", text)])

    def choose(self, strategy: StrategyName) -> Request:
        return self._store("strategy", strategy=strategy)

    def send(
        self, request: Request, queued: Callable[[], None] = lambda: None, cancel: threading.Event | None = None
    ) -> Anchor | None:
        addressed = replace(request, session=self.opened.log.header.id, deadline=time.time() + PATIENCE_SECONDS)
        return self.channel.send(addressed, queued, cancel or threading.Event())
