"""The thread that keeps an eye on every session, whichever screen is showing."""

import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..engine.catalog import Catalog, Glance
from ..engine.config import ConfigFile
from ..engine.text import one_line

_LOOK_SECONDS = 1
_REPORT_SECONDS = 0.25
_ALARM_PERCENT = 75


class Lookout:
    def __init__(
        self,
        config_file: ConfigFile,
        override: int | None,
        report: Callable[[list[Glance], list[str]], object],
        also: Path | None = None,
    ) -> None:
        self._config_file, self._override, self._report, self._also = config_file, override, report, also
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="lookout", daemon=True)
        self._watched: Path | None = None
        self._told: dict[tuple[str, str], tuple[int, bool]] = {}

    def attend(self, watched: Path | None) -> None:
        """`watched` is the session on screen, which has its own notices; None while the list is showing."""
        self._watched = watched
        if not self._thread.ident:
            self._thread.start()
        elif watched is None:
            self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _run(self) -> None:
        if self._watched:
            self._wake.wait(2 * _LOOK_SECONDS)  # let the session's own screen come up first
        catalog = Catalog(self._config_file.current(), self._override, self._also)
        glances, surveyed, cost = list[Glance](), float("-inf"), 0.0
        while not self._stopping:
            # However many sessions there are, surveying takes a bounded share of the time.
            if self._wake.is_set() or time.monotonic() - surveyed > max(2, cost * (500 if self._watched else 20)):
                self._wake.clear()
                began = time.thread_time()
                glances, surveyed = catalog.survey(), time.monotonic()
                cost = time.thread_time() - began
            else:
                glances = [catalog.recheck(glance) if glance.live else glance for glance in glances]
            self._measure(catalog, glances)
            self._wake.wait(_LOOK_SECONDS)
        catalog.save()

    def _measure(self, catalog: Catalog, glances: list[Glance]) -> None:
        """Live sessions come first, so stopping early to survey again keeps them fresh."""
        reported, began, news = 0.0, time.monotonic(), list[str]()
        for at, glance in enumerate(glances):
            if self._stopping:
                return
            if glance.path == self._watched:
                self._told.pop((glance.header.host, glance.header.id), None)
                continue
            if not glance.measured and (glance.live or not self._watched):
                if time.monotonic() - reported > _REPORT_SECONDS:
                    reported = time.monotonic()
                    self._report(glances.copy(), [])
                glances[at] = catalog.measure(glance)
            news += self._news(glances[at])
            if not glance.live and time.monotonic() - began > 4 * _LOOK_SECONDS:
                self._wake.set()
                break
        if news or not self._watched:
            self._report(glances.copy(), news)

    def _news(self, glance: Glance) -> Iterator[str]:
        if not glance.measured or glance.number is None:
            return
        key, high = (glance.header.host, glance.header.id), (glance.budget_percent or 0) >= _ALARM_PERCENT
        number, warned = self._told.get(key, (glance.number, high))
        warned &= number == glance.number
        self._told[key] = (glance.number, warned or high)
        name = one_line(glance.title or glance.header.id, 50)
        if glance.number > number:
            yield f"“{name}” was compacted and is now in window {glance.number}."
        if high and not warned:
            yield f"“{name}” has used {_ALARM_PERCENT}% of its budget."
