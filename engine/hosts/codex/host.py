"""What ctxtop can do with Codex."""

from ...control.channel import Channel
from ...control.host import Host
from ...control.open_session import OpenSession
from ...model.abilities import Ability
from ...model.session import Header
from .reader import CodexReader


class Codex(Host):
    """It can be asked for its own compaction."""

    reader = CodexReader()
    abilities = frozenset({"compact"})

    def channel(self, opened: OpenSession) -> Channel:
        from .channel import CodexChannel

        return CodexChannel(opened)

    def instead(self, ability: Ability, header: Header) -> str:
        return "Type /new in Codex and paste the handoff text." if ability == "replace" else "Type /compact in Codex."
