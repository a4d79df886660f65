"""The operator's route to a session whose host runs our pipe."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..meter.gauge import Reported
from ..model.abilities import Abilities
from ..model.anchors import Anchor
from ..model.errors import Refused
from ..model.record import VERSION, Record
from ..model.session import Session
from .channel import Channel, ChannelState
from .mailbox import PROTOCOL, Loaded, Mailbox, PluginStatus
from .request import PATIENCE_SECONDS, Request

_POLL_SECONDS = 0.005
_PATIENT_POLL_SECONDS = 0.1
_FLUSH_SECONDS = 1


class Owner(NamedTuple):
    """The running pipe that has a log open."""

    mailbox: Mailbox
    status: PluginStatus
    loaded: Loaded


def _anchor_of(session: Session, request: Request) -> Anchor | None:
    row = session.memory.receipts.get(request.id)
    later = (anchor for anchor in session.anchors if row is not None and anchor.start >= row)
    return next((anchor for anchor in later if anchor.trigger == "operator"), None)


class PipeChannel(Channel, ABC):
    """Posts requests to the pipe's mailbox. A host adds where that is, and what can be done without it."""

    install_command = "ctxtop install"

    @property
    def title(self) -> str:
        return self.opened.log.reader.title

    @abstractmethod
    def mailboxes(self) -> list[Mailbox]: ...

    @abstractmethod
    def state_without_pipe(self, live: bool) -> ChannelState: ...

    def unsupported(self) -> ChannelState | None:
        """Why this session can never be controlled, even with the pipe."""
        return None

    def reported(self, loaded: Loaded) -> Reported | None:
        return None

    def check_stopped(self, needs: Abilities) -> None:
        raise Refused(self.state_without_pipe(False).detail)

    def carry_out_stopped(self, request: Request) -> None:
        self.check_stopped(request.needs)

    def _owner(self) -> Owner | None:
        """By its path too, because a copy of a log has the same id."""
        log = self.opened.log
        for mailbox in self.mailboxes():
            status = mailbox.status()
            loaded = status.sessions.get(log.header.id) if status else None
            if status and loaded and Path(loaded.log).resolve() == log.path.resolve():
                return Owner(mailbox, status, loaded)
        return None

    def _state(self, owner: Owner | None, live: bool) -> ChannelState:
        if unsupported := self.unsupported():
            return replace(unsupported, reported=self.reported(owner.loaded) if owner else None)
        if owner is None:
            return self.state_without_pipe(live)
        mailbox, status, loaded = owner
        queued = [(each.id, each.label) for each in mailbox.queued(self.opened.log.header.id) if each.action != "flush"]
        if status.protocol != PROTOCOL:
            detail = f"The running plugin is another version. Run `{self.install_command}` and restart {self.title}."
            return ChannelState("plugin outdated", detail=detail, alarming=True)
        if status.problem:
            detail = (
                f"ctxtop's helper is down ({status.problem}), so {self.title} compacts by itself. See `ctxtop doctor`."
            )
            return ChannelState("helper down", False, detail, status.problem != "starting", queued=queued)
        if problems := self.opened.log.session.problems:
            return ChannelState("read-only", detail=f"The log is damaged ({problems[0]}), so it is only read.")
        return ChannelState(
            "control ready", True, reported=self.reported(loaded), queued=queued, tool_names=loaded.tool_names
        )

    def state(self, live: bool) -> ChannelState:
        state, session = self._state(owner := self._owner(), live), self.opened.log.session
        if session.memory.asked_edits:
            from .drops import queued

            state = replace(state, queued=[*state.queued, *queued(session)])
        if not session.memory.history and not self.opened.choice.automatic:
            return state
        from .warnings import warnings_of

        self.opened.reported = state.reported
        unattended = live and not state.ready
        return replace(state, warnings=warnings_of(self.opened, unattended, owner.loaded.unlogged if owner else ()))

    def _mailbox(self) -> Mailbox | None:
        """None for a stopped session."""
        owner, live = self._owner(), self.opened.is_live()
        if not owner and not live:
            return None
        state = self._state(owner, live)
        if not owner or not state.ready:
            raise Refused(state.detail)
        return owner.mailbox

    def check(self, needs: Abilities) -> None:
        mailbox = self._mailbox()
        if mailbox is None:
            return self.check_stopped(needs)
        # The file lags the live session. What is still missing after a second is simply not shadowed.
        flush = Request("flush", "flush", session=self.opened.log.header.id, deadline=time.time() + _FLUSH_SECONDS)
        self._post(mailbox, flush)
        while mailbox.stage(flush.id) in ("queued", "taken") and not flush.expired:
            time.sleep(_POLL_SECONDS)
        mailbox.withdraw(flush.id)
        mailbox.collect(flush.id)
        self.opened.refresh()

    @staticmethod
    def _post(mailbox: Mailbox, request: Request) -> None:
        try:
            mailbox.post(request)
        except OSError as error:
            raise Refused(f"the request could not be queued: {error.strerror}") from None

    def withdraw(self, request_id: str) -> bool:
        if (owner := self._owner()) and owner.mailbox.withdraw(request_id):
            return True
        log = self.opened.refresh()
        if all(asked.request != request_id for asked in log.session.memory.asked_edits.values()):
            return False
        request = Request("store", "cancellation", session=log.header.id, deadline=time.time() + PATIENCE_SECONDS)
        self.send(replace(request, record=Record(VERSION, cancels=request_id)), lambda: None, threading.Event())
        return True

    def send(self, request: Request, queued: Callable[[], None], cancel: threading.Event) -> Anchor | None:
        mailbox, error = self._mailbox(), ""
        if mailbox is None:
            self.carry_out_stopped(request)
        else:
            self._post(mailbox, request)
            error = self._wait(mailbox, request, queued, cancel)
            while self._is_unlogged(request) and not request.expired and not cancel.is_set():
                time.sleep(_PATIENT_POLL_SECONDS)
            if self._is_unlogged(request):
                error = f"too late to stop it: the model is being given it, and {self.title} has yet to log that"
        session = self.opened.refresh().session
        # The host finishes a compaction of its own even if our child died meanwhile.
        while mailbox and (anchor := _anchor_of(session, request)) and anchor.status == "open" and mailbox.status():
            if time.time() > request.deadline + PATIENCE_SECONDS:
                break
            time.sleep(_PATIENT_POLL_SECONDS)
            session = self.opened.refresh().session
        anchor = _anchor_of(session, request) if request.action == "reset" else None
        if anchor.status == "ok" if anchor else request.action != "reset" and request.id in session.memory.receipts:
            return anchor
        raise Refused((anchor and anchor.error) or error or f"{self.title} stopped before carrying it out")

    def _is_unlogged(self, request: Request) -> bool:
        owner = self._owner()
        return owner is not None and any(record.request == request.id for record in owner.loaded.unlogged)

    def _wait(self, mailbox: Mailbox, request: Request, queued: Callable[[], None], cancel: threading.Event) -> str:
        started, told = time.monotonic(), False
        while (stage := mailbox.stage(request.id)) != "done":
            status = mailbox.status()
            if status is None or request.session not in status.sessions:
                mailbox.withdraw(request.id)
                return f"{self.title} closed the session before carrying it out"
            if not stage or (cancel.is_set() and mailbox.withdraw(request.id)):
                return "cancelled"
            if request.expired and mailbox.withdraw(request.id):
                return f"timed out after {PATIENCE_SECONDS // 60} minutes in the queue"
            if stage == "taken" and status.problem:
                return f"ctxtop's helper is down ({status.problem})"
            slow = time.monotonic() - started > 0.3
            if slow and not told and stage == "queued":
                told = True
                queued()
            time.sleep(_PATIENT_POLL_SECONDS if slow else _POLL_SECONDS)
        return mailbox.collect(request.id)
