"""What every screen shares: toasts, background work and help."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from textual.app import App
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen

from ...engine.model.errors import CtxtopError
from ...engine.model.text import clip, inert
from ...widgets.ink import app_of

T = TypeVar("T")


class Base(Screen[T]):
    class Alarm(Message):
        """Worth a bell, if the operator wants one."""

    def __init__(self) -> None:
        super().__init__()
        self._painted = False
        self.on_resize()  # now, because Textual's own breakpoints would style every widget twice

    def on_resize(self) -> None:
        width, height = self.host_app.size
        self.update_classes({"-wide": width >= 110, "-tall": height >= 34}, update=self.is_mounted)

    def _compositor_refresh(self) -> None:
        """While the app starts, Textual renders a whole frame only to drop it. Left dirty, it is drawn next time."""
        if self.host_app._batch_count:  # pyright: ignore[reportPrivateUsage]
            self.refresh()
            return
        super()._compositor_refresh()
        if not self._painted:
            self._painted = True
            self.first_painted()

    def first_painted(self) -> None:
        """The moment to start work that would have delayed the first frame."""

    @property
    def host_app(self) -> App[object]:
        return app_of(self)

    def own_bindings(self) -> list[Binding]:
        """One list feeds the keys, the help and the command palette."""
        return [binding for binding in self.BINDINGS if isinstance(binding, Binding) and binding.description]

    def say(self, text: str, *, serious: bool = False) -> None:
        self.host_app.notify(inert(clip(text, 600)), severity="warning" if serious else "information", markup=False)
        if serious:
            self.host_app.post_message(self.Alarm())

    def complain(self, text: str) -> None:
        sentence = inert(clip(text[:1].upper() + text[1:], 600))
        self.host_app.notify(sentence, severity="error", timeout=10, markup=False)

    def later(self, callback: Callable[..., object], *arguments: Any) -> None:
        """From any thread: run this on the UI thread, unless the screen has closed."""
        with suppress(RuntimeError):
            self.call_later(partial(callback, *arguments))

    def in_background(self, work: Callable[[], Any], then: Callable[[Any], object] = lambda _: None) -> None:
        """All I/O goes through here or the feed. A refusal becomes a toast. Quitting does not wait for it."""

        def run() -> None:
            try:
                self.later(then, work())
            except Exception as error:
                self.later(self.complain, str(error) if isinstance(error, CtxtopError) else f"ctxtop failed: {error!r}")

        threading.Thread(target=run, daemon=True).start()

    async def open_field(self, placeholder: str, *, clear: bool = False) -> None:
        """The one-line field at the bottom. It is made on first use, to spare the first frame."""
        from textual.widgets import Input

        if not self.query("#find"):
            await self.mount(Input(id="find", compact=True), before="KeyBar")
        field = self.query_one("#find", Input)
        field.placeholder, field.display = placeholder, True
        if clear:
            field.clear()
        self.set_focus(field)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """In the field, the key that opened it is text. Textual knows that of letters, but not of the slash."""
        return not (action in ("search", "filter") and self.focused and self.focused.id == "find")

    def close_field(self) -> bool:
        """False if it was not open."""
        shown = [field for field in self.query("#find") if field.display]
        for field in shown:
            field.display = False
        return bool(shown)

    def action_help(self) -> None:
        from .dialogs import Help

        self.host_app.push_screen(Help(self.own_bindings()))
