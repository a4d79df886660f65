"""What ctxtop can do with DSH."""

from ...control.channel import Channel
from ...control.host import Host, Installer
from ...control.open_session import OpenSession
from ...model.abilities import Ability
from ...model.session import Header
from .layout import ABILITIES
from .reader import DshReader


class Dsh(Host):
    """Everything: through our plugin while it runs, and under its own lock once it has stopped."""

    reader = DshReader()
    abilities = ABILITIES

    def channel(self, opened: OpenSession) -> Channel:
        from .channel import DshChannel

        return DshChannel(opened)

    def installer(self) -> Installer:
        from .install import DshInstaller

        return DshInstaller()

    def instead(self, ability: Ability, header: Header) -> str:
        return "Start a new session with the handoff text." if ability == "replace" else "Type /compact in DSH."
