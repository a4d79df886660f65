"""The log against the conversation that Claude Code holds: it is written a moment late, and a rewind later still."""

import time
from collections.abc import Callable
from itertools import takewhile

from ...control.open_session import OpenSession
from ...model.errors import Refused
from ...model.message import Json, as_text
from ...model.table import ORDER_KINDS, Fate
from ...reading.log import Log
from ...storage.scan import parse_object
from .foresight import compaction_rows, rewind_rows
from .translate import ClaudeTranslator

LAG_SECONDS = 1.2
"""It usually takes a tenth of a second."""
POLL_SECONDS = 0.01


def translator_of(log: Log) -> ClaudeTranslator:
    assert isinstance(log.translator, ClaudeTranslator)
    return log.translator


class LiveView:
    """One event's uuids: of the `recent` messages, oldest first, and of rows that were still `unlogged`."""

    def __init__(self, event: Json, opened: OpenSession) -> None:
        self._kind, self._opened = event["event"], opened
        self._may_be_rewound = "recent" in event  # in mid-turn they are not sent, to save time
        self._recent: list[str] = event.get("recent", [])
        self._unlogged: list[str] = event["unlogged"]

    @property
    def adds(self) -> bool:
        """Whether we could have anything to tell the model."""
        return bool(self._opened.log.session.memory.history or self._opened.guided or self._opened.config.brief)

    def _has(self, uuids: list[str]) -> bool:
        """A note's held copy stands for it, unless a compaction that was logged after that copy has hidden it."""
        translator, fate = translator_of(self._opened.log), self._opened.log.session.fate
        waiting = [uuid for row, uuid in translator.waiting_notes.values() if fate[row] == Fate.VISIBLE]
        return all(uuid in translator.rows or uuid in waiting for uuid in uuids)

    def wait(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + LAG_SECONDS
        while not (holds := condition()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self._opened.refresh(relocate=False)
        return holds

    def _is_in_touch(self) -> bool:
        """Whether the log has come as far as the recent messages."""
        return not self._recent or any(self._has([uuid]) for uuid in self._recent)

    def rewound_to(self) -> str | None:
        """If the conversation was rewound and the log does not show it yet, the uuid of the row that it ends on."""
        log = self._opened.log
        session, rows = log.session, translator_of(log).rows
        if not self._may_be_rewound or not self._is_in_touch():
            return None
        newest = max((rows[uuid] for uuid in self._recent if uuid in rows), default=-1)
        later = takewhile(lambda row: session.rank(row) > newest, reversed(session.surface))
        for row in sorted(row for row in later if session.table.kind[row] in ORDER_KINDS):
            if (stored := parse_object(log.raw(row))).get("type") == "user":
                return as_text(stored.get("parentUuid"))
        return None

    def last_row(self) -> int | None:
        """Where the conversation ends, if that is not where the log does."""
        return translator_of(self._opened.log).rows.get(self.rewound_to() or "")

    def catch_up(self) -> None:
        """An ordinary step waits for nothing. Raises Refused if it cannot be told what the model will be sent."""
        opened = self._opened
        opened.refresh(relocate=False)
        if self._kind == "step":
            is_known = not self.adds or self.wait(lambda: self._has(self._unlogged) and self._is_in_touch())
        elif {"safe": True, "compacted": self.adds, "compacting": opened.choice.automatic}.get(self._kind):
            is_known = self.wait(lambda: self._has(self._recent[-1:]))
        else:
            return
        if not is_known:
            raise Refused("the log is behind the conversation")

    def rows_ahead(self, event: Json) -> list[Json]:
        """What the log is about to show, where that bears on what the model is told."""
        if self.adds and self._kind == "compacted":
            return compaction_rows(event["compaction"])
        parent = self.rewound_to() if self.adds and self._kind == "step" else None
        if parent == "":
            raise Refused("the conversation was taken back to its start")
        return rewind_rows(parent) if parent else []
