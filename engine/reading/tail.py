"""The end of a log read by itself, for something to show until all of it has been read."""

from collections.abc import Sequence
from pathlib import Path

from ..model.fold import Fold
from ..model.session import Session
from ..model.steps import UNKNOWN
from ..model.table import Kind
from ..storage.limits import MIB
from ..storage.scan import scan
from .log import Log
from .reader import Reader

REACHES = (MIB // 8, MIB // 2, 4 * MIB)
"""How many stored bytes to read, in turn, until they hold enough messages."""
_AFTER_ANY_RECORD = 1 << 40


class Tail(Log):
    """The rows in a log's last bytes, folded as if they were all of it. It is never refreshed or cached.

    Its text is right. Of its session, only what the methods below give is also true of the whole log.
    """

    def __init__(self, path: Path, readers: Sequence[Reader], reach: int) -> None:
        super().__init__(path, readers)
        self.volumes = self.volumes[-1:]
        self.session = Session(self.header, windows=self.session.windows, events=_AFTER_ANY_RECORD)
        self._stated: list[int] = []
        fold, translator, size = (
            Fold(self.session, self.records.delivered),
            self.reader.translator(),
            self.stored_bytes(),
        )
        for batch in scan(self.source, self.reader.decode, max(0, size - reach), size, size <= reach):
            first = len(self._stated)
            self._stated += batch.rows.seq
            fold.extend(batch.rows)
            translator.feed_all(fold, first, [None if translator.repeats(fact) else fact for fact in batch.facts])

    def stated_name(self, row: int) -> str | None:
        """None where a seq is the row's place in the file."""
        return None if self._stated[row - self.session.table.part[row]] == UNKNOWN else self.session.name(row)

    def own_messages(self) -> list[int]:
        """Without those that a compaction logs again, or that may stand for an earlier one."""
        session = self.session
        again = {row for anchor in session.anchors for row in anchor.checkpoints}
        return [row for row in session.messages if row not in again or session.table.kind[row] == Kind.SUMMARY]

    def last_request(self) -> tuple[int, int | None] | None:
        """Its tokens, and the model's limit if that is logged here. None if the context has been cut since."""
        session, steps = self.session, self.session.steps
        if not steps.rows or any(each.row > steps.rows[-1] for each in (*session.anchors, *session.jumps)):
            return None
        return steps.prompts[-1], session.limits_at(steps.rows[-1]).window


def read_tail(path: Path, readers: Sequence[Reader], messages: int) -> Tail:
    """It has no rows if the end cannot be reached quickly, as in a zip or one huge frame."""
    tail = Tail(path, readers, REACHES[0])
    for reach in REACHES[1:]:
        if len(tail.session.messages) >= messages:
            break
        tail = Tail(path, readers, reach)
    return tail
