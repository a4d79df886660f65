"""Proof that the bytes which were read from a file are still the bytes in it."""

import os
from pathlib import Path

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from .limits import MIB

_SEGMENT = MIB // 4
_EDGE = 4096
Signature = tuple[int, int, int, int]


def signature(path: Path | bytes) -> Signature:
    stat = os.stat(path)
    return stat.st_ino & (1 << 63) - 1, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def only_grew(before: Signature, now: Signature) -> bool:
    return now == before or (now[0] == before[0] and now[1] > before[1])


def _digests(path: Path, first_segment: int, end: int) -> list[int]:
    with path.open("rb", buffering=0) as file:
        starts = range(file.seek(first_segment * _SEGMENT), end, _SEGMENT)
        return [xxh3_64_intdigest(file.read(min(_SEGMENT, end - start))) for start in starts]


def _edges(path: Path, end: int) -> int:
    with path.open("rb", buffering=0) as file:
        head = file.read(min(_EDGE, end))
        return xxh3_64_intdigest(head + file.read(end - file.seek(max(0, end - _EDGE))))


class Fingerprint(Struct):
    """What was read of a file, to tell growth from a rewrite."""

    end: int = 0
    """The offset that reading has reached."""
    seen: Signature = (0, 0, 0, 0)
    digests: list[int] = []
    edges: int = 0

    def extend(self, path: Path, end: int, seen: Signature) -> None:
        if end != self.end:
            whole = self.end // _SEGMENT
            self.digests[whole:] = _digests(path, whole, end)
            self.edges = _edges(path, end)
        self.end, self.seen = end, seen

    def holds(self, path: Path, now: Signature, *, watched: bool, proven: "Fingerprint | None" = None) -> bool:
        """A file that grew while being watched is checked at its edges; any other change, in full.

        The digests of a `proven` fingerprint of the file as it is now need not be taken again.
        """
        if now == self.seen or not self.end:
            return True
        if now[1] < self.end or _edges(path, self.end) != self.edges:
            return False
        if watched and only_grew(self.seen, now):
            return True
        known = proven.digests[: min(self.end, proven.end) // _SEGMENT] if proven and proven.seen == now else []
        return known + _digests(path, len(known), self.end) == self.digests
