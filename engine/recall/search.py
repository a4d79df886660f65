"""Search over message text as the user reads it."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import closing

from ..model.table import Fate, Kind
from ..reading.log import PARALLEL_FROM, VOLUME_SHIFT, Log, naming
from ..storage import workers
from ..storage.limits import MIB
from .query import Hit, Query
from .search_chunk import search_chunk

_CHUNK = MIB


def _chunks(log: Log, rows: range) -> Iterator[tuple[int, int, int]]:
    """(volume, first offset, end offset), cut where the index knows that a frame or a row begins."""
    table = log.session.table

    def place(row: int) -> tuple[int, int]:
        volume, frame = divmod(table.frame[row], 1 << VOLUME_SHIFT)
        return volume, log.volumes[volume].source.offset(frame, table.start[row])

    row, count = rows.start, len(log.session.fate)
    while row < rows.stop:
        volume, offset = place(row)
        row = bisect_left(range(count), (volume, offset + _CHUNK), row, key=place)
        following = place(row) if row < count else None
        yield volume, offset, following[1] if following and following[0] == volume else log.end_of(volume)


def search(log: Log, query: Query, rows: range | None = None) -> Generator[Hit | float]:
    """Hits in log order, one a message. The fraction done comes between them, so that a caller can stop."""
    query.check()
    session, table = log.session, log.session.table
    rows = range(len(session.fate)) if rows is None else rows
    chunks = list(_chunks(log, rows))
    jobs = [(log.volumes[at].source, log.reader, log.path, query, start, stop) for at, start, stop in chunks]
    parallel = sum(stop - start for _, start, stop in chunks) >= PARALLEL_FROM

    def place(row: int) -> tuple[int, int, int]:
        return table.frame[row], table.start[row], table.part[row]

    def is_searched(row: int) -> bool:
        return session.fate[row] != Fate.LOG_ONLY or table.kind[row] == Kind.UNKNOWN

    with naming(log.path), closing(workers.run(search_chunk, jobs, parallel)) as results:
        for done, ((volume, _, _), hits) in enumerate(zip(chunks, results, strict=True), 1):
            for frame, start, part, text, span in hits:
                found = (volume << VOLUME_SHIFT | frame, start, part)
                row = bisect_left(range(rows.stop), found, key=place)
                if row not in rows or place(row) != found or not is_searched(row):
                    continue
                # A pruned result and its short copy are one message; the copy speaks for both if it can.
                if row not in session.copies or not next(query.spans(log.message(session.newest_copy(row)).text), None):
                    yield Hit(row, text, span)
            yield done / len(jobs)


def hits(log: Log, query: Query, rows: range | None = None) -> Generator[Hit]:
    with closing(search(log, query, rows)) as found:
        yield from (hit for hit in found if isinstance(hit, Hit))
