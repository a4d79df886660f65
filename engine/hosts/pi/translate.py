"""The facts of pi and omp, in order, as events for the fold."""

from typing import Any

from msgspec import field

from ...model.fold import Fold
from ...model.memory import Memo
from ...model.steps import Usage
from ...model.table import Fate, Kind
from ...reading.reader import Translator
from .rows import Compaction, Edit, Node, Said


class PiTranslator(Translator):
    rows: dict[str, int] = field(default_factory=dict[str, int])
    leaf: str = ""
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
                    fold.recast(row, Kind.LOG if hides else session.table.kind[edited])
                    fold.prune(row, edited, None if hides else row, session.readings.at(row))
            case "notebook":
                self._notebook(fold, row)
            case "reset_boundary":
                self.notebooks.append((row, False))
                fold.reset(row, fold.open_anchor(row, node.id, "manual", "reset"), [], None, carries_task=False)
            case "title":
                fold.holds(row, "title")
            case "exit":
                fold.turn(row, "finished")
            case _:
                pass

    def _follow(self, fold: Fold, row: int, node: Node) -> None:
        if node.parent == self.leaf:
            return
        target = self.rows.get(node.parent) if node.parent else -1
        if target is None:
            return fold.problem_at(row, "its parent is not in the log; taken to follow the row before it")
        fold.rewind(row, target)

    def _said(self, fold: Fold, first: int, row: int, said: Said) -> None:
        session = fold.session
        fold.append(first)
        if said.shaken:
            fold.prune(row, first, row, session.readings.at(row))
        if said.used is not None:
            fold.limits(row, model=said.model)
            fold.infer_overhead(row, said.prompt)
            fold.step(row, Usage(said.prompt), said.used)
        fold.turn(row, "working" if said.working else "finished")
        if said.edits:
            fold.edited(first)
        if said.reminder:
            fold.describe_window(-1, reminded=True)

    def _notebook(self, fold: Fold, row: int) -> None:
        session = fold.session
        shown = next((at for at, item in enumerate(session.surface[:1]) if self._is_notebook(item)), None)
        self.notebooks.append((row, True))
        fold.remember(Memo(f"notebook-{row}", "notebook", "model", row, revision=len(session.memory.notebooks) + 1))
        if self.notes_mode:  # until the first rollover, the model still has the call that wrote it
            fold.splice(row, 0, int(shown is not None), [row])

    def _is_notebook(self, row: int) -> bool:
        return (row, True) in self.notebooks

    def _notebook_on_branch(self, fold: Fold) -> list[int]:
        latest = next(fold.session.on_branch([row for row, _ in self.notebooks]), -1)
        return [latest] if self._is_notebook(latest) else []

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
        notebook = self._notebook_on_branch(fold) if self.notes_mode else []
        if self.notes_mode:
            request = next((item for item in reversed(session.orders) if session.fate[item] != Fate.ABANDONED), row)
            kept = [request, *kept] if request < cut else kept
        index = fold.open_anchor(row, node_id or f"{session.header.id}:{session.name(first)}", "unknown", fact.kind)
        items = [*notebook, *system, first, *kept]
        fold.reset(row, index, items, fact.after, carries_task=fact.summarised or bool(notebook))
        model = "" if fact.kind in ("notebook", "archive") else session.limits_at(row).model
        before = fact.before or session.anchors[index].before
        fold.describe(index, before=before, opaque=fact.kind in ("archive", "server"), model=model)
