"""What ctxtop can do with DSH."""

from ...control.channel import Channel
from ...control.host import Host, Installer
from ...control.open_session import OpenSession
from ...model.abilities import Abilities, Ability
from ...model.session import Header
from .layout import ABILITIES, abilities_of
from .reader import DshReader


class Dsh(Host):
    """Everything: through our plugin while it runs, and under its own lock once it has stopped."""

    reader = DshReader()
    abilities = ABILITIES
    hands_off_by_hand = False

    def abilities_in(self, header: Header) -> Abilities:
        """A damaged header names no format; what is wrong with it is said when something is asked for."""
        return self.abilities if header.format is None else abilities_of(header.format)

    def channel(self, opened: OpenSession) -> Channel:
        from .channel import DshChannel

        return DshChannel(opened)

    def installer(self) -> Installer:
        from .doctor import DshInstaller

        return DshInstaller()

    def instead(self, ability: Ability, header: Header) -> str:
        return "Start a new session with the handoff text." if ability == "replace" else "Type /compact in DSH."
