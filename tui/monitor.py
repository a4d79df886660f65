"""The thread that keeps an eye on every session, whichever screen is showing."""

import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..engine.catalog.listing import Catalog, SessionSummary
from ..engine.control.config_file import ConfigFile
from ..engine.model.text import one_line

_LOOK_SECONDS = 1
_REPORT_SECONDS = 0.25
_ALARM_PERCENT = 75


class SessionMonitor:
    def __init__(
        self,
        config_file: ConfigFile,
        override: int | None,
        report: Callable[[list[SessionSummary], list[str]], object],
        also: Path | None = None,
    ) -> None:
        self._config_file, self._override, self._report, self._also = config_file, override, report, also
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)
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
        catalog = Catalog(self._config_file, self._override, self._also)
        summaries, surveyed, cost = list[SessionSummary](), float("-inf"), 0.0
        while not self._stopping:
            # However many sessions there are, surveying takes a bounded share of the time.
            if self._wake.is_set() or time.monotonic() - surveyed > max(2, cost * (500 if self._watched else 20)):
                self._wake.clear()
                began = time.thread_time()
                summaries, surveyed = catalog.survey(), time.monotonic()
                cost = time.thread_time() - began
            else:
                summaries = [catalog.recheck(summary) if summary.live else summary for summary in summaries]
            self._measure(catalog, summaries)
            self._wake.wait(_LOOK_SECONDS)
        catalog.save()

    def _measure(self, catalog: Catalog, summaries: list[SessionSummary]) -> None:
        """Live sessions come first, so stopping early to survey again keeps them fresh."""
        reported, began, news = 0.0, time.monotonic(), list[str]()
        for at, summary in enumerate(summaries):
            if self._stopping:
                return
            if summary.path == self._watched:
                self._told.pop((summary.header.host, summary.header.id), None)
                continue
            if not summary.measured and (summary.live or not self._watched):
                if time.monotonic() - reported > _REPORT_SECONDS:
                    reported = time.monotonic()
                    self._report(summaries.copy(), [])
                summaries[at] = catalog.measure(summary)
            news += self._news(summaries[at])
            if not summary.live and time.monotonic() - began > 4 * _LOOK_SECONDS:
                self._wake.set()
                break
        if news or not self._watched:
            self._report(summaries.copy(), news)

    def _news(self, summary: SessionSummary) -> Iterator[str]:
        if not summary.measured or summary.number is None:
            return
        key, high = (summary.header.host, summary.header.id), (summary.budget_percent or 0) >= _ALARM_PERCENT
        number, warned = self._told.get(key, (summary.number, high))
        warned &= number == summary.number
        self._told[key] = (summary.number, warned or high)
        name = one_line(summary.title or summary.header.id, 50)
        if summary.number > number:
            yield f"“{name}” was compacted and is now in window {summary.number}."
        if high and not warned:
            yield f"“{name}” has used {_ALARM_PERCENT}% of its budget."
