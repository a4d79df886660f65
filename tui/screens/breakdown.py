"""Why the window is full: its groups, largest first, to be opened down to single messages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ...engine.control.open_session import OpenSession
from ...engine.model.text import one_line, short
from ...engine.recall.breakdown import Group, Grouping, breakdown
from ...widgets.groups import group_line, remarks
from ...widgets.lines import Lines
from ...widgets.styled import Spans, set_titles
from ..feed.history import gist_of
from .dialogs import Keys
from .tabbed import TabbedDialog

_GROUPINGS: dict[Grouping, str] = {
    "tool": "by tool",
    "file": "file",
    "command": "command",
    "server": "MCP server",
    "role": "role",
}
_GISTS_READ = 200
DropRows = Callable[[list[int], Callable[[], None]], None]
"""Asks to drop the results among these rows, and calls back once that is in the log."""


@dataclass
class Descent:
    """How far the operator has got. It outlives the dialog, so that Escape can lead back to it."""

    opened: OpenSession
    """A copy, which only `tree` and `gists` read."""
    at: int | None
    tab: int = 0
    cursors: list[int | None] = field(default_factory=lambda: [None])
    """One for each level that is open; None until the operator has moved."""
    trees: dict[int, list[Group]] = field(default_factory=dict[int, list[Group]])

    def tree(self, tab: int) -> list[Group]:
        with self.opened.lock:
            if tab not in self.trees:
                self.trees[tab] = breakdown(self.opened.sizes, list(_GROUPINGS)[tab], self.at)
            return self.trees[tab]

    def gists(self, groups: Sequence[Group]) -> dict[int, str]:
        """What the single messages among these groups say, by row."""
        rows = [group.rows[-1] for group in groups[:_GISTS_READ] if group.rows and not group.children]
        with self.opened.lock:
            read = {row: gist_of(self.opened.log, row) for row in rows}
        return {
            row: gist.text or ", ".join(f"{each.tool} {each.target}" for each in gist.calls)
            for row, gist in read.items()
        }


def _stale_rows(groups: Sequence[Group]) -> Iterator[int]:
    for group in groups:
        if group.outdated or group.repeated:
            yield from _stale_rows(group.children) if group.children else group.rows


def _staleness(groups: Sequence[Group]) -> str:
    sums = {"outdated": sum(each.outdated for each in groups), "repeated": sum(each.repeated for each in groups)}
    return " · ".join(f"{short(tokens)} in {word} reads" for word, tokens in sums.items() if tokens)


class Breakdown(TabbedDialog[int]):
    """Gives the row of the message to be shown. `drop` is None where the host cannot do that."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "open"),
        Binding("left,backspace", "up"),
        Binding("d", "drop"),
        Binding("o", "drop_stale"),
        Binding("w", "cancel"),
    ]

    def __init__(self, descent: Descent, drop: DropRows | None) -> None:
        when = "" if descent.at is None else f", as it was at #{descent.opened.log.session.name(descent.at)}"
        super().__init__(f"What fills the window{when}", list(_GROUPINGS.values()), descent.tab)
        self._descent, self._drop, self._detail = descent, drop, Lines(id="whole")
        self._listed: Sequence[Group] = ()
        self._gists: dict[int, str] = {}

    def body(self) -> ComposeResult:
        yield from (self.tabs, self.rows, self._detail)

    @property
    def _current(self) -> Group | None:
        return self._listed[self.rows.cursor] if self.rows.cursor < len(self._listed) else None

    def keys(self) -> Keys:
        group, keys = self._current, [("tab", "regroup")]
        if group and (group.children or group.rows):
            keys.insert(0, ("enter", "open" if group.children else "read"))
        if self._drop and group:
            keys += [("d", "drop")] * bool(group.rows)
            keys += [("o", "drop stale reads")] * bool(_staleness(self._listed))
        return [*keys, ("esc", "up" if len(self._descent.cursors) > 1 else "close")]

    def on_mount(self) -> None:
        self._load()

    def show_tab(self, tab: int) -> None:
        self._descent.tab, self._descent.cursors = tab, [None]
        self._load()

    def _load(self) -> None:
        descent, tab = self._descent, self._descent.tab
        self._list_level()
        if tab not in descent.trees:
            self.in_background(lambda: descent.tree(tab), lambda _: self._list_level())

    def _list_level(self) -> None:
        descent = self._descent
        groups = descent.trees.get(descent.tab, [])
        total, names = sum(group.tokens for group in groups), list[str]()
        for cursor in (each or 0 for each in descent.cursors[:-1]):
            names.append(one_line(groups[cursor].name, 40))
            groups = groups[cursor].children
        self._listed, largest = groups, groups[0].tokens if groups else 0
        name_width = max((cell_len(group.name) for group in groups), default=0)

        def draw(index: int, width: int) -> Spans:
            return [*group_line(groups[index], total, largest, name_width, width), self._gist(groups[index])]

        def show_gists(gists: dict[int, str]) -> None:
            self._gists |= gists
            if groups is self._listed:
                self.rows.show(len(groups), draw)
                self._show_current()

        self.rows.empty = "The window is empty." if descent.tab in descent.trees else "Reading…"
        if (cursor := descent.cursors[-1]) is None:
            cursor = next((at for at, group in enumerate(groups) if group.rows), 0)
        self.rows.show(len(groups), draw, cursor)
        size = f"{short(sum(group.tokens for group in groups))} tokens" * bool(groups)
        set_titles(self.rows, " · ".join(filter(None, [" › ".join(names), size])), _staleness(groups))
        self._show_current()
        self.in_background(lambda: descent.gists(groups), show_gists)

    def _gist(self, group: Group) -> tuple[str, str]:
        text = self._gists.get(group.rows[-1], "") if group.rows and not group.children else ""
        return "  " * bool(text and group.note) + text, "muted"

    def _show_current(self) -> None:
        group = self._current
        self._detail.show(lambda _: [[(group.name, "bold")], [*remarks(group), self._gist(group)]] if group else [])
        self.show_keys()

    def on_rows_moved(self) -> None:
        self._descent.cursors[-1] = self.rows.cursor
        self._show_current()

    def action_open(self) -> None:
        if (group := self._current) is None:
            return
        self._descent.cursors[-1] = self.rows.cursor
        if group.children:
            self._descent.cursors.append(None)
            self._list_level()
        elif group.rows:
            self.dismiss(group.rows[-1])

    on_rows_chosen = action_open

    def action_up(self) -> None:
        if len(self._descent.cursors) > 1:
            self._descent.cursors.pop()
            self._list_level()

    def action_back(self) -> None:
        (self.action_up if len(self._descent.cursors) > 1 else self.action_cancel)()

    def _ask_to_drop(self, rows: list[int]) -> None:
        if self._drop and rows:
            self._drop(rows, lambda: self.later(self.dismiss))

    def action_drop(self) -> None:
        self._ask_to_drop(self._current.rows if self._current else [])

    def action_drop_stale(self) -> None:
        self._ask_to_drop(sorted(set(_stale_rows(self._listed))))
