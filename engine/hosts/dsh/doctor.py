"""Checking on the plugin: its files, its Python, the DSH processes that run it, and settings that have no effect."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...control.config_file import HOSTS_OWN_KEYS, ConfigFile
from ...control.host import Finding, Installer
from ...control.mailbox import PROTOCOL, Mailbox
from ...model.errors import BadInput
from ...model.message import as_object
from ...reading.log import naming
from . import layout, patch_file
from .install import PATCH, PLUGIN, install, read_patch, uninstall

_RIVALS = ("dsh-context-continuum", "dsh-notes-context", "dsh-context-window")
_WHERE_KEYS_GO = (
    "belongs in the config of DSH's row compaction-basic. For `sdk` and `headless`, set it in {patch}. "
    "Under `dsh web` that has no effect, because each preset has its own copy of the row: edit the preset in the app"
)


def _profile_plugins(home: Path) -> Iterator[str]:
    """`dsh plugin add` lists a plugin in a profile's own files."""
    for profile in home.glob("profiles/*"):
        with suppress(OSError, ValueError):
            manifest = as_object(json.loads((profile / "package.json").read_bytes()))
            yield json.dumps(as_object(as_object(manifest.get("dsh")).get("profile")).get("bundles"))
        with suppress(OSError, BadInput):
            yield from patch_file.plugin_names(read_patch(profile) or "")


def _python_finding(python: str) -> Finding:
    probe = f"import {__package__}.child, {Mailbox.__module__} as mailbox; print(mailbox.PROTOCOL)"
    try:
        ran = subprocess.run([python, "-P", "-c", probe], capture_output=True, text=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finding("problem", f"the plugin's Python does not start ({error}); run `ctxtop install` again")
    if ran.stdout.strip() != str(PROTOCOL):
        return Finding("problem", f"{python} has no ctxtop, or another version; run `ctxtop install` again")
    return Finding("ok", f"the plugin's Python works: {python}")


def _installation(home: Path, config: Path) -> Iterator[Finding]:
    try:
        with naming(home / PATCH):
            text = read_patch(home) or ""
            row, others = patch_file.our_config(text), [*patch_file.plugin_names(text), *_profile_plugins(home)]
    except BadInput as error:
        yield Finding("problem", str(error))
        return
    if row is None:
        yield Finding("problem", f"the plugin is not installed in {home}; run `ctxtop install`")
        return
    if patch_file.is_disabled(text):
        yield Finding("problem", f"the plugin's row in {home / PATCH} has `disabled: true`, so DSH does not load it")
    installed = layout.plugin_folder(home) / PLUGIN.name
    if installed.is_file() and installed.read_bytes() == PLUGIN.read_bytes():
        yield Finding("ok", f"the plugin is installed in {home}")
    else:
        yield Finding("problem", f"{installed} is missing or from another version; run `ctxtop install` again")
    yield _python_finding(row["python"])
    if Path(row["config"]) != config:
        yield Finding("problem", f"the plugin reads {row['config']}, not {config}; run `ctxtop install` again")
    for rival in (rival for rival in _RIVALS if any(rival in name for name in others)):
        yield Finding("note", f"{rival} is installed too; let only one of the two reset windows")


def _running(home: Path) -> Iterator[Finding]:
    for mailbox in Mailbox.all_in(layout.run_folder(home)):
        if status := mailbox.status():
            name = f"DSH (pid {mailbox.pid})"
            if status.problem or status.protocol != PROTOCOL:
                yield Finding("problem", f"{name} compacts by itself: {status.problem or 'its plugin is outdated'}")
            else:
                yield Finding("ok", f"{name} runs the plugin, with {len(status.sessions)} sessions open")
            for version in {loaded.settings.get("format") for loaded in status.sessions.values()}:
                if isinstance(version, int) and version not in layout.WRITABLE_FORMATS:
                    yield Finding("problem", f"{name}: {layout.why_not_writable(version)}")
            renamed = {tool: alias for loaded in status.sessions.values() for tool, alias in loaded.tool_names.items()}
            for tool, alias in renamed.items():
                yield Finding("note", f"in {name} another plugin has a tool called {tool}; ours is {alias}")


class DshInstaller(Installer):
    """One JavaScript file in DSH's home, and one row in its patch file."""

    takes_effect = "A running `dsh web` follows at once; `sdk` and `headless` need a restart."

    def __init__(self) -> None:
        self.home = layout.home()

    def install(self, config: Path) -> None:
        install(self.home, config)

    def uninstall(self) -> bool:
        return uninstall(self.home)

    def examine(self, config_file: ConfigFile) -> list[Finding]:
        misplaced = [key for key in HOSTS_OWN_KEYS if f": {key}: " in config_file.error]
        return [
            *_installation(self.home, config_file.path),
            *(Finding("note", f"{key} {_WHERE_KEYS_GO.format(patch=self.home / PATCH)}") for key in misplaced),
            *(list(_running(self.home)) or [Finding("note", "no running DSH has the plugin loaded")]),
        ]
