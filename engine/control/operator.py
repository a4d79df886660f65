"""The operator's side: each action is previewed as a request, and sent only once it is confirmed."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..meter.snapshot import shadowed_runs
from ..model.abilities import Abilities
from ..model.anchors import Anchor
from ..model.errors import BadInput, NotFound, Refused
from ..model.memory import StrategyName
from ..model.record import VERSION, Record, StoredMemo
from ..model.text import one_line, plural, short, show_runs
from ..reading.actions import title_of
from ..reading.log import Log
from ..recall import loss, memory
from ..recall.select import items_at
from ..strategies.choice import HANDOFF, STRATEGIES
from ..strategies.strategy import Strategy
from . import drops
from .briefing import brief_on
from .carried import tokens_of
from .host import Host
from .open_session import OpenSession
from .plan import NOTHING_TO_REPLACE, Planner
from .port import Addition
from .request import PATIENCE_SECONDS, Request, new_id
from .restore import check_fit, quotation
from .room import Room
from .span import choose_span, history

_INSTEAD = {
    "add": "Copy the text with y, or print it with `ctxtop read`, and paste it as a message.",
    "edit": "Compact or hand off to make room.",
    "store": "Tell the agent in a message.",
}
_LOSSES_SHOWN = 200


def _typed(text: str) -> str:
    """The operator's own words. A byte that is not UTF-8 reaches us as half a surrogate pair."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise BadInput(f"the text is not UTF-8 at character {error.start + 1}; nothing was saved") from None
    return text.strip()


class Preview(Struct, frozen=True):
    """A request, and what the operator should know before confirming it."""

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
        self._by_hand = False
        """The last handoff could not be sent, so its text is one to paste into a new session."""

    @property
    def can_replace(self) -> bool:
        return "replace" in self.opened.abilities and not self._by_hand

    def _needs(self, strategy: Strategy) -> Abilities:
        """A handoff keeps no tail, so it can do with a host that only starts a window afresh."""
        restarts = strategy is HANDOFF and self.opened.abilities & {"replace", "restart"} == frozenset({"restart"})
        return frozenset({"restart"}) if restarts else strategy.needs

    def check(self, needs: Abilities) -> None:
        """Refuse, with the next step, what cannot be done on this host or at this moment."""
        if not needs <= self.host.abilities:
            instead = _INSTEAD.get(min(needs)) or self.host.instead(
                "replace" if needs <= {"replace"} else "compact", self.opened.log.header
            )
            raise Refused(f"that cannot be done on {self.host.reader.title}. {instead}")
        self.channel.check(needs)

    def _session_line(self) -> tuple[str, str]:
        log = self.opened.log
        return "Session", f"{one_line(title_of(log), 60)} ({log.header.id})".lstrip()

    def _room(self) -> Room:
        self.opened.reported = self.channel.state(self.opened.is_live()).reported
        return Room(self.opened)

    def reset(self, name: StrategyName | None, note: str = "") -> Preview:
        """A handoff that cannot be sent is still previewed, because its text can be pasted."""
        strategy, refusal = STRATEGIES[name] if name else self.opened.choice.strategy, ""
        self._by_hand = False
        try:
            self.check(self._needs(strategy))
        except Refused as error:
            self._by_hand = self.can_replace and self.host.hands_off_by_hand and strategy is HANDOFF
            if strategy is not HANDOFF:
                raise
            refusal = str(error)
            if self._by_hand and (advice := self.host.instead("replace", self.opened.log.header)) not in refusal:
                refusal += f" Or by hand: {advice}"
        with self.opened.lock:
            return self.preview_reset(strategy.name, _typed(note), refusal)

    def _span(self, planner: Planner, refusal: str) -> list[int]:
        if not self.can_replace:
            return history(planner.sizes)
        if planner.strategy.hosts_own:
            return choose_span(planner.sizes, 0)
        span = planner.span(tail=planner.strategy.keeps_tail, early=True)
        return history(planner.sizes) if refusal and not span else span

    def preview_reset(self, name: StrategyName, note: str = "", refusal: str = "") -> Preview:
        strategy, room, session = STRATEGIES[name], self._room(), self.opened.log.session
        memos = [memory.new_memo("note", "operator", note)] if note else []
        has_tools = "tools" in self.opened.abilities and not self._by_hand
        names = self.channel.state(False).tool_names if has_tools else None
        planner = Planner(room, strategy, new_id(), names, memos)
        span = self._span(planner, refusal)
        if not span and not (refusal and session.orders):
            raise Refused(NOTHING_TO_REPLACE)
        text = "" if strategy.hosts_own else planner.least_text(span)
        exact = self.can_replace or "restart" in self._needs(strategy)
        if not refusal and exact:
            try:
                planner.check_before_calling(span)
            except Refused as error:
                if strategy.calls_model:
                    raise
                refusal = str(error)
        known, after = not strategy.calls_model, planner.size_after(span, text) if exact else None
        request = Request("reset", strategy.label, planner.window_id, strategy=name, window=len(session.windows))
        request.span, request.text = session.seqs(span), text if known else ""
        request.record = Record(VERSION, memos=memos)
        hidden = f"{plural(len(span), 'message')}, seqs {show_runs(shadowed_runs(session, span), 6) or 'none'}"
        growth = "" if known else " plus what the model writes"
        facts = [
            self._session_line(),
            ("Hides", hidden + ("" if exact else " (the host may keep some)")),
            ("Tokens", f"{short(session.used)} now" + ("" if after is None else f" → ≈{short(after)}{growth}")),
            ("Model", "no model call" if known else f"one call to {room.limits.model or 'the model'}"),
        ]
        if delay := self.channel.delay(request):
            facts.append(("When", delay))
        title = strategy.title(len(session.windows))
        return Preview(
            request, title, facts, text, known, not known, session.used, after, span, planner.kept(span), refusal
        )

    def amended(self, preview: Preview, text: str, note: str) -> Request:
        """The request, with the checkpoint as the operator edited it and a note added. It reads nothing."""
        memos = [memory.new_memo("note", "operator", note)] if (note := _typed(note)) else []
        text = "\n\n".join([text, *memory.sections(self.opened.log, self.opened.config_file.latest, memos)])
        if not text.strip():
            raise Refused("the checkpoint is empty")
        record = replace(preview.request.record, memos=[*preview.request.record.memos, *memos])
        return replace(preview.request, text=text, record=record)

    def losses(self, preview: Preview, text: str) -> loss.LossReport:
        log = self.opened.log
        returning = [memo.text for memo in memory.stored(log, log.session.memory.held) if memo.author == "operator"]
        text = "\n".join([text, *returning])
        return loss.compare(log, preview.span, preview.kept, text, _LOSSES_SHOWN, preview.calls_model)

    def _adding(self, label: str, make: Callable[[Log], tuple[str, tuple[str, str], Addition]]) -> Preview:
        """`make` gives the title, a line that says what is added, and the message."""
        log = self.opened.log
        self.check(frozenset({"add"}))
        with self.opened.lock:
            if self.opened.log is not log:
                raise Refused("the log was rewritten meanwhile; choose the messages again")
            room, (title, what, addition) = self._room(), make(log)
            tokens, used = check_fit(room, addition), log.session.used
            cost = ("Tokens", f"≈{short(tokens)}, of {short(room.left)} left before the next reset")
            facts = [self._session_line(), what, cost, ("Model", "no model call")]
        request = Request("restore", label, text=addition.text, media=addition.media, record=addition.record)
        if delay := self.channel.delay(request):
            facts.append(("When", delay))
        return Preview(request, title, facts, addition.text, before=used, after=None if used is None else used + tokens)

    def drop(self, rows: Sequence[int]) -> Preview:
        self.check(frozenset({"edit", "store"}))
        with self.opened.lock:
            session, sizes = self.opened.log.session, self.opened.sizes
            chosen, passed = drops.droppable(sizes, rows)
            left_alone = ", ".join(f"{count} {reason}" for reason, count in passed.items())
            if not chosen:
                raise Refused(f"there is nothing to drop{': ' * bool(passed)}{left_alone}")
            freed = sum(sizes.of(row) - drops.POINTER_TOKENS for row in chosen)
            preview = self._editing(
                "drop", chosen, -freed, Record(VERSION, drops=session.seqs([*map(session.original, chosen)]))
            )
        return replace(preview, facts=preview.facts + [("Kept", left_alone)] * bool(passed))

    def _editing(self, label: str, rows: list[int], change: int, record: Record) -> Preview:
        """`rows` are the visible results to change, and `change` what that does to the meter."""
        session, sizes = self.opened.log.session, self.opened.sizes
        rewritten = sum(map(sizes.of, session.surface[min(map(session.position, rows)) :])) + change
        names = show_runs([(seq, seq) for seq in (*record.drops, *record.undrops)], 8)
        after = None if session.used is None else max(0, session.used + change)
        facts = [
            self._session_line(),
            ("Results", f"{len(rows)}, at seq{'s' * (len(rows) > 1)} {names}"),
            (
                "Tokens",
                f"{'frees' if change < 0 else 'adds'} ≈{short(abs(change))}: {short(session.used)} → ≈{short(after)}",
            ),
            ("Cache", f"the next request sends ≈{short(max(0, rewritten))} uncached, from the first of them on"),
            ("When", "at the agent's next step; until then it can be cancelled"),
        ]
        title = f"{'Drop' if record.drops else 'Put back'} {plural(len(rows), 'result')}"
        return Preview(Request("store", label, record=record), title, facts, before=session.used, after=after)

    def _undrop(self, rows: list[int]) -> Preview:
        self.check(frozenset({"edit", "store"}))
        with self.opened.lock:
            session, sizes, room = self.opened.log.session, self.opened.sizes, self._room()
            earlier = [each for row in rows if (each := drops.before_drop(session, row)) is not None]
            if (added := sum(sizes.of(row) - drops.POINTER_TOKENS for row in earlier)) >= room.left:
                raise Refused(
                    f"≈{short(added)} tokens would not fit: {short(room.left)} are left before the next reset"
                )
            record = Record(VERSION, undrops=session.seqs(rows))
            return self._editing("restore", [*map(session.newest_copy, rows)], added, record)

    def restore(self, rows: list[int]) -> Preview:
        """A dropped result returns to its own place; anything else comes back as a quotation."""
        with self.opened.lock:
            session = self.opened.log.session
            rows = sorted({session.original(row) for row in rows})
            asked = {session.original(row) for row, each in drops.waiting(session) if each.kind == "drop"}
            dropped = [row for row in rows if row in asked or drops.before_drop(session, row) is not None]
        if dropped and dropped != rows:
            raise Refused(
                "dropped results go back in place and hidden messages as a quotation; ask for each kind apart"
            )
        if dropped:
            return self._undrop(dropped)

        def make(log: Log) -> tuple[str, tuple[str, str], Addition]:
            names = ", ".join(f"#{log.session.name(row)} {log.session.role(row)}" for row in rows)
            return f"Bring back {plural(len(rows), 'message')}", ("Messages", names), quotation(log, rows)

        return self._adding("restore", make)

    def brief(self, anchor: Anchor) -> Preview:
        def make(log: Log) -> tuple[str, tuple[str, str], Addition]:
            if (addition := brief_on(Room(self.opened), anchor)) is None:
                raise Refused(f"{anchor.label or 'that prune'} left out nothing that a brief would add")
            return f"Brief the model on {anchor.label or 'the prune'}", ("Adds", "what the summary left out"), addition

        return self._adding("brief", make)

    def _store(self, label: str, **fields: Any) -> Request:
        self.check(frozenset({"store"}))
        return Request("store", label, record=Record(VERSION, **fields))

    def _remember(self, memos: list[StoredMemo]) -> Preview:
        kind = memos[0].kind
        if not all(memo.text.strip() for memo in memos):
            raise BadInput(f"the {kind} is empty")
        self.check(frozenset({"store"}))
        with self.opened.lock:
            log, room = self.opened.log, self._room()
            held = [each for each in memory.stored(log, log.session.memory.held) if each.author == "operator"]
            known = {(each.kind, each.text) for each in held}
            memos = list({each.text: each for each in memos if (each.kind, each.text) not in known}.values())
            if not memos:
                raise Refused(f"that {kind} is there already")
            added, before = (sum(tokens_of(log, memo) for memo in each) for each in (memos, held))
            limit = room.memory * 3 // 4  # the helper may count them higher than we do here
            total = f"≈{short(before + added)}"
            if before + added > limit:
                raise Refused(f"notes and pins would take {total} tokens of every window; the limit is {short(limit)}")
            cost = f"≈{short(added)} in every request; all pins and notes then take {total} of {short(limit)}"
            facts = [self._session_line(), ("Tokens", cost)]
        request = Request("store", kind, record=Record(VERSION, memos=memos))
        return Preview(request, f"Pin {plural(len(memos), 'item')}", facts, "\n".join(memo.text for memo in memos))

    def note(self, text: str) -> Request:
        return self._remember([memory.new_memo("note", "operator", _typed(text))]).request

    def preview_pins(self, items: Sequence[str | int | tuple[int, str]]) -> Preview:
        """Each is the operator's own text, a row, or a row with the part of its text to keep."""
        with self.opened.lock:
            memos = [self._pin(item) for item in items]
        return self._remember(memos)

    def _pin(self, item: str | int | tuple[int, str]) -> StoredMemo:
        if isinstance(item, str):
            return memory.new_memo("pin", "operator", _typed(item))
        log = self.opened.log
        row = log.session.original(item if isinstance(item, int) else item[0])
        if isinstance(item, int) and log.session.state(row) == "log-only":
            raise Refused(f"#{log.session.name(row)} is bookkeeping, not a message")
        text = log.message(row).text if isinstance(item, int) else item[1]
        return memory.new_memo("pin", "operator", text, log.session.table.seq[row])

    def pin_text(self, text: str) -> Request:
        return self.preview_pins([text]).request

    def pin(self, name: str) -> Request:
        return self.preview_pins(items_at(self.opened.refresh().session, name)[:1]).request

    def forget(self, name: str) -> Request:
        """A pin or a note by its key or its text, or a pin by its seq."""
        log = self.opened.refresh()
        memos = memory.stored(log, log.session.memory.held)
        found = re.fullmatch(r"#?(\d{1,15})(\.\d+)?", name)
        at_seq = [memo for memo in memos if found and memo.seq == int(found[1])]
        if found and found[2] and at_seq:  # a pin records no part, so its text tells which it is of
            whole = log.message(items_at(log.session, name)[0]).text
            at_seq = [memo for memo in at_seq if memo.text in whole]
        keys = [memo.key for memo in memos if name in (memo.key, memo.text) or memo in at_seq]
        if not keys:
            raise NotFound(f"no pin or note {name!r}; `ctxtop note SESSION` lists them")
        return self._store("removal", forget=keys)

    def write_notebook(self, text: str) -> Request:
        _typed(text)
        memory.check_notebook(text, self.opened.config)
        return self._store("notebook", memos=[memory.new_memo("notebook", "operator", text)])

    def choose(self, strategy: StrategyName) -> Request:
        if not STRATEGIES[strategy].needs <= self.host.abilities:
            raise Refused(f"{self.host.reader.title} cannot run the {strategy} strategy")
        return self._store("strategy", strategy=strategy)

    def send(
        self, request: Request, queued: Callable[[], None] = lambda: None, cancel: threading.Event | None = None
    ) -> Anchor | None:
        addressed = replace(request, session=self.opened.log.header.id, deadline=time.time() + PATIENCE_SECONDS)
        return self.channel.send(addressed, queued, cancel or threading.Event())
