"""Random access inside one huge frame, which can otherwise only be read from its start.

The first deep read copies the frame to the cache as small frames, followed by a table of their offsets.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from ..model.columns import Ints
from . import cache
from .limits import MIB
from .private import replacing
from .source import PIECE
from .workers import available

_SHALLOW = MIB
_MOST_PENDING = 8
_building = threading.Lock()


def _even(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for piece in pieces:
        held += piece
        while len(held) >= PIECE:
            yield held[:PIECE]
            held = held[PIECE:]
    yield held


def _compress(piece: bytes) -> bytes:
    return ZstdCompressor(level=1, write_checksum=True).compress(piece)


def _compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """In order, by other threads, while this one unpacks what comes next."""
    with ThreadPoolExecutor(available()) as pool:
        pending: deque[Future[bytes]] = deque()
        for piece in pieces:
            pending.append(pool.submit(_compress, piece))
            if len(pending) > _MOST_PENDING:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _build(path: Path, log: Path, pieces: Iterable[bytes]) -> None:
    with replacing(path) as file:
        offsets = Ints.of([file.write(cache.label([log]))], "q")
        for frame in _compressed(_even(pieces)):
            offsets.append(offsets[-1] + file.write(frame))
        file.write(offsets)
    cache.trim(keep=path)


def _read_packed(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        table_end = file.seek(-8, 2) + 8
        table_start = Ints("q", file.read(8))[0]
        first, last = start // PIECE, (start + size - 1) // PIECE
        if not 0 <= table_start <= table_end - (last + 2) * 8:
            raise ValueError("damaged table")
        file.seek(table_start + first * 8)
        begin, *_, end = Ints("q", file.read((last - first + 2) * 8))
        if not 0 <= begin < end <= table_start:
            raise ValueError("damaged table")
        file.seek(begin)
        reader = ZstdDecompressor().stream_reader(file.read(end - begin), read_across_frames=True)
    data = reader.read((last - first + 1) * PIECE + 1)[start - first * PIECE :][:size]
    if len(data) != size:
        raise ValueError("damaged piece")
    return data


def _read_streamed(pieces: Iterable[bytes], start: int, size: int) -> bytes:
    wanted: list[bytes] = []
    for piece in pieces:
        if start < len(piece):
            wanted.append(piece[max(0, start) : start + size])
        start -= len(piece)
        if start + size <= 0:
            break
    return b"".join(wanted)


def read_within(log: Path, identity: str, stream: Callable[[], Iterator[bytes]], start: int, size: int) -> bytes:
    if start > _SHALLOW:
        with suppress(OSError):
            path = cache.entry(identity, "pack", log)
            with _building:
                if not path.exists():
                    _build(path, log, stream())
            try:
                return _read_packed(path, start, size)
            except (OSError, ValueError, ZstdError):
                path.unlink()
    return _read_streamed(stream(), start, size)
