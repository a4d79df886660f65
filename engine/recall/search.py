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
from .text_index import TextIndex, chunks

CHUNK = MIB


def _chunks(log: Log, query: Query, rows: range) -> Iterator[tuple[int, int, int]]:
    """(volume, first offset, end offset) of what holds these rows and cannot be ruled out."""
    table = log.session.table

    def place(row: int) -> tuple[int, int]:
        volume, frame = divmod(table.frame[row], 1 << VOLUME_SHIFT)
        return volume, log.volumes[volume].source.offset(frame, table.start[row])

    (first_volume, first), (last_volume, last) = place(rows[0]), place(rows[-1])
    for volume in range(first_volume, last_volume + 1):
        source, start = log.volumes[volume].source, first if volume == first_volume else 0
        stop = log.end_of(volume)
        index = TextIndex.load(source, log.reader, log.fingerprints[volume])
        for begin, end in (*index.may_match(query, CHUNK), *chunks(source, max(start, index.end), stop, CHUNK)):
            if end > start and (begin <= last or volume < last_volume):
                yield volume, max(begin, start), end


def search(log: Log, query: Query, rows: range | None = None) -> Generator[Hit | float]:
    """Hits in log order, one a message. The fraction done comes between them, so that a caller can stop."""
    query.check()
    session, table = log.session, log.session.table
    rows = range(len(session.fate)) if rows is None else rows
    with naming(log.path):
        parts = list(_chunks(log, query, rows)) if rows else []
    jobs = [(log.volumes[at].source, log.reader, log.path, query, start, stop) for at, start, stop in parts]
    parallel = sum(stop - start for _, start, stop in parts) >= PARALLEL_FROM

    def place(row: int) -> tuple[int, int, int]:
        return table.frame[row], table.start[row], table.part[row]

    def is_searched(row: int) -> bool:
        return session.fate[row] != Fate.LOG_ONLY or table.kind[row] == Kind.UNKNOWN

    with naming(log.path), closing(workers.run(search_chunk, jobs, parallel)) as results:
        for done, ((volume, _, _), hits) in enumerate(zip(parts, results, strict=True), 1):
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
