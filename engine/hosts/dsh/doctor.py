"""Checking on the plugin: its files, its Python, the DSH processes that run it, and settings that have no effect."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...control.config_file import HOSTS_OWN_KEYS, ConfigFile
from ...control.host import Finding, Installer
from ...control.installing import are_copies, config_findings, python_finding, running_findings
from ...control.mailbox import PluginStatus
from ...model.errors import BadInput
from ...model.message import as_object
from ...reading.log import naming
from . import layout, patch_file
from .install import FILES, PATCH, PLUGIN, install, patches, read_patch, uninstall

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
    installed = layout.plugin_folder(home)
    if are_copies({installed / source.name: source for source in FILES}):
        yield Finding("ok", f"the plugin is installed in {home}")
    else:
        yield Finding("problem", f"{installed} is incomplete or from another version; run `ctxtop install` again")
    yield python_finding(row["python"], f"{__package__}.child", "ctxtop install")
    yield from config_findings(row["config"], config, "ctxtop install")
    for rival in (rival for rival in _RIVALS if any(rival in name for name in others)):
        yield Finding("note", f"{rival} is installed too; let only one of the two reset windows")


def _formats(name: str, status: PluginStatus) -> Iterator[Finding]:
    for version in {loaded.settings.get("format") for loaded in status.sessions.values()}:
        if isinstance(version, int) and version not in layout.WRITABLE_FORMATS:
            yield Finding("problem", f"{name}: {layout.why_not_writable(version)}")


class DshInstaller(Installer):
    """Two JavaScript files in DSH's home, and one row in its patch file."""

    takes_effect = "A running `dsh web` follows at once; `sdk` and `headless` need a restart."

    def __init__(self) -> None:
        self.home = layout.home()

    def is_installed(self) -> bool:
        with suppress(OSError, BadInput):
            if patch_file.our_config(read_patch(self.home) or ""):
                return True
        return (layout.plugin_folder(self.home) / PLUGIN.name).exists()

    def check(self) -> None:
        patches(self.home, Path())

    def install(self, config: Path) -> None:
        install(self.home, config)

    def uninstall(self) -> bool:
        return uninstall(self.home)

    def examine(self, config_file: ConfigFile) -> list[Finding]:
        misplaced = [key for key in HOSTS_OWN_KEYS if f": {key}: " in config_file.error]
        return [
            *_installation(self.home, config_file.path),
            *(Finding("note", f"{key} {_WHERE_KEYS_GO.format(patch=self.home / PATCH)}") for key in misplaced),
            *running_findings("DSH", layout.run_folder(self.home), _formats),
        ]
