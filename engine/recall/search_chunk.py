"""Searching one chunk of a file. It runs in helper processes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from zstandard import ZstdError

from ..model.columns import Ints
from ..model.table import Kind
from ..storage.scan import BAD_ROW, parse_object, readable, rows_in
from ..storage.source import Lines, Source
from .prefilter import OVERLAP, Prefilter
from .query import Hit, Query, Span

if TYPE_CHECKING:
    from ..reading.reader import Reader

_BEFORE, _AFTER = 50, 110


class Places(NamedTuple):
    """The rows of a chunk that are to be searched, and where the table has them."""

    rows: Ints
    frames: Ints
    starts: Ints
    sizes: Ints
    parts: Ints
    frame_base: int
    """What the table adds to the frames of this file."""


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


def texts_in(line: bytes, reader: "Reader", path: Path) -> Iterator[str]:
    """All that a search looks at in one stored line."""
    for _, row, decoded in readable(line, reader.decode):
        with suppress(*BAD_ROW):
            for part, item in enumerate([decoded] if isinstance(decoded, tuple) else decoded or []):
                if item[1] not in (Kind.LOG, Kind.STREAM):
                    yield reader.message(parse_object(row), part, path).text


def _lines(source: Source, prefilter: Prefilter, offset: int, stop: int) -> Iterator[Lines]:
    if _worth_reading(source, prefilter, offset, stop):
        yield from (found for found in source.lines(offset, stop) if isinstance(found, Lines))


def has_match(source: Source, reader: "Reader", path: Path, query: Query, offset: int, stop: int) -> bool:
    """For a log that has not been opened. With no table to say which rows are messages, each has to be decoded."""
    prefilter = _prefilter(query, reader.text_elsewhere)
    lines = (line for found in _lines(source, prefilter, offset, stop) for line in rows_in(found).lines)
    texts = (text for line in filter(prefilter.passes, lines) for text in texts_in(line, reader, path))
    return any(map(query.first, texts))


def _stored(lines: Iterator[Lines], places: Places) -> Iterator[tuple[int, int, bytes]]:
    """(row, part, stored bytes) for each of the places."""
    (rows, frames, starts, sizes, parts, base), at = places, 0
    for found in lines:
        for frame, piece in zip(found.frames, found.pieces, strict=True):
            while at < len(rows) and (frames[at] - base, start := starts[at] - found.start) < (frame, len(piece)):
                if frames[at] - base == frame and start >= 0:
                    yield rows[at], parts[at], piece[start : start + sizes[at] - 1]
                at += 1


def search_chunk(
    source: Source, reader: "Reader", path: Path, query: Query, offset: int, stop: int, places: Places
) -> Iterator[Hit]:
    prefilter = _prefilter(query, reader.text_elsewhere)
    for row, part, line in _stored(_lines(source, prefilter, offset, stop), places):
        if prefilter.passes(line):
            try:
                text = reader.message(parse_object(line), part, path).text
            except BAD_ROW:
                continue
            if span := query.first(text):
                yield Hit(row, *_excerpt(text, span))


_prefilter = lru_cache(maxsize=8)(Prefilter.of)
