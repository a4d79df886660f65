"""What the session cost: in all, by cache miss, by compaction and by step."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from ...engine.catalog.listing import Catalog
from ...engine.catalog.spending import SessionCost, subagent_costs
from ...engine.control.open_session import OpenSession
from ...engine.meter.cost import Spend, bill, together
from ...engine.model.text import short
from ...widgets.cells import fit
from ...widgets.lines import Lines
from ...widgets.styled import Spans, clock, plain, set_titles
from .. import bill_text
from .dialogs import Keys
from .following import Growth, follow
from .tabbed import TabbedDialog

_HEADS = ["steps", "input", "cached", "written", "output", "cost"]
_LEGEND = "In tokens: not cached, read from the cache, written to it, and output."
_ROOM_FOR_MORE = 110
_TITLE_WIDTH = 60
_TABS = ("totals", "cache misses", "resets", "steps")
_SUBAGENT_SECONDS = 3


@dataclass(frozen=True)
class _Sheet:
    """One tab. A line is drawn, and the row that it leads to found, by its index."""

    heading: Callable[[int], Spans]
    length: int
    line: Callable[[int, int], Spans]
    row: Callable[[int], int | None]
    notes: Sequence[str]
    empty: str = ""
    names: Sequence[str] = ()
    """Of its lines, if new ones can come between them. Other sheets grow only at the end."""


def _figures(cells: Sequence[str], style: str = "") -> Spans:
    return [("".join(f"{cell:>7} " for cell in cells[:-1]), style), (f"{cells[-1]:>9}", style or "bold")]


def _fine_money(spend: Spend) -> str:
    """To the same place on every line, so that a column of steps can be compared at a glance."""
    return spend.money if spend.usd is None else f"{'≈' * spend.estimated}${spend.usd:.4f}"


def _name_width(width: int, longest: int) -> int:
    return max(10, min(max(34, longest), width - 50))


class _Statement:
    """A session's bill at one moment, as the sheets that show it. It is made on another thread than the screen's."""

    def __init__(self, opened: OpenSession) -> None:
        self._session = opened.log.session
        self._bill = bill(self._session, opened.config)
        self._times = {step.row: step.time / 1000 for step in self._bill.steps}
        self._misses = {miss.row: miss for miss in self._bill.misses}

    def _when(self, row: int) -> Spans:
        return [(f"{'#' + self._session.name(row):>7} {clock(self._times.get(row), '%b %d %H:%M'):<12} ", "muted")]

    def miss_at(self, row: int | None) -> str:
        return f"▲ {miss.reason}" if (miss := self._misses.get(-1 if row is None else row)) else ""

    def totals(self, found: list[SessionCost] | None, warnings: list[str]) -> _Sheet:
        made, subagents = self._bill, found or []
        parts = list(bill_text.parts(made, subagents, _TITLE_WIDTH))
        longest = max(cell_len(part.name) for part in parts)

        def line(index: int, width: int) -> Spans:
            name, spend, _ = parts[index]
            style = "bold" if name in ("session", "with subagents") else ""
            return [(f"{fit(name, _name_width(width, longest))} ", style), *_figures(bill_text.cells(spend))]

        notes = [*bill_text.notes(self._session, made, subagents), *[bill_text.missed(made)] * bool(made.misses)]
        notes += ["Looking for subagents…"] if found is None else warnings[:1]
        return _Sheet(
            lambda width: [(" " * (_name_width(width, longest) + 1), ""), *_figures(_HEADS, "muted")],
            len(parts),
            line,
            lambda index: parts[index].row,
            [*notes, _LEGEND],
            names=[part.name for part in parts],
        )

    def misses(self) -> _Sheet:
        misses = self._bill.misses

        def line(index: int, _: int) -> Spans:
            miss = misses[index]
            return [*self._when(miss.row), (f"{short(miss.tokens):>6}  ", "bad bold"), (miss.reason, "")]

        return _Sheet(
            lambda _: [(f"{'seq':>7} {'time':<12} tokens  likely cause", "muted")],
            len(misses),
            line,
            lambda index: misses[index].row,
            [bill_text.missed(self._bill), "The chart marks them with ▲."] * bool(misses),
            "No request missed the cache.",
        )

    def resets(self) -> _Sheet:
        resets = self._bill.compactions

        def line(index: int, _: int) -> Spans:
            label, call, uncached = resets[index].label, resets[index].call, resets[index].uncached
            figures = bill_text.cells(call)[1:] if call.steps else ["–"] * 5
            return [
                (f"{label:<6}", "summary bold"),
                *_figures(figures),
                (f"{short(uncached) if uncached else 'none':>12}", ""),
            ]

        return _Sheet(
            lambda _: [(" " * 6, ""), *_figures(_HEADS[1:], "muted"), (f"{'cache miss':>12}", "muted")],
            len(resets),
            line,
            lambda index: resets[index].row,
            [
                "Each reset's own model call, and the cache miss that followed it.",
                "A dash: no model was called, or the host does not log the call.",
                *bill_text.sources(together(each.call for each in resets)),
            ],
            "Nothing has been compacted yet.",
        )

    def steps(self) -> _Sheet:
        steps, misses = self._bill.steps, self._misses

        def line(index: int, width: int) -> Spans:
            step, wide = steps[index], width >= _ROOM_FOR_MORE
            miss = None if step.summary else misses.get(step.row)
            remark = [step.model] * wide + ["summary"] * step.summary
            return [
                *self._when(step.row),
                *_figures([*bill_text.cells(step.spend)[1:-1], _fine_money(step.spend)]),
                (f"  {' '.join(remark)}" * bool(remark), "muted"),
                (f"  ▲ {short(miss.tokens)}{f': {miss.reason}' * wide}" if miss else "", "bad"),
            ]

        priced: Spend = together(self._bill.windows.values())
        return _Sheet(
            lambda _: [(f"{'seq':>7} {'time':<12} ", "muted"), *_figures(_HEADS[1:], "muted")],
            len(steps),
            line,
            lambda index: steps[index].row,
            [*bill_text.sources(priced), _LEGEND],
            "No request has been answered yet.",
        )


class Reckoning:
    """A session's bill, and the operator's place in it. It outlives the dialog, so that Escape can lead back to it."""

    def __init__(self, opened: OpenSession) -> None:
        """`opened` is a copy, which is read only on other threads than the screen's."""
        self._opened, self._growth, self.statement = opened, Growth(opened), _Statement(opened)
        self._catalog, self._searching = Catalog(opened.config_file, opened.override), threading.Lock()
        self.subagents: tuple[list[SessionCost] | None, list[str]] = (None, [])
        """With the warnings from reading them."""
        self.tab = self.cursor = 0

    def read_on(self) -> bool:
        """True if the log has changed."""
        with self._opened.lock:
            if grew := self._growth.read_on():
                self.statement = _Statement(self._opened)
            return grew

    def find_subagents(self) -> bool:
        """True if they have changed. It looks through every host's folders, so it follows the session's own figures."""
        with self._searching:
            opened, before, warnings = self._opened, self.subagents, list[str]()
            self.subagents = subagent_costs(opened.log.header, self._catalog.logs(), opened.config, warnings), warnings
            return self.subagents != before


class Cost(TabbedDialog[int]):
    """Gives the row to be shown."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("dollar_sign", "cancel")]

    def __init__(self, reckoning: Reckoning) -> None:
        super().__init__("What the session cost", _TABS, reckoning.tab)
        self._reckoning, self._heading, self._notes = reckoning, Lines(), Static(id="sources", classes="aside")
        self._sheet: _Sheet | None = None
        self._statement = reckoning.statement

    def body(self) -> ComposeResult:
        yield from (self.tabs, self._heading, self.rows, self._notes)

    @property
    def _row(self) -> int | None:
        return self._sheet.row(self.rows.cursor) if self._sheet and self._sheet.length else None

    def keys(self) -> Keys:
        return [*[("enter", "go there")] * (self._row is not None), ("tab", "next list"), ("esc", "close")]

    def on_mount(self) -> None:
        self._list(self._reckoning.cursor)
        follow(self, self._reckoning.read_on, self._list)
        follow(self, self._reckoning.find_subagents, self._list, _SUBAGENT_SECONDS)

    def show_tab(self, tab: int) -> None:
        self._reckoning.tab = tab
        self._list(0)

    def _kept_cursor(self, sheet: _Sheet) -> int | None:
        """None leaves it, and the lines in view, where they are."""
        before, cursor = self._sheet.names if self._sheet else (), self.rows.cursor
        if not sheet.names:
            return self.rows.keep_to_newest(sheet.length) if cursor else None
        same = (at for at, name in enumerate(sheet.names) if [name] == before[cursor : cursor + 1])
        found = min(same, key=lambda at: abs(at - cursor), default=cursor)
        return None if found == cursor else found

    def _list(self, cursor: int | None = None) -> None:
        reckoning = self._reckoning
        made = self._statement = reckoning.statement
        sheet = (partial(made.totals, *reckoning.subagents), made.misses, made.resets, made.steps)[reckoning.tab]()
        cursor, self._sheet = self._kept_cursor(sheet) if cursor is None else cursor, sheet
        self._heading.show(lambda width: [[("  ", ""), *sheet.heading(width - 4)]])
        self._notes.update(plain("\n".join(sheet.notes)))
        self.rows.empty = sheet.empty
        self.rows.show(sheet.length, sheet.line, cursor)
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        self._reckoning.cursor = self.rows.cursor
        # A narrow line cuts a cause or a subagent's title short.
        names = self._sheet.names if self._sheet else ()
        name = names[self.rows.cursor] if names else ""
        whole = name * name.startswith("subagent") if names else self._statement.miss_at(self._row)
        set_titles(self.rows, "", whole)
        self.show_keys()

    def on_rows_chosen(self) -> None:
        if (row := self._row) is not None:
            self.dismiss(row)
