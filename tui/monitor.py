"""The thread that keeps an eye on every session, whichever screen is showing."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..engine.catalog.listing import Catalog
from ..engine.catalog.summary import SessionSummary, by_urgency
from ..engine.catalog.watching import Watcher
from ..engine.control.config_file import ConfigFile
from ..engine.control.news import News
from ..engine.model.text import one_line

_LOOK_SECONDS = 1
_REPORT_SECONDS = 0.25
_AGES_SECONDS = 10
"""How often a list in which nothing has changed is drawn again, for its ages."""


class Survey(NamedTuple):
    """Every session, what kept any from being listed, and what is new in them."""

    summaries: list[SessionSummary]
    warnings: list[str]
    news: list[str]

    def needing_operator(self, besides: Path) -> list[SessionSummary]:
        """The most urgent first."""
        return by_urgency(each for each in self.summaries if each.attention and each.path != besides)


def _worded(news: News) -> str:
    name = f"“{one_line(news.title or news.header.id, 50)}”"
    if news.kind == "threshold":
        return f"{name} has used {news.percent}% of its budget."
    return f"{name} was compacted. {news.text}" if news.kind == "reset" else f"{name} needs you. {news.text}"


class SessionMonitor:
    """Gives `report` a survey whenever the list on screen has changed, there is news, or a session needs someone."""

    def __init__(
        self,
        config_file: ConfigFile,
        override: int | None,
        report: Callable[[Survey], object],
        also: Path | None = None,
    ) -> None:
        self._config_file, self._override, self._report, self._also = config_file, override, report, also
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)
        self._watched: Path | None = None
        self._left: dict[Path, float] = {}
        """When each was last on screen, where its news until then was told."""
        self._watcher: Watcher | None = None
        self._summaries, self._surveyed, self._costs = list[SessionSummary](), float("-inf"), (0.0, 0.0)
        self._reported: tuple[Survey, float] | None = None
        self._began, self._needed = time.time(), False

    def attend(self, watched: Path | None) -> None:
        """`watched` is the session on screen, which has its own notices; None while the list is showing."""
        if self._watched:
            self._left[self._watched] = time.time()
        self._watched = watched
        if not self._thread.ident:
            self._thread.start()
        elif watched is None:
            self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def join(self, seconds: float) -> None:
        if self._thread.ident:
            self._thread.join(seconds)

    def _run(self) -> None:
        if self._watched:
            self._wake.wait(2 * _LOOK_SECONDS)  # let the session's own screen come up first
        catalog = None
        while not self._stopping:
            try:
                catalog = catalog or Catalog(self._config_file, self._override, self._also)
                self._look(catalog)
            except Exception as error:  # or the list would look for ever
                self._tell(Survey(self._summaries.copy(), [f"Sessions could not be listed: {error}"], []))
            if not self._stopping:
                self._wake.wait(_LOOK_SECONDS)
        if catalog:
            catalog.save()

    def _look(self, catalog: Catalog) -> None:
        # However many sessions there are, surveying takes a bounded share of the time. One slow survey is no guide.
        due = self._surveyed + max(2, min(self._costs) * (500 if self._watched else 125))
        if woken := self._wake.is_set():
            self._wake.clear()
            self._reported = None
        if woken or time.monotonic() > due:
            began = time.thread_time()
            self._summaries, self._surveyed = self._survey(catalog), time.monotonic()
            self._costs = self._costs[1], time.thread_time() - began
        else:
            self._summaries = [catalog.recheck(summary) if summary.live else summary for summary in self._summaries]
        self._measure(catalog, self._summaries)

    def _survey(self, catalog: Catalog) -> list[SessionSummary]:
        """The demo has a config of its own, under which the user's sessions would show wrong figures."""
        summaries, demo = catalog.survey(), self._also
        return [each for each in summaries if each.path.is_relative_to(demo.parent.parent)] if demo else summaries

    def _was_told(self, news: News) -> bool:
        return news.path in self._left and news.time <= self._left[news.path]

    def _measure(self, catalog: Catalog, summaries: list[SessionSummary]) -> None:
        """Live sessions come first, so stopping early to survey again keeps them fresh."""
        reported, began = 0.0, time.monotonic()
        for at, summary in enumerate(summaries):
            if self._stopping:
                return
            if summary.path == self._watched:
                continue
            if not summary.measured and (summary.live or not self._watched or summary.modified > self._began):
                if time.monotonic() - reported > _REPORT_SECONDS:
                    reported = time.monotonic()
                    self._tell(Survey(summaries.copy(), catalog.warnings, []))
                summaries[at] = catalog.measure(summary)
            if not summary.live and time.monotonic() - began > 4 * _LOOK_SECONDS:
                self._wake.set()
                break
        self._watcher = self._watcher or Watcher(catalog)
        found = self._watcher.news(summaries, self._watched)
        news = [_worded(each) for each in found if each.urgent and not self._was_told(each)]
        survey = Survey(summaries.copy(), catalog.warnings, news)
        needed, self._needed = self._needed, bool(self._watched and survey.needing_operator(self._watched))
        if needed or self._needed:  # at every look, because a screen that has just opened has heard nothing yet
            self._reported = None
        if news or needed or self._needed or not self._watched:
            self._tell(survey)

    def _tell(self, survey: Survey) -> None:
        last, now = self._reported, time.monotonic()
        if survey.news or not last or last[0] != survey or now - last[1] > _AGES_SECONDS:
            self._reported = survey, now
            self._report(survey)
