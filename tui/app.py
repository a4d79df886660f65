"""The app: its themes, moving between the list and sessions, notices, and ending cleanly."""

import asyncio
import gc
import sys
import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.theme import Theme

from ..engine.catalog.naming import here
from ..engine.control.config_file import ConfigFile
from ..engine.model.text import clip, inert
from .feed.thread import Feed
from .monitor import SessionMonitor, Survey
from .notices import Notice
from .screens.base import BaseScreen
from .screens.session import SessionScreen
from .screens.session_list import SessionList
from .signals import ending_on_signals

_NOTICES_KEPT = 500
_BOUNCE_SECONDS = 0.25
_JOIN_SECONDS = 2
THEMES = (
    Theme(
        "ctxtop-dark",
        primary="#7aa2f7",
        foreground="#d5d9e5",
        background="#12141c",
        surface="#171a26",
        panel="#242a3d",
        warning="#ecc06c",
        error="#f7768e",
        success="#8fd18b",
    ),
    Theme(
        "ctxtop-light",
        primary="#2952b8",
        foreground="#1f2433",
        background="#fbfbfd",
        surface="#f3f5fa",
        panel="#dde2ee",
        warning="#8f5d00",
        error="#bd2340",
        success="#1f7a34",
        dark=False,
    ),
)


class Ctxtop(App[str]):
    """Starts on `path`, or else on the list. It returns "demo" if the operator asks for that."""

    TITLE = "ctxtop"
    CSS_PATH = "app.tcss"
    ALLOW_SELECT = False  # Textual crashes if a selection begins on a dialog that is not yet laid out
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    @dataclass
    class Surveyed(Message):
        """From the monitor's thread."""

        survey: Survey

    def __init__(
        self, config_file: ConfigFile, path: Path | None = None, override: int | None = None, demo: Path | None = None
    ) -> None:
        self.DEFAULT_MODE = "named" if path else "list"  # pyright: ignore
        super().__init__()
        self.config_file, self._path, self._override = config_file, path, override
        self.add_mode("list", SessionList)  # pyright: ignore[reportUnknownMemberType]
        if path:
            self.add_mode("named", partial(self._session_screen, path))  # pyright: ignore[reportUnknownMemberType]
        self.notices: deque[tuple[float, Notice]] = deque(maxlen=_NOTICES_KEPT)
        self._may_auto_open, self._started = path is None, False
        self._feeds = WeakSet[Feed]()
        self._last_enter: tuple[float, int] = (0, 0)
        self._monitor = SessionMonitor(
            config_file, override, lambda survey: self.post_message(self.Surveyed(survey)), demo
        )
        for theme in THEMES:
            self.register_theme(theme)
        # Assigning the theme would have the stylesheet parsed twice more before the first frame.
        self.set_reactive(App.theme, f"ctxtop-{config_file.current().theme}")
        self.stylesheet.set_variables(self.get_css_variables())
        self.update_classes({"-dark-mode": self.current_theme.dark, "-light-mode": not self.current_theme.dark}, False)
        self.animation_level = "none"

    def refresh_css(self, animate: bool = True) -> None:
        if self._started:  # before that, it would only parse the stylesheet again
            super().refresh_css(animate)

    def on_mount(self) -> None:
        self._monitor.attend(self._path)

    def on_ready(self) -> None:
        self._started = True
        if not self.is_headless:  # short, frequent collections of what is new, so that none is felt
            gc.freeze()
            gc.set_threshold(10_000, 3, 300)

    def on_unmount(self) -> None:
        """Windows cannot delete the demo's folder while a thread still reads or watches it."""
        threads = [self._monitor, *self._feeds]
        for thread in threads:
            thread.stop()
        for thread in threads:
            thread.join(_JOIN_SECONDS)

    async def on_event(self, event: events.Event) -> None:
        """The second of two quick Enters must not act on whatever the first one uncovered or opened."""
        if isinstance(event, events.Key) and not event.is_forwarded:
            (moment, screen), entered = self._last_enter, event.key == "enter"
            closes = self.screen.is_modal and not (self.focused and self.focused.has_class("editor"))
            if entered and event.time - moment < _BOUNCE_SECONDS and (closes or screen != id(self.screen)):
                return
            self._last_enter = (event.time, id(self.screen)) if entered else (0, 0)
        await super().on_event(event)

    @property
    def _own_screens(self) -> list[BaseScreen[Any]]:
        return [screen for screen in self.screen_stack if isinstance(screen, BaseScreen)]

    # Moving between screens

    def _session_screen(self, path: Path) -> SessionScreen:
        screen = SessionScreen(path, self.config_file, self._override)
        self._feeds.add(screen.feed)
        return screen

    def _open_session(self, path: Path) -> None:
        self._monitor.attend(path)
        self.push_screen(self._session_screen(path))

    def on_session_list_opened(self, event: SessionList.Opened) -> None:
        if isinstance(self.screen, SessionList):
            self._open_session(event.path)

    def on_session_screen_delegated(self, event: SessionScreen.Delegated) -> None:
        if isinstance(self.screen, SessionScreen):
            self._open_session(event.path)

    async def on_session_screen_left(self, event: SessionScreen.Left) -> None:
        sessions = [screen for screen in self.screen_stack if isinstance(screen, SessionScreen)]
        if self.screen not in sessions or not (event.for_list or len(sessions) > 1):
            return
        self.clear_notifications()  # they name keys of the session that is being left
        if not event.for_list:
            self._monitor.attend(sessions[-2].path)
            return await self.pop_screen()
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if self.current_mode == "named":
            await self.switch_mode("list")
            await self.remove_mode("named")
        self._monitor.attend(None)
        self.call_after_refresh(gc.collect)  # a closed screen is a cycle, and full collections are rare here

    def on_ctxtop_surveyed(self, event: Surveyed) -> None:
        summaries, warnings, news = event.survey
        for screen in self.screen_stack:
            if isinstance(screen, SessionList) and screen.is_current:
                screen.show(summaries, warnings)
            elif isinstance(screen, SessionScreen) and screen.is_mounted:
                screen.show_others(event.survey)
        for text in news:
            self._tell(Notice(text, "warning"))
        if self._may_auto_open:
            self._may_auto_open = False
            if len(live := here(summary for summary in summaries if summary.live)) == 1:
                self.on_session_list_opened(SessionList.Opened(live[0].path))

    # Notices

    def on_base_screen_told(self, event: BaseScreen.Told) -> None:
        self._tell(event.notice)

    def _tell(self, notice: Notice) -> None:
        repeated = bool(self.notices) and self.notices[-1][1] == notice
        self.notices.append((time.time(), notice))
        if not any(screen.is_active and screen.show_in_place(notice) for screen in self._own_screens):
            seconds = 5 if notice.level == "information" else 10
            if repeated:
                self.clear_notifications()  # copies of it would climb up the screen
            self.notify(inert(clip(notice.text, 600)), severity=notice.level, timeout=seconds, markup=False)
        if notice.level == "warning" and self.config_file.latest.bell:
            self.bell()

    def action_notices(self) -> None:
        from .screens.texts import notices_dialog

        self._own_screens[-1].open_dialog(notices_dialog(self.notices))

    # Keys of every screen

    def action_command_palette(self) -> None:
        from .screens.palette import Palette

        screen = self._own_screens[-1]
        if keys := screen.offered_keys():
            screen.open_dialog(Palette(keys), lambda key: key and screen.call_later(screen.run_action, key.action))

    def action_toggle_theme(self) -> None:
        self.theme = THEMES[self.current_theme.dark].name

    async def action_quit(self) -> None:
        screens = self._own_screens
        if not any(screen.has_unsaved_text for screen in screens):
            return self.exit()
        from .screens.dialogs import Discard

        if not isinstance(self.screen, Discard):
            screens[-1].open_dialog(Discard(), lambda discard: discard and self.exit())


def run(
    config_file: ConfigFile, path: Path | None, override: int | None = None, demo: Path | None = None
) -> str | None:
    """Exits, with a status other than 0, after a crash or a signal."""
    sys.setswitchinterval(0.001)  # a key should not wait behind a thread that is reading
    app = Ctxtop(config_file, path, override, demo)

    def end(status: int) -> None:
        try:
            asyncio.get_running_loop().call_soon_threadsafe(partial(app.exit, return_code=status))
        except RuntimeError:  # the app has not begun, or has ended
            sys.exit(status)

    with ending_on_signals(end):
        result = app.run()
    if app.return_code:
        sys.exit(app.return_code)
    return result
