"""Putting the mod into Claude Code's folder, taking it out, and checking on it."""

import json
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...control.config_file import ConfigFile
from ...control.host import Finding, Installer
from ...control.installing import config_findings, python_finding, remove_mailboxes, running_findings
from ...model.errors import Refused
from ...model.message import as_text
from ...reading.log import naming
from ...storage.private import private_dir, write_private
from ...storage.scan import BAD_ROW, parse_object
from . import layout
from .settings import Settings

MOD = Path(__file__).with_name("mod.mjs")
_SETUP = "ctxtop.json"
_MANIFEST = {
    "name": layout.MOD,
    "version": "1.0.0",
    "description": "Lets ctxtop pin, bring back and hand off, and gives the model tools to read what was compacted.",
}
_TAIL_BYTES = 200_000


def _last_version(home: Path) -> str:
    """Of the Claude Code that last wrote a log. No program is run to ask."""
    with suppress(OSError, ValueError, IndexError):
        newest = max(home.glob("projects/*/*.jsonl"), key=lambda path: path.stat().st_mtime)
        with newest.open("rb") as file:
            file.seek(max(0, newest.stat().st_size - _TAIL_BYTES))
            return re.findall(rb'"version": ?"([\d.]+)"', file.read())[-1].decode()
    return ""


class ClaudeInstaller(Installer):
    """One plugin folder. Claude Code's settings are not touched."""

    takes_effect = "Claude Code follows at its next start; in a running one, type /reload-plugins."

    def __init__(self) -> None:
        self.home = layout.home().absolute()
        self._folder = layout.mod_folder(self.home)

    def is_installed(self) -> bool:
        return (self._folder / _SETUP).exists()

    def check(self) -> None:
        with naming(self._folder):
            if self._folder.exists() and not self.is_installed() and any(self._folder.iterdir()):
                raise Refused(f"{self._folder} is not ctxtop's mod; move it away first")

    def install(self, config: Path) -> None:
        self.check()
        run = layout.run_folder(self.home)
        files = {
            _SETUP: json.dumps({"python": sys.executable, "config": str(config), "run": str(run)}).encode(),
            f"hooks/{MOD.name}": MOD.read_bytes(),
            "hooks/hooks.json": json.dumps({"modules": [f"./{MOD.name}"]}).encode(),
            ".claude-plugin/plugin.json": json.dumps(_MANIFEST).encode(),
        }
        with naming(self._folder):
            private_dir(private_dir(private_dir(self.home) / run.parent.name) / run.name)
            for name, content in files.items():
                path = private_dir(self._folder) / name
                write_private(private_dir(path.parent) / path.name, content)
        self.next_step = " ".join(f"But {obstacle}." for obstacle in self._obstacles())

    def uninstall(self) -> bool:
        installed = self.is_installed()
        with naming(self._folder):
            if installed:
                shutil.rmtree(self._folder)
            remove_mailboxes(layout.run_folder(self.home))
        return installed

    def _obstacles(self) -> Iterator[str]:
        if why := layout.too_old(_last_version(self.home)):
            yield f"{why}; its sessions are only read until it is updated"
        if key := Settings(self.home, "").stops_mods():
            yield f"{key} in {self.home / 'settings.json'} keeps Claude Code from running the mod"

    def _installation(self, config: Path) -> Iterator[Finding]:
        command = layout.INSTALL_COMMAND
        try:
            setup = parse_object((self._folder / _SETUP).read_bytes())
            is_current = (self._folder / "hooks" / MOD.name).read_bytes() == MOD.read_bytes()
        except (OSError, *BAD_ROW):
            yield Finding("problem", f"the mod in {self._folder} is damaged; run `{command}` again")
            return
        if is_current:
            yield Finding("ok", f"the mod is installed in {self._folder}")
        else:
            yield Finding("problem", f"the mod in {self._folder} is from another version; run `{command}` again")
        yield python_finding(as_text(setup.get("python")), f"{__package__}.child", command)
        yield from config_findings(as_text(setup.get("config")), config, command)

    def examine(self, config_file: ConfigFile) -> list[Finding]:
        return [
            *self._installation(config_file.path),
            *(Finding("problem", obstacle) for obstacle in self._obstacles()),
            *running_findings("Claude Code", layout.run_folder(self.home)),
        ]
