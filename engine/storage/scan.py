"""From a chunk of a file to table rows. It keeps no state, so chunks can be scanned in parallel."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from msgspec import Struct, field

from ..model.errors import BadInput
from ..model.message import Json
from ..model.session import Problem
from ..model.table import Kind, Table
from . import glued
from .limits import JUNK_ROWS
from .source import Gap, Lines, Source

T = TypeVar("T")
Item = tuple[int, int, int, Any]
"""seq (-1 if the row has none), kind, tokens, and a fact for the host's translator or None."""
Decoded = Item | list[Item] | None
"""A row gives one item, several parts, or nothing if it is no event."""
Decode = Callable[[bytes], Decoded]
_Placed = tuple[int, int, int, int, Item]
"""part, frame, start, size, item."""

BAD_ROW = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, msgspec.DecodeError)
_BATCH_ROWS = 20_000
_kind_of = itemgetter(1)
_STREAM = Kind.STREAM
_any_object = msgspec.json.Decoder(Json)


def parse(line: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(line)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        # JavaScript writes half a surrogate pair as an escape, which msgspec refuses.
        return msgspec.convert(json.loads(line.decode()), decoder.type)


def parse_object(line: bytes) -> Json:
    return parse(line, _any_object)


class Unreadable(NamedTuple):
    """The fact of a damaged row."""

    reason: str


class Batch(Struct):
    """The rows found between two offsets of a file."""

    begin: int
    end: int
    rows: Table = field(default_factory=Table)
    facts: list[Any] = []
    """One for each row."""
    problems: list[Problem] = []
    ahead: int = 0
    """As in `Lines`."""


def _why(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "row is nested too deeply"
    if isinstance(error, UnicodeError):
        return "row is not UTF-8"
    if isinstance(error, json.JSONDecodeError):
        return "row is not JSON"
    return f"row has an unexpected shape ({str(error)[:120]})"


class Rows(NamedTuple):
    """Kept as columns, so that most of what is done to every row runs inside `map` and `zip`."""

    frames: list[int]
    starts: list[int]
    lines: list[bytes]
    """Each with its newline, which is added if the file lacks it."""

    def between(self, first: int, stop: int) -> "Rows":
        return Rows(self.frames[first:stop], self.starts[first:stop], self.lines[first:stop])


def rows_in(found: Lines) -> Rows:
    rows = frames, starts, lines = Rows([], [], [])
    for frame, piece in zip(found.frames, found.pieces, strict=True):
        start = found.start
        for line in BytesIO(piece if piece and piece[-1] == 10 else piece + b"\n"):  # `split` is several times slower
            frames.append(frame)
            starts.append(start)
            lines.append(line)
            start += len(line)
    if lines and lines[0].startswith(BOM_UTF8):
        starts[0], lines[0] = starts[0] + len(BOM_UTF8), lines[0].removeprefix(BOM_UTF8)
    return rows


def _is_json(piece: bytes) -> bool:
    try:
        parse_object(piece)
    except BAD_ROW:
        return False
    return True


def _unglue(line: bytes, decode: Decode) -> list[tuple[int, bytes]]:
    """(offset, line) for each row or torn row in a line that `decode` refused."""

    def is_known_row(piece: bytes) -> bool:
        try:
            decoded = decode(piece + b"\n")
        except BAD_ROW:
            return False
        return bool(decoded) and (isinstance(decoded, list) or _kind_of(decoded) != Kind.UNKNOWN)

    spans = glued.split(line, _is_json, is_known_row)
    return [(start, line[start:end] + b"\n") for start, end in spans] if len(spans) > 1 else [(0, line)]


def readable(line: bytes, decode: Decode) -> Iterator[tuple[int, bytes, Decoded]]:
    """(offset, line, items) for each whole row in a line, just as a scan finds them."""
    try:
        yield 0, line, decode(line)
    except BAD_ROW:
        for offset, piece in _unglue(line, decode):
            with suppress(*BAD_ROW):
                yield offset, piece, decode(piece)


def _damaged(decoded: Decoded) -> bool:
    return isinstance(decoded, tuple) and decoded[1] == Kind.DAMAGED


class _Decoding:
    """Decodes the rows of one chunk, and refuses it if too many are junk."""

    def __init__(self, decode: Decode) -> None:
        self._decode, self._junk = decode, 0

    def _count_junk(self, rows: int) -> None:
        self._junk += rows
        if self._junk > JUNK_ROWS:
            raise BadInput(f"more than {JUNK_ROWS:,} rows close together are blank or unreadable") from None

    def _all(self, lines: list[bytes]) -> list[Decoded]:
        decoded: list[Decoded] = []
        remaining = map(self._decode, lines)
        while len(decoded) < len(lines):
            try:
                decoded.extend(remaining)  # it keeps what came before an error
            except BAD_ROW as error:
                self._count_junk(1)
                blank = lines[len(decoded)].isspace()
                decoded.append(None if blank else (-1, Kind.DAMAGED, 0, Unreadable(_why(error))))
        return decoded

    def add(self, batch: Batch, rows: Rows) -> None:
        junk, decoded, done = self._junk, self._all(rows.lines), 0
        for at in () if self._junk == junk else compress(range(len(decoded)), map(_damaged, decoded)):
            if len(pieces := _unglue(rows.lines[at], self._decode)) > 1:
                _add(batch, rows.between(done, at), decoded[done:at])
                self._add_pieces(batch, rows.frames[at], rows.starts[at], pieces)
                done = at + 1
        _add(batch, rows.between(done, len(decoded)) if done else rows, decoded[done:])

    def _add_pieces(self, batch: Batch, frame: int, start: int, pieces: list[tuple[int, bytes]]) -> None:
        self._count_junk(len(pieces))
        rows = Rows([frame] * len(pieces), [start + offset for offset, _ in pieces], [line for _, line in pieces])
        decoded = self._all(rows.lines)
        if not any(map(_damaged, decoded)):  # a torn row is listed by itself
            place = f"byte {frame or start}"
            batch.problems.append(Problem(place, f"{len(pieces)} rows share one line; each was read", len(batch.rows)))
        _add(batch, rows, decoded)


def _itemise(rows: Rows, decoded: list[Decoded]) -> list[_Placed]:
    """Parts are spread out, and streamed deltas that lie together become one run."""
    placed: list[_Placed] = []
    for frame, start, line, item in zip(*rows, decoded, strict=True):
        if not isinstance(item, tuple):
            placed += ((part, frame, start, len(line), each) for part, each in enumerate(item or ()))
            continue
        if item[1] == _STREAM and placed:
            _, run_frame, run_start, size, (seq, kind, count, _) = placed[-1]
            if kind == _STREAM and (run_frame, run_start + size, seq + count) == (frame, start, item[0]):
                placed[-1] = (0, frame, run_start, size + len(line), (seq, kind, count + item[2], None))
                continue
        placed.append((0, frame, start, len(line), item))
    return placed


def _add(batch: Batch, rows: Rows, decoded: list[Decoded]) -> None:
    if set(map(type, decoded)) == {tuple} and _STREAM not in map(_kind_of, items := cast("list[Item]", decoded)):
        parts, frames, starts, sizes = [0] * len(items), rows.frames, rows.starts, list(map(len, rows.lines))
    elif placed := _itemise(rows, decoded):
        parts, frames, starts, sizes, items = zip(*placed, strict=True)
    else:
        return
    seqs, kinds, tokens, facts = zip(*items, strict=True)
    batch.facts += facts
    for column, values in zip(batch.rows.columns(), (seqs, parts, frames, starts, sizes, kinds, tokens), strict=True):
        column.add(values)


def scan(source: Source, decode: Decode, offset: int, stop: int, aligned: bool) -> Iterator[Batch]:
    begin = offset if aligned else source.align(offset, stop)
    if begin is None:
        return
    batch, decoding = Batch(begin, begin), _Decoding(decode)
    for found in source.lines(begin, stop):
        batch.end = found.end
        if isinstance(found, Gap):
            batch.problems.append(Problem(f"bytes {found.start}–{found.end - 1}", found.reason, len(batch.rows)))
            continue
        decoding.add(batch, rows_in(found))
        batch.ahead = found.ahead
        if len(batch.rows) >= _BATCH_ROWS:
            yield batch
            batch = Batch(batch.end, batch.end)
    yield batch
