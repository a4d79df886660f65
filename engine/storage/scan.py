"""From a stretch of a file to table rows. It keeps no state, so stretches can be scanned in parallel."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..errors import BadInput
from ..message import Json
from ..session import Kind, Problem, Table
from .limits import JUNK_ROWS
from .source import Gap, Lines, Source

T = TypeVar("T")
Item = tuple[int, int, int, Any]
"""seq (-1 if the row has none), kind, tokens, and a fact for the host's translator or None."""
Decode = Callable[[bytes], Item | list[Item] | None]
"""A row gives one item, several parts, or nothing if it is no event."""

BAD_ROW = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, msgspec.DecodeError)
_WIDTH = len(Table().columns())
_BATCH_CELLS = 20_000 * _WIDTH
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


class Batch(NamedTuple):
    begin: int
    end: int
    rows: Table
    facts: list[tuple[int, Any]]
    problems: list[Problem]


def _why(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "row is nested too deeply"
    if isinstance(error, UnicodeError):
        return "row is not UTF-8"
    if isinstance(error, json.JSONDecodeError):
        return "row is not JSON"
    return f"row has an unexpected shape ({str(error)[:120]})"


def _table(cells: list[int]) -> Table:
    table = Table()
    for at, column in enumerate(table.columns()):
        column.fromlist(cells[at::_WIDTH])
    return table


def rows_in(lines: Lines) -> list[tuple[int, bytes]]:
    """Each line with its start. `find` runs at the speed of memchr, which `split` does not."""
    base, data = lines.start, lines.data
    at, size = len(BOM_UTF8) if data[:3] == BOM_UTF8 else 0, len(data)
    found: list[tuple[int, bytes]] = []
    while at < size:
        end = data.find(10, at)
        if end < 0:
            end = size
        found.append((base + at, data[at:end]))
        at = end + 1
    return found


def scan(source: Source, decode: Decode, offset: int, stop: int, aligned: bool) -> Iterator[Batch]:
    begin = offset if aligned else source.align(offset, stop)
    if begin is None:
        return
    end, junk = begin, 0
    cells: list[int] = []  # the table, row after row
    facts: list[tuple[int, Any]] = []
    problems: list[Problem] = []
    for found in source.lines(begin, stop):
        end = found.end
        if isinstance(found, Gap):
            problems.append(Problem(f"bytes {found.start}–{end - 1}", found.reason, len(cells) // _WIDTH))
            continue
        frame = found.frame
        for start, line in rows_in(found):
            try:
                item = decode(line)
            except BAD_ROW as error:
                junk += 1
                if junk > JUNK_ROWS:
                    raise BadInput(f"more than {JUNK_ROWS:,} rows close together are blank or unreadable") from None
                item = (-1, Kind.DAMAGED, 0, Unreadable(_why(error))) if line.strip() else None
            if type(item) is tuple:
                seq, kind, tokens, fact = item
                if fact is not None:
                    facts.append((len(cells) // _WIDTH, fact))
                elif kind == _STREAM and cells and cells[-2] == kind and cells[-_WIDTH] + cells[-1] == seq:
                    cells[-1] += tokens
                    continue
                cells += (seq, 0, frame, start, len(line), kind, tokens)
            elif isinstance(item, list):
                for part, (seq, kind, tokens, fact) in enumerate(item):
                    if fact is not None:
                        facts.append((len(cells) // _WIDTH, fact))
                    cells += (seq, part, frame, start, len(line), kind, tokens)
        if len(cells) >= _BATCH_CELLS:
            yield Batch(begin, end, _table(cells), facts, problems)
            begin, cells, facts, problems = end, [], [], []
    yield Batch(begin, end, _table(cells), facts, problems)
