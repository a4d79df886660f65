"""An uncompressed JSON-lines file. The whole file counts as frame 0."""

import json
from collections.abc import Iterator
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import NamedTuple

from .source import PIECE, Lines, whole_lines

_FIRST_READS = (4096, 32_768)
"""Often only the header is wanted, and of a thousand logs."""


def _finished(line: bytes) -> bool:
    """No proper prefix of a JSON object parses, so one that does only lacks its newline."""
    try:
        return line.rstrip().endswith(b"}") and isinstance(json.loads(line.decode("utf-8-sig")), dict)
    except (ValueError, RecursionError):
        return False


class PlainFile(NamedTuple):
    """The source of an uncompressed log."""

    path: Path

    def align(self, offset: int, stop: int) -> int | None:
        with self.path.open("rb") as file:
            file.seek(offset - 1)
            found = offset - 1 + len(file.readline(stop - offset + 1))
        return found if offset <= found < stop else None

    def lines(self, offset: int, stop: int) -> Iterator[Lines]:
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset)
            sizes = chain(() if offset else _FIRST_READS, repeat(PIECE))
            for at, data in whole_lines(takewhile(bool, map(file.read, sizes))):
                begin = offset + at
                if begin >= stop or not (data.endswith(b"\n") or _finished(data)):
                    return
                if begin + len(data) > stop:
                    data = data[: data.find(b"\n", stop - begin - 1) + 1 or None]
                yield Lines([0], begin, [data], begin + len(data))
                if begin + len(data) >= stop:
                    return

    def offset(self, frame: int, start: int) -> int:
        return start

    def read(self, frame: int, start: int, size: int) -> bytes:
        with self.path.open("rb", buffering=0) as file:
            file.seek(start)
            return file.read(size)

    def sweep(self, first: int, stop: int) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            file.seek(first)
            for at in range(first, stop, PIECE):
                yield file.read(min(PIECE, stop - at))
