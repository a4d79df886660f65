"""A file by which a thread's server shows that it runs, so that a hook's process can tell that it hangs."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from ...reading.locks import is_locked

_BEAT_SECONDS = 0.25
_SILENT_SECONDS = 0.6


def _beat(file: Path) -> None:
    import fcntl

    with suppress(OSError):
        file.touch(0o600)
        with file.open("rb") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            while True:
                time.sleep(_BEAT_SECONDS)
                os.utime(file)


def start(folder: Path, thread: str) -> None:
    """It goes on until the process ends or the file is removed."""
    if sys.platform != "win32" and not (file := folder / f"{thread}.pulse").exists():
        threading.Thread(target=_beat, args=(file,), daemon=True).start()


def has_stalled(run: Path, thread: str) -> bool:
    """A server that has died holds no lock, and Codex does not wait for it."""
    with suppress(OSError):
        files = (folder / f"{thread}.pulse" for folder in run.iterdir())
        return any(is_locked(file) and time.time() - file.stat().st_mtime > _SILENT_SECONDS for file in files)
    return False
