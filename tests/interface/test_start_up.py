"""A command loads only what it needs, since most of its time is Python importing."""

import subprocess
import sys
from importlib import import_module
from pkgutil import iter_modules

import platformdirs
import pytest

from ctxtop.engine.storage.folders import own_folder
from ctxtop.tui import commands
from ctxtop.tui.cli import cli
from support.other_logs import ClaudeLog

SLOW = {
    "platformdirs",
    "difflib",
    "dataclasses",
    "tempfile",
    "subprocess",
    "pickle",
    "shutil",
    "numpy",
    "regex",
    "genai_prices",
    "psutil",
}
OURS = {
    *("tui.commands.control", "tui.commands.listing", "tui.commands.search", "tui.commands.app"),
    *("engine.recall.loops", "engine.recall.prose", "engine.recall.shell", "engine.control.operator"),
    *("engine.control.tools", "engine.hosts.codex.rows", "engine.hosts.dsh.rows", "engine.hosts.pi.rows"),
}


@pytest.mark.parametrize("command", [["status"], ["status", "--line"], ["breakdown"]])
def test_a_quick_command_leaves_the_slow_modules_alone(home, command):
    made = ClaudeLog()
    made.user("Tidy the garden")
    made.reply("It is tidy.")
    arguments = [*command, str(made.write(home))]
    script = f"import sys, ctxtop.tui.cli as c; c.cli({arguments!r}, standalone_mode=False); print(*sys.modules)"
    for _ in ("fills the cache", "counts"):
        loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "ctxtop.engine.hosts.claude.translate" in loaded
    assert loaded & (SLOW | {f"ctxtop.{name}" for name in OURS}) == set()


def test_every_command_that_a_module_has_can_be_run():
    modules = [import_module(f"{commands.__name__}.{each.name}") for each in iter_modules(commands.__path__)]
    declared = {command.name: command for module in modules for command in getattr(module, "COMMANDS", ())}
    assert {name: cli.get_command(None, name) for name in cli.list_commands(None)} == declared


@pytest.mark.parametrize("kind", ["cache", "config", "data"])
@pytest.mark.parametrize("named", [None, "", " ", "relative", "/else/where/"])
def test_our_folders_are_where_platformdirs_puts_them(monkeypatch, kind, named):
    monkeypatch.delenv(variable := f"XDG_{kind.upper()}_HOME", raising=False)
    if named is not None:
        monkeypatch.setenv(variable, named)
    assert own_folder(kind) == getattr(platformdirs, f"user_{kind}_path")("ctxtop", appauthor=False)
