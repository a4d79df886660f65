"""Why the window is full: its groups, largest first, to be opened down to single messages."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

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
from .following import Growth, follow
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


class Spot(NamedTuple):
    """A line of the breakdown, known again when sizes and order have changed."""

    name: str
    first_row: list[int]
    line: int

    def find(self, groups: Sequence[Group]) -> int | None:
        """A call is named for its result once it has one, and calls that were made together share a row."""
        named = (at for at, group in enumerate(groups) if group.name == self.name)
        leaves = (at for at, group in enumerate(groups) if group.rows[:1] == self.first_row and not group.children)
        same = [*named] or ([*leaves] if self.first_row else [])
        return min(same, key=lambda at: abs(at - self.line), default=None)


class Descent:
    """How far the operator has got. It outlives the dialog, so that Escape can lead back to it."""

    def __init__(self, opened: OpenSession, at: int | None) -> None:
        """`opened` is a copy, which is read only on other threads than the screen's."""
        self.opened, self.at, self.tab, self._growth = opened, at, 0, Growth(opened)
        self.trail: list[Spot | None] = [None]
        """The cursor's place in each level that is open; None until that level has been shown."""
        self.trees: dict[int, list[Group]] = {}
        self.gists: dict[int, str] = {}
        """What single messages say, by row."""

    def _tree(self, tab: int) -> list[Group]:
        return breakdown(self.opened.sizes, list(_GROUPINGS)[tab], self.at)

    def read_tree(self, tab: int) -> None:
        with self.opened.lock:
            if tab not in self.trees:
                self.trees[tab] = self._tree(tab)

    def read_on(self) -> bool:
        """True if the log has changed."""
        with self.opened.lock:
            log, tab = self.opened.log, self.tab
            if grew := self._growth.read_on():
                self.trees, self.gists = {tab: self._tree(tab)}, self.gists if log is self.opened.log else {}
            return grew

    def read_gists(self, groups: Sequence[Group]) -> None:
        rows = [group.rows[-1] for group in groups[:_GISTS_READ] if group.rows and not group.children]
        with self.opened.lock:
            log = self.opened.log
            for row in rows:
                if row not in self.gists and row <= log.session.last_row:
                    gist = gist_of(log, row)
                    self.gists[row] = gist.text or ", ".join(f"{each.tool} {each.target}" for each in gist.calls)

    def levels(self, tree: list[Group]) -> tuple[list[Group], list[Group]]:
        """The groups that are open, and the lines of the innermost. A group that has left the window is closed."""
        opened, groups = list[Group](), tree
        for spot in self.trail[:-1]:
            at = spot and spot.find(groups)
            if at is None or not groups[at].children:
                break
            opened.append(groups[at])
            groups = groups[at].children
        del self.trail[len(opened) + 1 :]
        return opened, groups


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
            keys += [("d", "drop")] * group.has_results
            keys += [("o", "drop stale reads")] * bool(_staleness(self._listed))
        return [*keys, ("esc", "up" if len(self._descent.trail) > 1 else "close")]

    def on_mount(self) -> None:
        self._load()
        if self._descent.at is None:
            follow(self, self._descent.read_on, self._grown)

    def show_tab(self, tab: int) -> None:
        self._descent.tab = tab
        self._descent.trail = [None]
        self._load()

    def _load(self) -> None:
        descent, tab = self._descent, self._descent.tab
        self._list_level()
        if tab not in descent.trees:
            self.in_background(lambda: descent.read_tree(tab), lambda _: tab == descent.tab and self._load())

    def _grown(self) -> None:
        self._note_cursor()  # a key may have moved it since the last message
        self._load()

    def _list_level(self) -> None:
        descent = self._descent
        tree = descent.trees.get(descent.tab)
        opened, groups = ([], []) if tree is None else descent.levels(tree)
        total, largest = sum(group.tokens for group in tree or ()), groups[0].tokens if groups else 0
        self._listed, name_width = groups, max((cell_len(group.name) for group in groups), default=0)

        def draw(index: int, width: int) -> Spans:
            return [*group_line(groups[index], total, largest, name_width, width), self._gist(groups[index])]

        def show_gists(_: None) -> None:
            if groups is self._listed:
                self.rows.show(len(groups), draw)
                self._show_current()

        self.rows.empty = "Reading…" if tree is None else "The window is empty."
        if (spot := descent.trail[-1]) is None:
            cursor = next((at for at, group in enumerate(groups) if group.rows), 0)
        elif (cursor := spot.find(groups)) is None:
            cursor = spot.line
        self.rows.show(len(groups), draw, None if spot and cursor == self.rows.cursor else cursor)
        self._note_cursor()
        size = f"{short(sum(group.tokens for group in groups))} tokens" * bool(groups)
        names = " › ".join(one_line(group.name, 40) for group in opened)
        set_titles(self.rows, " · ".join(filter(None, [names, size])), _staleness(groups))
        self._show_current()
        self.in_background(lambda: descent.read_gists(groups), show_gists)

    def _note_cursor(self) -> None:
        if group := self._current:
            self._descent.trail[-1] = Spot(group.name, group.rows[:1], self.rows.cursor)

    def _gist(self, group: Group) -> tuple[str, str]:
        text = self._descent.gists.get(group.rows[-1], "") if group.rows and not group.children else ""
        return "  " * bool(text and group.note) + text, "muted"

    def _show_current(self) -> None:
        group = self._current
        self._detail.show(lambda _: [[(group.name, "bold")], [*remarks(group), self._gist(group)]] if group else [])
        self.show_keys()

    def on_rows_moved(self) -> None:
        self._note_cursor()
        self._show_current()

    def action_open(self) -> None:
        if (group := self._current) is None:
            return
        self._note_cursor()
        if group.children:
            self._descent.trail.append(None)
            self._load()
        elif group.rows:
            self.dismiss(group.rows[-1])

    on_rows_chosen = action_open

    def action_up(self) -> None:
        if len(self._descent.trail) > 1:
            self._descent.trail.pop()
            self._load()

    def action_back(self) -> None:
        (self.action_up if len(self._descent.trail) > 1 else self.action_cancel)()

    def _ask_to_drop(self, rows: list[int]) -> None:
        if self._drop and rows:
            self._drop(rows, lambda: self.later(self.dismiss))

    def action_drop(self) -> None:
        self._ask_to_drop(self._current.rows if self._current else [])

    def action_drop_stale(self) -> None:
        self._ask_to_drop(sorted(set(_stale_rows(self._listed))))
