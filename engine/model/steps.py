"""The requests that a session made, and the readings of its meter."""

from bisect import bisect_right

from msgspec import Struct, field
from msgspec.structs import astuple

from .columns import Ints, wide

UNKNOWN = -1


class Usage(Struct, frozen=True, gc=False):
    """What one request took. `input` leaves out cached tokens, whatever the host's habit."""

    prompt: int
    """The size of the request. It is less than the three inputs together where a reply took several passes."""
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    time: int = 0
    """Of the reply, in milliseconds since 1970; 0 if it is not logged."""
    cache_write_hour: int = 0
    """The part of `cache_write` that is kept for an hour, at a higher price."""
    nano_usd: int = UNKNOWN
    """The cost, where the host logs it."""


class StatedCost(Struct, frozen=True):
    """The host's own total for a session and its subagents, up to a row."""

    row: int
    usd: float
    tokens: int
    """Of every kind, that it is the cost of."""


class Steps(Struct):
    """One entry for each reply, in log order. Its provider and model are the session's limits at its row."""

    rows: Ints = field(default_factory=Ints.of)
    columns: list[Ints] = field(default_factory=lambda: [wide() for _ in Usage.__struct_fields__])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Usage:
        return Usage(*(column[index] for column in self.columns))

    @property
    def prompts(self) -> Ints:
        return self.columns[0]

    def column(self, name: str) -> Ints:
        return self.columns[Usage.__struct_fields__.index(name)]

    def count(self, row: int) -> int:
        """How many steps there are up to and including a row."""
        return bisect_right(self.rows, row)

    def extend(self, rows: list[int], usages: list[Usage]) -> None:
        self.rows.fromlist(rows)
        if len(usages) == 1:  # as most hosts give them
            for column, value in zip(self.columns, astuple(usages[0]), strict=False):
                column.append(value)
            return
        for column, values in zip(self.columns, zip(*map(astuple, usages), strict=True), strict=False):
            column.add(values)

    def truncate(self, count: int) -> None:
        for column in (self.rows, *self.columns):
            del column[count:]


class Series(Struct):
    """A figure that changes at some rows."""

    rows: Ints = field(default_factory=Ints.of)
    values: Ints = field(default_factory=wide)

    def extend(self, rows: list[int], values: list[int]) -> None:
        self.rows.fromlist(rows)
        self.values.fromlist(values)

    def count(self, row: int) -> int:
        return bisect_right(self.rows, row)

    def at(self, row: int) -> int | None:
        count = self.count(row)
        return self.values[count - 1] if count and self.values[count - 1] >= 0 else None
