"""Asking Codex to compact: a live thread through its daemon, a stopped one through `codex app-server`.

Codex does the writing; ctxtop never touches a rollout.
"""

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
from .reader import home_of
from .rpc import Client, daemon, own_server, socket_of

_POLL_SECONDS = 0.1
_INSTEAD = "Type /compact in Codex."


class CodexChannel(Channel):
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
                return self._compact(client, request)
        with own_server(self._home) as client:
            try:
                client.call("thread/resume", threadId=self._thread, excludeTurns=True)
            except Refused as error:
                raise Refused(f"Codex could not open the thread ({error}). {_INSTEAD}") from None
            anchor = self._compact(client, request)
            self._await_idle(client, request, lambda: None, threading.Event())
            return anchor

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
            session = self.opened.refresh().session
            if len(session.windows) > request.window:
                return session.numbered()[request.window - 1]
            if not busy and not session.working and session.turn.row >= rows:
                break
            time.sleep(_POLL_SECONDS)
        raise Refused("Codex took the request but wrote no compaction; see its own screen or log")
