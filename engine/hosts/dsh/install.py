"""Putting the plugin into a DSH home, taking it out, and checking on it."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ...control.config_file import ConfigFile
from ...control.host import Finding, Installer
from ...control.mailbox import PROTOCOL, Mailbox, plugin_folder
from ...model.errors import BadInput, Refused
from ...reading.log import naming
from ...storage.private import private_dir, rewrite, write_private
from ...strategies.choice import choose
from . import layout, patch_file

PATCH = "cordis.patch.yml"
_PLUGIN = Path(__file__).with_name("plugin.mjs")
_RIVALS = ("dsh-context-continuum", "dsh-notes-context", "dsh-context-window")


def is_disposable(prefix: Path) -> bool:
    """`uvx` and `pipx run` build their environments inside a cache, and delete them in time."""
    in_tagged_cache = any((parent / "CACHEDIR.TAG").exists() for parent in prefix.parents[:3])
    parts = [part.lower() for part in prefix.parts]
    return in_tagged_cache or ("pipx" in parts and bool({".cache", "cache", "caches"} & set(parts)))


def _read_patch(home: Path) -> str | None:
    try:
        return (home / PATCH).read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise BadInput("not UTF-8, so DSH cannot read it either") from None


def install(home: Path, config: Path) -> None:
    if is_disposable(Path(sys.prefix)):
        raise Refused(
            "this Python belongs to `uvx` or `pipx run` and will be deleted, so DSH cannot rely on it. "
            "Install ctxtop for good (`uv tool install` or `pipx install`), then run `ctxtop install` again"
        )
    with naming(home / PATCH):
        before = _read_patch(home)
        after = patch_file.with_row(before, {"python": sys.executable, "config": str(config)})
        write_private(private_dir(plugin_folder(private_dir(home))) / _PLUGIN.name, _PLUGIN.read_bytes())
        if after != before:
            rewrite(home / PATCH, after.encode())


def uninstall(home: Path) -> bool:
    """False if it was not installed."""
    with naming(home / PATCH):
        before = _read_patch(home)
        after = before and patch_file.without_row(before)
        if after != before:
            if after is None:
                (home / PATCH).unlink()
            else:
                rewrite(home / PATCH, after.encode())
        folder = plugin_folder(home)
        (folder / _PLUGIN.name).unlink(missing_ok=True)
        if not any(mailbox.status() for mailbox in Mailbox.all_in(home)):
            shutil.rmtree(folder / "run", ignore_errors=True)
            if folder.exists() and not any(folder.iterdir()):
                folder.rmdir()
    return after != before


def _python_finding(python: str) -> Finding:
    probe = f"from {__package__}.child import PROTOCOL; print(PROTOCOL)"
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
            text = _read_patch(home) or ""
            row, others = patch_file.our_config(text), patch_file.plugin_names(text)
    except BadInput as error:
        yield Finding("problem", str(error))
        return
    if row is None:
        yield Finding("problem", f"the plugin is not installed in {home}; run `ctxtop install`")
        return
    installed = plugin_folder(home) / _PLUGIN.name
    if installed.is_file() and installed.read_bytes() == _PLUGIN.read_bytes():
        yield Finding("ok", f"the plugin is installed in {home}")
    else:
        yield Finding("problem", f"{installed} is missing or from another version; run `ctxtop install` again")
    yield _python_finding(row["python"])
    if Path(row["config"]) != config:
        yield Finding("problem", f"the plugin reads {row['config']}, not {config}; run `ctxtop install` again")
    for rival in (rival for rival in _RIVALS if any(rival in name for name in others)):
        yield Finding("note", f"{rival} is installed too; let only one of the two reset windows")


def _running(home: Path) -> Iterator[Finding]:
    for mailbox in Mailbox.all_in(home):
        if status := mailbox.status():
            name = f"DSH (pid {mailbox.folder.name})"
            if status.problem or status.protocol != PROTOCOL:
                yield Finding("problem", f"{name} compacts by itself: {status.problem or 'its plugin is outdated'}")
            else:
                yield Finding("ok", f"{name} runs the plugin, with {len(status.sessions)} sessions open")
            renamed = {tool: alias for loaded in status.sessions.values() for tool, alias in loaded.tool_names.items()}
            for tool, alias in renamed.items():
                yield Finding("note", f"in {name} another plugin has a tool called {tool}; ours is {alias}")


def examine(home: Path, config_file: ConfigFile) -> list[Finding]:
    strategy, automatic = choose(config_file.current())
    switch = "automatic resets on" if automatic else "DSH's own automatic compaction"
    settings = Finding("ok", f"strategy {strategy.name}, {switch} ({config_file.path})")
    if config_file.error:
        settings = Finding(
            "problem", f"{config_file.error}; the last good config is in force (strategy {strategy.name})"
        )
    running = list(_running(home)) or [Finding("note", "no running DSH has the plugin loaded")]
    return [*_installation(home, config_file.path), settings, *running]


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
        return examine(self.home, config_file)
