"""How many tokens each item takes, by our own count."""

import time
from collections.abc import Iterable
from itertools import accumulate

from ..model.table import Kind
from ..reading.log import Log
from .tokenizer import tokenizer

PARTS = ("system", "tools", "summary", "user", "injected", "assistant", "results")
_PART_OF = {
    Kind.SYSTEM: "system",
    Kind.SUMMARY: "summary",
    Kind.USER: "user",
    Kind.DELEGATOR: "user",
    Kind.ASSISTANT: "assistant",
    Kind.RESULT: "results",
}
_MOST_REMEMBERED = 200_000
_MOST_ITEMS, _MOST_BYTES = 5000, 32 << 20


class Sizes:
    """Starts from the figures in the index and improves on them as text is read."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._counted: dict[int, int] = {}
        self.exact = False
        """Whether the counts are tiktoken's."""

    def of(self, row: int) -> int:
        return self._counted.get(row) or self.log.session.table.tokens[row]

    def count(self, rows: Iterable[int], seconds: float = float("inf")) -> bool:
        """Read and count these rows. False if time ran out first."""
        if self.exact != tokenizer.ready or len(self._counted) > _MOST_REMEMBERED:
            self._counted, self.exact = {}, tokenizer.ready
        deadline = time.monotonic() + seconds
        for row in rows:
            if row not in self._counted:
                if time.monotonic() > deadline:
                    return False
                self._counted[row] = tokenizer.count_message(self.log.message(row))
        return True

    def count_surface(self, surface: list[int], seconds: float = float("inf")) -> bool:
        """The newest items, as many as any real window holds; beyond that the index's figures do."""
        newest = surface[: -_MOST_ITEMS - 1 : -1]
        stored = accumulate(self.log.session.table.size[row] for row in newest)
        return self.count((row for row, size in zip(newest, stored, strict=True) if size < _MOST_BYTES), seconds)

    def total(self, rows: list[int]) -> int:
        self.count(rows)
        return sum(map(self.of, rows))

    def composition(self, surface: list[int], row: int) -> dict[str, int]:
        limits, kinds = self.log.session.limits_at(row), self.log.session.table.kind
        parts = dict.fromkeys(PARTS, 0) | {"system": limits.system, "tools": limits.tools}
        for item in surface:
            parts[_PART_OF.get(kinds[item], "injected")] += self.of(item)
        return parts
