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
from typing import Any, TypeVar

import msgspec
from xxhash import xxh3_64_digest, xxh3_64_intdigest, xxh3_128_hexdigest

from ..model.columns import Ints
from .folders import own_folder
from .limits import MIB
from .private import private_dir, replacing

MOST_BYTES = 1024 * MIB
T = TypeVar("T")
_LABEL = struct.Struct("<4sI")
_MAGIC = b"\x51\x2a\x4d\x18"
"""Version 1 of the label. zstd's tools skip a frame that begins so."""
_DRAFT_SECONDS = 3600
_USE_SECONDS = 3600
"""How exactly the last use of an entry is recorded."""
_untrimmed = MOST_BYTES
"""Bytes saved since the last trim, which looks at every entry."""


def folder() -> Path:
    return _folder(os.environ.get("XDG_CACHE_HOME"), os.environ.get("HOME"))


@cache
def _folder(*_environment: str | None) -> Path:
    return own_folder("cache")


def _owner(location: bytes) -> str:
    return xxh3_128_hexdigest(location)


def _name(identity: str, suffix: str, log: Path | bytes | None) -> str:
    """An entry of one log is named after it, so that a sweep need not open it while the log is there."""
    owner = f"{_owner(os.path.abspath(os.fsencode(log)))}-" if log else ""
    return f"{owner}{xxh3_128_hexdigest(os.fsencode(identity))}.{suffix}"


def entry(identity: str, suffix: str, log: Path | None = None) -> Path:
    return private_dir(folder()) / _name(identity, suffix, log)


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
    swept, owners = False, set(map(_owner, present))
    with suppress(OSError):
        for name in os.listdir(folder()):
            if name.endswith((".index", ".pack", ".tmp")) and name.partition("-")[0] not in owners:
                with suppress(OSError):
                    if _outlived(path := folder() / name, present):
                        path.unlink()
                        swept = True
    return swept


@cache
def _code_stamp() -> int:
    """An index is only as good as the code that made it, so no version number has to be remembered."""
    stamps: list[tuple[int, int]] = []
    for directory, folders, names in os.walk(Path(__file__).parent.parent):
        folders[:] = (name for name in folders if name != "__pycache__")
        stamps += ((stat.st_size, stat.st_mtime_ns) for stat in (os.stat(f"{directory}/{name}") for name in names))
    return xxh3_64_intdigest(repr(sorted(stamps)).encode())


def _checksum(body: bytes | memoryview) -> bytes:
    return xxh3_64_digest(body, _code_stamp())


def _pack(column: Ints) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(ord(column.typecode), memoryview(column).cast("B"))


def _unpack(typecode: int, stored: memoryview) -> Ints:
    column = Ints(chr(typecode))
    column.frombytes(stored)
    return column


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_pack)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_unpack, dec_hook=lambda _, column: column)


def decode(body: memoryview | msgspec.Raw, kind: type[T]) -> T:
    return _decoder(kind).decode(body)


def load(identity: str, kind: type[T], log: Path | bytes | None = None) -> T | None:
    """A long one is mapped, which is safe because an entry is replaced, never written to."""
    with suppress(OSError, ValueError, msgspec.DecodeError, struct.error):
        path = f"{folder()}/{_name(identity, 'index', log)}"
        with open(path, "rb", buffering=0) as file:
            stat = os.fstat(file.fileno())
            short = stat.st_size < MIB
            stored = memoryview(file.read(stat.st_size) if short else mmap(file.fileno(), 0, access=ACCESS_READ))
        stored = stored[_LABEL.size + _LABEL.unpack_from(stored)[1] :]
        if bytes(stored[:8]) == _checksum(stored[8:]):
            if time.time() - stat.st_mtime > _USE_SECONDS:
                os.utime(path)
            return decode(stored[8:], kind)
    return None


def save(identity: str, value: object, logs: Path | Iterable[Path] = ()) -> None:
    """Best effort: without a cache things are only slower. An entry of one log is loaded by naming it again."""
    global _untrimmed
    log, logs = (logs, [logs]) if isinstance(logs, Path) else (None, logs)
    with suppress(OSError, UnicodeError, OverflowError):
        path, body = entry(identity, "index", log), encode(value)
        with replacing(path) as file:
            file.write(label(logs) + _checksum(body))
            file.write(body)
        _untrimmed += len(body)
        if _untrimmed >= MOST_BYTES // 64:
            _untrimmed = 0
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
