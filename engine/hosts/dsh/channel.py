"""The operator's route to a DSH session: through the plugin if it is live, else under DSH's lock."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...control.channel import Channel, ChannelState
from ...control.mailbox import PROTOCOL, Loaded, Mailbox, PluginStatus, plugin_folder
from ...control.open_session import OpenSession
from ...control.request import PATIENCE_SECONDS, Request
from ...model.abilities import Abilities
from ...model.anchors import Anchor
from ...model.errors import Refused
from ...model.session import Session
from . import layout
from .policy import reported

_POLL_SECONDS = 0.005
_PATIENT_POLL_SECONDS = 0.1
_FLUSH_SECONDS = 1


def _anchor_of(session: Session, request: Request) -> Anchor | None:
    row = session.memory.receipts.get(request.id)
    later = (anchor for anchor in session.anchors if row is not None and anchor.start >= row)
    return next((anchor for anchor in later if anchor.trigger == "operator"), None)


class DshChannel(Channel):
    def __init__(self, opened: OpenSession) -> None:
        super().__init__(opened)
        self._header = opened.log.header
        self._homes = list(dict.fromkeys([*self._path.parents[3:4], layout.home()]))

    @property
    def _path(self) -> Path:
        return self.opened.log.path.absolute()

    def _owner(self) -> tuple[Mailbox, PluginStatus, Loaded] | None:
        """The running plugin that has this very log open; a copy of it has the same id."""
        for mailbox in (mailbox for home in self._homes for mailbox in Mailbox.all_in(home)):
            status = mailbox.status()
            loaded = status.sessions.get(self._header.id) if status else None
            if status and loaded and Path(loaded.log).resolve() == self._path.resolve():
                return mailbox, status, loaded
        return None

    def state(self, live: bool) -> ChannelState:
        if owner := self._owner():
            mailbox, status, loaded = owner
            queued = [(each.id, each.label) for each in mailbox.queued(self._header.id) if each.action != "flush"]
            if status.protocol != PROTOCOL:
                detail = "The running plugin is another version. Run `ctxtop install` and restart DSH."
                return ChannelState("plugin outdated", detail=detail, alarming=True)
            if status.problem:
                detail = f"ctxtop's helper is down ({status.problem}), so DSH compacts by itself. See `ctxtop doctor`."
                return ChannelState("helper down", False, detail, status.problem != "starting", queued=queued)
            return ChannelState(
                "control ready",
                True,
                reported=reported(loaded.policy, self.opened.log.session),
                queued=queued,
                tool_names=loaded.tool_names,
            )
        if not live:
            return ChannelState("offline", detail="No DSH has it open. A handoff is appended under DSH's own lock.")
        if any((plugin_folder(home) / "plugin.mjs").exists() for home in self._homes):
            detail = "This DSH started before the plugin was installed. Restart it; only `dsh web` loads it at once."
            return ChannelState("restart DSH", detail=detail)
        detail = "DSH runs this session without the plugin. Run `ctxtop install`, then restart DSH (not `dsh web`)."
        return ChannelState("no plugin", detail=detail)

    def _mailbox(self, opened: OpenSession) -> Mailbox | None:
        """None for a stopped session."""
        owner, live = self._owner(), opened.is_live()
        if not owner and not live:
            return None
        state = self.state(live)
        if not owner or not state.ready:
            raise Refused(state.detail)
        if problems := opened.log.session.problems:
            raise Refused(f"the log is damaged ({problems[0]}), so it is only read")
        return owner[0]

    def check(self, needs: Abilities) -> None:
        from . import stopped

        opened = self.opened
        mailbox = self._mailbox(opened)
        if mailbox is None:
            return stopped.check(opened.refresh(), needs)
        # The file lags the live session. What is still missing after a second is simply not shadowed.
        flush = Request("flush", "flush", session=self._header.id, deadline=time.time() + _FLUSH_SECONDS)
        self._post(mailbox, flush)
        while mailbox.stage(flush.id) in ("queued", "taken") and not flush.expired:
            time.sleep(_POLL_SECONDS)
        mailbox.withdraw(flush.id)
        mailbox.collect(flush.id)
        opened.refresh()

    @staticmethod
    def _post(mailbox: Mailbox, request: Request) -> None:
        try:
            mailbox.post(request)
        except OSError as error:
            raise Refused(f"the request could not be queued: {error.strerror}") from None

    def withdraw(self, request_id: str) -> bool:
        owner = self._owner()
        return owner is not None and owner[0].withdraw(request_id)

    def send(self, request: Request, queued: Callable[[], None], cancel: threading.Event) -> Anchor | None:
        from . import stopped

        opened = self.opened
        mailbox, error = self._mailbox(opened), ""
        if mailbox is None:
            stopped.carry_out(opened, request)
        else:
            self._post(mailbox, request)
            error = self._wait(mailbox, request, queued, cancel)
        session = opened.refresh().session
        # The host finishes a compaction of its own even if our child died meanwhile.
        while mailbox and (anchor := _anchor_of(session, request)) and anchor.status == "open" and mailbox.status():
            if time.time() > request.deadline + PATIENCE_SECONDS:
                break
            time.sleep(_PATIENT_POLL_SECONDS)
            session = opened.refresh().session
        anchor = _anchor_of(session, request) if request.action == "reset" else None
        if anchor.status == "ok" if anchor else request.action != "reset" and request.id in session.memory.receipts:
            return anchor
        raise Refused((anchor and anchor.error) or error or "DSH stopped before carrying it out")

    def _wait(self, mailbox: Mailbox, request: Request, queued: Callable[[], None], cancel: threading.Event) -> str:
        started, told = time.monotonic(), False
        while (stage := mailbox.stage(request.id)) != "done":
            status = mailbox.status()
            if status is None or self._header.id not in status.sessions:
                mailbox.withdraw(request.id)
                return "DSH closed the session before carrying it out"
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
