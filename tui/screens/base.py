"""What every screen and dialog shares: notices, background work and the one-line field."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from textual.app import App
from textual.message import Message
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from ...widgets.styled import app_of
from ..keys import Key
from ..notices import Notice, failure

if TYPE_CHECKING:
    from textual.widgets import Input

T = TypeVar("T")
R = TypeVar("R")


class BaseScreen(Screen[T]):
    """The stylesheet adapts to its size through the classes -wide, -tall and -tiny."""

    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    """The widgets that gain and lose the focus repaint themselves. Textual would repaint the whole screen too."""

    @dataclass
    class Told(Message):
        """For the app to show and keep."""

        notice: Notice

    def __init__(self) -> None:
        super().__init__()
        self.host_app: App[object] = app_of(self)
        self._field: Input | None = None
        self._drawn: list[Widget] = []
        self.on_resize()  # now, because Textual's own breakpoints would style every widget twice

    def on_resize(self) -> None:
        width, height = self.host_app.size
        classes = {"-wide": width >= 110, "-tall": height >= 34, "-tiny": height < 20}
        self.update_classes(classes, update=self.is_mounted)

    def on_screen_suspend(self) -> None:
        self._drawn = self.walk_children(Widget, with_self=True)

    def on_unmount(self) -> None:
        """A cache of Textual's keeps each widget's drawn lines after it has gone, unless a refresh drops them."""
        for widget in self._drawn:
            widget.refresh()

    def offered_keys(self) -> Sequence[Key]:
        """Those that work here and now."""
        return ()

    # Notices

    def tell(self, notice: Notice) -> None:
        """From any thread, and also after the screen has closed."""
        with suppress(RuntimeError):
            self.host_app.post_message(self.Told(notice))

    def say(self, text: str) -> None:
        self.tell(Notice(text))

    def complain(self, text: str) -> None:
        self.tell(Notice(text, "error"))

    def show_in_place(self, notice: Notice) -> bool:
        """False if a toast is to show it."""
        return False

    @property
    def has_unsaved_text(self) -> bool:
        return False

    # Work on other threads

    def later(self, callback: Callable[..., object], *arguments: Any) -> None:
        """From any thread: run this on the UI thread, unless the screen has closed."""
        with suppress(RuntimeError):
            self.call_later(self._call_if_open, callback, arguments)

    def _call_if_open(self, callback: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        if self.is_running:
            callback(*arguments)  # its result is dropped, or Textual would wait for it

    def when_done(self, future: Future[R], then: Callable[[R], object], typed: str = "") -> None:
        """A failure becomes a notice, which keeps what was `typed` for the work."""

        def done(future: Future[R]) -> None:
            if isinstance(error := future.exception(), Exception):
                self.tell(failure(error, typed))
            else:
                self.later(then, future.result())

        future.add_done_callback(done)

    def in_background(self, work: Callable[[], R], then: Callable[[R], object], typed: str = "") -> None:
        """Quitting does not wait for it."""
        future = Future[R]()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self.when_done(future, then, typed)
        threading.Thread(target=run, daemon=True).start()

    def open_dialog(self, dialog: Screen[R], then: Callable[[R | None], object] = lambda _: None) -> None:
        """Only from the top, so that a key pressed twice does not stack two questions."""
        if self.is_active:
            self.host_app.clear_notifications()  # they could cover its buttons
            self.host_app.push_screen(dialog, lambda answer: self._call_if_open(then, (answer,)))

    # The one-line field

    async def open_field(self, placeholder: str, value: str | None = None) -> None:
        """It lies over the footer, whose keys are text while it is open. It is made late, to spare the first frame."""
        from textual.widgets import Input

        if not self.is_active or not (footers := self.query("KeyBar")):
            return
        if self._field is None:
            self._field = Input(id="find", compact=True)
            await self.mount(self._field, before=footers.first())
        self._field.placeholder, self._field.visible = placeholder, True
        if value is not None:
            self._field.value = value
        self.set_focus(self._field)

    @property
    def in_field(self) -> bool:
        return self._field is not None and self.focused is self._field

    @property
    def typed(self) -> str | None:
        """What is in the field, while it is open."""
        return self._field.value if self._field and self._field.visible else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """In a field, the key that opened it is text. Textual knows that of letters, but not of the slash."""
        return not (action in ("search", "filter") and self.focused and self.focused.check_consume_key("a", "a"))

    def close_field(self) -> bool:
        """False if it was not open. It keeps its place in the layout, or every other widget would be repainted."""
        if self._field is None or not self._field.visible:
            return False
        self._field.visible = False
        return True

    def on_descendant_blur(self) -> None:
        if self.focused is not None and not self.in_field:
            self.close_field()
