"""What the plugin's MCP server does: it gives the model our tools, and answers the hooks of a prompt or a step.

It lives as long as the thread is open, so those hooks start no process.
"""

import os
import threading
import traceback
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ...control.config_file import ConfigFile
from ...control.dispatcher import Answer
from ...control.mailbox import PROTOCOL, Loaded, Mailbox, PluginStatus
from ...control.open_session import OpenSession
from ...control.resident import Conversation, Pipe, Resident
from ...model.abilities import Abilities
from ...model.errors import CtxtopError, Refused
from ...model.message import Json, as_object, as_text
from ...model.text import utf8
from ...reading.log import Log
from ...storage.private import private_dir
from . import forks, layout, plugin, pulse
from .hooks import HookPort, joined, unsent_checkpoint
from .layout import ABILITIES
from .reader import CodexReader, find, find_in

_BUSY_SECONDS = 0.25
"""How long a hook waits for a tool's call to end."""
_MOST_BYTES = 4 * layout.HOOK_TOKENS
_MEMO_TOKENS = (None, layout.HOOK_TOKENS // 2, 0)
"""The allowances to try, until what a hook adds is within Codex's limit."""


class CodexPipe(Pipe):
    """The hooks and the tool calls that reach this server, one at a time."""

    reader = CodexReader()
    first_read_seconds = 0.6
    latest: HookPort | None = None

    def abilities(self, event: Json) -> Abilities:
        return ABILITIES

    def port(self, conversation: Conversation, opened: OpenSession) -> HookPort:
        self.latest = self.latest or HookPort(opened)
        return self.latest

    @contextmanager
    def viewing(self, event: Json, opened: OpenSession) -> Generator[None]:
        if record := forks.inheritance(opened.refresh(relocate=False)):
            HookPort(opened).store(record)
        yield

    def find(self, beside: Path, session_id: str) -> Path | None:
        return find(beside, session_id)


class Server(Resident):
    """Serves the threads that Codex connects to it, which is nearly always one."""

    def __init__(self, home: Path, config: Path) -> None:
        self.home, self.codex = home, CodexPipe()
        folder = layout.run_folder(home) / f"{os.getpid()}-{os.urandom(3).hex()}"
        super().__init__(self.codex, Mailbox(folder), ConfigFile(config))
        self._turns = threading.Lock()
        self._threads: dict[str, Loaded] = {}
        self._added_at: object = None
        self._waits: dict[object, str] = {}
        """Each request for approval that is open -> its thread."""
        self._publishing = threading.Lock()

    def _ask(self, log: str, **event: object) -> Answer:
        """A session is known by its file, because a revert moves a thread to a new one."""
        return self._session_event(Conversation({"session": log, "log": log, **event}))

    def _announce(self, thread: str, log: str) -> None:
        """Only a hook does this, so the operator sees a thread as ready only once its hooks have run."""
        if (
            self._threads.get(thread) != (loaded := Loaded(log, {"codex": os.getppid()}))
            or not self.mailbox.folder.exists()
        ):
            if earlier := self._threads.get(thread):
                self._agents.pop(earlier.log, None)
            self._threads[thread] = loaded
            private_dir(private_dir(self.mailbox.folder.parent) / self.mailbox.folder.name)
            self.mailbox.attend()
            pulse.start(self.mailbox.folder, thread)
            self._publish()
            self.mailbox.sweep_neighbours()

    def _publish(self) -> None:
        with self._publishing:
            waiting, threads = [*self._waits.values()], self._threads.copy()
            sessions = {thread: replace(loaded, waiting=thread in waiting) for thread, loaded in threads.items()}
            self.mailbox.publish(PluginStatus(PROTOCOL, sessions=sessions))

    def _follow_approval(self, thread: str, log: str) -> None:
        from .approvals import follow_request  # slow to import

        request = object()

        def waiting() -> None:
            if request not in self._waits:
                self._waits[request] = thread
                self._publish()

        with suppress(OSError):
            with self._turns:
                self._announce(thread, log)
            with suppress(CtxtopError):
                follow_request(Log.open(Path(log), [self.codex.reader]), waiting)
            if self._waits.pop(request, None):
                self._publish()

    def _hook(self, thread: str, given: Json) -> str:
        """The text to add."""
        if not (log := as_text(given.get("log"))):
            return ""
        self._announce(thread, log)
        for most in _MEMO_TOKENS:
            answer = self._ask(log, event="step", incoming={"text": as_text(given.get("prompt")), "most": most})
            if (port := self.codex.latest) is None:
                break
            if 0 < len(utf8(checkpoint := unsent_checkpoint(self.home, port.opened.log.session))) <= _MOST_BYTES:
                return checkpoint
            # The hooks of parallel calls come before the log shows what the first of them added.
            step = log, len(port.opened.log.session.steps)
            repeated = given.get("event") == "PostToolUse" and step == self._added_at
            additions = [*filter(None, [port.asked]), *(() if repeated else answer.add or ())]
            if not additions:
                break
            whole = joined(additions)
            if len(utf8(whole.text)) > _MOST_BYTES and most == 0 and port.asked:
                whole = port.asked
            if len(utf8(whole.text)) <= _MOST_BYTES:
                port.expect(whole.text, whole.record)
                self._added_at = step
                return whole.text
        return ""

    def _tool(self, thread: str, name: str, arguments: object) -> str:
        if (log := find_in(self.home, thread)) is None:
            raise Refused("this thread has no log to read")
        answer = self._ask(str(log), event="tool", tool=name, args=arguments)
        if answer.error:
            raise Refused(answer.error)
        return answer.text or ""

    def _call(self, params: Json) -> str:
        thread, name = as_text(as_object(params.get("_meta")).get("threadId")), as_text(params.get("name"))
        given, is_hook = as_object(params.get("arguments")), name == layout.HOOK_TOOL
        if is_hook and given.get("event") == "PermissionRequest":
            if log := as_text(given.get("log")):
                threading.Thread(target=self._follow_approval, args=(thread, log), daemon=True).start()
            return layout.hook_output("", "")  # which leaves the decision to the user
        if not self._turns.acquire(timeout=_BUSY_SECONDS if is_hook else -1):
            return layout.hook_output("", "")
        try:
            self.codex.latest = None
            if is_hook:
                return layout.hook_output(as_text(given.get("event")), self._hook(thread, given))
            return self._tool(thread, name, given)
        finally:
            self._turns.release()

    def tools(self) -> list[Json]:
        return plugin.publish_tools(self.home, self.config_file.current())

    def call(self, params: Json) -> tuple[str, bool]:
        """The result, and whether it is an error."""
        try:
            return utf8(self._call(params)).decode(), False
        except CtxtopError as error:
            return str(error), True
        except Exception as error:  # a fault of ours must not stop the agent
            traceback.print_exc()
            return f"ctxtop failed: {error!r}", True

    def save(self) -> None:
        """Cache the index, so that the hook after a compaction, which is a new process, has little to read."""
        with self._turns:
            if self.codex.latest:
                self.codex.latest.opened.log.save()
