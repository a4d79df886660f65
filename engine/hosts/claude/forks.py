"""What a fork takes over. Claude Code copies a conversation to a new log, which has no records of ours yet."""

import time
from contextlib import suppress
from pathlib import Path

from ...model.errors import CtxtopError
from ...model.record import VERSION, Record
from ...reading.log import Log
from ...recall import memory
from ...storage import record_file
from ...storage.record_file import FORMAT, Entry, Owner
from .reader import ClaudeReader


def _mentions(path: Path, text: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return any(text in line for line in file)
    return False


def origin_of(fork: Path, copied: list[str]) -> Path | None:
    """The log with records that shares the most of these uuids, oldest first. `--fork-session` does not name it."""
    others = (path for path in fork.parent.glob("*.jsonl") if path != fork)
    with_records = [path for path in others if record_file.path_for(ClaudeReader.name, path).exists()]
    with_records.sort(key=lambda path: path.stat().st_mtime, reverse=True)
    marks = [f'"uuid":"{uuid}"'.encode() for uuid in copied]
    related = [path for path in with_records if _mentions(path, marks[0])]
    return max(related, key=lambda path: sum(_mentions(path, mark) for mark in marks), default=None)


def inherit(fork: Path, origin_path: Path | None, *, parent: str = "") -> None:
    """Give a fork all that its origin holds now, once. Its log need not have been written yet."""
    records = record_file.path_for(ClaudeReader.name, fork)
    with suppress(OSError, ValueError, CtxtopError):
        if origin_path and not records.exists() and (record := _held_by(Log.open(origin_path, [ClaudeReader()]))):
            owner = Owner(FORMAT, str(fork.absolute()), fork.stem, parent)
            record_file.append(records, owner, [Entry(FORMAT, -1, int(time.time() * 1000), record)])


def _held_by(origin: Log) -> Record | None:
    held = origin.session.memory
    # The copy has other seqs, so a pinned message keeps only its quotation.
    memos = [
        each if each.seq is None else memory.detached(origin, each) for each in memory.stored(origin, held.current)
    ]
    return Record(VERSION, memos=memos, strategy=held.strategy, inherited=True) if memos or held.strategy else None
