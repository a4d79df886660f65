"""The app: themes, the two main screens, and notices about other sessions."""

import gc
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen
from textual.theme import Theme

from ..engine.catalog import Glance, here
from ..engine.config import ConfigFile
from .lookout import Lookout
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
        glances: list[Glance]
        news: list[str]

    def __init__(
        self, config_file: ConfigFile, path: Path | None = None, override: int | None = None, demo: Path | None = None
    ) -> None:
        super().__init__()
        self.config_file, self._path, self._override = config_file, path, override
        self._may_auto_open = path is None
        self._lookout = Lookout(
            config_file, override, lambda glances, news: self.post_message(self.Surveyed(glances, news)), demo
        )
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = f"ctxtop-{config_file.current().theme}"
        self.animation_level = "none"

    def get_default_screen(self) -> Screen[Any]:
        self._listing = SessionList(wanted=self._path is None)
        return self._listing

    def on_mount(self) -> None:
        if self._path:
            self.open_session(self._path)
        else:
            self._lookout.attend(None)

    def on_ready(self) -> None:
        if not self.is_headless:  # short, frequent collections of what is new, so that none is felt
            gc.freeze()
            gc.set_threshold(10_000, 20, 50)

    def on_unmount(self) -> None:
        self._lookout.stop()

    def open_session(self, path: Path) -> None:
        self._lookout.attend(path)
        self.push_screen(SessionScreen(path, self.config_file, self._override), self._back_to_list)

    async def _back_to_list(self, _: None) -> None:
        self._lookout.attend(None)
        await self._listing.reveal()

    def on_session_list_opened(self, event: SessionList.Opened) -> None:
        self.open_session(event.path)

    def on_base_alarm(self) -> None:
        if self.config_file.latest.bell:
            self.bell()

    def on_ctxtop_surveyed(self, event: Surveyed) -> None:
        self._listing.show(event.glances)
        for news in event.news:
            self._listing.say(news, serious=True)
        if self._may_auto_open:
            self._may_auto_open = False
            if len(live := here(glance for glance in event.glances if glance.live)) == 1:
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
