"""Making a file's text index, or extending it. This is done after a search has answered, for the next one."""

import os
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..model.errors import BadInput
from ..reading.log import PARALLEL_FROM, Log, naming
from ..reading.reader import Reader
from ..storage import workers
from ..storage.fingerprint import signature
from ..storage.limits import MIB
from ..storage.scan import rows_in
from ..storage.source import Lines, Source
from .search_chunk import texts_in
from .text_index import BITMAP_BYTES, GRAM, HASH_FACTOR, HASH_SHIFT, SideFiles, TextIndex, chunks, files_in, folded

AMONG_MANY_FROM = MIB // 8
ALONE_FROM = 16 * MIB
"""Below these, reading what is not indexed costs less than keeping an index of it."""
_BLOCK_TEXT = 12 * BITMAP_BYTES
_HOPELESS_TEXT = 2 * MIB
"""A block with this much, in one row or one frame, would have nearly every bit set."""
_CHUNK = 4 * MIB
_busy = threading.Lock()


class _Block(NamedTuple):
    end: int
    bitmap: bytes
    self_contained: bool


def _bitmap(texts: list[bytes]) -> bytes:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # else importing numpy starts a thread for each core
    import numpy as np

    data = b"\n".join(texts).ljust(GRAM)
    grams = np.ndarray((len(data) - GRAM + 1,), "<u4", data, 0, (1,))
    bits = np.zeros(BITMAP_BYTES * 8, bool)
    bits[(grams * np.uint32(HASH_FACTOR) >> HASH_SHIFT).astype(np.intp)] = True
    return np.packbits(bits, bitorder="little").tobytes()


def _blocks(source: Source, reader: Reader, path: Path, offset: int, stop: int) -> Iterator[_Block]:
    texts: list[bytes] = []
    size, self_contained, last, end, mark = 0, True, offset, offset, reader.text_elsewhere

    def block(end: int) -> _Block:
        return _Block(end, _bitmap(texts) if size < _HOPELESS_TEXT else b"\xff" * BITMAP_BYTES, self_contained)

    for found in source.lines(offset, stop):
        end = found.end
        for frame, start, line in zip(*rows_in(found), strict=True) if isinstance(found, Lines) else ():
            at = source.offset(frame, start)
            if size >= _BLOCK_TEXT and at > last:
                yield block(at)
                texts, size, self_contained = [], 0, True
            last = at
            for text in texts_in(line, reader, path) if size < _HOPELESS_TEXT else ():
                texts.append(folded(text))
                size += len(texts[-1])
                self_contained = self_contained and not (mark and mark in line)
    if end > offset:
        yield block(end)


def is_due(index: TextIndex, size: int, least: int) -> bool:
    """Extending writes the whole index again, so a long one waits for more."""
    return size - index.end >= max(least, index.end // 64)


def extend(source: Source, reader: Reader, path: Path, least: int, *, parallel: bool = True) -> Generator[float]:
    """Yields the fraction done. Nothing is kept if it is stopped, or if the file is rewritten meanwhile."""
    with naming(path):
        seen, index = signature(source.path), TextIndex.load(source, reader)
        first, size = index.end, seen[1]
        if not is_due(index, size, least):
            return
        index.fingerprint.extend(source.path, size, seen)
        folder = os.path.abspath(os.fsencode(reader.side_folder(path) or path))
        side_files = files_in(folder)
        jobs = [(source, reader, path, start, stop) for start, stop in chunks(source, first, size, _CHUNK)]
        bitmaps = bytearray(index.bitmaps)
        index.bitmaps = memoryview(b"")  # lets go of the mapped entry, which Windows could not replace
        with closing(workers.run(_blocks, jobs, parallel and size - first >= PARALLEL_FROM)) as results:
            for job, blocks in zip(jobs, results, strict=True):
                for block in blocks:
                    if block.end > job[-1]:  # a row that was finished meanwhile, or damage that lies across the cut
                        continue
                    if not block.self_contained and not index.side:
                        index.side = SideFiles(len(index.ends), folder, side_files)
                    index.ends.append(block.end)
                    bitmaps += block.bitmap
                    yield (block.end - first) / (size - first)
                if index.end < job[-1] and job is not jobs[-1]:
                    index.ends.append(job[-1])
                    bitmaps += b"\xff" * BITMAP_BYTES
        if index.fingerprint.holds(source.path, signature(source.path), watched=False):
            index.bitmaps = memoryview(bitmaps)
            index.save(source, reader)


def index_log(log: Log) -> Generator[float]:
    """For a log that is searched by itself."""
    for volume in log.volumes:
        with suppress(BadInput, OSError):  # the search has reported it
            if volume.source.path.stat().st_size >= ALONE_FROM:
                yield from extend(volume.source, log.reader, log.path, ALONE_FROM)


def index_later(log: Log) -> None:
    """On a thread of its own, one log at a time."""

    def work() -> None:
        try:
            deque(index_log(log), 0)
        finally:
            _busy.release()

    if log.end_of() >= ALONE_FROM and _busy.acquire(blocking=False):
        threading.Thread(target=work, name="index", daemon=True).start()
