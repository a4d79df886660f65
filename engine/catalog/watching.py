"""The news of every session that is running."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..control.news import Announcer, News
from ..model.errors import BadInput
from .listing import Catalog
from .summary import SessionSummary

LOOK_SECONDS = 0.5
_SURVEY_SECONDS = 2
_SURVEY_SHARE = 20
"""However many sessions there are, looking for new ones takes at most one part in this many of the time."""


class Watcher:
    """Follows the live sessions, and any that is written to, so that a short run is not missed."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._began = catalog, time.time()
        self._seen: dict[bytes, object] | None = None
        self._announcers: dict[tuple[str, str], Announcer] = {}

    def news(self, summaries: Iterable[SessionSummary], besides: Path | None = None) -> list[News]:
        """What has happened since the last call. `summaries` is the catalog's survey, or that rechecked.

        What happens in the log `besides` is told by someone else, and not again later.
        """
        before, seen, found = self._seen, dict[bytes, object](), list[News]()
        for summary in summaries:
            key = (summary.header.host, summary.header.id)
            if summary.path == besides:
                self._announcers[key] = Announcer()
                continue
            if (followed := summary.live or key in self._announcers) and not summary.error:
                summary = self._catalog.measure(summary)
            seen[summary.location] = now = (summary.seen, summary.live, summary.turn)
            last = before and before.get(summary.location)
            written = before is not None and summary.modified >= self._began - _SURVEY_SECONDS
            if summary.error or now == last or not (followed or written):
                continue
            announcer = self._announcers.setdefault(key, Announcer(None if before is None else self._began))
            with suppress(BadInput):
                found += announcer.news(self._catalog.opened(summary), summary.live)
        self._seen = seen
        return found

    def follow(self) -> Iterator[list[News]]:
        """For ever, with a pause after each look."""
        summaries, due = list[SessionSummary](), 0.0
        while True:
            if time.monotonic() >= due:
                began = time.process_time()
                summaries = self._catalog.survey()
                due = time.monotonic() + max(_SURVEY_SECONDS, _SURVEY_SHARE * (time.process_time() - began))
            else:
                summaries = [self._catalog.recheck(each) if each.live else each for each in summaries]
            yield self.news(summaries)
            time.sleep(LOOK_SECONDS)
