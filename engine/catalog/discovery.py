"""Where the logs of every host are."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..reading.reader import Reader
from .registry import READERS


def searched_folders() -> list[Path]:
    return list(dict.fromkeys(root for reader in READERS for root in reader.roots()))


def _discover(reader: Reader, failures: dict[str, str]) -> Iterator[str]:
    def note(error: OSError) -> None:
        failures.setdefault(os.fsdecode(error.filename or reader.title), error.strerror or str(error))

    for root in reader.roots():
        try:
            with os.scandir(root) as entries:  # a glob would pass over these in silence
                closed = (entry for entry in entries if entry.is_dir() and not os.access(entry, os.R_OK | os.X_OK))
                failures.update((entry.path, "Permission denied") for entry in closed)
        except FileNotFoundError:
            pass
        except OSError as error:
            note(error)
    try:
        yield from reader.discover()
    except OSError as error:
        note(error)


def discover(warnings: list[str] | None = None) -> list[str]:
    """Every log that can be found. A folder that cannot be read adds a warning."""
    failures: dict[str, str] = {}
    paths = list(dict.fromkeys(path for reader in READERS for path in _discover(reader, failures)))
    if warnings is not None:
        warnings += (f"cannot look for sessions in {place}: {why}" for place, why in failures.items())
    return paths
