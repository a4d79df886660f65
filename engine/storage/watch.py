"""Being told when a log may have changed."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_STEP_MS = 20
_DEBOUNCE_MS = 10


class Watch:
    """Calls `changed` from a thread of its own. It is only a hint: callers also look once a second."""

    def __init__(self, path: Path, changed: Callable[[], None]) -> None:
        self.folder = path.resolve().parent
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(changed,), name="watch", daemon=True)
        self._thread.start()

    def _run(self, changed: Callable[[], None]) -> None:
        from watchfiles import watch  # pyright: ignore[reportUnknownVariableType]

        with suppress(OSError, RuntimeError):  # out of watches, or the folder has gone
            for _ in watch(
                self.folder,
                watch_filter=None,
                recursive=False,
                step=_STEP_MS,
                debounce=_DEBOUNCE_MS,
                stop_event=self._stop,
            ):
                changed()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
