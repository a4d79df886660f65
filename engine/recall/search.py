"""Search over message text as the user reads it."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from ..model.columns import Ints
from ..model.table import Kind
from ..reading.log import PARALLEL_FROM, VOLUME_SHIFT, Log, naming
from ..storage import workers
from ..storage.limits import MIB
from .query import Hit, Query
from .search_chunk import Places, search_chunk
from .text_index import TextIndex, chunks

CHUNK = MIB


def _place(log: Log, row: int) -> tuple[int, int]:
    """The volume that holds a row, and where in it to begin reading."""
    table = log.session.table
    volume, frame = divmod(table.frame[row], 1 << VOLUME_SHIFT)
    return volume, log.volumes[volume].source.offset(frame, table.start[row])


def _chunks(log: Log, query: Query, rows: range) -> Iterator[tuple[int, int, int]]:
    """(volume, first offset, end offset) of what holds these rows and cannot be ruled out."""
    (first_volume, first), (last_volume, last) = _place(log, rows[0]), _place(log, rows[-1])
    for volume in range(first_volume, last_volume + 1):
        source, start = log.volumes[volume].source, first if volume == first_volume else 0
        stop = log.end_of(volume)
        index = TextIndex.load(source, log.reader, log.fingerprints[volume])
        for begin, end in (*index.may_match(query, CHUNK), *chunks(source, max(start, index.end), stop, CHUNK)):
            if end > start and (begin <= last or volume < last_volume):
                yield volume, max(begin, start), end


def _places(log: Log, rows: range, volume: int, start: int, stop: int) -> Places:
    """Of the messages among these rows that lie in a chunk, and the rows of an unknown type."""
    session, table = log.session, log.session.table
    first, end = (bisect_left(rows, (volume, offset), key=partial(_place, log)) for offset in (start, stop))
    chosen = session.messages_in(within := rows[first:end])
    if Kind.UNKNOWN in table.kind[within.start : within.stop].tobytes():
        chosen = sorted({*chosen, *(row for row in within if table.kind[row] == Kind.UNKNOWN)})
    columns = (table.frame, table.start, table.size, table.part)
    frames, starts, sizes, parts = (Ints.of([each[row] for row in chosen], each.typecode) for each in columns)
    return Places(Ints.of(chosen), frames, starts, sizes, parts, volume << VOLUME_SHIFT)


def search(log: Log, query: Query, rows: range | None = None) -> Generator[Hit | float]:
    """Hits in log order, one a message. The fraction done comes between them, so that a caller can stop."""
    query.check()
    session = log.session
    rows = range(len(session.fate)) if rows is None else rows
    with naming(log.path):
        parts = list(_chunks(log, query, rows)) if rows else []
    jobs = [
        (log.volumes[at].source, log.reader, log.path, query, start, stop, _places(log, rows, at, start, stop))
        for at, start, stop in parts
    ]
    parallel = sum(stop - start for _, start, stop in parts) >= PARALLEL_FROM
    with naming(log.path), closing(workers.run(search_chunk, jobs, parallel)) as results:
        for done, found in enumerate(results, 1):
            for hit in found:
                # A pruned result and its short copy are one message; the copy speaks for both if it can.
                if hit.row not in session.copies or not query.first(log.message(session.newest_copy(hit.row)).text):
                    yield hit
            yield done / len(jobs)


def hits(log: Log, query: Query, rows: range | None = None) -> Generator[Hit]:
    with closing(search(log, query, rows)) as found:
        yield from (hit for hit in found if isinstance(hit, Hit))
