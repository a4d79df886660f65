"""The facts of pi and omp, in order, as events for the fold."""

from typing import Any

from msgspec import field

from ...fold import Fold
from ...session import Fate, Kind, Memo
from .. import base
from .rows import Compaction, Edit, Node, Said


class Translator(base.Translator):
    rows: dict[str, int] = field(default_factory=dict[str, int])
    leaf: str = ""
    jumps: list[tuple[int, int]] = field(default_factory=list[tuple[int, int]])
    """(row, the earlier row that it branches from)."""
    notebooks: list[tuple[int, bool]] = field(default_factory=list[tuple[int, bool]])
    """(row, whether it holds a notebook rather than clearing it)."""
    notes_mode: bool = False

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        node: Node = fact
        session, first = fold.session, row - fold.session.table.part[row]
        if node.id:
            self._follow(fold, first, node)
            self.rows[node.id], self.leaf = row, node.id
        match node.what:
            case Said():
                self._said(fold, first, row, node.what)
            case Compaction():
                self._compaction(fold, first, row, node.id, node.what)
            case Edit(target, hides):
                edited = session.newest_copy(self.rows.get(target, -1))
                if edited in session.surface:
                    session.table.kind[row] = Kind.LOG if hides else session.table.kind[edited]
                    fold.prune(row, edited, None if hides else row, session.readings.at(row))
            case "notebook":
                self._notebook(fold, row)
            case "reset_boundary":
                self.notebooks.append((row, False))
                fold.reset(row, fold.open_anchor(row, node.id, "manual", "reset"), [], None, carries_task=False)
            case "title":
                session.latest["title"] = row
            case "exit":
                session.working = False
            case _:
                pass

    def _follow(self, fold: Fold, row: int, node: Node) -> None:
        if node.parent == self.leaf:
            return
        target = self.rows.get(node.parent) if node.parent else -1
        if target is None:
            return fold.problem_at(row, "its parent is not in the log; taken to follow the row before it")
        self.jumps.append((row, target))
        fold.rewind(row, target)

    def _said(self, fold: Fold, first: int, row: int, said: Said) -> None:
        session = fold.session
        fold.append(first)
        if said.shaken:
            fold.prune(row, first, row, session.readings.at(row))
        if said.used is not None:
            fold.limits(row, model=said.model)
            fold.infer_overhead(row, said.prompt)
            fold.usage(row, said.prompt, said.used)
        session.working = said.working
        session.windows[-1].reminded |= said.reminder

    def _notebook(self, fold: Fold, row: int) -> None:
        session = fold.session
        shown = next((at for at, item in enumerate(session.surface[:1]) if self._is_notebook(item)), None)
        self.notebooks.append((row, True))
        fold.remember(Memo(f"notebook-{row}", "notebook", "model", row, revision=len(session.notebooks) + 1))
        if self.notes_mode:  # until the first rollover, the model still has the call that wrote it
            fold.splice(row, 0, int(shown is not None), [row])

    def _is_notebook(self, row: int) -> bool:
        return (row, True) in self.notebooks

    def _notebook_on_branch(self) -> list[int]:
        end, jumps = float("inf"), self.jumps.copy()
        for row, holds in reversed(self.notebooks):
            while jumps and jumps[-1][0] > row:
                at, target = jumps.pop()
                end = target if at <= end else end
            if row <= end:
                return [row] if holds else []
        return []

    def _compaction(self, fold: Fold, first: int, row: int, node_id: str, fact: Compaction) -> None:
        session, table = fold.session, fold.session.table
        by_id = isinstance(fact.first_kept, str)
        cut = self.rows.get(str(fact.first_kept), row) if by_id else session.row_at(int(fact.first_kept)) or row
        cut -= table.part[cut]
        history = [
            item
            for item in session.surface
            if table.kind[item] not in (Kind.SUMMARY, Kind.SYSTEM) and not self._is_notebook(item)
        ]
        kept = [item for item in history if session.original(item) >= cut]
        system = [row] if fact.has_system else [item for item in session.surface if table.kind[item] == Kind.SYSTEM]
        self.notes_mode = fact.kind == "notebook"
        notebook = self._notebook_on_branch() if self.notes_mode else []
        if self.notes_mode:
            request = next((item for item in reversed(session.requests) if session.fate[item] != Fate.ABANDONED), row)
            kept = [request, *kept] if request < cut else kept
        index = fold.open_anchor(row, node_id or f"{session.header.id}:{session.name(first)}", "unknown", fact.kind)
        items = [*notebook, *system, first, *kept]
        fold.reset(row, index, items, fact.after, carries_task=fact.summarised or bool(notebook))
        anchor = session.anchors[index]
        anchor.before, anchor.opaque = fact.before or anchor.before, fact.kind in ("archive", "server")
        anchor.model = "" if fact.kind in ("notebook", "archive") else session.limits_at(row).model
