"""What a fork takes over. Claude Code copies a conversation to a new log, which has no records of ours yet."""

from contextlib import suppress
from pathlib import Path

from ...model.errors import CtxtopError
from ...model.record import VERSION, Record
from ...reading.log import Log
from ...recall import memory
from ...storage import record_file


def _mentions(path: Path, text: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return any(text in line for line in file)
    return False


def _origin(fork: Log, recent: list[str]) -> Path | None:
    """`--fork-session` does not name it, so it is the log that shares the latest message, if that has records."""
    if fork.header.parent:
        return fork.path.with_stem(fork.header.parent)
    others = (path for path in fork.path.parent.glob("*.jsonl") if path != fork.path)
    with_records = [path for path in others if record_file.path_for(fork.reader.name, path).exists()]
    with_records.sort(key=lambda path: path.stat().st_mtime, reverse=True)
    marks = [f'"uuid":"{uuid}"'.encode() for uuid in recent]
    related = [path for path in with_records if marks and _mentions(path, marks[0])]
    return max(related, key=lambda path: sum(_mentions(path, mark) for mark in marks), default=None)


def inheritance(fork: Log, recent: list[str]) -> Record | None:
    """All that its origin holds now. `recent` are the uuids of the fork's latest messages, oldest first."""
    try:
        if (path := _origin(fork, recent)) is None:
            return None
        origin = Log.open(path, [fork.reader])
    except (OSError, CtxtopError):
        return None
    held = origin.session.memory
    # The copy has other seqs, so a pinned message keeps only its quotation.
    memos = [
        each if each.seq is None else memory.detached(origin, each) for each in memory.stored(origin, held.current)
    ]
    return Record(VERSION, memos=memos, strategy=held.strategy, inherited=True) if memos or held.strategy else None
