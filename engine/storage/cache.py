"""The cache folder. Everything in it is private, checksummed, and can be deleted at any time.

An entry begins with the names of the logs that it was made from, so that it can go when they do.
"""

import os
import struct
import time
from collections.abc import Collection, Iterable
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
_LABEL = struct.Struct("<4sI")
_MAGIC = b"\x51\x2a\x4d\x18"
"""Version 1 of the label. zstd's tools skip a frame that begins so."""
_DRAFT_SECONDS = 3600


def folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("ctxtop", appauthor=False)


def entry(identity: str, suffix: str) -> Path:
    return private_dir(folder()) / f"{xxh3_128_hexdigest(os.fsencode(identity))}.{suffix}"


def label(logs: Iterable[Path]) -> bytes:
    """What an entry begins with."""
    names = b"\0".join(os.fsencode(log.absolute()) for log in logs)
    return _LABEL.pack(_MAGIC, len(names)) + names


def _outlived(path: Path, present: Collection[bytes]) -> bool:
    if path.suffix == ".tmp":  # being written, unless its writer was killed
        return time.time() - path.stat().st_mtime > _DRAFT_SECONDS
    with path.open("rb") as file:
        magic, size = _LABEL.unpack(file.read(_LABEL.size).ljust(_LABEL.size))
        if magic != _MAGIC or size > path.stat().st_size:
            return True
        return not all(log in present or os.path.exists(log) for log in file.read(size).split(b"\0") if log)


def sweep(present: Collection[bytes]) -> bool:
    """Delete each entry that names a log which is gone, or has no label. True if there was one."""
    swept = False
    with suppress(OSError):
        for path in folder().iterdir():
            with suppress(OSError):
                if path.suffix in (".index", ".pack", ".tmp") and _outlived(path, present):
                    path.unlink()
                    swept = True
    return swept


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
    with suppress(OSError, ValueError, msgspec.DecodeError, struct.error):
        path = entry(identity, "index")
        with path.open("rb", buffering=0) as file:
            stored = memoryview(mmap(file.fileno(), 0, access=ACCESS_READ))
        stored = stored[_LABEL.size + _LABEL.unpack_from(stored)[1] :]
        if bytes(stored[:8]) == _checksum(stored[8:]):
            os.utime(path)
            return decode(stored[8:], kind)
    return None


def save(identity: str, value: object, logs: Iterable[Path] = ()) -> None:
    """Best effort: without a cache things are only slower."""
    with suppress(OSError, UnicodeError, OverflowError):
        path, body = entry(identity, "index"), encode(value)
        with replacing(path) as file:
            file.write(label(logs) + _checksum(body))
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
