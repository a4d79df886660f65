"""The operator's route to a DSH session: through the plugin if it is live, else under DSH's lock."""

import sys
from pathlib import Path

from ...control.channel import ChannelState
from ...control.mailbox import Loaded, Mailbox
from ...control.pipe_channel import PipeChannel
from ...control.request import Request
from ...meter.gauge import Reported
from ...model.abilities import Abilities
from . import layout
from .policy import reported


class DshChannel(PipeChannel):
    """Looks for the plugin in the home that the log lies in, and in the user's own."""

    def _homes(self) -> list[Path]:
        return layout.homes_of([self.opened.log.path])

    def mailboxes(self) -> list[Mailbox]:
        return [mailbox for home in self._homes() for mailbox in Mailbox.all_in(layout.run_folder(home))]

    def unsupported(self) -> ChannelState | None:
        version = self.opened.log.header.format
        if version is None or version in layout.WRITABLE_FORMATS:
            return None
        return ChannelState("read-only", detail=f"{layout.why_not_writable(version)}.")

    def reported(self, loaded: Loaded) -> Reported:
        return reported(loaded.settings, self.opened.log.session)

    def state_without_pipe(self, live: bool) -> ChannelState:
        if not live:
            windows = sys.platform == "win32"
            how = "On Windows it is then only read" if windows else "A handoff is appended under DSH's own lock"
            return ChannelState("offline", detail=f"No DSH has it open. {how}.")
        if any((layout.plugin_folder(home) / "plugin.mjs").exists() for home in self._homes()):
            detail = (
                "This DSH has not loaded the plugin. Restart it if it is older than the install; see `ctxtop doctor`."
            )
            return ChannelState("restart DSH", detail=detail)
        detail = "DSH runs this session without the plugin. Run `ctxtop install`, then restart DSH (not `dsh web`)."
        return ChannelState("no plugin", detail=detail)

    def check_stopped(self, needs: Abilities) -> None:
        from . import stopped

        stopped.check(self.opened.refresh(), needs)

    def carry_out_stopped(self, request: Request) -> None:
        from . import stopped

        stopped.carry_out(self.opened, request)
