"""What ctxtop can do with Codex."""

from ...control.channel import Channel
from ...control.host import Host, Installer
from ...control.open_session import OpenSession
from ...model.abilities import Ability
from ...model.session import Header
from .layout import ABILITIES
from .reader import CodexReader


class Codex(Host):
    """It takes our text and tools through a plugin, and a handoff once it has closed the thread."""

    reader = CodexReader()
    abilities = ABILITIES

    def channel(self, opened: OpenSession) -> Channel:
        from .channel import CodexChannel

        return CodexChannel(opened)

    def installer(self) -> Installer:
        from .install import CodexInstaller

        return CodexInstaller()

    def instead(self, ability: Ability, header: Header) -> str:
        return "Type /new in Codex and paste the handoff text." if ability == "replace" else "Type /compact in Codex."
