"""What Codex's app-server is asked to do to one thread. Codex does the writing; ctxtop never touches a rollout."""

import json
import threading
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ...control.open_session import OpenSession
from ...control.port import Addition, Checkpoint
from ...control.request import PATIENCE_SECONDS, Request
from ...model.anchors import Anchor
from ...model.errors import Refused
from ...model.message import as_object
from ...model.record import Record
from ...model.text import one_line, utf8
from ...reading.log import Log
from ...storage.private import private_dir, write_private
from . import layout
from .hooks import RecordPort
from .rpc import Client, features

POLL_SECONDS = 0.05
_BARE_RESET = "token_budget"
"""With this feature on, a compaction asks no model and keeps nothing."""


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


class ThreadPort(RecordPort):
    """One thread through one connection, at no cost to the work that it has in hand or waiting."""

    def __init__(self, opened: OpenSession, home: Path, client: Client) -> None:
        super().__init__(opened)
        self._home, self._client, self._thread = home, client, opened.log.header.id

    def status(self) -> object:
        thread = as_object(self._client.call("thread/read", threadId=self._thread).get("thread"))
        return as_object(thread.get("status")).get("type")

    def await_idle(
        self, request: Request, queued: Callable[[], None] = lambda: None, cancel: threading.Event | None = None
    ) -> None:
        """A compaction in the middle of a turn aborts that turn."""
        told, cancel = False, cancel or threading.Event()
        while self.status() == "active":
            if not told:
                told = True
                queued()
            if cancel.wait(POLL_SECONDS):
                raise Refused("cancelled")
            if request.expired:
                raise Refused(f"timed out after {PATIENCE_SECONDS // 60} minutes: the thread never became idle")

    # A stopped thread

    def _refuse_if_queued(self) -> None:
        """Opening a thread takes its queued message and starts a turn, and no setting holds that back."""
        try:
            waiting = self._client.call("thread/queue/list", threadId=self._thread).get("data")
        except Refused as error:
            if "unknown variant" in str(error):  # a version from before queues
                return
            raise Refused(f"Codex could not list the thread's queue ({error})") from None
        if waiting:
            raise Refused(
                "the thread has a queued message, which Codex would use up on opening it. "
                f"Run `codex resume {self._thread}` to have it answered, then ask again"
            )

    def open(self, *, for_handoff: bool) -> None:
        """The settings hold for this process alone. With goals off, the thread's goal stays as it is."""
        self._refuse_if_queued()
        config = {"features.goals": False} | ({f"features.{_BARE_RESET}.enabled": True} if for_handoff else {})
        absent = Refused("this Codex cannot reset a thread without a summary. Type /new in it and paste the text")
        if for_handoff and _BARE_RESET not in features(self._client):
            raise absent
        try:
            self._client.call("thread/resume", threadId=self._thread, excludeTurns=True, config=config)
        except Refused as error:
            raise Refused(f"Codex could not open the thread ({error})") from None
        if for_handoff and not features(self._client, self._thread).get(_BARE_RESET):
            raise absent
        self.opened.refresh()

    def replace(self, window_id: str, seqs: list[int], record: Record, write: Callable[[], Checkpoint]) -> None:
        """Two calls, with no task in the window between them. If we die there, our hook finds the text in a file."""
        text, written, _ = write()
        self.expect(text, replace(written, request=record.request))
        unsent = layout.unsent_checkpoint(self._home, self._thread)
        write_private(private_dir(unsent.parent) / unsent.name, utf8(text))
        windows = len(self.opened.log.session.windows)
        try:
            self.summarise_all(windows)
            self._inject(text)
        except Refused as error:
            if len(self.opened.refresh().session.windows) > windows:
                raise Refused(f"the window was emptied, and then {error}. The checkpoint is in {unsent}") from None
            unsent.unlink()
            raise
        unsent.unlink()

    # Any thread

    def _inject(self, text: str) -> None:
        """Not as the user: Codex would keep that through every summary, with pins that have since been removed."""
        content = [{"type": "input_text", "text": utf8(text).decode()}]
        item = {"type": "message", "role": "developer", "content": content}
        self._client.call("thread/inject_items", threadId=self._thread, items=[item])

    def add(self, addition: Addition) -> None:
        """In the middle of a turn Codex logs it only at the next step."""
        self.expect(addition.text, addition.record)
        self._inject(addition.text)

    def carry_on(self, request: Request, since: int) -> None:
        """A turn that began after the idle check was aborted. Its prompt is kept, so an empty turn finishes it."""
        if _left_aborted(self.opened.refresh(), since):
            self.await_idle(request)
            if _left_aborted(self.opened.refresh(), since):
                self._client.call("turn/start", threadId=self._thread, input=[])

    def summarise_all(self, window: int) -> Anchor:
        """Codex's own compaction of the window with this number. Codex chooses what it keeps."""
        session = self.opened.refresh().session
        if len(session.windows) != window:
            raise Refused(f"T{len(session.windows) - 1} landed after the preview; look at the new window and ask again")
        rows = len(session.fate)
        self._client.call("thread/compact/start", threadId=self._thread)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            busy = self.status() == "active"
            log = self.opened.refresh()
            session = log.session
            if len(session.windows) > window:
                # Until its turn is over Codex refuses a prompt, and takes added text as a reason to ask the model.
                anchor = session.numbered()[window - 1]
                if not busy or (session.working and session.turn.row > anchor.row):
                    return anchor
            elif not busy and not session.working and session.turn.row >= rows and not _replaced(log, session.turn.row):
                if session.turn.state == "failed":
                    raise Refused(f"Codex could not compact: {one_line(log.message(session.turn.row).text, 500)}")
                break
            time.sleep(POLL_SECONDS)
        raise Refused("Codex took the request but wrote no compaction; see its own screen or log")
