"""The operator's route to a Claude Code session: through the mod if it is live, else only to our record file."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ...control.channel import ChannelState
from ...control.mailbox import Loaded, Mailbox
from ...control.pipe_channel import PipeChannel
from ...control.request import Request
from ...meter.gauge import Reported
from ...model.abilities import Abilities
from ...model.errors import Refused
from ...model.message import as_text
from ...storage.scan import BAD_ROW, parse_object
from . import layout
from .reports import reported, tool_names

_RESETS = {"compact", "replace"}
_LOG_SECONDS = 5
_POLL_SECONDS = 0.02


class ClaudeChannel(PipeChannel):
    """Looks for the mod in the home that the log lies in."""

    install_command = layout.INSTALL_COMMAND

    def mailboxes(self) -> list[Mailbox]:
        home = layout.home_of(self.opened.log.path.absolute())
        return Mailbox.all_in(layout.run_folder(home)) if home else []

    def unsupported(self) -> ChannelState | None:
        if self.opened.log.header.subagent:
            return ChannelState(
                "read-only", detail="A subagent of Claude Code is only read. Choose its parent session."
            )
        return None

    def reported(self, loaded: Loaded) -> Reported:
        return reported(loaded.settings, self.opened.log.session)

    def _is_installed(self) -> bool:
        home = layout.home_of(self.opened.log.path.absolute())
        return home is not None and layout.mod_folder(home).is_dir()

    def _too_old(self) -> str:
        log = self.opened.log
        with suppress(IndexError, *BAD_ROW):
            return layout.too_old(as_text(parse_object(log.raw(log.session.messages[-1])).get("version")))
        return ""

    def state_without_pipe(self, live: bool) -> ChannelState:
        if live and (why := self._too_old()):
            return ChannelState("read-only", detail=f"{why}, so this session is only read. Update Claude Code.")
        if not self._is_installed():
            detail = f"Claude Code does not have ctxtop's mod. Run `{self.install_command}`, then resume the session."
            return ChannelState("no plugin", detail=detail)
        if live:
            detail = "This Claude Code has not loaded the mod. Type /reload-plugins in it; see `ctxtop doctor`."
            return ChannelState("not loaded", detail=detail)
        detail = "No Claude Code has it open. Pins and notes are kept for it; for anything else, resume it first."
        return ChannelState("offline", detail=detail)

    def state(self, live: bool) -> ChannelState:
        names = tool_names(self.opened.config) if self._is_installed() else None
        return replace(super().state(live), tool_names=names)

    def delay(self, request: Request) -> str:
        working, owner = self.opened.log.activity(self.opened.is_live()) == "working", self._owner()
        if request.action == "reset" and working:
            return "when this turn ends: Claude Code cannot be made to compact in mid-turn"
        if request.action == "restore" and not working and owner and owner.loaded.settings.get("isHeadless"):
            return "with the next prompt: this Claude Code runs without its terminal"
        return ""

    def check(self, needs: Abilities) -> None:
        try:
            super().check(needs)
        except Refused as refusal:
            by_hand = layout.by_hand(not needs - {"replace"}, self.opened.log.header)
            instead = by_hand if needs & _RESETS else "Tell the agent in a message."
            raise Refused(f"{str(refusal).rstrip('.')}. Or: {instead}") from None

    def check_stopped(self, needs: Abilities) -> None:
        if unsupported := self.unsupported():
            raise Refused(unsupported.detail)
        if needs - {"store"} or not self._is_installed():
            super().check_stopped(needs)

    def carry_out_stopped(self, request: Request) -> None:
        self.check_stopped(request.needs)
        log = self.opened.refresh()
        if request.id not in log.session.memory.receipts:
            log.records.store(log.session, replace(request.record, request=request.id))

    def _wait(self, mailbox: Mailbox, request: Request, queued: Callable[[], None], cancel: threading.Event) -> str:
        """Claude Code logs a note a moment after it has taken it."""
        error, deadline = super()._wait(mailbox, request, queued, cancel), time.monotonic() + _LOG_SECONDS
        while not error and request.id not in self.opened.refresh().session.memory.receipts:
            if time.monotonic() > deadline:
                return "Claude Code has taken it, but has not logged it yet; do not send it again"
            time.sleep(_POLL_SECONDS)
        return error
