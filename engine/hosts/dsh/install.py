"""Putting the plugin into a DSH home, and taking it out."""

import shutil
import sys
from pathlib import Path

from ...control.mailbox import Mailbox
from ...model.errors import BadInput, Refused
from ...reading.log import naming
from ...storage.private import private_dir, rewrite, write_private
from . import layout, patch_file

PATCH = "cordis.patch.yml"
PLUGIN = Path(__file__).with_name("plugin.mjs")


def is_disposable(prefix: Path) -> bool:
    """`uvx` and `pipx run` build their environments inside a cache, and delete them in time."""
    in_tagged_cache = any((parent / "CACHEDIR.TAG").exists() for parent in prefix.parents[:3])
    parts = [part.lower() for part in prefix.parts]
    return in_tagged_cache or ("pipx" in parts and bool({".cache", "cache", "caches"} & set(parts)))


def read_patch(home: Path) -> str | None:
    try:
        return (home / PATCH).read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise BadInput("not UTF-8, so DSH cannot read it either") from None


def _address(home: Path) -> str:
    """Some versions resolve a relative name from the profile's folder, and exit if nothing is there."""
    return (layout.plugin_folder(home).absolute() / PLUGIN.name).as_uri()


def install(home: Path, config: Path) -> None:
    if is_disposable(Path(sys.prefix)):
        raise Refused(
            "this Python belongs to `uvx` or `pipx run` and will be deleted, so DSH cannot rely on it. "
            "Install ctxtop for good (`uv tool install` or `pipx install`), then run `ctxtop install` again"
        )
    with naming(home / PATCH):
        before = read_patch(home)
        after = patch_file.with_row(before, _address(home), {"python": sys.executable, "config": str(config)})
        write_private(private_dir(layout.plugin_folder(private_dir(home))) / PLUGIN.name, PLUGIN.read_bytes())
        if after != before:
            rewrite(home / PATCH, after.encode())


def uninstall(home: Path) -> bool:
    """False if it was not installed."""
    with naming(home / PATCH):
        before = read_patch(home)
        after = before and patch_file.without_row(before)
        if after != before:
            if after is None:
                (home / PATCH).unlink()
            else:
                rewrite(home / PATCH, after.encode())
        folder = layout.plugin_folder(home)
        (folder / PLUGIN.name).unlink(missing_ok=True)
        if not any(mailbox.status() for mailbox in Mailbox.all_in(layout.run_folder(home))):
            shutil.rmtree(layout.run_folder(home), ignore_errors=True)
            if folder.exists() and not any(folder.iterdir()):
                folder.rmdir()
    return after != before
