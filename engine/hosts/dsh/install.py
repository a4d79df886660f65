"""Putting the plugin into a DSH home, and taking it out."""

import sys
from pathlib import Path

from ...control.installing import LINK, remove_mailboxes
from ...model.errors import BadInput
from ...reading.log import naming
from ...storage.private import private_dir, rewrite, write_private
from . import layout, patch_file

PATCH = "cordis.patch.yml"
PLUGIN = Path(__file__).with_name("plugin.mjs")
FILES = (LINK, PLUGIN.with_name("primitives.mjs"), PLUGIN)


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


def patches(home: Path, config: Path) -> tuple[str | None, str]:
    """The patch file as it is, and with our row."""
    with naming(home / PATCH):
        before = read_patch(home)
        return before, patch_file.with_row(before, _address(home), {"python": sys.executable, "config": str(config)})


def install(home: Path, config: Path) -> None:
    before, after = patches(home, config)
    with naming(home / PATCH):
        folder = private_dir(layout.plugin_folder(private_dir(home)))
        for source in FILES:
            write_private(folder / source.name, source.read_bytes())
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
        for source in reversed(FILES):
            (layout.plugin_folder(home) / source.name).unlink(missing_ok=True)
        remove_mailboxes(layout.run_folder(home))
    return after != before
