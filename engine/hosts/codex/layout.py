"""What ctxtop keeps in a Codex home, the names under which Codex knows the plugin, and a hook's answer."""

import json
from pathlib import Path

from ...model.abilities import Abilities

ABILITIES: Abilities = frozenset({"store", "add", "compact", "restart", "tools"})
PLUGIN = "ctxtop"
"""Also the name of its marketplace and of its MCP server."""
PLUGIN_ID = f"{PLUGIN}@{PLUGIN}"
INSTALL = "ctxtop install codex"
HOOK_TOOL = "hook"
"""The tool of our MCP server that hooks call. It is not listed, so the model never sees it."""
HOOK_TOKENS = 10_000
"""The most that such a hook may add. Codex counts four bytes as a token, and cuts the middle out of more."""
TOOL_NAMES = {tool: f"mcp__{PLUGIN}__{tool}" for tool in ("context_read", "context_history", "context_anchors")}


def folder(home: Path) -> Path:
    return home / "ctxtop"


def marketplace(home: Path) -> Path:
    """The plugin's source, from which Codex takes its own copy."""
    return folder(home) / "marketplace"


def run_folder(home: Path) -> Path:
    return folder(home) / "run"


def tools_file(home: Path) -> Path:
    return folder(home) / "tools.json"


def hashes_file(home: Path) -> Path:
    return folder(home) / "hook-hashes.json"


def unsent_checkpoint(home: Path, thread: str) -> Path:
    """It is there only while a handoff is under way, or after one was cut short."""
    return folder(home) / f"handoff-{thread}.md"


def hook_output(event: str, text: str) -> str:
    """What a hook answers."""
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}} if text else {})
