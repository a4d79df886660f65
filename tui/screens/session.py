"""The session screen: it holds the panes, gives them each update, and passes keys to the navigator and the requests."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.events import ScreenResume, ScreenSuspend
from textual.message import Message

from ...engine.catalog.summary import SessionSummary
from ...engine.control.config_file import ConfigFile
from ...engine.model.action import Action
from ...engine.model.errors import BadInput
from ...engine.recall.query import Query
from ...widgets.chart import Chart
from ...widgets.history import HistoryPane, history_line
from ...widgets.ledgers import Ledgers
from ...widgets.lines import Banner, KeyBar, Lines
from ...widgets.meter import ContextPane, headline
from ...widgets.page import BLANK
from ...widgets.reader import Reader
from ...widgets.rows import Rows
from ...widgets.styled import set_titles
from ..banner import banner_lines
from ..feed import places
from ..feed.early import EarlyView
from ..feed.thread import Feed, News
from ..feed.update import Update
from ..feed.view import Place
from ..keys import SESSION_KEYS, Key, bindings, footer
from ..monitor import Survey
from ..navigator import Navigator
from ..requests import RequestController
from .base import BaseScreen

if TYPE_CHECKING:
    from textual.widgets import Input

_MOST_HELD_SECONDS = 0.12
_AGEING_SECONDS = 20
_WHILE_LOADING = ("sessions", "help", "problems", "back", "focus_next", "focus_previous")


class SessionScreen(BaseScreen[None]):
    """One session, followed live. A key is a line in `SESSION_KEYS` and an action here."""

    AUTO_FOCUS = "#history"
    BINDINGS: ClassVar[list[BindingType]] = [*bindings(SESSION_KEYS), Binding("ctrl+r", "toggle_regex")]

    @dataclass
    class Fed(Message):
        """From the feed's thread."""

        news: News

    @dataclass
    class Left(Message):
        """The operator wants the session list, or only the session that this one was opened from."""

        for_list: bool

    @dataclass
    class Delegated(Message):
        """The operator wants this subagent's session."""

        path: Path

    def __init__(self, path: Path, config_file: ConfigFile, override: int | None) -> None:
        super().__init__()
        self.path = path
        self.latest: Update | None = None
        self.headline, self.banner, self.context, self.ledgers = Lines(), Banner(), ContextPane(), Ledgers()
        self.history, self.reader = HistoryPane(), Reader("reader").add_class("pane")
        self.feed = Feed(path, config_file, override, lambda news: self.post_message(self.Fed(news)))
        self.navigator = Navigator(self, self.feed, self.history, self._hold_paint)
        self.requests = RequestController(self, self.navigator, self._requests_changed)
        self._footer, self._paint_held = KeyBar(footer(self.offered_keys())), ExitStack()
        self._regex, self._last_search, self._needy = False, "", list[SessionSummary]()
        self._answered: Callable[[str], None] = self._search

    def compose(self) -> ComposeResult:
        yield from (self.headline, self.banner, self.context, self.ledgers)
        yield Horizontal(self.history, self.reader, id="panes")
        yield self._footer

    def on_mount(self) -> None:
        self.headline.show(lambda _: [[(" ctxtop  ", "accent bold"), (str(self.path), "muted")]])
        self.context.show_progress(0)
        # Reading the log would delay the first frame, which is drawn only once the app takes messages.
        self.host_app.call_later(self.call_after_refresh, self._start)

    def _start(self) -> None:
        self.on_reader_resized()
        self.on_chart_resized()
        self.navigator.scrolled()
        self._hold_paint()
        self.feed.start()
        self.set_interval(_AGEING_SECONDS, self._show_banner)

    def on_unmount(self) -> None:
        self._paint_held.close()
        self.feed.stop()

    def _hold_paint(self) -> None:
        """Until the feed answers. Painting what is about to be replaced would only take the processor from it."""
        self._paint_held.enter_context(self.host_app.batch_update())
        self.set_timer(_MOST_HELD_SECONDS, self._paint_held.close)

    def offered_keys(self) -> Sequence[Key]:
        return [key for key in SESSION_KEYS if self.requests.offers(key.action)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return (self.latest is not None or action in _WHILE_LOADING) and super().check_action(action, parameters)

    # From the feed to the panes

    @on(Fed)
    def _fed(self, event: Fed) -> None:
        event.stop()
        self.reader.call_later(self._paint_held.close)  # by then it has asked to be painted, so one frame does for all
        if isinstance(event.news, Update):
            self._show(event.news)
        elif isinstance(event.news, EarlyView):
            self._show_early(event.news)
        elif isinstance(event.news, BadInput):
            self.context.show_failure(str(event.news))
            if not self.latest:
                set_titles(self.history, "Newest messages" if self.history.count else "")
            self.complain(str(event.news))
        else:
            self.context.show_progress(event.news)

    def _show_early(self, early: EarlyView) -> None:
        if early.tokens:
            self.context.show_last_request(early.tokens, early.limit)
        lines, names = early.lines, 1 + max(len(line.name) for line in early.lines)
        self.history.show(len(lines), lambda at, width: history_line(lines[at], False, width, names, False), len(lines))
        set_titles(self.history, "Newest messages", "still reading")
        self.reader.show(early.page)

    def _show(self, update: Update) -> None:
        self.latest, snapshot, control, article = update, update.snapshot, update.control, update.article
        style = "good" if control.ready else "bad" if control.alarming else "muted"
        activity = update.standing.need if update.live else None
        self.headline.show(
            lambda width: [headline(snapshot, activity or snapshot.activity, (control.label, style), width)]
        )
        self.context.show(snapshot, update.plot, update.cost)
        self.ledgers.show(snapshot.windows, update.anchors)
        self.navigator.show(update)
        self.requests.show(update)
        self.reader.show(article.page if article else BLANK)
        set_titles(self.reader, *(article[:2] if article else ("",)))
        self._show_keys()
        self._show_banner()
        for notice in update.notices:
            self.tell(notice)

    @on(ScreenResume)
    @on(ScreenSuspend)
    def _show_keys(self) -> None:
        """None while a dialog has the keys."""
        self._footer.offer(footer(self.offered_keys()) if self.is_active else ())

    def _show_banner(self) -> None:
        if self.latest:
            self.banner.say(list(banner_lines(self.latest, self.requests.waiting, self._needy)))

    def _requests_changed(self) -> None:
        self.feed.look_again()
        self._show_banner()

    def show_others(self, survey: Survey) -> None:
        self._needy = survey.needing_operator(besides=self.path)
        self._show_banner()

    # From the panes

    def on_key(self) -> None:
        self.feed.key_pressed()

    def on_reader_resized(self) -> None:
        self.navigator.ask(reader_width=self.reader.text_width)

    def on_chart_resized(self) -> None:
        self.navigator.ask(chart_width=self.context.chart.plot_width)

    def on_chart_picked(self, event: Chart.Picked) -> None:
        self.navigator.travel(event.row)

    @on(Rows.Moved, "#history")
    def _history_moved(self, event: Rows.Moved) -> None:
        if self.latest:
            self.navigator.moved(event.index)
        else:  # an early view has only the last message to read
            self.history.place(self.history.count)

    @on(Rows.Dragged, "#history")
    def _history_dragged(self) -> None:
        if self.latest:
            self.navigator.pause()

    @on(Rows.Scrolled, "#history")
    def _history_scrolled(self) -> None:
        self.navigator.scrolled()

    @on(Rows.Chosen, "#history")
    def _history_chosen(self) -> None:
        if (row := self.history.row) is not None:
            self.navigator.read(lambda opened: places.beneath(opened.log, row), self._descend)

    @on(Rows.Chosen, "#windows")
    def _window_chosen(self) -> None:
        self.navigator.go_to_window(self.ledgers.windows.cursor + 1)

    @on(Rows.Chosen, "#anchors")
    def _anchor_chosen(self) -> None:
        self.navigator.go_to_anchor(self.ledgers.anchors.cursor)

    @on(Rows.Scrolled, "#anchors")
    def _anchors_scrolled(self) -> None:
        anchors = self.ledgers.anchors
        self.navigator.ask(anchors_top=None if anchors.top + anchors.lines_in_view >= anchors.count else anchors.top)

    def _descend(self, beneath: Place | list[Action]) -> None:
        from ..subagents import subagents_of

        if isinstance(beneath, Place):
            self.navigator.go(beneath)
        elif beneath:
            open_copy = self.navigator.open_copy()
            self.in_background(lambda: subagents_of(open_copy(), beneath), self._open_subagent)
        else:
            self._zoom(True)

    def _open_subagent(self, found: list[tuple[str, Path]]) -> None:
        from .dialogs import Choose

        def open_one(at: int | None) -> None:
            if at is not None and self.is_active:
                self.post_message(self.Delegated(found[at][1]))

        if len(found) == 1:
            return open_one(0)
        self.open_dialog(Choose("Which subagent?", [[(title, "")] for title, _ in found]), open_one)

    # Keys that only read

    def _zoom(self, zoomed: bool) -> None:
        self.set_class(zoomed, "-zoomed")
        self.set_focus(self.reader if zoomed else self.history)

    def action_zoom(self) -> None:
        self._zoom(not self.has_class("-zoomed"))

    def action_back(self) -> None:
        if self.close_field():
            self._zoom(self.has_class("-zoomed"))
        elif self.has_class("-zoomed"):
            self._zoom(False)
        elif not self.navigator.back():
            self.post_message(self.Left(for_list=False))

    def action_sessions(self) -> None:
        self.post_message(self.Left(for_list=True))

    def action_follow(self) -> None:
        (self.navigator.pause if self.navigator.view.follow else self.navigator.follow)()

    def action_toggle_scope(self, name: str) -> None:
        self.navigator.toggle(name)

    def action_step(self, by: int) -> None:
        self.navigator.step(by)

    def action_replacement(self) -> None:
        self.navigator.go_to_replacement()

    def action_mark(self) -> None:
        self.navigator.mark()

    def action_exact(self) -> None:
        self.navigator.ask(exact=not self.navigator.view.exact)

    async def action_go_to(self) -> None:
        self._answered = self.navigator.go_to
        await self.open_field("Go to a seq such as 402, an anchor such as T3, or a window such as W2", "")

    async def action_search(self, value: str | None = None) -> None:
        self._answered, how = self._search, "by regex" if self._regex else "literally"
        await self.open_field(f"Search, {how} (ctrl+r switches)", self._last_search if value is None else value)

    async def action_toggle_regex(self) -> None:
        self._regex = not self._regex
        await self.action_search(self.typed if self._answered == self._search else None)
        self.say(f"Searching {'by regular expression' if self._regex else 'literally'}.")

    def _search(self, text: str) -> None:
        self._last_search = text
        self.navigator.search(Query(text, self._regex))

    def on_input_submitted(self, event: "Input.Submitted") -> None:
        if self.close_field():
            self._zoom(False)
            if event.value:
                self._hold_paint()
                self._answered(event.value)

    def action_lost(self) -> None:
        from ..loss_report import open_report

        anchors = self.ledgers.anchors
        pointed = anchors.cursor if anchors.has_focus and anchors.count else None
        open_report(self, self.navigator, self.requests, pointed, self.history.row)

    def action_breakdown(self) -> None:
        from ..questions import open_breakdown

        open_breakdown(self, self.navigator, self.requests)

    def action_cost(self) -> None:
        from ..questions import open_cost

        open_cost(self, self.navigator)

    def action_copy(self) -> None:
        from ..exporting import copy_chosen

        copy_chosen(self, self.navigator)

    def action_export(self) -> None:
        from ..exporting import export_listed

        if self.latest:
            export_listed(self, self.navigator, self.latest)

    def action_problems(self) -> None:
        from .texts import problems_dialog

        update = self.latest
        detail = update.control.detail if update and not update.control.alarming else ""
        path = update.snapshot.path if update else self.path
        self.open_dialog(problems_dialog(update.problems if update else [], [detail, str(path)]))

    def action_help(self) -> None:
        from .texts import help_dialog

        self.open_dialog(help_dialog(self.offered_keys()))

    # Keys that change the session

    def action_compact(self) -> None:
        self.requests.compact()

    def action_handoff(self) -> None:
        self.requests.hand_off()

    def action_strategy(self) -> None:
        self.requests.choose_strategy()

    def action_withdraw(self) -> None:
        self.requests.withdraw()

    def action_drop(self) -> None:
        self.requests.drop(self.navigator.chosen_rows, self.navigator.unmark)

    def action_drop_older(self) -> None:
        self.requests.drop_older()

    def action_bring_back(self) -> None:
        self.requests.bring_back(self.navigator.chosen_rows, self.navigator.unmark)

    def action_pin(self) -> None:
        self.requests.pin(self.navigator.chosen_rows, self.navigator.unmark)

    def action_notes(self) -> None:
        self.requests.open_notes()
