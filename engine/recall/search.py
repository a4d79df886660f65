"""Search over message text as the user reads it."""

from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from zstandard import ZstdError

from ..hosts import all_hosts
from ..log import PARALLEL_FROM, VOLUME_SHIFT, Log, naming
from ..session import Fate, Kind
from ..storage import workers
from ..storage.limits import MIB
from ..storage.scan import BAD_ROW, parse_object, rows_in
from ..storage.source import Lines, Source
from .query import Hit, Query, Span
from .sieve import OVERLAP, Sieve

_STRETCH = MIB // 2
_BEFORE, _AFTER = 50, 110


def excerpt(text: str, span: Span) -> tuple[str, Span]:
    start, end = span[0], min(span[1], span[0] + 400)
    first = max(start - _BEFORE, text.rfind("\n", max(0, start - _BEFORE), start) + 1, 0)
    return text[first:end] + text[end : end + _AFTER].partition("\n")[0], (start - first, end - first)


def _worth_reading(source: Source, sieve: Sieve, offset: int, stop: int) -> bool:
    """One pass over the stretch as a stream, which costs little more than decompressing it."""
    tail = b""
    try:
        for piece in source.sweep(offset, stop):
            if sieve.passes(piece, 1) or sieve.passes(tail + piece[:OVERLAP], 1):
                return True
            tail = (tail + piece[-OVERLAP:])[-OVERLAP:]
    except ZstdError:
        return True
    return False


def _search_stretch(
    source: Source, host_name: str, path: Path, query: Query, offset: int, stop: int
) -> Iterator[tuple[int, int, int, str, Span]]:
    host = all_hosts()[host_name]
    sieve = _sieve(query, host.text_elsewhere)
    if not _worth_reading(source, sieve, offset, stop):
        return
    for found in source.lines(offset, stop):
        if not isinstance(found, Lines) or not sieve.passes(found.data):
            continue
        for start, line in rows_in(found):
            with suppress(*BAD_ROW):
                decoded = host.decode(line) if sieve.passes(line) else None
                for part, item in enumerate([decoded] if isinstance(decoded, tuple) else decoded or []):
                    if item[1] not in (Kind.LOG, Kind.STREAM):
                        text = host.message(parse_object(line), part, path).text
                        if span := next(query.spans(text), None):
                            yield found.frame, start, part, *excerpt(text, span)


@lru_cache(maxsize=8)
def _sieve(query: Query, always: bytes) -> Sieve:
    return Sieve.of(query.text, query.regex, query.folded, always)


def _stretches(log: Log, rows: range) -> Iterator[tuple[int, int, int]]:
    """(volume, first offset, end offset), cut where the index knows that a frame or a row begins."""
    table = log.session.table

    def place(row: int) -> tuple[int, int]:
        volume, frame = divmod(table.frame[row], 1 << VOLUME_SHIFT)
        return volume, log.volumes[volume].source.offset(frame, table.start[row])

    row, count = rows.start, len(log.session.fate)
    while row < rows.stop:
        volume, offset = place(row)
        row = bisect_left(range(count), (volume, offset + _STRETCH), row, key=place)
        following = place(row) if row < count else None
        yield volume, offset, following[1] if following and following[0] == volume else log.end_of(volume)


def search(log: Log, query: Query, rows: range | None = None) -> Generator[Hit | float]:
    """Hits in log order, one a message. The fraction done comes between them, so that a caller can stop."""
    query.check()
    session, table = log.session, log.session.table
    rows = range(len(session.fate)) if rows is None else rows
    stretches = list(_stretches(log, rows))
    jobs = [(log.volumes[at].source, log.host.name, log.path, query, start, stop) for at, start, stop in stretches]
    parallel = sum(stop - start for _, start, stop in stretches) >= PARALLEL_FROM

    def place(row: int) -> tuple[int, int, int]:
        return table.frame[row], table.start[row], table.part[row]

    with naming(log.path), closing(workers.run(_search_stretch, jobs, parallel)) as results:
        for done, ((volume, _, _), hits) in enumerate(zip(stretches, results, strict=True), 1):
            for frame, start, part, text, span in hits:
                found = (volume << VOLUME_SHIFT | frame, start, part)
                row = bisect_left(range(rows.stop), found, key=place)
                if row not in rows or place(row) != found or session.fate[row] == Fate.LOG_ONLY:
                    continue
                # A pruned result and its short copy are one message; the copy speaks for both if it can.
                if row not in session.copies or not next(query.spans(log.message(session.copies[row]).text), None):
                    yield Hit(row, text, span)
            yield done / len(jobs)


def hits(log: Log, query: Query, rows: range | None = None) -> Generator[Hit]:
    with closing(search(log, query, rows)) as found:
        yield from (hit for hit in found if isinstance(hit, Hit))
