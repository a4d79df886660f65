"""The files of the plugin: one MCP server, and the hooks that let it add to a request."""

import json
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from ...control.tool_definitions import definitions
from ...model.config import Config
from ...model.message import Json
from ...storage.private import write_private
from ...strategies.choice import guides
from .layout import ABILITIES, HOOK_TOKENS, HOOK_TOOL, PLUGIN, tools_file

HOOKS, SERVERS = f"{PLUGIN}/hooks/hooks.json", f"{PLUGIN}/.mcp.json"
_PATIENCE_SECONDS = 1
"""For each thing that Codex waits for, because two can come one after the other. It takes only whole seconds."""
_COMPACTED_SECONDS = 2
"""The hook after a compaction has the most to do. It takes over one only while Python is seen to run."""
_WATCHDOG = ["/bin/sh", "-c", '(sleep 0.9; kill -ALRM $$) >/dev/null 2>&1 & exec "$@"', "sh"]
"""Ends a Python that has not got as far as ignoring the alarm."""
_FOLDER_VARIABLES = ["XDG_DATA_HOME", "XDG_CACHE_HOME", "TIKTOKEN_CACHE_DIR", "LOCALAPPDATA"]
"""Codex gives a server almost none of its environment unless asked."""


def hooks_each_step(config: Config) -> bool:
    """Only notices need to ride on every step."""
    return config.notice_enabled and guides(config, None, ABILITIES)


def publish_tools(home: Path, config: Config) -> list[Json]:
    """Our tools as MCP lists them. They are kept in a file too, from which a starting server answers at once."""
    reading = [tool["name"] for tool in definitions(config, False)]
    listed = [
        {
            "name": tool["name"],
            "description": tool["description"],
            "inputSchema": tool["parameters"],
            "annotations": {"readOnlyHint": tool["name"] in reading, "destructiveHint": False, "openWorldHint": False},
        }
        for tool in definitions(config, False, guides(config, None, ABILITIES))
    ]
    with suppress(OSError):
        write_private(tools_file(home), json.dumps(listed).encode())
    return listed


def _arguments(module: str, home: Path, config: Path) -> list[str]:
    return ["-P", "-m", f"{__package__}.{module}", str(home), str(config)]


def _hooks(python: str, home: Path, config: Path, each_step: bool) -> Json:
    def started(matcher: str, seconds: int) -> Json:
        """In a process of its own, because Codex never restarts a server that has died."""
        words = [python, *_arguments("session_start", home, config), str(seconds)]
        guard = _WATCHDOG if seconds > _PATIENCE_SECONDS else []
        command = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join([*guard, *words])
        hook = {"type": "command", "command": command, "timeout": seconds, "additionalContextLimit": 0}
        return {"matcher": matcher, "hooks": [hook]}

    def served(adds: bool = True, **more: str) -> list[Json]:
        given = {"event": "${hook_event_name}", "log": "${transcript_path}", **more}
        call = {"type": "mcp_tool", "server": PLUGIN, "tool": HOOK_TOOL, "input": given}
        return [
            {
                "hooks": [
                    call | {"timeout": _PATIENCE_SECONDS} | ({"additionalContextLimit": HOOK_TOKENS} if adds else {})
                ]
            }
        ]

    hooks = {
        "SessionStart": [started("compact", _COMPACTED_SECONDS), started("resume|fork", _PATIENCE_SECONDS)],
        "UserPromptSubmit": served(prompt="${prompt}"),
        "PermissionRequest": served(adds=False),
    }
    return hooks | ({"PostToolUse": served()} if each_step else {})


def files(python: str, home: Path, config: Path, each_step: bool) -> dict[str, Json]:
    """By their paths within the marketplace."""
    about = "Keeps ctxtop's pins and notes in the context, and lets the model read what a compaction hid."
    listed = {"name": PLUGIN, "source": {"source": "local", "path": f"./{PLUGIN}"}}
    server = {
        "command": python,
        "args": _arguments("mcp", home, config),
        "env_vars": _FOLDER_VARIABLES,
        "startup_timeout_sec": _PATIENCE_SECONDS,
    }
    return {
        ".agents/plugins/marketplace.json": {"name": PLUGIN, "plugins": [listed]},
        f"{PLUGIN}/.codex-plugin/plugin.json": {"name": PLUGIN, "version": "1.0.0", "description": about},
        HOOKS: {"hooks": _hooks(python, home, config, each_step)},
        SERVERS: {"mcpServers": {PLUGIN: server}},
    }
