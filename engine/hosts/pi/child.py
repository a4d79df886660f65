"""The Python side of the extension for pi and omp, which starts it as `python -m` and names the host last."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from ...control import drops
from ...control.host import Host
from ...control.open_session import OpenSession
from ...control.port import Addition, Checkpoint, Port
from ...control.request import Request
from ...control.resident import Conversation, Pipe, serve
from ...control.room import Incoming
from ...control.span import history
from ...meter.gauge import Reported
from ...model.abilities import Abilities
from ...model.errors import Refused
from ...model.message import Json, as_object, as_text
from ...model.record import KEY, Record
from ...model.session import Session
from ...storage.scan import parse_object
from ...strategies.choice import STRATEGIES
from ...strategies.strategy import Strategy
from . import policy
from .host import Omp, Pi
from .records import seqs_in

_TOO_SMALL = (
    "{title} compacts nothing while the whole conversation fits the tail that it keeps (compaction.keepRecentTokens)"
)


class ExtensionPort(Port):
    """Has the extension do each thing, inside the running host."""

    def __init__(self, conversation: Conversation, opened: OpenSession) -> None:
        self._do, self._opened = conversation.do, opened
        self._moment: str = conversation.event["moment"]
        """`idle`, `busy`, or `slot` while a hook of the host's can return a checkpoint."""
        self.tool_names: Mapping[str, str] = conversation.event["toolNames"]

    def must_wait(self, request: Request) -> bool:
        if request.action != "reset" or self._moment == "idle":
            return False
        return self._moment == "busy" or STRATEGIES[request.strategy].hosts_own

    def _row(self, seq: int) -> Json:
        log = self._opened.log
        if not (stored := log.raw(log.session.row_at(seq))):
            raise Refused("the log can no longer be read")
        return parse_object(stored)

    def _id(self, seq: int) -> str:
        """Of the entry in whose place this one stands."""
        row = self._row(seq)
        return as_text(row.get("targetId") or row.get("id"))

    def _held(self, record: Record, **more: str) -> Json:
        ids = {seq: self._id(seq) for seq in seqs_in(record)}
        return {KEY: record, **more} | ({"ids": ids} if ids else {})

    def store(self, record: Record) -> None:
        """An edit is logged only at the end of its step, and until then a cancellation takes it back."""
        session = self._opened.log.session
        cancelled = (row for row, asked in drops.waiting(session) if asked.request == record.cancels)
        self._do("store", data=self._held(record), unedit=[self._id(session.table.seq[row]) for row in cancelled])

    def add(self, addition: Addition) -> None:
        self._do("add", message=addition)

    def edit(self, seq: int, text: str) -> None:
        self._do("edit", id=self._id(seq), content=[{"type": "text", "text": text}])

    def put_back(self, seq: int, earlier: int, text: str) -> None:
        row = self._row(earlier)
        self._do("edit", id=self._id(seq), content=as_object(row.get("replacement") or row.get("message"))["content"])

    def _start(self, op: str) -> None:
        try:
            self._do(op)
        except Refused as error:
            if "Nothing to compact" in str(error) or "Already compacted" in str(error):
                raise Refused(_TOO_SMALL.format(title=self._opened.log.reader.title)) from None
            raise

    def _attempt(self, window_id: str, record: Record, work: Callable[[], None]) -> None:
        """The record before it says who asked. Neither host logs a compaction that fails, so we do."""
        self.store(record)
        try:
            work()
        except Refused as error:
            with suppress(Refused):
                self._do("store", data=self._held(record, id=window_id, error=str(error)))
            raise

    def compact(self, seqs: list[int], record: Record, usual: bool) -> bool:
        """The host chooses its own tail."""
        if self._moment != "idle":
            raise Refused("the host's own compaction would abort the turn")
        self._attempt(record.request, record, lambda: self._start("compact"))
        return True

    def replace(self, window_id: str, seqs: list[int], record: Record, write: Callable[[], Checkpoint]) -> None:
        if self._moment == "busy":
            raise Refused("the host takes no checkpoint at this point")
        kept = self._opened.log.session.seqs(history(self._opened.sizes)[len(seqs) :][:1])

        def commit() -> None:
            if self._moment == "idle":
                self._start("open")
            checkpoint = write()
            self._moment = "idle" if self._moment == "idle" else "busy"
            details = self._held(checkpoint.record, id=window_id)
            self._do("commit", summary=checkpoint.text, kept=self._id(kept[0]) if kept else None, details=details)

        self._attempt(window_id, record, commit)

    def ask_model(self, prompt: str, options: Json) -> str:
        return self._do("askModel", prompt=prompt, options=options)


class ExtensionPipe(Pipe):
    """extension.mjs."""

    def __init__(self, host: Host) -> None:
        self.host, self.reader = host, host.reader

    def abilities(self, event: Json) -> Abilities:
        return frozenset() if policy.too_old(event["settings"]) else self.host.abilities

    def port(self, conversation: Conversation, opened: OpenSession) -> ExtensionPort:
        return ExtensionPort(conversation, opened)

    def find(self, beside: Path, session_id: str) -> Path | None:
        """A subagent's log lies below its parent's, and a fork may be in the folder of another project."""
        near = chain.from_iterable(folder.glob("*.jsonl") for folder in beside.parents[:3])
        logs = chain(near, map(Path, self.reader.discover()))
        return next((log for log in logs if session_id in (log.stem, log.stem.rpartition("_")[2])), None)

    def reported(self, event: Json, session: Session, incoming: Incoming) -> Reported:
        return policy.reported(event["settings"], self.reader, Path(event["log"]), session.header)

    def resets_early(self, strategy: Strategy) -> bool:
        return policy.resets_mid_turn(self.reader.name, strategy)


if __name__ == "__main__":
    serve(ExtensionPipe(Omp() if sys.argv[3] == Omp.reader.name else Pi()))
