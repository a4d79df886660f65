"""Where DSH keeps things, and whether it has a session open."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..base import home_from, recently_written

NEWEST_FORMAT = 4
LOCK = "session.lock"
_LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(?:\.zstd)?")


def home() -> Path:
    return home_from("DSH_HOME", "~/.dsh")


def format_of(path: Path) -> int | None:
    found = _LOG_NAME.fullmatch(path.name)
    return int(found[1] or 0) if found else None


def generations(folder: Path) -> dict[int, Path]:
    try:
        paths = [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return {}
    return {version: path for path in paths if (version := format_of(path)) is not None}


def newest(folder: Path) -> Path | None:
    """The highest generation that we can read; failing that, any, so that opening it explains why not."""
    found = generations(folder)
    readable = [version for version in found if version <= NEWEST_FORMAT]
    return found[max(readable or found)] if found else None


def _inode(path: Path) -> str | None:
    try:
        return str(path.with_name(LOCK).stat().st_ino)
    except OSError:
        return None


def _holds(pid: str, lock: Path) -> bool:
    """/proc/locks and stat can name one device differently, so ask the process which file it has open."""
    try:
        folder = Path("/proc", pid, "fd")
        return any(os.path.realpath(folder / name) == os.path.realpath(lock) for name in os.listdir(folder))
    except OSError:
        return True


def locked(paths: Sequence[Path]) -> set[Path]:
    """Looks at the locks without taking them, because DSH cannot resume while we hold one."""
    if sys.platform != "linux":
        return set(filter(recently_written, paths))
    rows = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    holders = {row[5].rpartition(":")[2]: row[4] for row in rows if row[1] == "FLOCK"}
    inodes = {path: _inode(path) for path in paths}
    held = {path for path, inode in inodes.items() if inode in holders and _holds(holders[inode], path.with_name(LOCK))}
    return held | {
        path for path, inode in inodes.items() if not inode and format_of(path) == 0 and recently_written(path)
    }


def folder_name(session_id: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]", escaped, session_id)


def project_folder(cwd: str) -> str:
    return "--" + (folder_name(re.sub(r"[/\\:]+", "-", cwd)).lstrip("-") or "root")[:251] + "--"
