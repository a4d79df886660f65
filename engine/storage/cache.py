"""The cache folder. Everything in it is private, checksummed, and can be deleted at any time."""

import os
from contextlib import suppress
from functools import cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import TypeVar

import msgspec
from xxhash import xxh3_64, xxh3_128_hexdigest

from ..model.columns import Ints
from .limits import MIB
from .private import private_dir, replacing

MOST_BYTES = 1024 * MIB
T = TypeVar("T")


def folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("ctxtop", appauthor=False)


def entry(identity: str, suffix: str) -> Path:
    return private_dir(folder()) / f"{xxh3_128_hexdigest(os.fsencode(identity))}.{suffix}"


@cache
def _code_stamp() -> bytes:
    """An index is only as good as the code that made it, so no version number has to be remembered."""
    stamps: list[tuple[int, int]] = []
    for directory, folders, names in os.walk(Path(__file__).parent.parent):
        folders[:] = (name for name in folders if name != "__pycache__")
        stamps += ((stat.st_size, stat.st_mtime_ns) for stat in (os.stat(f"{directory}/{name}") for name in names))
    return repr(sorted(stamps)).encode()


def _checksum(body: bytes | memoryview) -> bytes:
    digest = xxh3_64(_code_stamp())
    digest.update(body)
    return digest.digest()


def _pack(column: Ints) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(ord(column.typecode), memoryview(column).cast("B"))


def _unpack(typecode: int, stored: memoryview) -> Ints:
    column = Ints(chr(typecode))
    column.frombytes(stored)
    return column


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_pack)


def decode(body: memoryview | msgspec.Raw, kind: type[T]) -> T:
    return msgspec.msgpack.decode(body, type=kind, ext_hook=_unpack, dec_hook=lambda _, column: column)


def load(identity: str, kind: type[T]) -> T | None:
    """Mapped, so that each column is copied once. That is safe because an entry is replaced, never written to."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        path = entry(identity, "index")
        with path.open("rb", buffering=0) as file:
            stored = memoryview(mmap(file.fileno(), 0, access=ACCESS_READ))
        if bytes(stored[:8]) == _checksum(stored[8:]):
            os.utime(path)
            return decode(stored[8:], kind)
    return None


def save(identity: str, value: object) -> None:
    """Best effort: without a cache things are only slower."""
    with suppress(OSError, UnicodeError, OverflowError):
        path, body = entry(identity, "index"), encode(value)
        with replacing(path) as file:
            file.write(_checksum(body))
            file.write(body)
        trim(keep=path)


def trim(keep: Path) -> None:
    """Drop the least recently used files until the folder fits."""
    with suppress(OSError):
        files = sorted(((path.stat(), path) for path in keep.parent.iterdir()), key=lambda found: found[0].st_mtime)
        excess = sum(stat.st_size for stat, _ in files) - MOST_BYTES
        for stat, path in files:
            if excess > 0 and path != keep:
                path.unlink(missing_ok=True)
                excess -= stat.st_size
