"""What ctxtop can do with Claude Code."""

import shlex

from ...control.host import Host
from ...model.abilities import Ability
from ...model.session import Header
from .reader import ClaudeReader


class ClaudeCode(Host):
    """Its sessions are only read."""

    reader = ClaudeReader()

    def instead(self, ability: Ability, header: Header) -> str:
        if ability == "replace":
            return "Type /clear in Claude Code and paste the handoff text."
        stopped = shlex.join(["claude", "-p", "--resume", header.parent if header.subagent else header.id, "/compact"])
        return f"Type /compact in Claude Code, or for a stopped session run in its folder: {stopped}"
