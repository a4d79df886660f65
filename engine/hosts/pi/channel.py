"""The operator's route to a session of pi or omp. Only the running host writes to its log."""

from ...control.channel import ChannelState
from ...control.mailbox import Loaded, Mailbox
from ...control.open_session import OpenSession
from ...control.pipe_channel import PipeChannel
from ...control.request import Request
from ...meter.gauge import Reported
from ...strategies.choice import STRATEGIES
from . import policy
from .reader import PiReader, extension_folder, run_folder


class ExtensionChannel(PipeChannel):
    """Looks for the extension in the agent folder that the log lies in, and in the user's own."""

    def __init__(self, opened: OpenSession, reader: PiReader) -> None:
        super().__init__(opened)
        self._reader, self.install_command = reader, f"ctxtop install {reader.name}"
        self._folders = reader.agent_folders([opened.log.path])

    def mailboxes(self) -> list[Mailbox]:
        return [mailbox for folder in self._folders for mailbox in Mailbox.all_in(run_folder(folder))]

    def unsupported(self) -> ChannelState | None:
        owner = self._owner()
        reason = owner and policy.too_old(owner.loaded.settings)
        return ChannelState("read-only", detail=f"ctxtop only reads it: {reason}.") if reason else None

    def reported(self, loaded: Loaded) -> Reported:
        return policy.reported(loaded.settings, self._reader, self.opened.log.path, self.opened.log.header)

    def state_without_pipe(self, live: bool) -> ChannelState:
        title, reload = self.title, self._reader.reloading
        if not any(extension_folder(folder).is_dir() for folder in self._folders):
            detail = f"{title} does not have ctxtop's extension. Run `{self.install_command}`, then {reload}."
            return ChannelState("no plugin", detail=detail)
        detail = f"No {title} with the extension has this session open. Resume it or, if it is running, {reload}."
        return ChannelState("read-only", detail=detail)

    def delay(self, request: Request) -> str:
        if request.action != "reset" or policy.resets_mid_turn(self._reader.name, STRATEGIES[request.strategy]):
            return ""
        return f"at the end of the turn, which {self.title} would abort for it" * self.opened.log.session.working
