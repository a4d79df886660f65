"""How many tokens each message takes: the figure that is shown, and our own count for planning."""

import time
from collections.abc import Iterable

from ..model.session import Session
from ..model.table import Kind
from ..reading.log import Log
from .tally import Scales, Tally
from .tokenizer import tokenizer

PARTS = ("system", "tools", "summary", "user", "injected", "assistant", "results", "unlogged")
_PART_OF = {
    Kind.SYSTEM: "system",
    Kind.SUMMARY: "summary",
    Kind.USER: "user",
    Kind.DELEGATOR: "user",
    Kind.ASSISTANT: "assistant",
    Kind.RESULT: "results",
}
_MOST_REMEMBERED = 200_000


def part_of(session: Session, row: int) -> str:
    kind = session.table.kind[row]
    return "tools" if kind == Kind.SYSTEM and row in session.stored.get("tools", ()) else _PART_OF.get(kind, "injected")


class Sizes:
    """`of` and `composition` follow from the reported usage. `own` and `total` are our count of the text, which
    starts from the figures in the index and improves as text is read."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._counted: dict[int, int] = {}
        self.exact = False
        """Whether our own counts are tiktoken's."""
        self._scales = Scales(log.session)
        self._tallies: tuple[int, dict[int, Tally]] = (-1, {})

    def tally(self, at: int | None = None) -> Tally:
        """The window just after row `at`, by default the last."""
        session = self.log.session
        last = session.last_row
        row = last if at is None else at
        known = self._tallies[1] if self._tallies[0] == last else {}
        if row not in known:
            tally = self._scales.tally(row, session.surface if row == last else session.surface_at(row))
            known = {row: tally} | ({last: known[last]} if last in known else {})
            self._tallies = last, known
        return known[row]

    def of(self, row: int, at: int | None = None) -> int:
        """The figure that is shown for a message: its share of the window, or else what it took when it was sent."""
        tally = self.tally(at)
        size = tally.counted.get(row, tally.waiting.get(row))
        return self._scales.on_arrival(row, tally.rate) if size is None else size

    def own(self, row: int) -> int:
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

    def total(self, rows: list[int]) -> int:
        self.count(rows)
        return sum(map(self.own, rows))

    def composition(self, surface: list[int], row: int) -> dict[str, int]:
        """It adds up to the meter, so it leaves out the messages that the host has yet to count."""
        tally = self.tally(row)
        parts = dict.fromkeys(PARTS, 0) | {"system": tally.system, "tools": tally.tools, "unlogged": tally.unlogged}
        for item in surface:
            parts[part_of(self.log.session, item)] += tally.counted.get(item, 0)
        return parts
