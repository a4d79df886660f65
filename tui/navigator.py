"""Where the operator is in a session, how they move, and the way back."""

from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from ..engine.control.open_session import OpenSession
from ..engine.recall.query import Query
from ..widgets.history import HistoryPane
from .feed import places
from .feed.thread import Feed
from .feed.update import Update
from .feed.view import Place, Scope, Search, View
from .screens.base import BaseScreen

T = TypeVar("T")
_LONGEST_TRAIL = 100


class _Stop(NamedTuple):
    place: Place
    reopen: Callable[[], None] | None


class Navigator:
    """Owns the view that the feed is asked for, and the history's cursor and marks."""

    def __init__(self, screen: BaseScreen[Any], feed: Feed, history: HistoryPane, jumping: Callable[[], None]) -> None:
        self._screen, self._feed, self._history, self._jumping = screen, feed, history, jumping
        self.view = View()
        self.marked: set[int] = set()
        self._trail: list[_Stop] = []
        self._searches, self._searching = count(), False

    def ask(self, **changed: Any) -> None:
        if (view := replace(self.view, **changed)) != self.view:
            self.view = view
            self._feed.ask(view)

    def read(self, job: Callable[[OpenSession], T], then: Callable[[T], object]) -> None:
        """Quick work on the session as it is shown."""
        self._screen.when_done(self._feed.submit(self.view.edition, job), then)

    def open_copy(self) -> Callable[[], OpenSession]:
        """For slow work: call the result on another thread."""
        feed, edition = self._feed, self.view.edition
        return lambda: feed.open_copy(edition)

    @property
    def chosen_rows(self) -> list[int]:
        """Those that are marked, or else the one under the cursor."""
        return sorted(self.marked) or ([] if self._history.row is None else [self._history.row])

    # From the feed and the history pane

    def show(self, update: Update) -> None:
        answered, self._searching = update.view, update.searching
        if answered.edition != self.view.edition:
            self.marked.clear()
            self._trail.clear()
            self.ask(edition=answered.edition, scope=Scope(), follow=True, row=None)
        view, history = self.view, self._history
        current = (answered.seek, answered.follow) == (view.seek, view.follow) and (
            view.follow or answered.row == view.row
        )
        history.list_rows(update.history, self.marked, update.cursor if current else None)
        if not view.follow and current and update.cursor is not None and history.row is not None:
            self.pause()
        self._describe()

    def _describe(self) -> None:
        self._history.describe(len(self.marked), self.view.follow, bool(self._trail) or not self.view.scope.is_whole)

    def pause(self) -> None:
        self.ask(follow=False, row=self._history.row, top=self._history.top)

    def moved(self, index: int) -> None:
        if self.view.follow:  # an update may have taken the cursor back to the tail since the key
            self._history.place(index)
        self.pause()

    def scrolled(self) -> None:
        self.ask(height=self._history.lines_in_view, top=self.view.top if self.view.follow else self._history.top)

    def mark(self) -> None:
        if (row := self._history.row) is not None:
            self.marked ^= {row}
            self._history.action_move(1)
            self._describe()

    def unmark(self) -> None:
        self.marked.clear()
        self._history.place(self._history.cursor)
        self._describe()

    # Going places

    def go(self, place: Place, *, remember: bool = True, reopen: Callable[[], None] | None = None) -> None:
        """Escape leads back from there, and then calls `reopen`."""
        if remember:
            here = Place(self.view.scope, self._history.row, self.view.follow)
            self._trail = [*self._trail[-_LONGEST_TRAIL:], _Stop(here, reopen)]
        self._jumping()
        self.ask(scope=place.scope, row=place.row, follow=place.follow, seek=self.view.seek + 1)

    def filter(self, place: Place) -> None:
        """One filter takes the place of another, so that Escape leads back to the whole history."""
        self.go(place, remember=self.view.scope.is_whole)

    def back(self) -> bool:
        """False if there is nowhere to go back to."""
        if self._searching:
            self._searching = False
            self._feed.stop_search(self.view.edition)
        elif self._trail:
            place, reopen = self._trail.pop()
            self.go(place, remember=False)
            if reopen:
                reopen()
        elif self.marked or not self.view.follow or not self.view.scope.is_whole:
            self.marked.clear()
            self.follow()
        else:
            return False
        return True

    def follow(self) -> None:
        self._trail.clear()
        self.go(Place(Scope(everything=self.view.scope.everything), follow=True), remember=False)

    def toggle(self, name: str) -> None:
        """One of the scope's switches."""
        before = self.view.scope
        scope = replace(before, **{name: not getattr(before, name)})
        if name == "in_context":
            scope = Scope(in_context=scope.in_context)
        elif name == "by_size" and scope.is_whole:
            scope = Scope(in_context=True, by_size=True)
        place = Place(scope) if scope.by_size else Place(scope, self._history.row, self.view.follow)
        self.go(place, remember=before.is_whole != scope.is_whole)

    def go_to(self, name: str) -> None:
        if name := name.strip():
            self.read(lambda opened: places.of_name(opened.log.session, name), self.go)

    def go_to_source(self, row: int, text: str, reopen: Callable[[], None]) -> None:
        self.read(
            lambda opened: places.of_row(opened.log.session, row, text), lambda place: self.go(place, reopen=reopen)
        )

    def go_to_replacement(self) -> None:
        if (row := self._history.row) is not None:
            self.read(lambda opened: places.of_replacement(opened.log.session, row), self.go)

    def go_to_window(self, number: int) -> None:
        self.filter(Place(Scope(window=number, everything=self.view.scope.everything)))

    def go_to_anchor(self, index: int) -> None:
        self.read(lambda opened: places.of_anchor(opened.log.session, index), self.filter)

    def travel(self, row: int) -> None:
        """To the context as it was just after a row."""
        scope = self.view.scope
        travelled = Scope(in_context=True, by_size=scope.by_size, at=row)
        self.go(Place(travelled, follow=not scope.by_size), remember=scope.at is None)

    def step(self, by: int) -> None:
        at = self.view.scope.at

        def arrive(row: int | None) -> None:
            if self.view.scope.at != at:  # an earlier key has moved on meanwhile
                self.step(by)
            elif row is not None:
                self.travel(row)
            elif at is not None:
                self.follow()

        self.read(lambda opened: places.step_from(opened.log.session, at, by), arrive)

    def search(self, query: Query) -> None:
        scope = Scope(search=Search(next(self._searches), query))
        self.go(Place(scope), remember=self.view.scope.search is None)
