"""Writing rows of formats 3 and 4, for a log that we hold the lock of."""

import json
import os
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from zstandard import ZstdCompressor

from ...control.open_session import OpenSession
from ...control.port import Addition, Checkpoint
from ...control.request import new_id
from ...model.errors import Refused
from ...model.message import Json
from ...model.record import KEY, Record
from ...model.text import utf8
from .layout import LOCK
from .transaction import TransactionPort

NEEDS_MODEL = "it needs a model call, and DSH is not running this session. Resume it in DSH, or use a handoff"


@contextmanager
def owning(log: Path) -> Generator[None]:
    """DSH's own lock. The file is never deleted."""
    import fcntl

    with open(log.with_name(LOCK), "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused("another program has just opened this session; ask again") from None
        yield


def append_rows(path: Path, rows: list[Json]) -> None:
    """As one frame and one write. If that fails, the file is cut back to what it was."""
    data = utf8("".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows))
    if path.suffix == ".zstd":
        data = ZstdCompressor(write_checksum=True).compress(data)
    with path.open("ab", buffering=0) as file:
        length = file.seek(0, 2)
        try:
            if file.write(data) != len(data):
                raise OSError(0, "the disk is full")
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(length)
            raise Refused(f"the log could not be written ({error.strerror}) and is as it was") from None


def text_content(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


def user_message(text: str, source: Json) -> Json:
    return {"id": new_id(), "role": "user", "content": text_content(text), "source": source}


def _stored(record: Record) -> Json:
    return {KEY: msgspec.to_builtins(record, str_keys=True)}


def _ours(text: str, record: Record) -> Json:
    return user_message(text, {"kind": "plugin:ctxtop", "form": "notice", "summary": "ctxtop", **_stored(record)})


class FilePort(TransactionPort):
    """Appends to the file itself. A transaction is held back until it is whole."""

    def __init__(self, opened: OpenSession) -> None:
        self.opened = opened
        self.turn: int | None = None
        self._held: list[Json] = []
        self.owner: Json = {}

    def event(self, event: str, data: Json, **envelope: object) -> int:
        seq = self.opened.log.session.events + len(self._held)
        self._held.append({"type": event, "seq": seq, "time": time.time_ns() // 10**6, "data": data, **envelope})
        return seq

    def flush(self) -> None:
        rows, self._held = self._held, []
        append_rows(self.opened.log.path, rows)
        self.opened.refresh(relocate=False)

    def _claim(self, seqs: list[int]) -> Json:
        session = self.opened.log.session
        tokens = sum(session.table.tokens[session.row_at(seq)] for seq in seqs)
        return {
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
            "shadowedSeqs": seqs,
            "shadowedTokenCount": tokens,
        }

    def begin(self, window_id: str, record: Record) -> None:
        self.owner = {"compactionId": window_id}
        self.event("compaction/start", {**self.owner, "turn": self.turn, **_stored(record)})

    def called(self) -> Json:
        """What `compaction/summary` says of the model call behind it."""
        raise Refused(NEEDS_MODEL)

    def commit(self, seqs: list[int], checkpoint: Checkpoint) -> None:
        text, record, labels = checkpoint
        route = {"provider": labels[0], "model": labels[1]} if labels else self.called()
        old = self.opened.log.header.format == 3
        source = {"kind": "plugin", "plugin": "compact"} if old else {"kind": "compact-checkpoint"}
        summary = self.event(
            "compaction/summary", {**self.owner, "summary": text_content(text), **self._claim(seqs), **route}
        )
        self.event(
            "user/message",
            user_message(text, {**source, **self.owner, **_stored(record)}),
            surfaceOp={"op": "replace", "startSeq": seqs[0], "endSeq": seqs[-1]},
            sourceEventSeqs=[summary - 1, summary, *seqs],
        )
        self.event("compaction/end", {**self.owner, "turn": self.turn})
        self.flush()

    def abort(self, error: str) -> None:
        self._held.clear()

    def ask_model(self, prompt: str, options: Json) -> str:
        raise Refused(NEEDS_MODEL)

    def summarise(self, seqs: list[int]) -> str:
        raise Refused(NEEDS_MODEL)

    def add(self, addition: Addition) -> None:
        message = _ours(addition.text, addition.record)
        self.event("user/message", message | {"content": [*message["content"], *addition.media]}, surfaceOp="append")
        self.flush()

    def store(self, record: Record) -> None:
        place = {"target": "next-step", "start": 0}
        self.event("agent/inbox/spliced", {**place, "inserted": [_ours("ctxtop record", record)]})
        self.event("agent/inbox/spliced", {**place, "removedCount": 1, "inserted": [], "outcome": "canceled"})
        self.flush()
