"""Searching one chunk of a file. It runs in helper processes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from zstandard import ZstdError

from ..model.table import Kind
from ..storage.scan import BAD_ROW, parse_object, readable, rows_in
from ..storage.source import Lines, Source
from .prefilter import OVERLAP, Prefilter
from .query import Query, Span

if TYPE_CHECKING:
    from ..reading.reader import Reader

_BEFORE, _AFTER = 50, 110
Match = tuple[int, int, int, str, Span]
"""frame, start, part, excerpt, and the match within the excerpt."""


def _excerpt(text: str, span: Span) -> tuple[str, Span]:
    start, end = span[0], min(span[1], span[0] + 400)
    first = max(start - _BEFORE, text.rfind("\n", max(0, start - _BEFORE), start) + 1, 0)
    return text[first:end] + text[end : end + _AFTER].partition("\n")[0], (start - first, end - first)


def _worth_reading(source: Source, prefilter: Prefilter, offset: int, stop: int) -> bool:
    """One pass over the chunk as a stream, which costs little more than decompressing it."""
    tail = b""
    try:
        for piece in source.sweep(offset, stop):
            if prefilter.passes(piece, 1) or prefilter.passes(tail + piece[:OVERLAP], 1):
                return True
            tail = (tail + piece[-OVERLAP:])[-OVERLAP:]
    except ZstdError:
        return True
    return False


def texts_in(line: bytes, reader: "Reader", path: Path) -> Iterator[tuple[int, int, str]]:
    """(offset in the line, part, text) of all that a search looks at in one stored line."""
    for at, row, decoded in readable(line, reader.decode):
        with suppress(*BAD_ROW):
            for part, item in enumerate([decoded] if isinstance(decoded, tuple) else decoded or []):
                if item[1] not in (Kind.LOG, Kind.STREAM):
                    yield at, part, reader.message(parse_object(row), part, path).text


def search_chunk(source: Source, reader: "Reader", path: Path, query: Query, offset: int, stop: int) -> Iterator[Match]:
    prefilter = _prefilter(query, reader.text_elsewhere)
    if not _worth_reading(source, prefilter, offset, stop):
        return
    for found in source.lines(offset, stop):
        if not isinstance(found, Lines) or not any(map(prefilter.passes, found.pieces)):
            continue
        for frame, start, line in zip(*rows_in(found), strict=True):
            for at, part, text in texts_in(line, reader, path) if prefilter.passes(line) else ():
                if span := next(query.spans(text), None):
                    yield frame, start + at, part, *_excerpt(text, span)


_prefilter = lru_cache(maxsize=8)(Prefilter.of)
