"""The thread between a log and its screen. No other refreshes or reads the session that the screen shows."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from ...engine.catalog.registry import channel_of, open_log, open_session
from ...engine.control.config_file import ConfigFile
from ...engine.control.open_session import OpenSession
from ...engine.model.errors import BadInput, Refused
from ...engine.recall.attention import turn_of
from ...engine.storage.watch import Watch
from ..notices import Notice
from .early import EarlyView, early_view
from .search import RunningSearch
from .update import Conditions, Update, UpdateBuilder
from .view import Search, View

T = TypeVar("T")
News = Update | EarlyView | float | BadInput

_LOOK_SECONDS = 1
_FIRST_PAINT_SECONDS = 0.04
_CALM_INTERVAL, _FLOOD_INTERVAL, _FLOOD_AND_KEYS_INTERVAL = 0.04, 0.12, 0.25
"""A busy log is redrawn no more often than this, so that keys keep their turn."""
_FLOOD_UPDATES = 4
_SEARCHES_KEPT = 4


class _Stopped(Exception):
    pass


class Feed:
    """Follows one log. Wake-ups that come while it is busy merge into one.

    `post` gets an Update, the fraction loaded, an early view of a long log, or the error that ended the feed. Quick
    work on the session is given to `submit`; slow work takes `open_copy` to another thread.
    """

    def __init__(
        self,
        path: Path,
        config_file: ConfigFile,
        override: int | None,
        post: Callable[[News], object],
    ) -> None:
        self._path, self._config_file, self._override, self._post = path, config_file, override, post
        self._opened: OpenSession
        self._builder: UpdateBuilder
        self._view, self._last_key, self._reading = View(), 0.0, False
        self._wake, self._asked, self._stopping = threading.Event(), threading.Event(), False
        self._jobs: deque[tuple[int, Callable[[OpenSession], Any], Future[Any]]] = deque()
        self._searches: dict[Search, RunningSearch] = {}
        self._thread = threading.Thread(target=self._run, name="feed")
        self._conditions, self._looked, self._notices = Conditions(), 0.0, list[Notice]()

    # From any thread

    def start(self) -> None:
        if not self._stopping:
            self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._hurry()

    def join(self, seconds: float) -> None:
        if self._thread.ident:
            self._thread.join(seconds)

    def ask(self, view: View) -> None:
        self._view = view
        self._hurry()

    def key_pressed(self) -> None:
        self._last_key = time.monotonic()

    def look_again(self) -> None:
        """At the host's locks and queue too, and now."""
        self._looked = 0
        self._wake.set()

    def submit(self, edition: int, job: Callable[[OpenSession], T]) -> Future[T]:
        """Run it between two refreshes, unless the rows that the caller knows have lost their meaning."""
        future = Future[T]()
        self._jobs.append((edition, job, future))
        self._hurry()
        if self._stopping:
            self._refuse_jobs()
        return future

    def open_copy(self, edition: int) -> OpenSession:
        """The same session with the same rows, for the caller alone. It waits for the feed."""
        path = self.submit(edition, lambda opened: opened.log.path).result()
        copy = open_session(open_log(path), self._config_file, self._override)
        # Jobs run after a refresh, so this one is refused if the copy was read from a rewritten file.
        copy.reported = self.submit(edition, lambda opened: opened.reported).result()
        return copy

    def stop_search(self, edition: int) -> None:
        self.submit(edition, lambda _: self._stop_searches())

    def _hurry(self) -> None:
        self._asked.set()
        self._wake.set()

    def _refuse_jobs(self) -> None:
        while self._jobs:
            try:
                self._jobs.popleft()[2].set_exception(Refused("the session is no longer open"))
            except IndexError:  # another thread took the last
                return

    # On its own thread

    def _progress(self, fraction: float) -> None:
        if self._stopping:
            raise _Stopped
        if fraction < 1:
            self._post(fraction)

    def _first_progress(self, fraction: float) -> None:
        begins, self._reading = not fraction and not self._reading, True
        if begins and (early := self._early_view()):
            self._post(early)
            time.sleep(_FIRST_PAINT_SECONDS)  # the helper processes are about to take every core
        self._progress(fraction)

    def _early_view(self) -> EarlyView | None:
        with suppress(Exception):  # rows may make no sense without those before them; the full read reports real faults
            return early_view(self._path, self._view, self._override)

    def _run(self) -> None:
        try:
            self._opened = open_session(open_log(self._path, self._first_progress), self._config_file, self._override)
            self._builder = UpdateBuilder(self._opened, 0)
            self._look()
            self._publish()
            self._wake.set()  # to go on with what the first update left for later
            self._follow()
        except _Stopped:
            pass
        except Exception as error:
            self._post(error if isinstance(error, BadInput) else BadInput(f"ctxtop failed on {self._path}: {error!r}"))
        finally:
            self._stopping = True
            self._refuse_jobs()
            self._stop_searches()
            self._searches.clear()
            for name in ("_opened", "_builder"):  # the first screen is frozen out of garbage collection
                vars(self).pop(name, None)

    def _follow(self) -> None:
        time.sleep(_FIRST_PAINT_SECONDS)  # what the first update left for later would hold up its painting
        watch = Watch(self._opened.log.source.path, self._wake.set)
        busy, inputs = 0, None
        try:
            while threading.main_thread().is_alive():
                woken = self._wake.wait(_LOOK_SECONDS)
                self._wake.clear()
                if self._stopping:
                    return
                asked, began = self._asked.is_set(), time.monotonic()
                self._asked.clear()
                jobs = len(self._jobs)  # a later one must wait for a refresh that begins after it was given
                self._look(hurried=asked)
                self._do_jobs(jobs)
                before, inputs = inputs, self._builder.inputs(self._conditions)
                if changed := woken or inputs != before:
                    self._publish()
                watch.path = self._opened.log.source.path
                busy = busy + 1 if self._rest(began, busy) else 0
                # After the rest, in which the screen has been painted.
                if changed and not self._asked.is_set() and self._builder.refine(self._asked.is_set):
                    self._wake.set()
        finally:
            watch.close()
            self._opened.log.save()

    def _rest(self, began: float, busy: int) -> bool:
        """Hold the next update back unless the operator asks for it. True if one is due already."""
        flooded = _FLOOD_AND_KEYS_INTERVAL if began - self._last_key < 1 else _FLOOD_INTERVAL
        interval = flooded if busy >= _FLOOD_UPDATES else _CALM_INTERVAL
        self._asked.wait(began + interval - time.monotonic())
        return self._wake.is_set() and not self._asked.is_set()

    def _look(self, *, hurried: bool = False) -> None:
        """Looking at the host's locks can take a dozen milliseconds, so it is put off while a key is waiting."""
        opened, trouble = self._opened, self._conditions.trouble
        thorough = time.monotonic() - self._looked >= _LOOK_SECONDS * (3 if hurried else 1)
        if thorough or not trouble:
            try:
                opened.refresh(self._progress, relocate=thorough)
                trouble = ""
            except BadInput as error:
                gone = not opened.log.source.path.exists()
                trouble = f"{'The log was deleted' if gone else error}. This is how it last stood."
        self._conditions = replace(self._conditions, trouble=trouble)
        if thorough:
            self._looked, live = time.monotonic(), opened.is_live()
            self._conditions = Conditions(live, channel_of(opened).state(live), trouble, turn_of(opened.log, live))
            opened.reported = self._conditions.control.reported
        if self._builder.log is not opened.log:
            self._builder = UpdateBuilder(opened, self._builder.edition + 1)
            self._notices.append(Notice(f"{opened.reloaded}, and was read afresh.", "warning"))

    def _do_jobs(self, count: int) -> None:
        for _ in range(count):
            try:
                edition, job, future = self._jobs.popleft()
            except IndexError:  # they were refused meanwhile
                return
            try:
                if edition != self._builder.edition:
                    raise Refused("the log was rewritten meanwhile; choose again")
                future.set_result(job(self._opened))
            except Exception as error:
                future.set_exception(error)

    def _stop_searches(self, but: Search | None = None) -> None:
        for search, running in self._searches.items():
            running.stopped |= search != but

    def _search(self, view: View) -> RunningSearch | None:
        """The last few are kept, for Escape to lead back to."""
        search = view.scope.search
        if search is None or view.edition != self._builder.edition:
            return None
        if search not in self._searches:
            self._searches = dict(list(self._searches.items())[1 - _SEARCHES_KEPT :])
            self._searches[search] = RunningSearch(search.query, partial(self.open_copy, view.edition), self._wake.set)
            self._stop_searches(but=search)
        return self._searches[search]

    def _publish(self) -> None:
        view, notices, self._notices = self._view, self._notices, []
        if update := self._builder.build(view, self._conditions, self._search(view), notices):
            self._post(update)
