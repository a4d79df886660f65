"""The app: themes, the two main screens, and notices about other sessions."""

import gc
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.theme import Theme

from ..engine.catalog.listing import SessionSummary
from ..engine.catalog.naming import here
from ..engine.control.config_file import ConfigFile
from .monitor import SessionMonitor
from .screens.base import Base
from .screens.session import SessionScreen
from .screens.session_list import SessionList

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
    TITLE = "ctxtop"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    @dataclass
    class Surveyed(Message):
        summaries: list[SessionSummary]
        news: list[str]

    def __init__(
        self, config_file: ConfigFile, path: Path | None = None, override: int | None = None, demo: Path | None = None
    ) -> None:
        self.DEFAULT_MODE = "named" if path else "list"  # pyright: ignore
        super().__init__()
        self.config_file, self._path, self._override = config_file, path, override
        self.add_mode("list", SessionList)  # pyright: ignore[reportUnknownMemberType]
        if path:
            self.add_mode("named", lambda: SessionScreen(path, config_file, override))  # pyright: ignore[reportUnknownMemberType]
        self._may_auto_open = path is None
        self._monitor = SessionMonitor(
            config_file, override, lambda summaries, news: self.post_message(self.Surveyed(summaries, news)), demo
        )
        for theme in THEMES:
            self.register_theme(theme)
        # Assigning the theme would have the stylesheet parsed twice more before the first frame.
        self.set_reactive(App.theme, f"ctxtop-{config_file.current().theme}")
        self.stylesheet.set_variables(self.get_css_variables())
        self.update_classes({"-dark-mode": self.current_theme.dark, "-light-mode": not self.current_theme.dark}, False)
        self.animation_level = "none"

    def refresh_css(self, animate: bool = True) -> None:
        if self._is_mounted:  # before that, it would only parse the stylesheet again
            super().refresh_css(animate)

    def on_mount(self) -> None:
        self._monitor.attend(self._path)

    def on_ready(self) -> None:
        if not self.is_headless:  # short, frequent collections of what is new, so that none is felt
            gc.freeze()
            gc.set_threshold(10_000, 3, 300)

    def on_unmount(self) -> None:
        self._monitor.stop()

    def open_session(self, path: Path) -> None:
        self._monitor.attend(path)
        self.push_screen(SessionScreen(path, self.config_file, self._override))

    async def on_session_screen_left(self) -> None:
        if self.current_mode == "named":
            await self.switch_mode("list")
            await self.remove_mode("named")
        elif isinstance(self.screen, SessionScreen):
            await self.pop_screen()
        self._monitor.attend(None)

    def on_session_list_opened(self, event: SessionList.Opened) -> None:
        self.open_session(event.path)

    def on_base_alarm(self) -> None:
        if self.config_file.latest.bell:
            self.bell()

    def on_ctxtop_surveyed(self, event: Surveyed) -> None:
        if isinstance(self.screen, SessionList):
            self.screen.show(event.summaries)
        for news in event.news if isinstance(self.screen, Base) else ():
            cast("Base[None]", self.screen).say(news, serious=True)
        if self._may_auto_open:
            self._may_auto_open = False
            if len(live := here(summary for summary in event.summaries if summary.live)) == 1:
                self.open_session(live[0].path)

    def action_toggle_theme(self) -> None:
        self.theme = THEMES[self.current_theme.dark].name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in screen.own_bindings() if isinstance(screen, Base) else ():
            title = f"{binding.description} ({self.get_key_display(binding)})"
            yield SystemCommand(title, binding.tooltip, partial(screen.run_action, binding.action))


def run(
    config_file: ConfigFile, path: Path | None, override: int | None = None, demo: Path | None = None
) -> str | None:
    sys.setswitchinterval(0.001)  # a key should not wait behind a thread that is reading
    return Ctxtop(config_file, path, override, demo).run()
