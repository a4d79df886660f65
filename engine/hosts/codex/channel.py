"""The operator's routes to a Codex thread.

A record needs none. A live thread is reached through Codex's daemon or, failing that, through our hooks. A stopped one
is opened in a `codex app-server` of our own.
"""

import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ...control.channel import ChannelState
from ...control.mailbox import Mailbox
from ...control.open_session import OpenSession
from ...control.pipe_channel import Owner, PipeChannel
from ...control.request import Request
from ...model.abilities import Abilities
from ...model.anchors import Anchor
from ...model.errors import Refused
from ...model.text import utf8
from . import layout, trust
from .reader import home_of
from .rpc import daemon, own_server, socket_of

_LOGGING_SECONDS = 5
"""How long after Codex has taken a message, with no turn running, its log may take to show it."""
_POLL_SECONDS = 0.02
_NO_DAEMON = "this Codex runs without a daemon"
_AT_PROMPT = f"with your next prompt, because {_NO_DAEMON}"
_NOT_SEEN = (
    "Codex has not called the plugin in this thread yet. It does at the next prompt; if it does not, restart Codex."
)
_DIED = (
    "ctxtop's server for this thread has died. Pins still follow each compaction; "
    "the recall tools and notices return when Codex is restarted."
)
_HELD = (
    "Codex has the thread open, and only a closed one can be handed off. "
    "Quit Codex and ask again once its daemon has let go, a minute later. Or type /new and paste the handoff text."
)


class CodexChannel(PipeChannel):
    """Picks the route by what is asked, and by who has the thread open."""

    install_command = layout.INSTALL

    def __init__(self, opened: OpenSession) -> None:
        super().__init__(opened)
        self._in_home = home_of(opened.log.path)
        self._home = self._in_home or opened.log.path.parent

    # The state

    def mailboxes(self) -> list[Mailbox]:
        return Mailbox.all_in(layout.run_folder(self._home))

    def unsupported(self) -> ChannelState | None:
        if self._in_home is None:
            detail = "This file is not in a Codex home, so Codex cannot open it."
            return ChannelState("read-only", detail=detail, tool_names=None)
        if found := trust.obstacle(self._home):
            absent = found is trust.NO_PLUGIN
            names = None if absent else layout.TOOL_NAMES
            return ChannelState(found.label, detail=found.detail, alarming=not absent, tool_names=names)
        return None

    def state_without_pipe(self, live: bool) -> ChannelState:
        if live and self._server_died():
            return ChannelState("helper down", detail=_DIED, alarming=True)
        if live:
            return ChannelState("plugin not seen", detail=_NOT_SEEN)
        return ChannelState("offline", detail="No Codex has it open. Pins reach the model when it is resumed.")

    def _server_died(self) -> bool:
        """A server that ends in good order takes its status away."""
        import psutil

        left = (mailbox.last_status() for mailbox in self.mailboxes())
        threads = (status.sessions.get(self.opened.log.header.id) for status in left if status)
        return any(psutil.pid_exists(loaded.settings["codex"]) for loaded in threads if loaded)

    def _state(self, owner: Owner | None, live: bool) -> ChannelState:
        state = super()._state(owner if live else None, live)
        return state if state.tool_names is None else replace(state, tool_names=layout.TOOL_NAMES)

    def state(self, live: bool) -> ChannelState:
        state, session = super().state(live), self.opened.log.session
        if state.ready and session.memory.history and not state.warnings and self._is_deaf():
            from ...control.carried import Carried
            from ...control.room import Room

            if Carried(Room(self.opened)).due():
                return replace(state, warnings=[f"A change to the pins or notes reaches the model {_AT_PROMPT}"])
        return state

    def _is_deaf(self) -> bool:
        """Whether the agent is in a turn, and nothing of ours reaches it there."""
        heard = trust.hooks_each_step(self._home) or socket_of(self._home).exists()
        return self.opened.log.session.working and not heard

    def delay(self, request: Request) -> str:
        if request.action == "reset" or socket_of(self._home).exists() or not self.opened.is_live():
            return ""
        idle = request.action == "restore" and not self.opened.log.session.working
        return _AT_PROMPT if idle or self._is_deaf() else ""

    def check(self, needs: Abilities) -> None:
        instead = " Type /compact in Codex." * ("compact" in needs)
        instead += " Type /new in Codex and paste the handoff text." * ("restart" in needs)
        if (unsupported := self.unsupported()) and (self._in_home is None or "store" in needs):
            raise Refused(unsupported.detail + instead)
        if "store" not in needs and not socket_of(self._home).exists() and not shutil.which("codex"):
            raise Refused(f"No Codex daemon is running, and `codex` is not on the PATH.{instead}")
        log = self.opened.refresh()
        if log.reader.current(log.path) != log.path:
            raise Refused("the thread has gone on in a newer file; name it by its id")
        if "restart" in needs and self.opened.is_live():
            raise Refused(_HELD)

    # Sending

    def send(self, request: Request, queued: Callable[[], None], cancel: threading.Event) -> Anchor | None:
        from ...control.controller import WindowController
        from ...strategies.choice import STRATEGIES
        from .app_server import ThreadPort
        from .hooks import RecordPort

        if request.action == "store":
            WindowController(self.opened, RecordPort(self.opened)).carry_out(request)
            with suppress(Refused):  # it is stored, and the hooks add what is missing
                self._show_memos()
            return None
        summary = request.action == "reset" and STRATEGIES[request.strategy].hosts_own
        handoff = request.action == "reset" and not summary
        with daemon(self._home) as client:
            if client and (port := ThreadPort(self.opened, self._home, client)).status() != "notLoaded":
                if handoff:
                    raise Refused(_HELD)
                if not summary:
                    WindowController(self.opened, port).carry_out(request)
                    return self._await_receipt(request, lambda: port.status() == "active", queued, cancel)
                port.await_idle(request, queued, cancel)
                rows = len(self.opened.refresh().session.fate)
                try:
                    return port.summarise_all(request.window)
                finally:
                    port.carry_on(request, rows)
        if self.opened.is_live() and not summary:
            if handoff:
                raise Refused(_HELD)
            return self._send_by_hook(request, queued, cancel)
        with own_server(self._home) as client:
            port = ThreadPort(self.opened, self._home, client)
            try:
                port.open(for_handoff=handoff)
            except Refused as error:
                raise Refused(f"{error}. Type /compact in Codex." if summary else str(error)) from None
            if summary:
                return port.summarise_all(request.window)
            WindowController(self.opened, port).carry_out(request)
            self._await_receipt(request, lambda: False, queued, cancel)
        return self.opened.log.session.numbered()[request.window - 1] if handoff else None

    def _show_memos(self) -> None:
        """At once where the daemon has the thread, so that a new pin is in the very next request."""
        from ...control.carried import Carried
        from ...control.room import Room
        from .app_server import ThreadPort

        with daemon(self._home) as client:
            if client and (status := (port := ThreadPort(self.opened, self._home, client)).status()) != "notLoaded":
                by_hook = status == "active" and trust.hooks_each_step(self._home) and self._owner()
                if not by_hook and (addition := Carried(Room(self.opened)).due()):
                    port.add(addition)
        self.opened.refresh()

    def _send_by_hook(self, request: Request, queued: Callable[[], None], cancel: threading.Event) -> None:
        if len(utf8(request.text)) > 4 * layout.HOOK_TOKENS:
            raise Refused(f"{_NO_DAEMON}, so it takes at most {layout.HOOK_TOKENS:,} tokens at once. Choose fewer")
        if (mailbox := self._mailbox()) is None:
            raise Refused("Codex has just closed the thread; ask again")
        self._post(mailbox, request)
        if error := self._wait(mailbox, request, queued, cancel):
            raise Refused(error)
        self._await_receipt(request, lambda: False, queued, cancel)

    def _await_receipt(
        self, request: Request, busy: Callable[[], bool], queued: Callable[[], None], cancel: threading.Event
    ) -> None:
        told, deadline = False, time.monotonic() + _LOGGING_SECONDS
        while request.id not in self.opened.refresh(relocate=False).session.memory.receipts:
            if busy():
                if cancel.is_set() or request.expired:
                    raise Refused("Codex has the text already, and adds it at the agent's next step")
                if not told:
                    queued()
                told, deadline = True, time.monotonic() + _LOGGING_SECONDS
            elif time.monotonic() > deadline:
                raise Refused("Codex took the text, but its log does not show it")
            time.sleep(_POLL_SECONDS)
