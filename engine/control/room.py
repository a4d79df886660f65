"""How much of the window the next request takes, and how much is left."""

from functools import cached_property

from msgspec import Struct

from ..meter.budget import Budget, hosts_budget
from ..meter.tokenizer import tokenizer
from ..model.errors import Refused
from ..model.record import Record
from ..model.table import Fate, Kind
from .open_session import OpenSession

_FITS = 0.9
NOTICE_TOKENS = 400
_MOST_CONTEXT_ROWS = 50


class Incoming(Struct, frozen=True):
    """What the host knows of the coming request and the log does not."""

    text: str = ""
    window: int | None = None
    output: int | None = None
    most: int | None = None
    """The tokens of memos that the host would take whole at this point, if it has a limit."""
    unlogged: tuple[Record, ...] = ()
    """Of our own messages that the request holds already."""


class Room:
    """The figures of one moment. Make a new one after any change to the session."""

    def __init__(self, opened: OpenSession, incoming: Incoming | None = None) -> None:
        self.opened, self.session, self.incoming = opened, opened.log.session, incoming or Incoming()
        self.limits = self.session.limits_at(self.session.last_row)
        self._gauge = opened.gauge(self.incoming.window)
        self._scale = self._gauge.scale(self.session.windows[-1], self.session.last_row)
        self.window = self._scale.window
        self.output = self.limits.output if self.incoming.output is None else self.incoming.output
        self.ceiling = self.window - self.output if self.window > self.output else self.window
        """No request may be larger."""
        self.safe = int(self.ceiling * _FITS) - NOTICE_TOKENS
        """Our count is not the provider's, so only a request under this is sure to fit."""

    @cached_property
    def budget(self) -> Budget | None:
        """None where our automatic resets are off, or cannot work."""
        strategy, automatic = self.opened.choice
        if not automatic or self._scale.window_origin == "assumed":
            return None
        try:
            return self._gauge.budget(strategy, self.window, self.output, self.session.windows[-1].base)
        except Refused:
            return None

    @property
    def told(self) -> Budget | None:
        """What the model's notices count against: our budget or, where we make no resets, the host's."""
        if self.opened.choice.automatic or not self.opened.guided or self._scale.window_origin == "assumed":
            return self.budget
        return hosts_budget(self.opened.choice.strategy, self.opened.config, self.trigger, self.ceiling)

    @property
    def trigger(self) -> int:
        return self.budget.trigger if self.budget else min(self._scale.trigger, self.ceiling)

    @cached_property
    def arriving(self) -> int:
        return tokenizer.count(self.incoming.text)

    @cached_property
    def used(self) -> int:
        return self._gauge.pressure(self.opened.sizes) + self.arriving

    @property
    def left(self) -> int:
        return max(0, self.trigger - self.used)

    @cached_property
    def returning(self) -> list[int]:
        """The visible rows that no reset gets rid of: the system prompt, and what the host puts back."""
        session = self.session
        prompt = [row for row in session.surface[:1] if session.table.kind[row] == Kind.SYSTEM]
        context = session.stored.get("context", [])[-_MOST_CONTEXT_ROWS:]
        return [*prompt, *(row for row in context if session.fate[row] == Fate.VISIBLE)]

    @cached_property
    def fixed(self) -> int:
        """What no reset can shrink."""
        return self.limits.tools + self.limits.system + self.opened.sizes.total(self.returning)

    @property
    def memory(self) -> int:
        """The most that the operator's pins and notes may take of every request."""
        return max(0, min(self.trigger // 3, (self.ceiling - self.fixed) // 2))
