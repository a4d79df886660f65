"""Searching every session. A log is opened only once a match has been seen in its file."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..model.errors import BadInput
from ..reading.identify import open_source
from ..reading.log import PARALLEL_FROM, Log, naming
from ..recall import indexing
from ..recall.query import Hit, Query, TooSlow
from ..recall.search import CHUNK, hits
from ..recall.search_chunk import has_match
from ..recall.text_index import TextIndex
from ..storage import workers
from .registry import HOSTS, open_log
from .summary import SessionSummary

Describe = Callable[[Log, Hit], bytes]
"""Words a hit for the output, or gives nothing to leave it out. It runs in helper processes."""
_BATCH = 64
_LONG = 4 * PARALLEL_FROM


class Unindexed(NamedTuple):
    """A log whose text index is worth making or extending."""

    location: bytes
    host: str
    size: int
    """Of what is not covered."""


class Skipped(NamedTuple):
    """A log that could not be searched."""

    reason: str


def _may_match(summary: SessionSummary, query: Query) -> Generator[Unindexed, None, bool]:
    """By its own file alone, which is not read whole for this if it is long."""
    path, reader = summary.path, HOSTS[summary.header.host].reader
    with naming(path):
        source = open_source(path)
        index, size = TextIndex.load(source, reader), path.stat().st_size
        if indexing.is_due(index, size, indexing.AMONG_MANY_FROM):
            yield Unindexed(summary.location, reader.name, size - index.end)
        ranges = [*index.may_match(query, CHUNK), *[(index.end, size)] * (index.end < size)]
        if summary.header.chained or sum(stop - start for start, stop in ranges) >= _LONG:
            return True
        return any(has_match(source, reader, path, query, start, stop) for start, stop in ranges)


def _search(summary: SessionSummary, query: Query, describe: Describe) -> Iterator[bytes | Unindexed | Skipped]:
    header = summary.header
    if not header.chained and TextIndex.rules_out(summary.location, header.host, summary.seen, query):
        return
    try:
        if summary.error or (yield from _may_match(summary, query)):  # opening it says what is wrong
            log = open_log(summary.path)
            lines = filter(None, (describe(log, hit) for hit in hits(log, query)))
            yield from iter(lambda: b"".join(islice(lines, _BATCH)), b"")
    except BadInput as error:
        if isinstance(error.__cause__, TooSlow):
            raise
        yield Skipped(str(error))


def search_all(
    summaries: Sequence[SessionSummary], query: Query, describe: Describe
) -> Generator[bytes | Unindexed | Skipped]:
    """In the order of the summaries."""
    jobs = [(summary, query, describe) for summary in summaries]
    parallel = sum(each.seen[1] for each in summaries) >= PARALLEL_FROM
    with closing(workers.run(_search, jobs, parallel)) as results:
        for found in results:
            yield from found


def _index(log: Unindexed, parallel: bool) -> Iterator[float]:
    path = Path(os.fsdecode(log.location))
    with suppress(BadInput, OSError):  # the search has reported it
        reader, least = HOSTS[log.host].reader, indexing.AMONG_MANY_FROM
        yield from indexing.extend(open_source(path), reader, path, least, parallel=parallel)


def index_all(logs: Sequence[Unindexed]) -> Generator[float]:
    """Yields the fraction done. The helpers share the short logs out, and then work together on each long one."""
    total, done = sum(log.size for log in logs), 0
    for long in (False, True):
        group = [log for log in logs if (log.size >= _LONG) == long]
        jobs = [(log, long) for log in group]
        with closing(workers.run(_index, jobs, not long and total >= PARALLEL_FROM)) as results:
            for log, fractions in zip(group, results, strict=True):
                yield from ((done + fraction * log.size) / total for fraction in fractions)
                done += log.size
