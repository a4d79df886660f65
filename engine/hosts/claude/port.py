"""Has the mod do each thing, inside the running Claude Code."""

from collections.abc import Callable
from itertools import takewhile

from msgspec.structs import replace

from ...control.open_session import OpenSession
from ...control.port import Addition, Checkpoint, Port
from ...control.request import Request
from ...control.resident import Conversation
from ...model.errors import Refused
from ...model.message import Json
from ...model.record import VERSION, Record
from ...model.table import ORDER_KINDS
from .live_view import LiveView, translator_of
from .reports import tool_names
from .translate import request_mark


class ModPort(Port):
    """Claude Code lets a mod replace messages only as its answer to a compaction, which it can start between turns."""

    def __init__(self, conversation: Conversation, opened: OpenSession) -> None:
        self._do, self._moment, self._opened = conversation.do, conversation.event["event"], opened
        self._is_headless = bool(conversation.event["settings"].get("isHeadless"))
        self._view = LiveView(conversation.event, opened)
        self.tool_names = tool_names(opened.config)

    def _expect(self, text: str, record: Record) -> None:
        log = self._opened.log
        log.records.expect(log.session, (text, record))

    def must_wait(self, request: Request) -> bool:
        if request.action == "reset":
            return self._moment != "safe"
        # Between turns a headless session holds a note only in memory, and would lose it on exit.
        return self._is_headless and self._moment != "step"

    def store(self, record: Record) -> None:
        log = self._opened.log
        log.records.store(log.session, record, self._view.last_row())
        self._opened.refresh(relocate=False)

    def add(self, addition: Addition) -> None:
        self._expect(addition.text, addition.record)
        self._do("append", message=addition)

    def ask_model(self, prompt: str, options: Json) -> str:
        return self._do("askModel", prompt=prompt)

    def _check_moment(self) -> None:
        if self._moment not in ("safe", "compacting"):
            raise Refused("Claude Code cannot be made to compact in mid-turn")
        if self._view.rewound_to() is not None:
            raise Refused("the conversation was rewound, which the log shows only after the next message")

    def _run_compact(self, record: Record, checkpoint: Json | None) -> None:
        windows = len(self._opened.log.session.windows)
        self._expect(request_mark(windows), record)
        try:
            self._do("compact", checkpoint=checkpoint)
        except Refused:
            self._opened.refresh(relocate=False)
            self._expect(request_mark(windows), Record(VERSION))  # the user's own /compact is not this request
            raise
        self._view.wait(lambda: len((session := self._opened.log.session).windows) > windows and bool(session.surface))

    def compact(self, seqs: list[int], record: Record, usual: bool) -> bool:
        self._check_moment()
        self._run_compact(replace(record, window=record.request), None)
        return True

    def replace(self, window_id: str, seqs: list[int], record: Record, write: Callable[[], Checkpoint]) -> None:
        self._check_moment()
        written = write()
        self._expect(written.text, replace(written.record, window=window_id))
        checkpoint = {"text": written.text, "record": written.record, **self._cut(set(seqs))}
        if self._moment == "compacting":
            self._do("answer", checkpoint=checkpoint)
        else:
            self._run_compact(record, checkpoint)

    def _cut(self, seqs: set[int]) -> Json:
        """The uuids of the messages to replace, and the orders to write anew after the checkpoint.

        An attachment, as an order typed in mid-turn is, stays only with the message before it.
        """
        log = self._opened.log
        session, translator = log.session, translator_of(log)
        uuids = {row: uuid for uuid, row in reversed(translator.rows.items())}
        uuids |= {row: uuid for uuid, row in translator.originals.items()}
        kept = (row for row in session.surface if session.table.seq[row] not in seqs)
        loose = takewhile(lambda row: log.message(row).event not in ("user", "assistant"), kept)
        return {
            "replaces": [uuids.get(row, "") for row in session.surface if session.table.seq[row] in seqs],
            "orders": [log.message(row).text for row in loose if session.table.kind[row] in ORDER_KINDS],
        }
