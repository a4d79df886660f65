"""The records that ctxtop keeps beside a log, and folding each in at the place where it was made."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ..model.errors import Refused
from ..model.fold import Fold
from ..model.record import Record
from ..model.session import Problem, Session
from ..storage import record_file
from ..storage.fingerprint import Fingerprint, signature
from ..storage.record_file import FORMAT, Entry, Owner
from .reader import Volume


class Folded(Struct):
    """Which records a cached index has taken in."""

    known: int = 0
    checksum: int = 0
    stored: int = 0


def _last_event(session: Session) -> int:
    """The row of the latest anchor or rewind."""
    return max([-1, *(each.row for each in (*session.anchors[-1:], *session.jumps[-1:]))])


class Records:
    """The record files of one log's volumes. Only the last volume's grows."""

    def __init__(self, host: str, volumes: Sequence[Volume], created: int, kept: bool) -> None:
        """There are none unless they are `kept` for this host. A fork has only those from before it was `created`."""
        self._host, self._log, self._kept = host, volumes[-1].source.path, kept
        self.values: dict[str, list[str]] = {}
        """The text of every memo and index entry, by key."""
        self.problems: list[Problem] = []
        self._stored: list[Entry] = []
        self._awaited: dict[str, list[Entry]] = {}
        self._checksums = [0]
        """Of no entries, of the first, of the first two, and so on."""
        self._folded, self._read = 0, Fingerprint()
        for source, limit in volumes[:-1] if kept else ():
            for line, entry in self._new_entries(record_file.path_for(host, source.path), Fingerprint()):
                if (limit is None or entry.after < limit) and (not created or entry.time <= created):
                    self._take(line, entry)
        self.read_on()

    @cached_property
    def path(self) -> Path:
        return record_file.path_for(self._host, self._log)

    def _new_entries(self, path: Path, read: Fingerprint) -> Iterable[tuple[bytes, Entry]]:
        try:
            if (seen := signature(path)) == read.seen:
                return
            with path.open("rb") as file:
                at = file.seek(read.end)
                *lines, _unfinished = file.read().split(b"\n")
            read.extend(path, at + sum(map(len, lines)) + len(lines), seen)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            return self._problem(path, f"ctxtop's records cannot be read: {error.strerror}")
        for line in filter(None, lines):
            if (found := record_file.parse(line)) is None:
                self._problem(path, "a damaged record was passed over")
            elif found.v > FORMAT:
                self._problem(path, f"a record of version {found.v}; upgrade ctxtop to read all of it")
            if isinstance(found, Entry):
                yield line, found

    def _problem(self, path: Path, message: str) -> None:
        if (problem := Problem(str(path), message)) not in self.problems:
            self.problems.append(problem)

    def _take(self, line: bytes, entry: Entry) -> None:
        (self._awaited.setdefault(entry.digest, []) if entry.digest else self._stored).append(entry)
        self.values.update(entry.record.values())
        self._checksums.append(xxh3_64_intdigest(line, self._checksums[-1]))

    def read_on(self) -> None:
        for line, entry in self._new_entries(self.path, self._read) if self._kept else ():
            self._take(line, entry)

    def holds(self) -> bool:
        """Whether what was read is still in the file."""
        try:
            return not self._read.end or self._read.holds(self.path, signature(self.path), watched=True)
        except OSError:
            return False

    # The cache

    def folded(self) -> Folded:
        return Folded(len(self._checksums) - 1, self._checksums[-1], self._folded)

    def resume(self, folded: Folded) -> bool:
        """Go on from a cached index, if it was made with these records."""
        fits = self._checksums[folded.known : folded.known + 1] == [folded.checksum]
        self._folded = folded.stored if fits else 0
        return fits

    # Folding

    def next_place(self) -> int | None:
        """The seq after which the next record belongs."""
        return self._stored[self._folded].after if self._folded < len(self._stored) else None

    def fold_next(self, fold: Fold, row: int) -> None:
        fold.record(row, self._stored[self._folded].record)
        self._folded += 1

    def catch_up(self, fold: Fold, *, complete: bool) -> bool:
        """Fold in those whose place has been read, and if the log is `complete`, those that lie past its end.

        False if an anchor or a rewind has followed such a place, so that the log has to be read afresh.
        """
        session = fold.session
        while (place := self.next_place()) is not None and session.events and (place < session.events or complete):
            if (row := max(0, session.row_at(place))) < _last_event(session):
                return False
            self.fold_next(fold, row)
        return True

    def delivered(self, digest: str, seq: int) -> Record | None:
        """The record of the message of ours at this seq."""
        return next((each.record for each in reversed(self._awaited.get(digest, ())) if each.after < seq), None)

    # Writing. The log's next refresh reads it back.

    def store(self, session: Session, record: Record, row: int | None = None) -> None:
        """Keep a record after a row, by default the latest message. A rewind to before that row takes it back."""
        self._append(session, [("", record)], row)

    def expect(self, session: Session, *messages: tuple[str, Record]) -> None:
        """Call before a host is given these texts. Each record counts wherever the log then shows its text."""
        digests = ((record_file.digest_of(text), record) for text, record in messages)
        self._append(session, [each for each in digests if self.delivered(each[0], session.events) != each[1]])

    def _append(self, session: Session, records: Sequence[tuple[str, Record]], row: int | None = None) -> None:
        if not records:
            return
        row = max([_last_event(session), *session.messages[-1:]]) if row is None else row
        after, now, header = session.table.seq[row] if row >= 0 else -1, int(time.time() * 1000), session.header
        owner = Owner(FORMAT, str(self._log.absolute()), header.id, header.parent)
        try:
            record_file.append(self.path, owner, [Entry(FORMAT, after, now, each, digest) for digest, each in records])
        except OSError as error:
            raise Refused(f"{error.filename or self.path}: {error.strerror}") from None
