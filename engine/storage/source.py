"""What every kind of log file offers: whole lines with their addresses, and the bytes at an address."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct

from .limits import MIB, check_row

PIECE = MIB // 4


class Lines(Struct, gc=False):
    """Pieces of whole lines, each at offset `start` of the frame at its file offset. Reading can go on from `end`."""

    frames: list[int]
    start: int
    pieces: list[bytes]
    end: int
    ahead: int = 0
    """Within one huge frame, how many stored bytes past `end` have been read."""


class Gap(NamedTuple):
    """Bytes of a file that could not be decoded."""

    start: int
    end: int
    reason: str


class Source(Protocol):
    """A log file, however it is stored."""

    @property
    def path(self) -> Path: ...

    def align(self, offset: int, stop: int) -> int | None:
        """The first place in [offset, stop) where reading can begin."""
        ...

    def lines(self, offset: int, stop: int) -> Iterator[Lines | Gap]:
        """All that begins in [offset, stop). An unfinished tail is left for later."""
        ...

    def offset(self, frame: int, start: int) -> int:
        """Where in the file to begin reading in order to reach an address."""
        ...

    def read(self, frame: int, start: int, size: int) -> bytes: ...

    def sweep(self, first: int, stop: int) -> Iterator[bytes]:
        """The decoded bytes from frame `first` up to file offset `stop`, as fast as they come."""
        ...


def whole_lines(pieces: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Regroup a stream so that each (offset, data) ends a line; only the last may lack its newline."""
    offset, held_size = 0, 0
    held: list[bytes] = []
    for piece in pieces:
        cut = piece.rfind(b"\n") + 1
        if cut:
            check_row(held_size + piece.index(b"\n"))
            data, held = b"".join([*held, memoryview(piece)[:cut]]), []
            yield offset, data
            offset, held_size = offset + len(data), 0
        held.append(piece[cut:])
        held_size += len(piece) - cut
        check_row(held_size)
    if held_size:
        yield offset, b"".join(held)
