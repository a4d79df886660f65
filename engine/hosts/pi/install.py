"""Putting the extension into the agent folder of pi or omp, taking it out, and checking on it."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...control.config_file import ConfigFile
from ...control.host import Finding, Installer
from ...control.installing import LINK, are_copies, config_findings, python_finding, remove_mailboxes, running_findings
from ...control.mailbox import PluginStatus
from ...model.message import as_text
from ...reading.log import naming
from ...storage.private import private_dir, write_private
from . import policy, settings
from .reader import PiReader, extension_folder, run_folder

_HERE = Path(__file__).parent
_SETTINGS = "settings.json"
_SOURCES = {
    LINK.name: LINK,
    **{name: _HERE / name for name in ("primitives.mjs", "agent.mjs", "extension.mjs")},
    "index.js": _HERE / "index.mjs",
}
"""By the name that each is installed under. The host finds the last, so it is written last and removed first."""


def _age(name: str, status: PluginStatus) -> Iterator[Finding]:
    reasons = {policy.too_old(loaded.settings) for loaded in status.sessions.values()}
    return (Finding("problem", f"{name}: {reason}") for reason in reasons if reason)


class ExtensionInstaller(Installer):
    """One folder among the host's extensions. None of its settings change."""

    def __init__(self, reader: PiReader) -> None:
        self.home, self._reader = reader.agent_folder().absolute(), reader
        self._folder, self._command = extension_folder(self.home), f"ctxtop install {reader.name}"
        self.takes_effect = f"If {reader.title} is running, {reader.reloading}."

    def is_installed(self) -> bool:
        return any((self._folder / name).exists() for name in _SOURCES)

    def install(self, config: Path) -> None:
        given = {"python": sys.executable, "config": str(config), "run": str(run_folder(self.home))}
        with naming(self._folder):
            private_dir(self.home)
            write_private(private_dir(self._folder) / _SETTINGS, json.dumps(given).encode())
            for name, source in _SOURCES.items():
                write_private(self._folder / name, source.read_bytes())

    def uninstall(self) -> bool:
        installed = self.is_installed()
        with naming(self._folder):
            for name in (*reversed(_SOURCES), _SETTINGS):
                (self._folder / name).unlink(missing_ok=True)
            remove_mailboxes(run_folder(self.home))
        with suppress(OSError):  # one that holds something of the user's stays
            self._folder.rmdir()
            self._folder.parent.rmdir()
        return installed

    def examine(self, config_file: ConfigFile) -> list[Finding]:
        given, again = settings.read(self._folder / _SETTINGS), f"run `{self._command}` again"
        if not are_copies({self._folder / name: source for name, source in _SOURCES.items()}) or not given:
            return [Finding("problem", f"{self._folder} is incomplete or from another version; {again}")]
        findings = [
            Finding("ok", f"the plugin is installed in {self.home}"),
            python_finding(as_text(given.get("python")), f"{__package__}.child", self._command),
            *config_findings(as_text(given.get("config")), config_file.path, self._command),
        ]
        if Path(as_text(given.get("run"))).resolve() != run_folder(self.home).resolve():
            findings.append(Finding("problem", f"{self.home} was moved or copied since the install; {again}"))
        return [*findings, *running_findings(self._reader.title, run_folder(self.home), _age)]
