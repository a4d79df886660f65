"""What ctxtop can do with Claude Code."""

from ...control.channel import Channel
from ...control.host import Host, Installer
from ...control.open_session import OpenSession
from ...model.abilities import Abilities, Ability
from ...model.session import Header
from .layout import ABILITIES, SUBAGENT_ABILITIES, by_hand
from .reader import ClaudeReader


class ClaudeCode(Host):
    """All but editing a result, through our mod."""

    reader = ClaudeReader()
    abilities = ABILITIES

    def abilities_in(self, header: Header) -> Abilities:
        return SUBAGENT_ABILITIES if header.subagent else ABILITIES

    def channel(self, opened: OpenSession) -> Channel:
        from .channel import ClaudeChannel

        return ClaudeChannel(opened)

    def installer(self) -> Installer:
        from .install import ClaudeInstaller

        return ClaudeInstaller()

    def instead(self, ability: Ability, header: Header) -> str:
        return by_hand(ability == "replace", header)
