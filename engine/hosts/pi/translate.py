"""The facts of pi and omp, in order, as events for the fold."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from msgspec import field
from msgspec.structs import asdict, replace

from ...model.fold import Fold
from ...model.memory import Memo
from ...model.record import Cause
from ...model.session import Session
from ...model.table import Fate, Kind
from ...reading.reader import Translator, UnknownRow
from ...reading.records import read_record
from .records import Ours, renumbered
from .rows import Compaction, Edit, Holds, Model, Node, Opening, Reply, Said

_HEAD = -1
"""The source of an item that stands before all history: a summary, its system prompt, the notebook."""


def _tokens(session: Session, items: list[int]) -> int:
    return sum(map(session.table.tokens.__getitem__, items))


def _has(rows: Sequence[int], row: int) -> bool:
    at = bisect_left(rows, row)
    return at < len(rows) and rows[at] == row


class PiTranslator(Translator):
    """Follows the tree of rows, and rebuilds the request as the host does."""

    rows: dict[str, int] = field(default_factory=dict[str, int])
    """Id -> the last part of its row."""
    leaf: str = ""
    forked_at: int = 0
    """While a fork's copied rows are being read, the time at which it was made."""
    headless: bool = False
    """The log does not hold all that its first request did."""
    edits: dict[int, list[int]] = field(default_factory=dict[int, list[int]])
    """Message -> the rows that replace or hide it, on any branch."""
    sources: dict[int, int] = field(default_factory=dict[int, int])
    """Item -> the message in whose place it stands."""
    cuts: dict[int, int] = field(default_factory=dict[int, int])
    """Index of an anchor -> the first row of history that is still sent after it."""
    broken: set[int] = field(default_factory=set[int])
    """Replies that broke off, with their results. omp sends them only until it rebuilds its context from the log."""
    weight: int = 0
    """Our estimate of the surface."""
    measured_weight: int = 0
    """Our estimate of what the meter last measured."""
    notebooks: list[tuple[int, bool]] = field(default_factory=list[tuple[int, bool]])
    """(row, whether it holds a notebook rather than clearing it)."""
    notes_mode: bool = False
    cause: Cause | None = None
    """Why the next compaction happens, where a record of ours has just said."""

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        node: Node = fact
        first = row - fold.session.table.part[row]
        if node.id:
            self._follow(fold, first, node)
            self.rows[node.id], self.leaf = row, node.id
        if 0 < node.time < self.forked_at:
            fold.fork(row + 1)
        else:
            self.forked_at = 0
        if node.spent:
            fold.summary_step(row, node.spent)
        match what := node.what:
            case Said():
                self._said(fold, first, row, what)
            case Compaction():
                self._compaction(fold, first, row, (node.ours and node.ours.id) or node.id, what)
            case Edit():
                self._edit(fold, row, what)
            case Model(provider, name) if name:
                fold.limits(row, provider=provider, model=name)
            case Opening(has_parent, titled):
                self.forked_at = node.time if has_parent and fold.session.header.fork else 0
                if titled:
                    fold.holds(row, "title")
            case Holds(key):
                fold.holds(row, key)
            case UnknownRow():
                fold.unknown(row, what.name)
            case "notebook":
                self._notebook(fold, row)
            case "reset_boundary":
                self.notebooks.append((row, False))
                self._reset(fold, row, fold.open_anchor(row, node.id, "manual", "reset"), row, [], None, False)
            case "exit":
                fold.withhold(row, self.broken)
                if fold.session.working:
                    fold.turn(row, "interrupted")
            case _:
                pass
        if node.ours:
            self._ours(fold, first, node, node.ours)

    def _ours(self, fold: Fold, row: int, node: Node, ours: Ours) -> None:
        session = fold.session
        if (record := read_record(fold, row, ours.record)) is None:
            return
        if ours.ids:
            rows = ((seq, self.rows.get(name)) for seq, name in ours.ids.items() if seq.isdecimal())
            record = renumbered(record, {int(seq): session.table.seq[at] for seq, at in rows if at is not None})
        if self.rows.get(ours.after, row) < session.windows[-1].start:  # it tells of the window before
            record = replace(record, notice=None)
        fold.record(row, record)
        if not record.cause:
            return
        self.cause = None
        if isinstance(node.what, Compaction):
            fold.describe(-1, **asdict(record.cause), model=session.limits_at(row).model if node.spent else "")
        elif ours.error:
            index = fold.open_anchor(row, ours.id or node.id)
            fold.describe(index, **asdict(record.cause))
            fold.fail(row, index, ours.error)
        else:
            self.cause = record.cause

    def _follow(self, fold: Fold, row: int, node: Node) -> None:
        if node.parent == self.leaf:
            return
        target = self.rows.get(node.parent) if node.parent else -1
        if target is None:
            self.headless = True
            return fold.problem_at(row, "its parent is not in the log; taken to follow the row before it")
        fold.rewind(row, target)
        fold.turn(row, "finished")
        self.weight = self.measured_weight = _tokens(fold.session, fold.session.surface)

    # Messages

    def _said(self, fold: Fold, first: int, row: int, said: Said) -> None:
        session = fold.session
        if said.from_agent and session.header.subagent:
            fold.recast(first, Kind.DELEGATOR)
        if said.reply:
            self.cause = None
            self._step(fold, row, said.reply)
        if not said.sent:
            fold.unsent(first)
        else:
            self._note_broken(session, first, said)
            fold.append(first)
            self.weight += session.table.tokens[row]
            if row != first:
                self.edits[first], self.sources[row] = [row], first
                fold.prune(row, first, row, session.readings.at(row))
        if said.reply and said.reply.usage:
            self.measured_weight = self.weight
        if said.turn:
            fold.turn(first, said.turn)
        if said.answer:
            fold.order(first)
        if said.todos:
            fold.holds(first, "todos")
        if said.reminder:
            fold.describe_window(-1, reminded=True)
        for name in said.unknown_blocks:
            fold.unknown(row, name)

    def _note_broken(self, session: Session, row: int, said: Said) -> None:
        previous = session.surface[-1] if session.surface else -1
        if said.keeps_reply:
            self.broken.discard(previous)
        elif said.turn in ("interrupted", "failed") or (
            previous in self.broken and session.table.kind[row] == Kind.RESULT
        ):
            self.broken.add(row)

    def _step(self, fold: Fold, row: int, reply: Reply) -> None:
        session = fold.session
        if reply.edits:
            fold.edited(row - session.table.part[row])
        if reply.model.name:
            fold.limits(row, provider=reply.model.provider, model=reply.model.name)
        if not (usage := reply.usage):
            return
        if not self.headless:
            fold.infer_overhead(row, usage.prompt)
        # A reply that broke off may have been told of only a part of its request.
        fold.step(row, usage, reply.used or max(usage.prompt, session.readings.at(row) or 0))

    # Edits

    def _shown_as(self, session: Session, message: int) -> int | None:
        """The item that stands for a message on this branch. The latest edit wins."""
        if message not in self.edits:
            return message
        latest = next(session.on_branch(self.edits[message], self.rows.get(self.leaf)), message)
        return None if session.table.kind[latest] == Kind.LOG else latest

    def _edit(self, fold: Fold, row: int, edit: Edit) -> None:
        session = fold.session
        target = self.rows.get(edit.target, row)
        target -= session.table.part[target]
        if session.turn.state == "failed" and session.turn.row == target:  # pi is about to try again
            fold.turn(row, "working")
        if not _has(session.appended, target):
            return
        old, new = self._shown_as(session, target), None if edit.hides else row
        self.edits.setdefault(target, []).append(row)
        if new is not None:
            self.sources[row] = target
            fold.recast(row, session.table.kind[target])
        if old is not None and session.fate[old] == Fate.VISIBLE:
            fold.prune(row, old, new, self._reweigh(session, row, target, old, new))
        elif old is None and new is not None and target >= self._cut(session, row):
            at = bisect_left(session.surface, target, key=lambda item: self.sources.get(item, item))
            fold.splice(row, at, 0, [row])
            fold.reading(row, self._reweigh(session, row, target, None, row))

    def _cut(self, session: Session, row: int) -> int:
        index = session.anchor_at(row)
        while index >= 0 and index not in self.cuts:
            index = session.anchors[index].parent
        return self.cuts.get(index, 0)

    def _reweigh(self, session: Session, row: int, target: int, old: int | None, new: int | None) -> int | None:
        """The meter after an edit: what it had measured shrinks or grows in proportion."""
        tokens, used = session.table.tokens, session.readings.at(row)
        change = (0 if new is None else tokens[new]) - (0 if old is None else tokens[old])
        self.weight += change
        if used is None or not session.steps.rows or target > session.steps.rows[-1]:
            return used
        before, self.measured_weight = self.measured_weight, max(0, self.measured_weight + change)
        tools = min(used, session.limits_at(row).tools)
        # A small surface says too little of the tokenizer to scale a large addition by.
        return used + change if change > 0 else tools + (used - tools) * self.measured_weight // max(1, before)

    # omp's notebook

    def _notebook(self, fold: Fold, row: int) -> None:
        session = fold.session
        shown = sum(map(self._is_notebook, session.surface[:1]))
        self.notebooks.append((row, True))
        self.sources[row] = _HEAD
        fold.remember(Memo(f"notebook-{row}", "notebook", "model", row, revision=len(session.memory.notebooks) + 1))
        if self.notes_mode:  # until the first rollover, the model still has the call that wrote it
            fold.splice(row, 0, shown, [row])

    def _is_notebook(self, row: int) -> bool:
        at = bisect_left(self.notebooks, (row, True))
        return self.notebooks[at : at + 1] == [(row, True)]

    def _notebook_on_branch(self, session: Session, row: int) -> list[int]:
        latest = next(session.on_branch([row for row, _ in self.notebooks], row), -1)
        return [latest] if self._is_notebook(latest) else []

    # Anchors

    def _first_kept(self, session: Session, row: int, named: str | int) -> int:
        """A name that is not on the branch keeps nothing."""
        cut = self.rows.get(named, row) if isinstance(named, str) else session.row_at(named) or row
        cut = next(session.on_branch([cut], row), row)
        return cut - session.table.part[cut]

    def _tail(self, session: Session, row: int, cut: int) -> list[int]:
        """Every message of the branch from `cut` on, even one that an earlier anchor hid."""
        messages = session.on_branch(session.appended[bisect_left(session.appended, cut) :], row)
        shown = [self._shown_as(session, each) for each in messages if session.table.kind[each] != Kind.SYSTEM]
        return [item for item in reversed(shown) if item is not None and item not in self.broken]

    def _compaction(self, fold: Fold, first: int, row: int, node_id: str, fact: Compaction) -> None:
        session, kinds = fold.session, fold.session.table.kind
        cut = self._first_kept(session, row, fact.first_kept)
        kept = self._tail(session, row, cut)
        system = [row] if row != first else [item for item in session.surface if kinds[item] == Kind.SYSTEM]
        self.notes_mode = fact.kind == "notebook"
        notebook = self._notebook_on_branch(session, row) if self.notes_mode else []
        if self.notes_mode:
            request = next((item for item in session.on_branch(session.orders, row) if kinds[item] != Kind.RESULT), row)
            kept = [request, *kept] if request < cut else kept
        self.sources[first] = self.sources[row] = _HEAD
        written = [item for item in (*notebook, *system, first) if session.fate[item] != Fate.VISIBLE]
        index = fold.open_anchor(row, node_id or f"{session.header.id}:{session.name(first)}", "unknown", fact.kind)
        items = [*notebook, *system, first, *kept]
        self._reset(fold, row, index, cut, items, fact.after, fact.summarised or bool(notebook))
        model = "" if fact.kind in ("notebook", "archive") else session.limits_at(row).model
        fold.describe(
            index,
            before=fact.before or session.anchors[index].before,
            checkpoints=written,
            opaque=fact.kind in ("archive", "server"),
            model="extension" if fact.by_extension else model,
        )
        if self.cause:
            fold.describe(index, trigger=self.cause.trigger, reason=self.cause.reason)
        self.cause = None

    def _reset(
        self, fold: Fold, row: int, index: int, cut: int, items: list[int], used: int | None, task: bool
    ) -> None:
        fold.reset(row, index, items, used, carries_task=task)
        self.cuts[index] = cut
        self.weight = self.measured_weight = _tokens(fold.session, items)
