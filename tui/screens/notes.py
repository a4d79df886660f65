"""What is carried across resets: pins, notes, the notebook's revisions and the index."""

from typing import ClassVar, Literal, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from ...engine.control.open_session import OpenSession
from ...engine.model.text import one_line
from ...engine.recall import memory
from ...engine.strategies import index as session_index
from ...widgets.page import Page
from ...widgets.reader import Reader
from ...widgets.rows import Rows
from ...widgets.styled import Spans, plain, set_titles
from .dialogs import Dialog, Keys

_MOST_OF_A_KIND = 300


class MemoryItem(NamedTuple):
    """A pin, a note, a revision of the notebook or an index entry. The first two have a key to remove them by."""

    kind: str
    label: str
    text: str
    key: str = ""


class SessionMemory(NamedTuple):
    """All that the dialog shows."""

    items: list[MemoryItem]
    about: str
    writable: bool
    most_notebook_bytes: int


class MemoryChange(NamedTuple):
    """What the operator wants: `text` is the notebook to start from, or the key to remove."""

    action: Literal["add", "edit", "remove"]
    text: str = ""


def gather(opened: OpenSession) -> SessionMemory:
    """Reads the log."""
    log, held = opened.log, opened.log.session.memory
    items = [MemoryItem(memo.kind, memo.author, memo.text, memo.key) for memo in memory.stored(log, held.held)]
    for memo in reversed(held.notebooks[-_MOST_OF_A_KIND:]):
        items.append(MemoryItem("notebook", f"r{memo.revision} {memo.author}", memory.text_of(log, memo)))
    for number in sorted(held.entries, reverse=True)[:_MOST_OF_A_KIND]:
        items.append(MemoryItem("index", f"T{number}", session_index.stored_entry(log, number)))
    strategy, automatic = opened.choice
    about = f"Strategy: {strategy.name}{', automatic' * automatic}." * ("replace" in opened.abilities)
    return SessionMemory(items, about, "store" in opened.abilities, opened.config.max_notebook_bytes)


class Notes(Dialog[MemoryChange]):
    """The items on the left, and the one under the cursor on the right."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add"),
        Binding("e", "edit"),
        Binding("d,delete", "remove"),
        Binding("q,n", "cancel"),
    ]

    def __init__(self, memory: SessionMemory) -> None:
        super().__init__("Notes, pins, notebook and index", large=True)
        self._memory, self._items = memory, memory.items
        self._rows, self._reader = Rows().add_class("pane"), Reader().add_class("pane")

    def body(self) -> ComposeResult:
        yield Static(plain(self._memory.about), classes="aside")
        yield Horizontal(self._rows, self._reader, classes="columns")

    @property
    def _item(self) -> MemoryItem | None:
        return self._items[self._rows.cursor] if self._items else None

    def keys(self) -> Keys:
        changes = [("a", "add note"), ("e", "edit notebook"), *[("d", "remove")] * bool(self._item and self._item.key)]
        return [*changes * self._memory.writable, ("esc", "close")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._memory.writable or action not in ("add", "edit", "remove")

    def on_mount(self) -> None:
        self._rows.empty = "Nothing yet." + " Press a to add a note." * self._memory.writable
        self._rows.show(len(self._items), self._draw)

    def _draw(self, index: int, _width: int) -> Spans:
        item = self._items[index]
        style = {"pin": "user", "note": "injected", "notebook": "assistant"}.get(item.kind, "summary")
        text = item.text.removeprefix(f"### {item.label} ")
        return [(f"{item.kind:<8} ", style), (f"{item.label:<9} ", "muted"), (one_line(text) or "(empty)", "")]

    def on_rows_moved(self) -> None:
        self.show_keys()
        self.on_reader_resized()

    def on_reader_resized(self) -> None:
        if (item := self._item) is None:
            return
        width = self._reader.text_width
        set_titles(self._reader, f"{item.kind} · {item.label}")

        def show(page: Page) -> None:
            if (item, width) == (self._item, self._reader.text_width):
                self._reader.show(page)

        self.in_background(lambda: Page.of(item, item.text, width), show)

    def action_add(self) -> None:
        self.dismiss(MemoryChange("add"))

    def action_edit(self) -> None:
        """Start from the revision under the cursor, or else the latest."""
        notebooks = (item.text for item in (self._item, *self._items) if item and item.kind == "notebook")
        self.dismiss(MemoryChange("edit", next(notebooks, "")))

    def action_remove(self) -> None:
        if self._item and self._item.key:
            self.dismiss(MemoryChange("remove", self._item.key))
        else:
            self.complain("Only a note or a pin can be removed.")
