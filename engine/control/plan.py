"""Planning a reset. Nothing here writes."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from ..meter.budget import Budget, own_budget, share
from ..meter.tokenizer import tokenizer
from ..model.errors import Refused
from ..model.record import VERSION, Cause, Record, StoredMemo
from ..recall import checkpoint, memory
from ..strategies.strategy import Strategy
from .open_session import OpenSession
from .span import choose_span, history

_REQUEST_TOKENS = 4000
_COMFORTABLE = 0.8


class Draft(Struct, frozen=True):
    text: str
    record: Record


class Planner:
    """One reset of the session as it stands now, by one strategy."""

    def __init__(
        self,
        opened: OpenSession,
        strategy: Strategy,
        window_id: str,
        tool_names: Mapping[str, str] | None,
        extra_memos: Sequence[StoredMemo] = (),
    ) -> None:
        self.log, self.sizes, self.session = opened.log, opened.sizes, opened.log.session
        self.strategy, self.config = strategy, opened.config
        self.window_id, self.tool_names, self.extra_memos = window_id, tool_names, list(extra_memos)
        self.limits = self.session.limits_at(self.session.last_row)
        self.scale = opened.gauge().scale(self.session.windows[-1], self.session.last_row)

    def fixed_tokens(self) -> int:
        """What no reset can shrink."""
        prompt = self.session.surface[: len(self.session.surface) - len(history(self.sizes))]
        return self.limits.tools + self.limits.system + self.sizes.total(prompt)

    def kept(self, span: list[int]) -> list[int]:
        gone = set(span)
        return [row for row in history(self.sizes) if row not in gone]

    def size_after(self, span: list[int], text: str) -> int:
        return self.fixed_tokens() + tokenizer.count(text) + self.sizes.total(self.kept(span))

    def _budget(self) -> Budget:
        return own_budget(
            self.strategy, self.config, self.scale.window, self.limits.output, self.session.windows[-1].base
        )

    def span(self, tail: bool, early: bool) -> list[int]:
        """With `early`, the window is not full, and the usual tail might be all that there is."""
        if not tail:
            return choose_span(self.sizes, None)
        budget = self._budget()
        retain = budget.retain or (share(budget.ceiling, 0.16) if early else 0)
        retain = min(retain, (self.scale.trigger - self.fixed_tokens()) // 2)
        if early:
            retain = min(retain, sum(map(self.sizes.of, history(self.sizes))) // 3)
        span = choose_span(self.sizes, retain if retain > 0 else None)
        if span and self.size_after(span, self._compose(span, "")) < _COMFORTABLE * self.scale.trigger:
            return span
        return choose_span(self.sizes, None)

    def _memos(self) -> list[StoredMemo]:
        return [*memory.stored(self.log, self.session.memory.current), *self.extra_memos]

    def _compose(self, span: list[int], body: str, lean: bool = False) -> str:
        room = 0 if lean else (self.scale.trigger - self.fixed_tokens()) // 2
        given = checkpoint.Ingredients(
            self.log,
            self.config,
            self.window_id,
            span,
            self.kept(span),
            memory.sections(self._memos(), self.config),
            self.scale.window,
            room,
            self.tool_names,
        )
        return checkpoint.compose(given, body, self.strategy.opening(self.config))

    def _excess(self, span: list[int], text: str) -> tuple[int, int] | None:
        """(checkpoint, span) in tokens, unless the checkpoint is the smaller by the host's count and by ours."""
        priced = self.log.reader.text_tokens(text), sum(self.session.table.tokens[row] for row in span)
        counted = tokenizer.count(text) + 4
        if priced[0] >= priced[1]:
            return priced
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

    def draft(self, span: list[int], cause: Cause, reply: str = "") -> Draft:
        """`reply` is the model's part: its index entry, or the host's summary."""
        body, entries = self.strategy.body(self.log, span, reply)
        text = self._compose(span, body)
        if self._excess(span, text):
            text = self._compose(span, body, lean=True)
        return self.with_text(Record(VERSION, cause=cause, memos=self.extra_memos, entries=entries or {}), text)

    def with_text(self, record: Record, text: str) -> Draft:
        """The operator may have edited it, so look at what it really carries."""
        carried = [memo.key for memo in self._memos() if memory.shown_text(memo, self.config) in text]
        return Draft(text, replace(record, carries=carried))
