"""How long a thread waits for an approval. Codex logs nothing of it, and its hook tells only of the question.

The daemon knows, but puts the name of whoever asks it into every later request to the provider, so it is not asked.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from ...model.message import as_object
from ...model.table import Kind
from ...reading.actions import actions_at, newest_actions
from ...reading.log import Log
from ...storage.scan import parse_object

if TYPE_CHECKING:
    import psutil

_SETTLING_SECONDS = 0.5
"""By then another hook has answered, and the calls that need no approval have begun."""
_POLL_SECONDS = 0.5
_approved: "set[psutil.Process]" = set()
"""The commands that were taken as the answer to a request. Each answers only one."""
_choosing = threading.Lock()


def _user_reviews(log: Log) -> bool:
    """Codex can leave approvals to a model of its own."""
    rows = (row for row in range(log.session.last_row, -1, -1) if log.session.table.kind[row] == Kind.LOG)
    settings = next((row for row in rows if log.message(row).event == "turn_context"), None)
    stated = {} if settings is None else as_object(parse_object(log.raw(settings)).get("payload"))
    return stated.get("approvals_reviewer", "user") == "user"


def _commands(thread: str) -> "set[psutil.Process]":
    """Those that Codex, our parent, is running for this thread."""
    import psutil

    found: set[psutil.Process] = set()
    with suppress(psutil.Error):
        for child in psutil.Process(os.getppid()).children():
            with suppress(psutil.Error):
                if child.environ().get("CODEX_THREAD_ID") == thread:
                    found.add(child)
    return found


def _one_has_begun(thread: str, before: "set[psutil.Process]") -> bool:
    with _choosing:
        begun = [*(_commands(thread) - before - _approved)][:1]
        _approved.update(begun)
        return bool(begun)


def follow_request(log: Log, waiting: Callable[[], None]) -> None:
    """Calls `waiting` until a new command runs, or the calls that are open now have ended."""
    session, thread = log.session, log.header.id
    recent = takewhile(lambda action: action.row > session.turn.row, newest_actions(log, session.last_row))
    rows, turn = {action.row for action in recent if action.result is None}, session.turn
    if not rows or not _user_reviews(log):
        return
    time.sleep(_SETTLING_SECONDS)
    before = _commands(thread)
    while log.refresh(relocate=False)[0] is log and session.turn == turn and not _one_has_begun(thread, before):
        if all(action.result is not None for row in rows for action in actions_at(log, row)):
            return
        waiting()
        time.sleep(_POLL_SECONDS)
