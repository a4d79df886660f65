"""Which sessions a running Claude Code has open, from the file that each process keeps in `sessions/`."""

import sys
from contextlib import suppress
from pathlib import Path

from ...model.message import Json, as_text
from ...storage.scan import BAD_ROW, parse_object

_START_FIELD = 19
"""Of /proc/PID/stat, counted from after the program's name."""


def _is_running(entry: Json) -> bool:
    """A killed process leaves its file behind, and its id can be taken again."""
    pid = entry.get("pid")
    if not isinstance(pid, int) or pid <= 0:
        return False
    if sys.platform == "linux":
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        return fields[0] != "Z" and str(entry.get("procStart", fields[_START_FIELD])) == fields[_START_FIELD]
    import psutil

    return psutil.pid_exists(pid)


def open_sessions(home: Path) -> dict[str, str] | None:
    """Session id -> `idle`, `busy` or `waiting`. None for a version that keeps no such files."""
    try:
        files = [file for file in (home / "sessions").iterdir() if file.suffix == ".json"]
    except OSError:
        return None
    found: dict[str, str] = {}
    for file in files:
        with suppress(OSError, *BAD_ROW):
            if file.is_file() and _is_running(entry := parse_object(file.read_bytes())):
                found[as_text(entry.get("sessionId"))] = as_text(entry.get("status"))
    return found
