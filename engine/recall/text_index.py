"""The text index of one file, which rules most of it out of a search.

The file is cut into blocks. Each has a bitmap, with one bit set for the hash of every four bytes of its messages'
text, in folded case. It holds no text. It covers the start of the file; whatever follows is searched without it.
"""

import os
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from msgspec import Struct, field

from ..model.columns import Ints, wide
from ..reading.reader import Reader
from ..storage import cache
from ..storage.fingerprint import Fingerprint, Signature, signature
from ..storage.source import Source
from .query import Query

GRAM = 4
HASH_FACTOR, HASH_SHIFT = 0x9E3779B1, 16
BITMAP_BYTES = (1 << 32 - HASH_SHIFT) // 8
_MOST_BITS = 48
Range = tuple[int, int]


def folded(text: str) -> bytes:
    """The same for any two letters that a search in any case takes as one, which `casefold` alone is not."""
    return text.replace("İ", "i").replace("ı", "i").casefold().encode(errors="surrogatepass")


@lru_cache(maxsize=8)
def _wanted_bits(query: Query) -> list[list[int]]:
    def bits(texts: list[str]) -> list[int]:
        grams = {data[at : at + GRAM] for data in map(folded, texts) for at in range(len(data) - GRAM + 1)}
        hashes = {(int.from_bytes(gram, "little") * HASH_FACTOR & 0xFFFFFFFF) >> HASH_SHIFT for gram in grams}
        return sorted(hashes)[:_MOST_BITS]

    return [bits(texts) for texts in query.required()[0]]


def files_in(folder: bytes) -> dict[bytes, Signature]:
    found: dict[bytes, Signature] = {}
    with suppress(OSError):
        for name in os.listdir(folder):
            with suppress(OSError):
                found[name] = signature(os.path.join(folder, name))
    return found


class SideFiles(Struct):
    """The files that held text for some of the rows, as they were when those rows were indexed."""

    first_block: int
    folder: bytes
    files: dict[bytes, Signature]


class TextIndex(Struct):
    """The blocks of one file. An empty one covers nothing."""

    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    ends: Ints = field(default_factory=wide)
    """Where each block ends in the file, and the next begins."""
    bitmaps: memoryview = field(default_factory=lambda: memoryview(b""))
    side: SideFiles | None = None

    @classmethod
    def _cached(cls, log: Path | bytes, host: str, member: str = "") -> "TextIndex":
        index = cache.load(f"text {host} {member}", cls, log) or cls()
        if (side := index.side) and side.files != files_in(side.folder):
            count = side.first_block
            return cls(index.fingerprint, Ints.of(index.ends[:count], "q"), index.bitmaps[: count * BITMAP_BYTES])
        return index

    @classmethod
    def load(cls, source: Source, reader: Reader, proven: Fingerprint | None = None) -> "TextIndex":
        """As much of the cached index as is still true. `proven` spares hashing the file again."""
        index = cls._cached(source.path, reader.name, getattr(source, "member", ""))
        holds = index.fingerprint.holds(source.path, signature(source.path), watched=False, proven=proven)
        return index if holds else cls()

    @classmethod
    def rules_out(cls, location: bytes, host: str, seen: Signature, query: Query) -> bool:
        """Whether a whole file cannot match, told without opening it."""
        index = cls._cached(location, host)
        return index.fingerprint.seen == seen and index.end == seen[1] and not index.may_match(query, 0)

    def save(self, source: Source, reader: Reader) -> None:
        cache.save(f"text {reader.name} {getattr(source, 'member', '')}", self, source.path)

    @property
    def end(self) -> int:
        return self.ends[-1] if self.ends else 0

    def may_match(self, query: Query, longest: int) -> list[Range]:
        """The parts that cannot be ruled out. Neighbours are joined, up to about `longest` bytes."""
        count, passing = len(self.ends), 0
        for bits in _wanted_bits(query):
            left = int.from_bytes(b"\1" * count, "little")  # a byte for each block, to test all of them at once
            for bit in bits:
                left &= int.from_bytes(self.bitmaps[bit >> 3 :: BITMAP_BYTES], "little") >> (bit & 7)
                if not left:
                    break
            passing |= left
        ranges: list[Range] = []
        for block, passes in enumerate(passing.to_bytes(count, "little")) if passing else ():
            if passes:
                start = self.ends[block - 1] if block else 0
                if ranges and ranges[-1][1] == start and start - ranges[-1][0] < longest:
                    start = ranges.pop()[0]
                ranges.append((start, self.ends[block]))
        return ranges


def chunks(source: Source, first: int, stop: int, size: int) -> list[Range]:
    """A part of a file, cut where a frame or a row begins."""
    cuts = filter(None, (source.align(at, min(at + size, stop)) for at in range(first + size, stop, size)))
    return list(pairwise([first, *cuts, stop])) if first < stop else []
