"""From what the user typed, or the folder that they are in, to a session's log."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from ..control.config_file import ConfigFile
from ..model.errors import BadInput, NotFound
from ..model.session import Header
from ..reading.identify import identify, open_source, split_archive
from .discovery import discover
from .listing import Catalog
from .registry import READERS
from .summary import SessionSummary


def _working_folders() -> list[Path]:
    """The current folder, and the shell's name for it if that goes through a link. None once it is deleted."""
    try:
        folder, shells = os.getcwd(), os.environ.get("PWD", "")
    except OSError:
        return []
    return [Path(folder), *([Path(shells)] if os.path.isdir(shells) and os.path.samefile(shells, folder) else [])]


def _project_folders(folder: Path) -> Iterator[Path]:
    """It and those above it, as far as its repository's root. The home and the disk's root are no project."""
    yield folder
    home = os.path.realpath(os.path.expanduser("~"))
    while not os.path.exists(folder / ".git") and os.path.realpath(folder) != home:
        folder = folder.parent
        if folder == folder.parent or os.path.realpath(folder) == home:
            return
        yield folder


def here(summaries: Iterable[SessionSummary]) -> list[SessionSummary]:
    """The sessions of the current folder, or else of the nearest above it in its project. Subagents are left out."""
    own = [summary for summary in summaries if not summary.header.subagent]
    for folders in zip_longest(*map(_project_folders, _working_folders())):
        names = {os.path.normcase(folder) for folder in folders if folder}
        if found := [summary for summary in own if os.path.normcase(summary.header.cwd) in names]:
            return found
    return []


def _not_found(message: str, warnings: list[str]) -> NotFound:
    return NotFound("; ".join([message, *warnings]))


def _in_folder(folder: Path) -> Path:
    logs = [path for path in folder.iterdir() if ".jsonl" in path.name and path.is_file()]
    for path in sorted(logs, key=lambda path: path.stat().st_mtime, reverse=True):
        with suppress(BadInput):
            return identify(open_source(path), READERS)[0].current(path)
    if not logs:
        raise BadInput(f"{folder}: this folder holds no session log")
    return logs[0]  # opening it says what is wrong


def _headers(paths: Iterable[str]) -> Iterator[tuple[Path, Header]]:
    for path in map(Path, paths):
        with suppress(OSError, BadInput):
            yield path, identify(open_source(path), READERS)[1]


def _by_id(prefix: str) -> Path:
    warnings: list[str] = []
    paths = discover(warnings)
    # Hosts put the id in the path, so the other headers need reading only if that finds nothing.
    for candidates in ([path for path in paths if prefix in path], paths):
        found = [(path, header.id) for path, header in _headers(candidates) if header.id.startswith(prefix)]
        found = [match for match in found if match[1] == prefix] or found
        if len(found) == 1:
            return found[0][0]
        if found:
            names = [str(path) if name == prefix else name for path, name in found[:5]]
            raise BadInput(f"{prefix!r} fits {len(found)} sessions: {', '.join(names)}")
    raise _not_found(f"no session or file called {prefix!r}; `ctxtop list` shows the sessions", warnings)


def resolve(name: str | None, config_file: ConfigFile) -> Path:
    """A log file, a session folder, an export zip, or an id or its prefix; by default the newest session here."""
    if name is None:
        catalog = Catalog(config_file)
        sessions = here(catalog.logs())
        catalog.save()
        if not sessions:
            place = next(iter(_working_folders()), "the current folder, which has been deleted")
            raise _not_found(f"no session has worked in {place}; name one, or see `ctxtop list`", catalog.warnings)
        return max(sessions, key=lambda summary: summary.modified).path
    path = Path(os.path.expanduser(name))
    try:
        if name and path.is_dir():
            return _in_folder(path)
        if name and split_archive(path)[0].exists():
            return path
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from None
    if not name or os.sep in name or path.suffix in (".jsonl", ".zstd", ".zst", ".zip"):
        raise BadInput(f"{name}: no such file")
    return _by_id(name)
