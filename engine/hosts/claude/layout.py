"""Where things are in Claude Code's folder, and what ctxtop's mod can do there."""

import re
import shlex
from pathlib import Path

from ...model.abilities import Abilities
from ...model.session import Header
from ...reading.reader import home_from

MOD = "ctxtop"
MOD_ID = f"{MOD}@skills-dir"
INSTALL_COMMAND = "ctxtop install claude-code"
ABILITIES: Abilities = frozenset({"store", "add", "compact", "replace", "ask", "tools"})
SUBAGENT_ABILITIES: Abilities = frozenset({"tools"})
_FIRST_WITH_MODS = (2, 1, 287)
SPILL_MARK = "<persisted-output>"
"""Opens a result whose text lies in the folder beside the log."""


def home() -> Path:
    return home_from("CLAUDE_CONFIG_DIR", "~/.claude")


def home_of(path: Path) -> Path | None:
    """None for a log that was copied out of Claude Code's folder."""
    log = parent_folder(path) or path
    return log.parent.parent.parent if log.parent.parent.name == "projects" else None


def parent_folder(path: Path) -> Path | None:
    """For a subagent's log, the folder that is named after its session."""
    folders = path.parents if path.name.startswith("agent-") else ()
    return next((folder.parent for folder in folders if folder.name == "subagents"), None)


def mod_folder(home: Path) -> Path:
    """Claude Code loads a plugin from here with no change to its settings."""
    return home / "skills" / MOD


def run_folder(home: Path) -> Path:
    return home / MOD / "run"


def by_hand(is_handoff: bool, header: Header) -> str:
    """How the user can reset a window without the mod."""
    if is_handoff:
        return "Type /clear in Claude Code and paste the handoff text."
    stopped = shlex.join(["claude", "-p", "--resume", header.parent if header.subagent else header.id, "/compact"])
    return f"Type /compact in Claude Code, or for a stopped session run in its folder: {stopped}"


def too_old(version: str) -> str:
    """Why this version of Claude Code cannot run the mod, or nothing."""
    found = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", version)
    if not found or tuple(map(int, found.groups())) >= _FIRST_WITH_MODS:
        return ""
    return f"Claude Code {found[0]} has no mods, which came in {'.'.join(map(str, _FIRST_WITH_MODS))}"
