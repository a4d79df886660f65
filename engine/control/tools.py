"""What a call to each of the model's tools does."""

from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from ..model.errors import BadInput, Refused
from ..model.memory import ModelReset
from ..model.quoting import quote
from ..model.record import VERSION, Record
from ..model.text import clip, one_line, utf8
from ..reading.log import Log
from ..recall import memory
from .controller import WindowController
from .recall_tools import History, Paged, Read, Recall
from .room import Room
from .tool_definitions import definitions

T = TypeVar("T")
_LEAST_PAGE_BYTES = 4096


class _Notebook(Struct):
    text: str | None = None


class _Note(Struct):
    note: str


class _Reason(Struct):
    reason: str | None = None


def _parsed(arguments: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(arguments or {}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise BadInput(f"wrong arguments: {error}") from None


class Tools:
    """Answers the model's calls. `ancestor` opens a session by id if this one descends from it."""

    def __init__(self, controller: WindowController, ancestor: Callable[[str], Log]) -> None:
        self.opened, self.port, self.ancestor = controller.opened, controller.port, ancestor
        self.config, self.log = self.opened.config, self.opened.log

    def call(self, name: str, arguments: object) -> str:
        config = self.config
        if name not in (tool["name"] for tool in definitions(config, self.opened.resets_early, self.opened.guided)):
            raise Refused(f"{name} is switched off for this session")
        match name:
            case "context_anchors":
                return self._recall(given := _parsed(arguments, Paged)).anchors(given)
            case "context_read":
                return self._recall(given := _parsed(arguments, Read)).read(given)
            case "context_history":
                return self._recall(given := _parsed(arguments, History)).history(given)
            case "context_notes":
                return self._notebook(_parsed(arguments, _Notebook).text)
            case "context_compact":
                return self._queue_reset(ModelReset(True, one_line(_parsed(arguments, _Reason).reason or "")))
            case _:
                return (
                    self._queue_reset(ModelReset())
                    if name == config.tool_name
                    else self._note(_parsed(arguments, _Note).note)
                )

    def _recall(self, given: Paged) -> Recall:
        own = not given.session_id or given.session_id == self.log.header.id
        # A page takes at most about half of the room that is left, so reading back does not refill the window.
        most = min(self.port.most_result_bytes, max(_LEAST_PAGE_BYTES, Room(self.opened).left * 3 // 2))
        return Recall(self.log if own else self.ancestor(given.session_id or ""), self.config, most)

    def _queue_reset(self, reset: ModelReset) -> str:
        self.port.store(Record(VERSION, model_reset=reset))
        return "Queued: the reset happens before your next step."

    def _notebook(self, text: str | None) -> str:
        latest, most = self.log.session.memory.notebooks[-1:], self.config.max_notebook_bytes
        revision = latest[0].revision if latest else 0
        if text is None:
            held = memory.text_of(self.log, latest[0]) if latest else ""
            held_size = f"{len(utf8(held))} of {most} bytes"
            return f"Revision {revision}, {held_size}:\n{quote(held, by='you')}" if held else "The notebook is empty."
        size = memory.check_notebook(text, self.config)
        self.port.store(Record(VERSION, memos=[memory.new_memo("notebook", "model", text)]))
        return f"Saved as revision {revision + 1}: {size} of {most} bytes, {most - size} left."

    def _note(self, text: str) -> str:
        most = self.config.max_notes
        if not text.strip() or not most:
            return "Nothing was saved: " + ("the note is blank." if most else "notes are switched off.")
        held = [memo.key for memo in self.log.session.memory.held if memo.author == "model"]
        evicted = held[: max(0, len(held) + 1 - most)]
        note = memory.new_memo("note", "model", clip(text.strip(), self.config.max_note_chars))
        self.port.store(Record(VERSION, memos=[note], forget=evicted))
        return f"Saved ({len(held) + 1 - len(evicted)}/{most})." + (" The oldest note made way." if evicted else "")
