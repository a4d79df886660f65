"""The session screen's panes, and how an update from the feed reaches them."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.events import DescendantFocus
from textual.message import Message

from ...engine.control.config_file import ConfigFile
from ...engine.meter.snapshot import remark
from ...engine.model.errors import BadInput
from ...engine.model.text import plural
from ...widgets.chart import Chart
from ...widgets.entries import anchor_line, event_line, window_line
from ...widgets.ink import Ink, set_titles
from ...widgets.lines import KeyBar, Lines
from ...widgets.meter import headline, meter_lines
from ...widgets.page import Page
from ...widgets.reader import Reader
from ...widgets.rows import Rows
from ..feed import Feed
from ..update import Update, Want
from ..view import Scope
from .base import Base

_MOST_HELD_SECONDS = 0.12
_KEYS = (
    *(("c", "compact"), ("h", "handoff"), ("/", "search"), ("l", "lost"), ("b", "bring back"), ("s", "sessions")),
    *(("n", "notes"), ("f", "follow"), ("g", "go to"), ("v", "in context"), ("[", "step back"), ("x", "export")),
    *(("?", "help"), ("q", "quit")),
)


class SessionView(Base[None]):
    AUTO_FOCUS = "#history"

    @dataclass
    class Fed(Message):
        news: Update | float | BadInput

    def __init__(self, path: Path, config_file: ConfigFile, override: int | None) -> None:
        super().__init__()
        self.path = path
        self.feed = Feed(path, config_file, override, lambda news: self.post_message(self.Fed(news)))
        self.latest: Update | None = None
        self.want = Want()
        self._banner_lines, self._paint_held = 0, ExitStack()
        self.marked: set[int] = set()
        self.trail: list[tuple[Scope, int | None, bool]] = []
        """Where Escape leads back to: (scope, row, following)."""
        self.pending: dict[str, str] = {}
        """Our own requests that are on their way: id -> what to say of it."""
        self.headline, self.banner, self.meter, self.chart = Lines(), Lines(id="banner"), Lines(id="meter"), Chart()
        self.windows = Rows("windows", click_chooses=True).add_class("pane")
        self.anchors = Rows("anchors", "Nothing has been compacted yet.", click_chooses=True).add_class("pane")
        self.history, self.reader = Rows("history").add_class("pane"), Reader("reader").add_class("pane")
        self.context = Vertical(self.meter, self.chart, id="context", classes="pane")

    def compose(self) -> ComposeResult:
        yield self.headline
        yield self.banner
        yield self.context
        yield Horizontal(self.windows, self.anchors, id="ledgers")
        yield Horizontal(self.history, self.reader, id="panes")
        yield KeyBar(_KEYS)

    def on_mount(self) -> None:
        for pane, title in ((self.context, "Context"), (self.windows, "Windows"), (self.anchors, "Anchors")):
            set_titles(pane, title)
        self.headline.show(lambda _: [[(" ctxtop  ", "accent bold"), (str(self.path), "muted")]])
        self._show_progress(0)

    def first_painted(self) -> None:
        self.hold_paint()
        self.feed.start()

    def hold_paint(self) -> None:
        """Until the feed answers. Painting what is about to be replaced would only take the processor from it."""
        self._paint_held.enter_context(self.host_app.batch_update())
        self.set_timer(_MOST_HELD_SECONDS, self._paint_held.close)

    def on_unmount(self) -> None:
        self._paint_held.close()
        if self.want.scope.search:
            self.want.scope.search.cancelled = True
        self.feed.stop()

    def on_key(self) -> None:
        self.feed.last_key = time.monotonic()

    def ask(self, **changed: Any) -> None:
        want = replace(self.want, **changed)
        if want != self.want:
            self.want = want
            self.feed.ask(want)

    @property
    def row(self) -> int | None:
        """The row under the history's cursor."""
        rows = self.latest.rows if self.latest else range(0)
        return rows[self.history.cursor] if self.history.cursor < len(rows) else None

    # From the feed

    @on(Fed)
    def _fed(self, event: Fed) -> None:
        event.stop()
        self._paint_held.close()
        if isinstance(event.news, Update):
            self._show(event.news)
        elif isinstance(event.news, BadInput):
            error = str(event.news)
            self.meter.show(lambda _: [[("This session cannot be shown. Press s for the list.", "bad bold")]])
            self.complain(error)
        else:
            self._show_progress(event.news)

    def _show_progress(self, fraction: float) -> None:
        def draw(width: int) -> list[Ink]:
            done = round(width * fraction)
            return [
                [(f"Reading the log… {fraction:.0%}", "bold")],
                [("█" * done, "accent"), ("·" * (width - done), "faint")],
            ]

        self.meter.show(draw)

    def _show(self, update: Update) -> None:
        before, self.latest = self.latest, update
        if before and before.log is not update.log:
            self.marked.clear()
            self.trail.clear()
            self.ask(scope=Scope(), follow=True, row=None)
        self.ask(log=update.log)
        snapshot, control, colour = update.snapshot, update.control, not self.host_app.no_color
        style = "good" if control.ready else "bad" if control.alarming else "muted"
        self.headline.show(lambda width: [headline(snapshot, control.label, style, width)])
        self.meter.show(lambda width: meter_lines(snapshot, width, colour))
        self.chart.plot(snapshot)
        self.show_banner()
        self._show_ledgers(update)
        self._show_history(update)
        for alert in update.alerts:
            self.say(alert.message, serious=alert.serious)

    def show_banner(self) -> None:
        if self.latest is None:
            return
        snapshot = self.latest.snapshot
        lines: list[Ink] = []
        if snapshot.at is not None:
            lines.append(
                [
                    (f" As it was at #{snapshot.at}; rows show their fate since.", "warn bold"),
                    (" [ ] step · o sort · esc now", "muted"),
                ]
            )
        waiting = {request: f"Queued: {label}, until a safe point." for request, label in self.latest.control.queued}
        for text in (self.pending | waiting).values():
            lines.append([(f" {text}", "accent bold"), (" u cancels" * text.startswith("Queued"), "muted")])
        if concerns := self.concerns():
            more = f"{plural(len(concerns), 'problem')}, ! lists them: " if len(concerns) > 1 else "! "
            lines.append([(f" {more}", "bad bold"), (concerns[0], "bad")])
        if len(lines) != self._banner_lines:
            self.banner.display, self.banner.styles.height, self._banner_lines = bool(lines), len(lines), len(lines)
        self.banner.show(lambda _: lines)

    def concerns(self) -> list[str]:
        update = self.latest
        return [*update.troubles, *update.snapshot.warnings, *map(str, update.snapshot.problems)] if update else []

    def _show_ledgers(self, update: Update) -> None:
        windows, count = update.snapshot.windows, len(update.snapshot.anchors)
        label_width = len(f"T{len(windows)}")

        def anchor(index: int, width: int) -> Ink:
            return anchor_line(update.ledger[index], width, label_width) if index in update.ledger else []

        def newest(rows: Rows, count: int) -> int | None:
            return count - 1 if count != rows.count and rows.cursor >= rows.count - 1 else None

        self.windows.show(
            len(windows),
            lambda at, width: window_line(windows[at], len(windows), width),
            newest(self.windows, len(windows)),
        )
        self.anchors.show(count, anchor, newest(self.anchors, count))
        # What a narrow line leaves out is shown for the one under the cursor.
        set_titles(self.windows, "Windows", windows[self.windows.cursor].id if self.windows.has_focus else "")
        chosen = update.snapshot.anchors[self.anchors.cursor] if count and self.anchors.has_focus else None
        set_titles(
            self.anchors, "Anchors", f"{plural(len(chosen.shadowed), 'message')} · {remark(chosen)}" if chosen else ""
        )

    def _show_history(self, update: Update) -> None:
        want = update.want
        name_width = 1 + max([len(str(update.snapshot.events)), *(len(each.name) for each in update.events.values())])

        def event(index: int, width: int) -> Ink:
            row = update.rows[index]
            return event_line(update.events[row], row in self.marked, width, name_width) if row in update.events else []

        current = (want.seek, want.follow) == (self.want.seek, self.want.follow) and (
            want.follow or want.row == self.want.row
        )
        self.history.empty = "No match." if want.scope.search and not want.scope.search.running else ""
        self.history.show(len(update.rows), event, update.cursor if current else None)
        if not want.follow and current and update.cursor is not None:
            self.ask(row=self.row, top=self.history.top)
        marked = f"{len(self.marked)} marked · " * bool(self.marked)
        below = len(update.rows) - self.history.cursor - 1
        state = "following" if self.want.follow else f"paused, {below:,} below" if want.scope.is_whole else "esc back"
        set_titles(self.history, update.title, marked + state)
        reading = update.reading
        self.reader.show(reading.page if reading else Page.of(None, "", 80))
        set_titles(self.reader, *((reading.title, reading.hint) if reading else ("",)))

    # To the feed

    @on(Rows.Moved, "#history")
    def _history_moved(self, event: Rows.Moved) -> None:
        if self.want.follow:  # an update may have taken the cursor back to the tail since the key
            self.history.place(event.index)
        self._pause()

    @on(Rows.Dragged, "#history")
    def _pause(self) -> None:
        self.ask(follow=False, row=self.row, top=self.history.top)

    @on(Rows.Scrolled, "#history")
    def _history_scrolled(self) -> None:
        self.ask(height=self.history.lines_in_view, **({} if self.want.follow else {"top": self.history.top}))

    @on(Rows.Scrolled, "#anchors")
    def _anchors_scrolled(self) -> None:
        at_end = self.anchors.top + self.anchors.lines_in_view >= self.anchors.count
        self.ask(anchors_top=None if at_end else self.anchors.top)

    @on(Rows.Moved, "#windows, #anchors")
    @on(DescendantFocus)
    def _ledger_moved(self) -> None:
        if self.latest:
            self._show_ledgers(self.latest)

    def on_reader_resized(self) -> None:
        self.ask(width=self.reader.text_width)
