"""Planning a reset. Nothing here writes."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec.structs import replace

from ..meter.budget import own_budget, share
from ..meter.tokenizer import tokenizer
from ..model.errors import Refused
from ..model.record import VERSION, Cause, Record, StoredMemo
from ..recall import checkpoint, memory
from ..strategies.strategy import Strategy
from .carried import Carried, Fitted, fit, media_of
from .port import Checkpoint
from .room import Room
from .span import choose_span, history

_COMFORTABLE = 0.8
_LEAST_SUMMARY_TOKENS = 120
"""Hosts put about this much around even an empty summary."""
NOTHING_TO_REPLACE = "there is nothing to replace: the model has yet to read all that is in the window"


class Planner:
    """One reset of the session as it stands now, by one strategy."""

    def __init__(
        self,
        room: Room,
        strategy: Strategy,
        window_id: str,
        tool_names: Mapping[str, str] | None,
        extra_memos: Sequence[StoredMemo] = (),
    ) -> None:
        self.room, self.strategy, self.config = room, strategy, room.opened.config
        self.log, self.sizes, self.session = room.opened.log, room.opened.sizes, room.session
        self.window_id, self.tool_names, self.extra_memos = window_id, tool_names, list(extra_memos)
        self._composed: dict[tuple[int, str, bool], str] = {}

    def kept(self, span: list[int]) -> list[int]:
        gone = set(span)
        return [row for row in history(self.sizes) if row not in gone]

    def size_after(self, span: list[int], text: str) -> int:
        kept = [row for row in self.kept(span) if row not in self.room.returning]
        return self.room.fixed + tokenizer.count(text) + self.sizes.total(kept)

    def gain(self, span: list[int]) -> int:
        """How much smaller the next request would be, at best."""
        return self.room.used - self.room.arriving - self.size_after(span, self.least_text(span)) if span else 0

    def span(self, tail: bool, early: bool) -> list[int]:
        """With `early`, the window is not full, and the usual tail might be all that there is."""
        if not tail:
            return choose_span(self.sizes, None)
        room = self.room
        budget = own_budget(self.strategy, self.config, room.window, room.output, self.session.windows[-1].base)
        retain = budget.retain or (share(budget.ceiling, 0.16) if early else 0)
        retain = min(retain, (room.trigger - room.fixed) // 2)
        if early:
            retain = min(retain, sum(map(self.sizes.own, history(self.sizes))) // 3)
        span = choose_span(self.sizes, retain if retain > 0 else None)
        if span and self.size_after(span, self.least_text(span)) < _COMFORTABLE * room.trigger:
            return span
        return choose_span(self.sizes, None)

    def _memos(self, span: list[int]) -> Fitted:
        """Those that the kept messages do not show. One with an image follows in a message of its own."""
        carried, adds = Carried(self.room, set(self.kept(span))), "add" in self.room.opened.abilities
        fitted = fit(self.room, [*memory.stored(self.log, self.session.memory.current), *self.extra_memos])
        return Fitted(
            [memo for memo in fitted.whole if not carried.shows(memo) and not (adds and media_of(self.log, memo))],
            [memo for memo in fitted.pointers if not carried.shows(memo) and not carried.points_to(memo)],
        )

    def _compose(self, span: list[int], body: str, lean: bool) -> str:
        if (key := (len(span), body, lean)) not in self._composed:
            room = 0 if lean else max(0, self.room.trigger - self.room.fixed) // 2
            sections = memory.sections(self.log, self.config, *self._memos(span))
            given = checkpoint.Ingredients(
                self.log,
                self.config,
                self.window_id,
                span,
                self.kept(span),
                sections,
                self.room.window,
                room,
                self.tool_names,
            )
            self._composed[key] = checkpoint.compose(given, body, self.strategy.opening(self.config))
        return self._composed[key]

    def _text(self, span: list[int], body: str) -> str:
        text = self._compose(span, body, False)
        return self._compose(span, body, True) if self._excess(span, text) else text

    def least_text(self, span: list[int]) -> str:
        """The checkpoint without anything that a model would write."""
        return self._text(span, self.strategy.body(self.log, span, "").text)

    def _excess(self, span: list[int], text: str) -> tuple[int, int] | None:
        """(checkpoint, span) in tokens, unless the checkpoint is the smaller by the host's count and by ours."""
        hosts = self.log.reader.text_tokens(text), sum(self.session.table.tokens[row] for row in span)
        counted = tokenizer.count(text) + 4
        if hosts[0] >= hosts[1]:
            return hosts
        # Counting stops as soon as the span is the larger, which is nearly always at once.
        if any(total > counted for total in accumulate(self.sizes.total([row]) for row in span)):
            return None
        return counted, self.sizes.total(span)

    def check(self, span: list[int], text: str) -> None:
        if not text.strip():
            raise Refused("the checkpoint is empty")
        if excess := self._excess(span, text):
            sizes = f"≈{excess[0]:,} against ≈{excess[1]:,} tokens"
            raise Refused(f"the checkpoint is not smaller than what it would replace ({sizes})")

    def check_before_calling(self, span: list[int]) -> None:
        """No model is called for a reset that would be refused whatever it wrote."""
        if not span:
            raise Refused(NOTHING_TO_REPLACE)
        if not self.strategy.hosts_own:
            self.check(span, self.least_text(span))
        elif (tokens := sum(map(self.sizes.own, span))) <= _LEAST_SUMMARY_TOKENS:
            raise Refused(f"a summary is not smaller than what it would replace (≈{tokens} tokens)")

    def draft(self, span: list[int], cause: Cause, reply: str = "") -> Checkpoint:
        """`reply` is the model's part: its index entry, or the host's summary."""
        body, entries = self.strategy.body(self.log, span, reply)
        record = Record(VERSION, cause=cause, memos=self.extra_memos, entries=entries or {})
        return self.with_text(span, record, self._text(span, body), bool(reply))

    def with_text(self, span: list[int], record: Record, text: str, called: bool = False) -> Checkpoint:
        """The operator may have edited the text, or changed the memos since, so look at what it really carries."""
        state, fitted = self.session.memory, self._memos(span)
        lifted = memory.stored(self.log, state.lifted)
        carries = [memo.key for memo in (*fitted.whole, *lifted) if memory.stands_in(self.log, self.config, memo, text)]
        pointers = [memo.key for memo in fitted.pointers if memory.pointer(self.log, memo) in text]
        route = (self.config.static_provider, self.config.static_model or self.strategy.name)
        return Checkpoint(text, replace(record, carries=carries, pointers=pointers), None if called else route)
