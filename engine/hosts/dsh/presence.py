"""Which sessions a DSH has open."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ...reading.locks import live_by_lock, recently_written
from . import layout

_SYNCHRONIZE = 0x100000


def _semaphore_exists(lock: Path) -> bool:
    """On Windows DSH's lock is a named semaphore, which lasts as long as someone has it open."""
    if sys.platform != "win32":
        return False
    import ctypes
    import hashlib

    name = "Local\\dsh-session-lock-" + hashlib.sha256(str(lock.absolute()).lower().encode()).hexdigest()
    kernel = ctypes.WinDLL("kernel32")
    kernel.OpenSemaphoreW.restype = ctypes.c_void_p
    if handle := kernel.OpenSemaphoreW(_SYNCHRONIZE, False, name):
        kernel.CloseHandle(ctypes.c_void_p(handle))
    return bool(handle)


def _open_in_plugin(paths: Sequence[Path]) -> set[Path]:
    folders = [folder for home in layout.homes_of(paths) if (folder := layout.run_folder(home)).is_dir()]
    if not folders:
        return set()
    from ...control.mailbox import open_logs

    return open_logs(folders, paths)


def live_logs(paths: Sequence[Path]) -> set[Path]:
    """Format 0 comes from versions that took no lock."""
    locks = {path: None if layout.format_of(path) == 0 else path.with_name(layout.LOCK) for path in paths}
    if sys.platform == "win32":
        locked = {path for path, lock in locks.items() if (_semaphore_exists(lock) if lock else recently_written(path))}
    else:
        locked = live_by_lock(locks)
    return locked | _open_in_plugin([path for path in paths if path not in locked])
