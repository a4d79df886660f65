"""The index of a log: where each row lies, what kind it is, and what became of it.

A *row* is a place in the table, one for each item. It differs from the host's seq, which can repeat, skip, or name
several items.
"""

from typing import Final, Literal

from msgspec import Struct, field

from .columns import Ints, narrow, wide

State = Literal["visible", "hidden", "pruned", "abandoned", "log-only"]
Voice = Literal["user", "delegator", "host", "tool", "agent"]
"""Whose words a message is. Those of the first two are orders."""


class Kind:
    """What a row is. Plain integers, because an Enum is slow in the loops that see every row."""

    LOG: Final = 0
    SYSTEM: Final = 1
    USER: Final = 2
    CONTEXT: Final = 3  # injected by the host or a plugin
    ASSISTANT: Final = 4
    RESULT: Final = 5
    SUMMARY: Final = 6
    NOTICE: Final = 7
    STREAM: Final = 8  # a run of streamed deltas; its `tokens` is the number of seqs that it stands for
    DAMAGED: Final = 9
    DELEGATOR: Final = 10  # an order from a parent agent or a schedule
    UNKNOWN: Final = 11  # a type of row that its reader does not know; it is searched all the same


ROLES: Final = (
    "log",
    "system",
    "user",
    "context",
    "assistant",
    "result",
    "summary",
    "notice",
    "stream",
    "damaged",
    "delegator",
    "unknown",
)
ORDER_KINDS: Final = (Kind.USER, Kind.DELEGATOR)


class Fate:
    """What became of a row. From ANCHOR up, the value names the anchor that shadowed it."""

    LOG_ONLY: Final = 0
    VISIBLE: Final = 1
    ABANDONED: Final = 2
    SUPERSEDED: Final = 3
    UNSENT: Final = 4  # a message that the host logged and never gave to the model
    ANCHOR: Final = 5


class Table(Struct):
    """One column for each thing that is known of every row."""

    seq: Ints = field(default_factory=wide)
    part: Ints = field(default_factory=Ints.of)
    frame: Ints = field(default_factory=wide)
    start: Ints = field(default_factory=wide)
    size: Ints = field(default_factory=Ints.of)
    """With the newline."""
    kind: Ints = field(default_factory=narrow)
    tokens: Ints = field(default_factory=Ints.of)
    """The host's own count where it has one, else our estimate."""

    def __len__(self) -> int:
        return len(self.tokens)

    def columns(self) -> tuple[Ints, ...]:
        return self.seq, self.part, self.frame, self.start, self.size, self.kind, self.tokens
