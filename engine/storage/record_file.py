"""ctxtop's own file of records, for a log that cannot hold them. docs/stored.md describes the format."""

import json
import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from ..model.record import Record
from ..model.text import utf8
from .folders import own_folder
from .private import private_dir

FORMAT = 1
GRACE_SECONDS = 31 * 24 * 3600


class Owner(Struct, frozen=True, tag="owner"):
    """Whose records these are."""

    v: int
    log: str
    session: str
    parent: str = ""


class Entry(Struct, frozen=True, omit_defaults=True, tag="entry"):
    """One record, and its place in the log."""

    v: int
    after: int
    """The seq of the row that it follows."""
    time: int
    """In milliseconds since 1970."""
    record: Record
    digest: str = ""
    """If set, the record counts only where the log shows a message of ours with this `digest_of` its text."""


def digest_of(text: str) -> str:
    return xxh3_128_hexdigest(utf8(text.strip()))


def folder() -> Path:
    return own_folder("data") / "records"


def path_for(host: str, log: Path) -> Path:
    """By the log's name alone, so that its records are found after it was archived, packed or moved."""
    return folder() / host / f"{log.name.partition('.jsonl')[0]}.records"


def _line(value: Owner | Entry) -> bytes:
    return json.dumps(msgspec.to_builtins(value, str_keys=True), separators=(",", ":")).encode() + b"\n"


def parse(line: bytes) -> Owner | Entry | None:
    """None for a damaged line."""
    try:
        return msgspec.convert(json.loads(line), Owner | Entry, str_keys=True)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None


def append(path: Path, owner: Owner, entries: Sequence[Entry]) -> None:
    private_dir(private_dir(private_dir(path.parent.parent.parent) / path.parent.parent.name) / path.parent.name)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            opening = b"" if file.read(1) == b"\n" else b"\n"  # so that a torn line spoils only itself
        else:
            opening = _line(owner)
        file.write(opening + b"".join(map(_line, entries)))
        file.flush()
        if not all(entry.digest for entry in entries):  # without the others a message is merely sent again
            os.fsync(file.fileno())


def _owner(path: Path) -> Owner | None:
    with suppress(OSError), path.open("rb") as file:
        if isinstance(first := parse(file.readline()), Owner) and first.v <= FORMAT:
            return first
    return None


def sweep(host: str, logs: Iterable[Path], parents: Collection[str], current: Callable[[Path], Path]) -> None:
    """Delete the records whose log has been gone for a month from a folder that can be read.

    `logs` are the host's known logs, `parents` the sessions that they descend from; `current` follows a move.
    """
    files = list((folder() / host).glob("*.records"))
    present = {path_for(host, log) for log in logs} if files else set[Path]()
    owners = {path: owner for path in files if (owner := _owner(path))}
    needed = {*parents, *(owner.parent for owner in owners.values())}
    for path, owner in owners.items():
        with suppress(OSError):
            log, missed = Path(owner.log), path.with_suffix(".gone")
            if path in present or owner.session in needed or current(log).exists():
                missed.unlink(missing_ok=True)
            elif log.name in os.listdir(log.parent):  # raises unless the folder can be read
                continue
            elif not missed.exists():
                missed.touch(0o600)
            elif time.time() - max(missed.stat().st_mtime, path.stat().st_mtime) > GRACE_SECONDS:
                path.unlink()
                missed.unlink()
