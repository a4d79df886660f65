"""The session screen's actions that only read."""

import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import on

from ...engine.control.config_file import ConfigFile
from ...engine.model.errors import CtxtopError, NotFound
from ...engine.model.table import Fate
from ...engine.model.text import plural
from ...engine.recall import export
from ...engine.recall.query import Hit, Query
from ...engine.recall.select import find_anchor, items_at
from ...widgets.chart import Chart
from ...widgets.rows import Rows
from ..view import Scope, Search, anchor_behind, replacement
from .session_view import SessionView

if TYPE_CHECKING:
    from textual.widgets import Input

_MOST_HITS = 100_000


class SessionBrowsing(SessionView):
    def __init__(self, path: Path, config_file: ConfigFile, override: int | None) -> None:
        super().__init__(path, config_file, override)
        self._regex = False
        self._answered: Callable[[str], None] = self._search

    def look(self, scope: Scope, row: int | None = None, *, follow: bool = False, remember: bool = True) -> None:
        if remember:
            self.trail.append((self.want.scope, self.row, self.want.follow))
        self.hold_paint()
        self.ask(scope=scope, row=row, follow=follow, seek=self.want.seek + 1)

    def show_row(self, row: int, highlight: str = "") -> None:
        assert self.latest
        self.look(Scope(everything=self.latest.log.session.fate[row] == Fate.LOG_ONLY, highlight=highlight), row)
        self.history.focus()

    def action_back(self) -> None:
        running = self.want.scope.search
        if self.close_field():
            self.set_focus(self.reader if self.has_class("-zoomed") else self.history)
        elif self.has_class("-zoomed"):
            self.action_zoom()
        elif running and running.running:
            running.cancelled = True
        elif self.trail:
            scope, row, follow = self.trail.pop()
            self.look(scope, row, follow=follow, remember=False)
        else:
            self.marked.clear()
            self._follow()

    def _follow(self) -> None:
        self.trail.clear()
        self.look(Scope(everything=self.want.scope.everything), follow=True, remember=False)

    def action_follow(self) -> None:
        if self.want.follow:
            self.ask(follow=False, row=self.row, top=self.history.top)
        else:
            self._follow()

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self.call_after_refresh((self.reader if self.has_class("-zoomed") else self.history).focus)

    def action_toggle_scope(self, name: str) -> None:
        scope = self.want.scope
        scope = replace(scope, **{name: not getattr(scope, name)})
        if name == "in_context":
            scope = Scope(in_context=scope.in_context)
        elif name == "by_size" and scope.is_whole:
            scope = Scope(in_context=True, by_size=True)
        follow = self.want.follow and not scope.by_size
        self.look(
            scope,
            None if scope.by_size else self.row,
            follow=follow,
            remember=self.want.scope.is_whole != scope.is_whole,
        )

    @on(Rows.Chosen, "#windows")
    def _window_chosen(self) -> None:
        self.look(
            Scope(window=self.windows.cursor + 1, everything=self.want.scope.everything),
            remember=self.want.scope.is_whole,
        )

    @on(Rows.Chosen, "#anchors")
    def _anchor_chosen(self) -> None:
        assert self.latest
        anchor = self.latest.snapshot.anchors[self.anchors.cursor]
        if anchor.shadowed:
            self.look(Scope(anchor=self.anchors.cursor), remember=self.want.scope.is_whole)
        else:
            self.show_row(anchor.row)

    @on(Rows.Chosen, "#history")
    def action_descend(self) -> None:
        """From a checkpoint to what it hid, or from a shortened result to the full one."""
        if self.latest and (row := self.row) is not None:
            session = self.latest.log.session
            if (anchor := anchor_behind(session, row)) is not None:
                self.look(Scope(anchor=anchor))
            elif session.original(row) != row:
                self.show_row(session.original(row))
            else:
                self.action_zoom()

    def action_replacement(self) -> None:
        if self.latest and self.row is not None:
            row = replacement(self.latest.log.session, self.row)
            return self.complain("Nothing has replaced this.") if row is None else self.show_row(row)

    async def _prompt(self, placeholder: str, answered: Callable[[str], None]) -> None:
        """The last search stays in the field until the field is used for something else."""
        same, self._answered = answered == self._answered == self._search, answered
        await self.open_field(placeholder, clear=not same)

    def on_input_submitted(self, event: "Input.Submitted") -> None:
        self.action_back()
        if self.has_class("-zoomed"):
            self.action_zoom()
        if event.value:
            self._answered(event.value)

    async def action_go_to(self) -> None:
        await self._prompt("Go to a seq such as 402, an anchor such as T3, or a window such as W2", self._go_to)

    def _go_to(self, typed: str) -> None:
        if not (name := typed.strip()) or not self.latest:
            return
        session = self.latest.log.session
        try:
            if re.fullmatch(r"[Ww]\d{1,9}", name):
                if not 1 <= int(name[1:]) <= len(session.windows):
                    raise NotFound(f"no window {name}")
                self.look(Scope(window=int(name[1:])))
            elif name[0] in "Tt":
                self.look(Scope(anchor=session.anchors.index(find_anchor(session, name))))
            else:
                self.show_row(items_at(session, name)[0])
        except CtxtopError as error:
            self.complain(str(error))

    # Time travel

    def _travel(self, row: int) -> None:
        scope = self.want.scope
        travelled = Scope(in_context=True, by_size=scope.by_size, at=row)
        self.look(travelled, follow=not scope.by_size, remember=scope.at is None)

    def on_chart_picked(self, event: Chart.Picked) -> None:
        self._travel(event.row)

    def action_step(self, by: int) -> None:
        if not self.latest:
            return
        steps, at = self.latest.log.session.steps, self.want.scope.at
        index = (len(steps.rows) if at is None else steps.count(at)) + by
        if index < len(steps.rows):
            if steps.rows:
                self._travel(steps.rows[max(0, index)] - 1)
        elif at is not None:
            self._follow()

    # Search

    async def action_search(self) -> None:
        await self._prompt(f"Search, {'by regex' if self._regex else 'literally'} (ctrl+r switches)", self._search)

    async def action_toggle_regex(self) -> None:
        self._regex = not self._regex
        await self.action_search()
        self.say(f"Searching {'by regular expression' if self._regex else 'literally'}.")

    def _search(self, text: str) -> None:
        if not self.latest:
            return
        if earlier := self.want.scope.search:
            earlier.cancelled = True
        running, log = Search(Query(text, self._regex)), self.latest.log
        self.look(Scope(search=running), remember=earlier is None)

        def run() -> None:
            from ...engine.recall.search import search

            try:
                with closing(search(log, running.query)) as found:
                    for news in found:
                        if running.cancelled or len(running.rows) >= _MOST_HITS:
                            return
                        if isinstance(news, Hit):
                            running.hits[news.row] = news
                            running.rows.append(news.row)
                        else:
                            running.done = news
                        self.feed.wake()
                running.done = 1
            finally:
                running.cancelled = True
                self.feed.wake()

        self.in_background(run)

    # Taking text away

    def action_mark(self) -> None:
        if self.row is not None:
            self.marked ^= {self.row}
            self.history.action_move(1)

    def chosen_rows(self) -> list[int]:
        return sorted(self.marked) or ([] if self.row is None else [self.row])

    def action_copy(self) -> None:
        if not self.latest or not (rows := self.chosen_rows()):
            return
        log = self.latest.log

        def copy(text: str) -> None:
            self.host_app.copy_to_clipboard(text)
            self.say(f"Copied {plural(len(text), 'character')}.")

        self.in_background(lambda: b"".join(export.render(log, rows, "text")).decode(), copy)

    def action_export(self) -> None:
        from .dialogs import Ask

        if not self.latest:
            return
        log, scope = self.latest.log, self.want.scope
        rows = sorted(self.marked) or list(self.latest.rows)
        rows = rows if scope.anchor is None else [log.session.original(row) for row in rows]

        def save(name: str | None) -> None:
            if name:
                form: export.Format = "jsonl" if name.endswith((".jsonl", ".json")) else "markdown"
                path = Path(name).expanduser()
                self.in_background(lambda: export.save(log, rows, form, path), lambda _: self.say(f"Wrote {path}."))

        which = "marked" if self.marked else "listed"
        hint = f"The {plural(len(rows), 'row')} {which}, as Markdown (.md) or JSON lines (.jsonl)."
        self.host_app.push_screen(Ask("Export", hint, re.sub(r"[^\w-]", "_", log.header.id)[:60] + ".md"), save)

    def action_problems(self) -> None:
        from .dialogs import Tell

        detail = [self.latest.control.detail] if self.latest and not self.latest.control.alarming else []
        lines = [
            *(self.concerns() or ["No problems."]),
            "",
            *detail,
            str(self.latest.log.path if self.latest else self.path),
        ]
        self.host_app.push_screen(Tell("Problems", "\n".join(lines)))
