"""Being told when a log has changed."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .fingerprint import signature

_BUSY_PAUSE, _QUIET_PAUSE = 0.01, 0.07
_BUSY_SECONDS = 2


class Watch:
    """Calls `changed` from a thread of its own. It looks more often just after a change, when another is likely."""

    def __init__(self, path: Path, changed: Callable[[], None]) -> None:
        self.path = path
        """May be set to another at any time."""
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(changed,), name="watch", daemon=True)
        self._thread.start()

    def _run(self, changed: Callable[[], None]) -> None:
        seen, busy_until = None, 0.0
        while not self._stop.wait(_BUSY_PAUSE if time.monotonic() < busy_until else _QUIET_PAUSE):
            before, seen = seen, None
            with suppress(OSError):
                seen = signature(self.path)
            if seen != before:
                busy_until = time.monotonic() + _BUSY_SECONDS
                changed()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
