"""A series of independent zstd frames, each holding whole lines."""

import struct
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from zstandard import ZstdDecompressor, ZstdError, frame_content_size

from .fingerprint import Signature, signature
from .limits import MIB, check_expansion, check_frame
from .source import PIECE, Gap, Lines, whole_lines

MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK = 128 * 1024
_HEAD, _LEAST_BUFFER, _BUFFER = 512, PIECE // 16, PIECE
_RUN = MIB
_SMALL_FRAME = 4 * MIB
_LONG_SIZE_FIELD = 0x80
_frame_start: Callable[[bytes, int], tuple[bytes, int]] = struct.Struct("<4sB").unpack_from
_block_header: Callable[[bytes, int], tuple[int, int]] = struct.Struct("<BH").unpack_from


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.decompressor = ZstdDecompressor()
        """For calls that finish at once. A stream needs one of its own."""
        self.last_read: tuple[object, Lines] = (None, Lines([], 0, [], 0))
        """A file as it stood, and the frames that were last decompressed to read a row of it."""


_local = _PerThread()


def _header_size(descriptor: int) -> int:
    single_segment = descriptor >> 5 & 1
    return 6 - single_segment + (0, 1, 2, 4)[descriptor & 3] + (single_segment, 2, 4, 8)[descriptor >> 6]


_HEADER_SIZES = [_header_size(descriptor) for descriptor in range(256)]


class _FileBytes:
    """A file read by slicing, so that a frame of any size can be walked."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __getitem__(self, span: slice) -> bytes:
        self._file.seek(span.start)
        return self._file.read(span.stop - span.start)


def _measure(data: _FileBytes, at: int, size: int) -> tuple[int, int] | None:
    """The end of the frame at `at` and a bound on its decoded size, from block headers alone."""
    head = data[at : at + 5]
    if at + 5 > size or head[:4] != MAGIC:
        return None
    at += _HEADER_SIZES[head[4]]
    bound = 0
    while at + 3 <= size:
        low, middle, high = data[at : at + 3]
        header = low | middle << 8 | high << 16
        if not header:  # an empty block that is not the last: zeros, as a crash leaves them
            break
        at += 4 if header & 6 == 2 else 3 + (header >> 3)
        bound += _BLOCK
        if header & 1:
            at += head[4] & 4
            return (at, bound) if at <= size else None
    return None


@lru_cache(maxsize=16)
def _extent(path: Path, frame: int, seen: Signature) -> tuple[int, int] | None:
    """Remembered while the file stays as it is, because a huge frame has thousands of blocks to walk."""
    with path.open("rb") as file:
        return _measure(_FileBytes(file), frame, seen[1])


def _unpack(frame: bytes, bound: int) -> bytes | None:
    try:
        # A header that states a size is believed, so one that lies must not get as far as the allocation.
        if frame[4] >= _LONG_SIZE_FIELD and frame_content_size(frame) > bound:
            return None
        return _local.decompressor.decompress(frame, bound)
    except ZstdError:
        return None


def _small_frames(buffer: bytes, base: int, stop: int) -> Lines:
    """The frames at the start of a buffer, for as long as each is one sound block, as nearly all are.

    `_measure` is the general walk; calling it for each would add a tenth to the cost of decompressing.
    """
    frames: list[int] = []
    pieces: list[bytes] = []
    at, room, stop, decompress = 0, _RUN, stop - base, _local.decompressor.decompress
    with suppress(ZstdError, struct.error):
        while room > 0 and at < stop:
            magic, descriptor = _frame_start(buffer, at)
            block = at + _HEADER_SIZES[descriptor]
            low, high = _block_header(buffer, block)
            end = block + 3 + (low >> 3 | high << 5) + (descriptor & 4)
            if magic != MAGIC or descriptor >= _LONG_SIZE_FIELD or low & 3 != 1 or end > len(buffer):
                break
            pieces.append(piece := decompress(buffer[at:end], _BLOCK))
            frames.append(base + at)
            at, room = end, room - len(piece)
    return Lines(frames, 0, pieces, base + at)


class _Span:
    """A file as far as one offset."""

    def __init__(self, file: BinaryIO, start: int, stop: int) -> None:
        file.seek(start)
        self._file, self._left = file, stop - start

    def read(self, size: int) -> bytes:
        data = self._file.read(min(size, self._left))
        self._left -= len(data)
        return data


def _stream(file: BinaryIO, first: int, stop: int) -> Iterator[bytes]:
    span = _Span(file, first, stop)
    reader = ZstdDecompressor().stream_reader(span, read_across_frames=True)  # pyright: ignore[reportArgumentType]
    return iter(lambda: reader.read(PIECE), b"")


class ZstdFile(NamedTuple):
    """The source of a log in zstd frames."""

    path: Path

    def align(self, offset: int, stop: int) -> int | None:
        with self.path.open("rb") as file:
            size, view = file.seek(0, 2), _FileBytes(file)
            for base in range(offset, min(stop, size), PIECE):
                buffer, at = view[base : base + PIECE + 3], -1
                while (at := buffer.find(MAGIC, at + 1)) >= 0 and base + at < stop:
                    if found := _measure(view, base + at, size):
                        end, bound = found
                        if bound > _SMALL_FRAME or _unpack(view[base + at : end], bound) is not None:
                            return base + at
        return None

    def lines(self, offset: int, stop: int) -> Iterator[Lines | Gap]:
        first, decoded = offset, 0
        with self.path.open("rb") as file:
            size, view = file.seek(0, 2), _FileBytes(file)
            stop, wanted = min(stop, size), _HEAD  # a caller may want no more than the header
            while offset < stop:
                run = _small_frames(view[offset : offset + wanted], offset, stop)
                wanted = min(_BUFFER, _LEAST_BUFFER + 2 * (run.end - offset))
                if run.frames:
                    decoded += sum(map(len, run.pieces))
                    check_expansion(decoded, run.end - first)
                    yield run
                    offset = run.end
                    continue
                found = _measure(view, offset, size)
                if found and found[1] > _SMALL_FRAME:
                    decoded += found[1]
                    check_frame(found[1])
                    check_expansion(decoded, found[0] - first)
                    yield from self._large_frame(offset, found[0])
                    offset = found[0]
                elif found and (data := _unpack(view[offset : found[0]], found[1])) is not None:
                    decoded += len(data)
                    check_expansion(decoded, found[0] - first)
                    yield Lines([offset], 0, [data], found[0])
                    offset = found[0]
                elif (following := self.align(offset + 1, size)) is not None:
                    yield Gap(offset, following, "damaged zstd frame")
                    offset = following
                else:
                    return

    def _large_frame(self, frame: int, end: int) -> Iterator[Lines | Gap]:
        try:
            with self.path.open("rb", buffering=0) as file:
                for start, data in whole_lines(_stream(file, frame, end)):
                    yield Lines([frame], start, [data], frame, file.tell() - frame)
        except ZstdError:
            yield Gap(frame, end, "damaged zstd frame, read as far as the damage")
        else:
            yield Lines([], 0, [], end)

    def offset(self, frame: int, start: int) -> int:
        return frame

    def _small_frame(self, frame: int, seen: Signature) -> bytes | None:
        """While rows are asked for in order, it reads further ahead each time."""
        file_seen, run = _local.last_read
        held = run.frames if file_seen == (self.path, seen) else []
        if not held or not held[0] <= frame < run.end:
            onward = held and 0 <= frame - run.end < _LEAST_BUFFER
            ahead = min(_BUFFER, 2 * (frame - held[0])) if onward else 1
            with self.path.open("rb", buffering=0) as file:
                run = _small_frames(_FileBytes(file)[frame : frame + ahead + _LEAST_BUFFER], frame, frame + ahead)
            _local.last_read = ((self.path, seen), run)
        at = bisect_left(run.frames, frame)
        return run.pieces[at] if run.frames[at : at + 1] == [frame] else None

    def read(self, frame: int, start: int, size: int) -> bytes:
        seen = signature(self.path)
        if (piece := self._small_frame(frame, seen)) is not None:
            return piece[start : start + size]
        extent = _extent(self.path, frame, seen)
        if extent is None:
            return b""
        end, bound = extent
        with self.path.open("rb") as file:
            view = _FileBytes(file)
            if bound <= _SMALL_FRAME // 4:
                return (_unpack(view[frame:end], bound) or b"")[start : start + size]
            identity = repr((self.path, frame, end, view[frame : frame + 64], view[end - 64 : end]))
        from .repack import read_within

        return read_within(self.path, identity, lambda: self._undamaged(frame, end), start, size)

    def _undamaged(self, frame: int, end: int) -> Iterator[bytes]:
        try:
            yield from self.sweep(frame, end)
        except ZstdError:
            return

    def sweep(self, first: int, stop: int) -> Iterator[bytes]:
        with self.path.open("rb", buffering=0) as file:
            yield from _stream(file, first, stop)
