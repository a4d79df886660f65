"""Asking Codex to compact: a live thread through its daemon, a stopped one through `codex app-server`.

Codex does the writing; ctxtop never touches a rollout.
"""

import json
import shutil
import threading
import time
from collections.abc import Callable

from ...control.channel import Channel, ChannelState
from ...control.open_session import OpenSession
from ...control.request import PATIENCE_SECONDS, Request
from ...model.abilities import Abilities
from ...model.anchors import Anchor
from ...model.errors import Refused
from ...model.message import as_object
from ...model.text import one_line
from ...reading.log import Log
from .reader import home_of
from .rpc import Client, daemon, own_server, socket_of

_POLL_SECONDS = 0.1
_INSTEAD = "Type /compact in Codex."


def _replaced(log: Log, row: int) -> bool:
    """Whether this row says that a turn was aborted to make way for another."""
    message = log.message(row)
    return message.event == "turn_aborted" and json.loads(message.text).get("reason") == "replaced"


def _left_aborted(log: Log, since: int) -> bool:
    """Whether a compaction has aborted the agent's work, and no turn has begun after it."""
    session, starts, aborted = log.session, 0, False
    for row in range(session.last_row, -1, -1):
        started = log.message(row).event == "task_started"
        if not aborted:
            starts, aborted = starts + started, _replaced(log, row)
            if starts > 1 or row < since:
                return False
        elif started:
            return False  # nothing was said in it, so it was another compaction
        elif session.voice(row) != "host" or log.message(row).event == "turn_context":
            return True
    return False


class CodexChannel(Channel):
    """Has Codex compact one thread, at no cost to the work that it has in hand or waiting."""

    def __init__(self, opened: OpenSession) -> None:
        super().__init__(opened)
        self._home, self._thread = home_of(opened.log.path), opened.log.header.id

    def state(self, live: bool) -> ChannelState:
        if self._home is None:
            return ChannelState("read-only", detail="This file is not in a Codex home, so Codex cannot open it.")
        if socket_of(self._home).exists() or shutil.which("codex"):
            return ChannelState("compact ready", True, "Codex can be asked to compact, once the thread is idle.")
        return ChannelState("read-only", detail="No Codex daemon is running, and `codex` is not on the PATH.")

    def check(self, needs: Abilities) -> None:
        if not (state := self.state(False)).ready:
            raise Refused(f"{state.detail} {_INSTEAD}")
        log = self.opened.refresh()
        if log.reader.current(log.path) != log.path:
            raise Refused("the thread has gone on in a newer file; name it by its id")

    def send(self, request: Request, queued: Callable[[], None], cancel: threading.Event) -> Anchor:
        assert self._home
        with daemon(self._home) as client:
            if client and self._status(client) != "notLoaded":
                self._await_idle(client, request, queued, cancel)
                rows = len(self.opened.refresh().session.fate)
                try:
                    return self._compact(client, request)
                finally:
                    self._carry_on(client, request, rows)
        with own_server(self._home) as client:
            self._refuse_if_queued(client)
            try:
                # Opening a thread would start work on its goal. With goals off here, the goal stays as it is.
                client.call("thread/resume", threadId=self._thread, excludeTurns=True, config={"features.goals": False})
            except Refused as error:
                raise Refused(f"Codex could not open the thread ({error}). {_INSTEAD}") from None
            anchor = self._compact(client, request)
            self._await_idle(client, request, lambda: None, threading.Event())
            return anchor

    def _refuse_if_queued(self, client: Client) -> None:
        """Opening a thread takes its queued message and starts a turn, and no setting holds that back."""
        try:
            waiting = client.call("thread/queue/list", threadId=self._thread).get("data")
        except Refused as error:
            if "unknown variant" in str(error):  # a version from before queues
                return
            raise Refused(f"Codex could not list the thread's queue ({error}). {_INSTEAD}") from None
        if waiting:
            raise Refused(
                "the thread has a queued message, which Codex would use up on opening it. "
                f"Run `codex resume {self._thread}` to have it answered, then compact"
            )

    def _carry_on(self, client: Client, request: Request, since: int) -> None:
        """A turn that began after the idle check was aborted. Its prompt is kept, so an empty turn finishes it."""
        if _left_aborted(self.opened.refresh(), since):
            self._await_idle(client, request, lambda: None, threading.Event())
            if _left_aborted(self.opened.refresh(), since):
                client.call("turn/start", threadId=self._thread, input=[])

    def _status(self, client: Client) -> object:
        return as_object(as_object(client.call("thread/read", threadId=self._thread).get("thread")).get("status")).get(
            "type"
        )

    def _await_idle(
        self, client: Client, request: Request, queued: Callable[[], None], cancel: threading.Event
    ) -> None:
        """A compaction in the middle of a turn aborts that turn."""
        told = False
        while self._status(client) == "active":
            if not told:
                told = True
                queued()
            if cancel.wait(_POLL_SECONDS):
                raise Refused("cancelled")
            if request.expired:
                raise Refused(f"timed out after {PATIENCE_SECONDS // 60} minutes: the thread never became idle")

    def _compact(self, client: Client, request: Request) -> Anchor:
        session = self.opened.refresh().session
        if len(session.windows) != request.window:
            raise Refused("another compaction landed after the preview; look at the new window and ask again")
        rows = len(session.fate)
        client.call("thread/compact/start", threadId=self._thread)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            busy = self._status(client) == "active"
            log = self.opened.refresh()
            session = log.session
            if len(session.windows) > request.window:
                return session.numbered()[request.window - 1]
            if not busy and not session.working and session.turn.row >= rows and not _replaced(log, session.turn.row):
                if session.turn.state == "failed":
                    raise Refused(f"Codex could not compact: {one_line(log.message(session.turn.row).text, 500)}")
                break
            time.sleep(_POLL_SECONDS)
        raise Refused("Codex took the request but wrote no compaction; see its own screen or log")
