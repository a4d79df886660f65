"""Listing folders as text. Over a thousand logs, pathlib's globs take several times as long as the listing itself."""

import os
from collections.abc import Iterator
from pathlib import Path


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """Nothing if it is not a folder that can be read."""
    try:
        with os.scandir(os.fspath(folder)) as found:
            return list(found)
    except OSError:
        return []


def entries_under(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """At any depth. Links to folders are not followed."""
    for entry in entries(folder):
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from entries_under(entry.path)
