"""The files of the plugin: one MCP server, and the hooks that let it add to a request."""

import shlex
import subprocess
import sys
from pathlib import Path

from ...model.config import Config
from ...model.message import Json
from ...strategies.choice import guides
from .layout import ABILITIES, HOOK_TOKENS, HOOK_TOOL, PLUGIN

HOOKS, SERVERS = f"{PLUGIN}/hooks/hooks.json", f"{PLUGIN}/.mcp.json"
_PATIENCE_SECONDS = 2
_FOLDER_VARIABLES = ["XDG_DATA_HOME", "XDG_CACHE_HOME", "TIKTOKEN_CACHE_DIR", "LOCALAPPDATA"]
"""Codex gives a server almost none of its environment unless asked."""


def hooks_each_step(config: Config) -> bool:
    """Only notices need to ride on every step."""
    return config.notice_enabled and guides(config, None, ABILITIES)


def _arguments(module: str, home: Path, config: Path) -> list[str]:
    return ["-P", "-m", f"{__package__}.{module}", str(home), str(config)]


def _hooks(python: str, home: Path, config: Path, each_step: bool) -> Json:
    # A process of its own, because Codex never restarts a server that has died.
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    command = {"type": "command", "command": join([python, *_arguments("session_start", home, config)])}
    given = {"event": "${hook_event_name}", "log": "${transcript_path}"}

    def served(**more: str) -> list[Json]:
        call = {"type": "mcp_tool", "server": PLUGIN, "tool": HOOK_TOOL, "input": given | more}
        return [{"hooks": [call | {"timeout": _PATIENCE_SECONDS, "additionalContextLimit": HOOK_TOKENS}]}]

    whole = command | {"timeout": _PATIENCE_SECONDS, "additionalContextLimit": 0}
    hooks = {
        "SessionStart": [{"matcher": "compact|resume|fork", "hooks": [whole]}],
        "UserPromptSubmit": served(prompt="${prompt}"),
    }
    return hooks | ({"PostToolUse": served()} if each_step else {})


def files(python: str, home: Path, config: Path, each_step: bool) -> dict[str, Json]:
    """By their paths within the marketplace."""
    about = "Keeps ctxtop's pins and notes in the context, and lets the model read what a compaction hid."
    listed = {"name": PLUGIN, "source": {"source": "local", "path": f"./{PLUGIN}"}}
    server = {
        "command": python,
        "args": _arguments("server", home, config),
        "env_vars": _FOLDER_VARIABLES,
        "startup_timeout_sec": _PATIENCE_SECONDS,
    }
    return {
        ".agents/plugins/marketplace.json": {"name": PLUGIN, "plugins": [listed]},
        f"{PLUGIN}/.codex-plugin/plugin.json": {"name": PLUGIN, "version": "1.0.0", "description": about},
        HOOKS: {"hooks": _hooks(python, home, config, each_step)},
        SERVERS: {"mcpServers": {PLUGIN: server}},
    }
