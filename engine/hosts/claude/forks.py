"""What a fork takes over. Claude Code copies a conversation to a new log, which has no records of ours yet."""

from contextlib import suppress
from pathlib import Path

from ...model.errors import CtxtopError
from ...model.record import VERSION, Record
from ...reading.log import Log
from ...recall import memory
from ...storage import record_file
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


def inheritance(fork: Log, copied: list[str]) -> Record | None:
    """All that its origin holds now."""
    try:
        path = fork.path.with_stem(fork.header.parent) if fork.header.parent else origin_of(fork.path, copied)
        if path is None:
            return None
        origin = Log.open(path, [fork.reader])
    except (OSError, ValueError, CtxtopError):
        return None
    held = origin.session.memory
    # The copy has other seqs, so a pinned message keeps only its quotation.
    memos = [
        each if each.seq is None else memory.detached(origin, each) for each in memory.stored(origin, held.current)
    ]
    return Record(VERSION, memos=memos, strategy=held.strategy, inherited=True) if memos or held.strategy else None
