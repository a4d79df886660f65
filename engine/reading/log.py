"""An open log: it keeps a Session up to date with the file, and reads text when asked."""

import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from copy import copy
from pathlib import Path

from msgspec import Raw, Struct

from ..model.anchors import Window
from ..model.columns import Ints
from ..model.errors import BadInput
from ..model.fold import Fold
from ..model.message import Block, Message, text_block
from ..model.session import Problem, Session
from ..model.table import Kind
from ..storage import cache, workers
from ..storage.fingerprint import Fingerprint, only_grew, signature
from ..storage.limits import MIB, ROWS
from ..storage.scan import BAD_ROW, Batch, parse_object, scan
from .identify import identify, open_source
from .kept_records import Folded, Records
from .reader import Reader, Volume

Progress = Callable[[float], None]
"""Is told the fraction that has been read. A long read begins with 0."""
VOLUME_SHIFT = 48
"""A row's frame holds the number of its volume above this bit."""
CHUNK = 2 * MIB
PARALLEL_FROM = 12 * MIB
CACHE_FROM = MIB
_OPEN_ATTEMPTS = 3
_TEXT_CACHE_BYTES = 8 * MIB


class _Index(Struct):
    fingerprints: list[Fingerprint]
    session: Session
    translator: Raw
    records: Folded


@contextmanager
def naming(path: Path) -> Generator[None]:
    """Turn any failure to read into one line that names the file."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"{error.filename or path}: {error.strerror or error}") from error
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error


def _weight(message: Message) -> int:
    """Roughly the bytes that it keeps alive, which for an image is far less than its row."""
    return 500 + 2 * sum(len(block.text) for block in message.blocks)


class Log:
    """A session and the file behind it. One thread refreshes it; any thread may read rows that it has been told of."""

    def __init__(self, path: Path, readers: Sequence[Reader]) -> None:
        self.path, self._readers = path, readers
        with naming(path):
            self.source = open_source(path)
            self.reader, self.header = identify(self.source, readers)
            self.volumes = self.reader.volumes(self.source)
            self._newest = self.reader.current(path)
        self.session = Session(self.header, windows=[Window(1, self.reader.first_window(self.header), 0)])
        self.translator = self.reader.translator()
        self.fingerprints = [Fingerprint() for _ in self.volumes]
        self.records = Records(self.reader.name, self.volumes, self.header.created, self.reader.records_beside)
        self._uncached = 0
        self._intact = True
        """False if reading was interrupted, or the file was rewritten meanwhile."""
        self._texts: OrderedDict[int, Message] = OrderedDict()
        self._text_bytes = 0
        self._text_lock = threading.Lock()

    @classmethod
    def open(cls, path: Path, readers: Sequence[Reader], progress: Progress | None = None) -> "Log":
        for attempt in range(_OPEN_ATTEMPTS):
            log = cls(path, readers)
            with naming(path):
                if log.stored_bytes() >= CACHE_FROM and not attempt:
                    log._restore()
                log._read_on(progress)
            if log._intact:
                log.save()
                return log
        raise BadInput(f"{path}: it keeps being rewritten while it is read")

    def refresh(self, progress: Progress | None = None, *, relocate: bool = True) -> tuple["Log", str]:
        """Read what is new. If the file is no longer the one that was read, returns a new Log and the reason."""
        with naming(self.path):
            newest = self.reader.current(self.path) if relocate else self._newest
            if newest != self._newest:
                path, reason = newest, f"The session moved to {newest.name}"
            else:
                now, fingerprint = signature(self.source.path), self.fingerprints[-1]
                if self._intact and fingerprint.holds(self.source.path, now, watched=True):
                    if self.records.holds():
                        in_order = self._read_on(progress) if now != fingerprint.seen else self._catch_up()
                        if in_order:
                            return self, ""
                    reason = "ctxtop's records of the session changed"
                else:
                    reason = "The log was cut short" if now[1] < fingerprint.end else "The log was rewritten"
                path = self.path
        return Log.open(path, self._readers, progress), reason

    def followed_by(self, path: Path) -> "Log":
        """A copy as it will be once the host has logged the rows in this file. It is only to be read."""
        ahead = copy(self)
        ahead.session = cache.decode(memoryview(cache.encode(self.session)), Session)
        ahead.translator = cache.decode(memoryview(cache.encode(self.translator)), self.reader.translator)
        ahead.volumes, ahead._texts = [*self.volumes, Volume(source := open_source(path))], self._texts.copy()
        for batch in scan(source, self.reader.decode, 0, path.stat().st_size, True):
            ahead._take(len(self.volumes), batch)
        return ahead

    def stored_bytes(self) -> int:
        return sum(volume.source.path.stat().st_size for volume in self.volumes)

    def end_of(self, volume: int = -1) -> int:
        """How far a file has been read."""
        return self.fingerprints[volume].end

    @property
    def modified(self) -> float:
        """When the file was last written, as far as it has been read, in seconds since 1970."""
        return self.fingerprints[-1].seen[2] / 1e9

    @property
    def unfinished(self) -> int:
        """Bytes at the end of the file that are not yet a whole frame or row."""
        return max(0, self.fingerprints[-1].seen[1] - self.fingerprints[-1].end)

    def problems(self, live: bool) -> list[Problem]:
        found = [*self.session.problems, *(Problem("folder", text) for text in self.reader.warnings(self.path))]
        found += self.records.problems
        if self.unfinished and not live:
            found.append(Problem(f"byte {self.end_of()}", f"the last {self.unfinished} bytes are torn or damaged"))
        return found

    # The index

    def _identity(self) -> str:
        return repr((self.path.resolve(), self.volumes))

    def _restore(self) -> None:
        index = cache.load(self._identity(), _Index, self.source.path)
        paths = [volume.source.path for volume in self.volumes]
        if (
            index
            and all(s.holds(p, signature(p), watched=False) for s, p in zip(index.fingerprints, paths, strict=True))
            and self.records.resume(index.records)
        ):
            self.fingerprints, self.session = index.fingerprints, index.session
            self.translator = cache.decode(index.translator, self.reader.translator)

    def save(self) -> None:
        """Cache the index, if enough was read since the last time to be worth it."""
        if self._intact and self._uncached >= CACHE_FROM:
            with suppress(UnicodeError, OverflowError):
                translator = Raw(cache.encode(self.translator))
                index = _Index(self.fingerprints, self.session, translator, self.records.folded())
                cache.save(self._identity(), index, self.source.path)
            self._uncached = 0

    def _catch_up(self) -> bool:
        """Fold in the records that have come since. False if that takes reading the log afresh."""
        self.records.read_on()
        if self.records.next_place() is None:
            return True
        complete = signature(self.source.path) == self.fingerprints[-1].seen
        in_order = self.records.catch_up(Fold(self.session), complete=complete)
        self._intact &= in_order
        return in_order

    def _read_on(self, progress: Progress | None) -> bool:
        pending = [
            (number, signature(volume.source.path))
            for number, volume in enumerate(self.volumes)
            if volume.limit is None or not self.fingerprints[number].end
        ]
        total, done = sum(seen[1] - self.fingerprints[number].end for number, seen in pending), 0
        self._intact = False
        if progress and total >= PARALLEL_FROM:
            progress(0.0)
        # A record is written before its message is, so those of all the rows that are about to be read are there now.
        self.records.read_on()
        if not self.records.catch_up(Fold(self.session), complete=False):
            return False
        for number, seen in pending:
            fingerprint, end = self.fingerprints[number], self.fingerprints[number].end
            with closing(self._batches(number, seen[1])) as batches:
                for batch in batches:
                    more = self._take(number, batch)
                    done, end = done + batch.end - end, batch.end
                    fingerprint.extend(self.volumes[number].source.path, end, fingerprint.seen)
                    if progress:
                        progress(min(1.0, (done + batch.ahead) / max(total, 1)))
                    if not more:
                        break
            fingerprint.seen = seen
        self._intact = all(only_grew(seen, signature(self.volumes[number].source.path)) for number, seen in pending)
        self._uncached += done
        return self._catch_up()

    def _batches(self, number: int, size: int) -> Generator[Batch]:
        source, first, decode = self.volumes[number].source, self.fingerprints[number].end, self.reader.decode
        jobs = [(source, decode, at, min(at + CHUNK, size), at == first) for at in range(first, size, CHUNK)]
        end = first
        with closing(workers.run(scan, jobs, size - first >= PARALLEL_FROM)) as results:
            for job, batches in zip(jobs, results, strict=True):
                in_step = True
                for batch in batches:
                    in_step = in_step and batch.begin == end
                    if in_step:
                        end = batch.end
                        yield batch
                if end < job[3] and (not in_step or job is jobs[-1]) and job is not jobs[0]:
                    # Damage lay across the cut between two chunks.
                    for batch in scan(source, decode, end, job[3], True):
                        end = batch.end
                        yield batch

    def _take(self, number: int, batch: Batch) -> bool:
        """Fold a batch in. False once the volume's limit is reached."""
        fold, rows, limit = Fold(self.session, self.records.delivered), batch.rows, self.volumes[number].limit
        base, keep = len(self.session.fate), len(rows)
        if base + keep > ROWS:
            raise BadInput(f"it has more than the limit of {ROWS:,} rows")
        if limit is not None:
            keep = next((at for at, seq in enumerate(self._seqs(batch)) if seq >= limit), keep)
        whole = keep == len(rows)
        for column in rows.columns():
            del column[keep:]
        if number:
            rows.frame = Ints.of((number << VOLUME_SHIFT | frame for frame in rows.frame), "q")
        for problem in batch.problems:
            fold.problem(base + problem.row, problem.place, problem.message)
        fold.extend(rows)
        seqs, fed = self.session.table.seq, 0
        while keep and (place := self.records.next_place()) is not None and place <= seqs[-1]:
            upto = bisect_right(seqs, place, base + fed) - base
            self.translator.feed_all(fold, base + fed, batch.facts[fed:upto])
            self.records.fold_next(fold, max(0, self.session.row_at(place)))
            fed = upto
        self.translator.feed_all(fold, base + fed, batch.facts[fed:keep])
        return whole

    def _seqs(self, batch: Batch) -> Iterator[int]:
        seq = self.session.events - 1
        for stated, part in zip(batch.rows.seq, batch.rows.part, strict=True):
            seq = stated if stated >= 0 else seq + (not part)
            yield seq

    # Text

    def raw(self, row: int) -> bytes:
        """The row as it is stored (for a run of streamed deltas, its rows), or nothing if the file has gone."""
        table = self.session.table
        number, frame = divmod(table.frame[row], 1 << VOLUME_SHIFT)
        try:
            stored = self.volumes[number].source.read(frame, table.start[row], table.size[row] - 1).removesuffix(b"\r")
        except (OSError, BadInput):
            return b""
        return stored.replace(b"\r\n", b"\n") if table.kind[row] == Kind.STREAM else stored

    def message(self, row: int) -> Message:
        with self._text_lock:
            if known := self._texts.get(row):
                self._texts.move_to_end(row)
                return known
        table, line = self.session.table, self.raw(row)
        if b"\n" in line:  # a run of streamed deltas
            return Message([text_block(line.decode(errors="replace"))], "stream")
        try:
            message = self.reader.message(parse_object(line), table.part[row], self.path)
        except BAD_ROW:
            if line and table.kind[row] == Kind.DAMAGED:
                return Message([text_block(line.decode(errors="replace"))], "damaged")
            return Message([Block("placeholder", "[this row can no longer be read from the log]")], "unreadable")
        with self._text_lock:
            if row not in self._texts:
                self._texts[row] = message
                self._text_bytes += _weight(message)
            while self._text_bytes > _TEXT_CACHE_BYTES and len(self._texts) > 1:
                self._text_bytes -= _weight(self._texts.popitem(last=False)[1])
        return message

    def values(self, key: str, row: int | None) -> list[str]:
        """What a row stores under a key."""
        return [] if row is None else self.records.values.get(key) or self.message(row).values.get(key, [])

    def activity(self, live: bool) -> str:
        if not live:
            return self.reader.not_live
        return "working" if self.reader.turn_state(self.path, self.session) in ("working", "waiting") else "idle"
