"""What is carried across resets: pins, notes, the notebook's revisions and the index."""

from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType

from ...engine.model.text import one_line
from ...engine.reading.log import Log
from ...engine.recall import memory
from ...engine.strategies import index as session_index
from ...widgets.ink import Ink, set_titles
from .browser import Browser

_MOST_OF_A_KIND = 300


class Carried(NamedTuple):
    kind: str
    label: str
    text: str
    key: str = ""


def gather(log: Log) -> list[Carried]:
    """Reads the log."""
    session = log.session
    memos = [Carried(memo.kind, memo.author, memo.text, memo.key) for memo in memory.stored(log, session.memory.held)]
    revisions = [
        Carried("notebook", f"r{memo.revision} {memo.author}", memory.text_of(log, memo))
        for memo in reversed(session.memory.notebooks[-_MOST_OF_A_KIND:])
    ]
    numbers = sorted(session.memory.entries, reverse=True)[:_MOST_OF_A_KIND]
    entries = [Carried("index", f"T{number}", session_index.stored_entry(log, number)) for number in numbers]
    return [*memos, *revisions, *entries]


class Notes(Browser[tuple[str, str]]):
    """Gives ("add", ""), ("edit", the notebook) or ("remove", a key)."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add"),
        Binding("e", "edit"),
        Binding("d,delete", "remove"),
        Binding("q,n", "cancel"),
    ]

    def __init__(self, carried: list[Carried], about: str) -> None:
        super().__init__(
            "Notes, pins, notebook and index", about, [("a", "add note"), ("e", "edit notebook"), ("d", "remove")]
        )
        self._carried = carried

    def on_mount(self) -> None:
        self.rows.empty = "Nothing yet. Press a to add a note."
        self.rows.show(len(self._carried), self._draw)

    def _draw(self, index: int, _width: int) -> Ink:
        item = self._carried[index]
        style = {"pin": "user", "note": "injected", "notebook": "assistant"}.get(item.kind, "summary")
        text = item.text.removeprefix(f"### {item.label} ")
        return [(f"{item.kind:<9}", style), (f"{item.label:<9} ", "muted"), (one_line(text) or "(empty)", "")]

    def text(self) -> str:
        if not self._carried:
            return ""
        item = self._carried[self.rows.cursor]
        set_titles(self.reader, f"{item.kind} · {item.label}")
        return item.text

    def on_rows_moved(self) -> None:
        self.lay_out()

    def action_add(self) -> None:
        self.dismiss(("add", ""))

    def action_edit(self) -> None:
        """Start from the revision under the cursor, or else the latest."""
        candidates = [*self._carried[self.rows.cursor :][:1], *self._carried]
        self.dismiss(("edit", next((item.text for item in candidates if item.kind == "notebook"), "")))

    def action_remove(self) -> None:
        if self._carried and self._carried[self.rows.cursor].key:
            self.dismiss(("remove", self._carried[self.rows.cursor].key))
        else:
            self.complain("Only a note or a pin can be removed.")
