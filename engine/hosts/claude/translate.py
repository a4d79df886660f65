"""Claude Code's facts, in order, as events for the fold."""

from typing import Any

from msgspec import field

from ...model.fold import Fold
from ...model.steps import Usage
from ...model.table import Kind
from ...reading.reader import Translator, label_of
from .rows import Boundary, Cleared, Node, Reply, Said
from .tools import EDITING


class ClaudeTranslator(Translator):
    rows: dict[str, int] = field(default_factory=dict[str, int])
    """uuid -> its row if it is a message or an anchor, else that of its nearest such ancestor."""
    trunk: int = -1
    """A parent before this row means a rewind. Parallel tool calls branch too, but only after it."""
    reply: str = ""
    relinked: list[int] = field(default_factory=list[int])
    """Rows that the last anchor preserved. They follow its summary, wherever they lie in the file."""
    boundary: int = -1
    results: dict[str, int] = field(default_factory=dict[str, int])

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        node: Node = fact
        session, what = fold.session, node.what
        if isinstance(what, str):
            return fold.holds(row, "name" if what == "custom-title" else "title")
        if node.uuid in self.rows or (node.sidechain and not session.header.subagent):
            return
        parent = self.rows.get(node.parent)
        if node.uuid:
            self.rows[node.uuid] = row if what is not None or parent is None else parent
        match what:
            case Boundary():
                self._boundary(fold, row, node.uuid, what)
            case Cleared(calls, saved):
                used = session.readings.at(row)
                cleared = {self.results[call] for call in calls if call in self.results}
                fold.clear(row, cleared, None if used is None else max(0, used - saved))
            case Reply():
                self._reply(fold, row, parent, what)
            case Said(answers):
                self._said(fold, row, parent, answers)
            case _:
                pass

    def _branch(self, fold: Fold, row: int, parent: int | None) -> None:
        if parent in self.relinked:
            parent = self.boundary
        if parent is not None and parent < self.trunk:
            kinds = fold.session.table.kind
            # The other results of a parallel call can lie after the one that is named.
            for later in (
                fold.session.messages_in(range(parent + 1, self.trunk)) if kinds[parent] == Kind.RESULT else ()
            ):
                if kinds[later] != Kind.RESULT:
                    break
                parent = later
            fold.rewind(row, parent)
        self.trunk = row

    def _reply(self, fold: Fold, row: int, parent: int | None, reply: Reply) -> None:
        session, repeated = fold.session, bool(reply.id) and reply.id == self.reply
        if not repeated:
            self._branch(fold, row, parent)
        fold.append(row)
        if reply.prompt and not (repeated and reply.prompt == session.readings.at(row)):
            fold.limits(row, model=reply.model)
            fold.infer_overhead(row, reply.prompt)
            fold.step(row, Usage(reply.prompt), reply.prompt)
        if "TodoWrite" in reply.tools:
            fold.holds(row, "todos")
        if EDITING.intersection(reply.tools):
            fold.edited(row)
        self.reply = reply.id
        fold.turn(row, "working" if reply.tools else "finished")

    def _said(self, fold: Fold, row: int, parent: int | None, answers: list[str]) -> None:
        session, kind = fold.session, fold.session.table.kind[row]
        index = session.anchor_at(row)
        if kind == Kind.SUMMARY and index >= 0 and not session.anchors[index].checkpoints:
            fold.splice(row, 0, 0, [row])
            fold.describe(index, checkpoints=[row], taskless=False)
            self.boundary = self.trunk = row
            return
        if kind == Kind.USER:
            self._branch(fold, row, parent)
        fold.append(row)
        self.results.update(dict.fromkeys(answers, row))
        if kind != Kind.CONTEXT:
            fold.turn(row, "working")

    def _boundary(self, fold: Fold, row: int, uuid: str, boundary: Boundary) -> None:
        session = fold.session
        named = {self.rows.get(preserved) for preserved in boundary.preserved}
        kept = [item for item in session.surface if item in named]
        head, tail = (self.rows.get(end) for end in boundary.segment)
        if not kept and head is not None and tail is not None:
            kept = [
                item for item in session.surface if head <= item <= tail and session.table.kind[item] != Kind.SUMMARY
            ]
        index = fold.open_anchor(row, label_of(uuid), boundary.trigger)
        fold.reset(row, index, kept, boundary.after, carries_task=False)
        fold.describe(
            index, before=boundary.before or session.anchors[index].before, model=session.limits_at(row).model
        )
        self.relinked, self.boundary, self.trunk = kept, row, row
        self.results = {call: item for call, item in self.results.items() if item in kept}
