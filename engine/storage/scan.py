"""From a stretch of a file to table rows. It keeps no state, so stretches can be scanned in parallel."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..columns import Ints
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
_BATCH_ROWS = 20_000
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


def _table(rows: list[tuple[int, ...]]) -> Table:
    table = Table()
    for column, values in zip(table.columns(), zip(*rows, strict=True), strict=False):
        column.extend(Ints.of(values, column.typecode))
    return table


def rows_in(lines: Lines) -> Iterator[tuple[int, bytes]]:
    """Each line with its start. `find` runs at the speed of memchr, which `split` does not."""
    _, base, data, _ = lines
    at, size = len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0, len(data)
    while at < size:
        end = data.find(b"\n", at)
        if end < 0:
            end = size
        yield base + at, data[at:end]
        at = end + 1


def scan(source: Source, decode: Decode, offset: int, stop: int, aligned: bool) -> Iterator[Batch]:
    begin = offset if aligned else source.align(offset, stop)
    if begin is None:
        return
    end, junk = begin, 0
    rows: list[tuple[int, ...]] = []
    facts: list[tuple[int, Any]] = []
    problems: list[Problem] = []
    for found in source.lines(begin, stop):
        if isinstance(found, Gap):
            problems.append(Problem(f"bytes {found.start}–{found.end - 1}", found.reason, len(rows)))
            end = found.end
            continue
        frame, end = found.frame, found.end
        for start, line in rows_in(found):
            size = len(line)
            try:
                item = decode(line)
            except BAD_ROW as error:
                junk += 1
                if junk > JUNK_ROWS:
                    raise BadInput(f"more than {JUNK_ROWS:,} rows close together are blank or unreadable") from None
                if line.strip():
                    facts.append((len(rows), Unreadable(_why(error))))
                    rows.append((-1, 0, frame, start, size, Kind.DAMAGED, 0))
                continue
            if isinstance(item, tuple):
                seq, kind, tokens, fact = item
                if fact is not None:
                    facts.append((len(rows), fact))
                elif kind == Kind.STREAM and rows and rows[-1][5] == kind and rows[-1][0] + rows[-1][6] == seq:
                    rows[-1] = (*rows[-1][:6], rows[-1][6] + tokens)
                    continue
                rows.append((seq, 0, frame, start, size, kind, tokens))
            elif item is not None:
                for part, (seq, kind, tokens, fact) in enumerate(item):
                    if fact is not None:
                        facts.append((len(rows), fact))
                    rows.append((seq, part, frame, start, size, kind, tokens))
        if len(rows) >= _BATCH_ROWS:
            yield Batch(begin, end, _table(rows), facts, problems)
            begin, rows, facts, problems = end, [], [], []
    yield Batch(begin, end, _table(rows), facts, problems)


class Unreadable(NamedTuple):
    """The fact of a damaged row."""

    reason: str
