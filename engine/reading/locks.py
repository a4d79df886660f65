"""Whether a host has a session open, seen where possible without touching its lock, which would keep it out."""

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

RECENT_SECONDS = 120


def recently_written(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < RECENT_SECONDS
    except OSError:
        return False


def is_locked(lock: Path) -> bool:
    """Whether anyone holds this flock file. Finding out shares the lock for an instant."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _is_held(lock: Path, holders: Mapping[str, str]) -> bool:
    try:
        pid = holders.get(str(lock.stat().st_ino))
    except OSError:
        return False
    if pid is None:
        return False
    # /proc/locks and stat can name one device differently, so ask the process which file it has open.
    try:
        folder = Path("/proc", pid, "fd")
        return any(os.path.realpath(folder / name) == os.path.realpath(lock) for name in os.listdir(folder))
    except OSError:
        return True


def live_by_lock(locks: Mapping[Path, Path | None]) -> set[Path]:
    """`locks` maps each log to its flock file. Where there is none to look at, a recent write has to do."""
    if sys.platform == "win32":
        return set(filter(recently_written, locks))
    if sys.platform != "linux":  # it has no list of locks to look at
        return {log for log, lock in locks.items() if (is_locked(lock) if lock else recently_written(log))}
    rows = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    holders = {row[5].rpartition(":")[2]: row[4] for row in rows if row[1] == "FLOCK"}
    return {log for log, lock in locks.items() if (_is_held(lock, holders) if lock else recently_written(log))}
