"""DSH's facts, in order, as events for the fold."""

import uuid
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict

from ...model.fold import Fold
from ...model.memory import Memo, Removal
from ...model.record import Cause, Record
from ...model.steps import Usage
from ...model.table import Fate, Kind
from ...reading.reader import Translator, label_of
from ...reading.records import read_record
from .events import HOLDING, PUT_BACK, RELAYED, REWIND, SKILL
from .orders import ASKING
from .originals import Sign
from .rows import APPEND, RESET_TOOLS, Attempt, Called, Claim, End, Ended, Nested, Route, Shown, Start, Stored
from .tools import EDITING

_FOREIGN_NOTES = 8
_PLAIN = (int, Usage)


class DshTranslator(Translator):
    """Keeps DSH's own meter, and follows its transactions."""

    figure: int | None = None
    """DSH's meter, before it is clamped at zero."""
    open: int | None = None
    """The anchor whose transaction has not ended."""
    claim: tuple[int, Claim] | None = None
    cause: Cause | None = None
    """Why the next compaction happens, where the rows before it say."""
    writes: dict[str, int] = msgspec.field(default_factory=dict[str, int])
    """Calls of the original plugins' note tools that still await their results."""
    questions: set[str] = msgspec.field(default_factory=set[str])
    """This turn's calls that ask the user."""
    has_todos: bool = False

    def feed_all(self, fold: Fold, first_row: int, facts: Sequence[Any]) -> None:
        """Plain appends are nearly all of the facts, so they go in by the run."""
        others = [at for at, fact in enumerate(facts) if fact is not None and type(fact) not in _PLAIN]
        done = 0
        for at in [*others, len(facts)]:
            self._append(fold, first_row + done, facts[done:at])
            super().feed_all(fold, first_row + at, facts[at : at + 1])
            done = at + 1

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        match fact:
            case str():
                self._mark(fold, row, fact)
            case Ended(state):
                fold.turn(row, state)
                if state == "failed":
                    fold.unsent(row)
            case Shown():
                self._shown(fold, row, fact)
            case Attempt(usage, overflow):
                if usage is not None:
                    self.figure = usage.prompt
                    fold.step(row, usage, usage.prompt)
                self.cause = Cause("summary", "overflow") if overflow else None
            case Start():
                self._start(fold, row, fact)
            case Claim():
                self.claim = (row, fact)
                if fact.usage:
                    fold.summary_step(row, fact.usage)
            case End():
                self._end(fold, row, fact)
            case Route(changed):
                fold.limits(row, **changed)
            case Stored(records, revision):
                for record in filter(None, (read_record(fold, row, raw) for raw in records)):
                    fold.record(row, record)
                    self.cause = record.cause or self.cause
                if revision:
                    self._foreign_notebook(fold, row, revision)
            case Called():
                self._called(fold, row, fact)
            case Nested(edits, holds_order):
                fold.unsent(row - 1)
                fold.unsent(row)
                if edits:
                    fold.edited(row - 1)
                if holds_order:
                    fold.order(row)
            case _:
                raise TypeError(fact)

    def _append(self, fold: Fold, first_row: int, facts: Sequence[int | Usage | None]) -> None:
        tokens, figure = fold.session.table.tokens, self.figure
        rows: list[int] = []
        used: list[int] = []
        replies: list[int] = []
        usages: list[Usage] = []
        for row, usage in enumerate(facts, first_row):
            if usage is None:
                continue
            rows.append(row)
            if type(usage) is Usage:
                figure, self.cause = usage.prompt, None
                replies.append(row)
                usages.append(usage)
            if figure is not None:
                figure += tokens[row]
                used.append(figure if figure > 0 else 0)
        self.figure = figure
        if rows:
            fold.append(*rows)
            fold.meter(rows[len(rows) - len(used) :], used, replies, usages)
            if fold.session.turn.state == "waiting":
                fold.turn(rows[0], "working")

    def _called(self, fold: Fold, row: int, called: Called) -> None:
        session = fold.session
        if called.tool in RESET_TOOLS:
            self.cause = Cause("summary", "model")
        elif called.tool in ASKING:
            self.questions.add(called.call_id)
            fold.turn(row, "waiting")
        elif called.tool in EDITING:
            replies = (item for item in reversed(session.surface) if session.table.kind[item] == Kind.ASSISTANT)
            fold.edited(next(replies, row))
        elif called.writes:
            self.writes[called.call_id] = row

    def _mark(self, fold: Fold, row: int, event: str) -> None:
        session = fold.session
        if event in HOLDING:
            fold.holds(row, HOLDING[event])
            self.has_todos |= HOLDING[event] == "todos"
        elif event in ("forked", "resumed"):
            if event == "forked":
                fold.fork(row)
            if self.open is not None and session.anchors[self.open].status == "open":
                fold.describe(self.open, error="DSH stopped before it finished")
            self.open = None
            if session.working:
                fold.turn(row, "interrupted")
        else:
            fold.turn(row, "waiting" if event == "approval/asked" else "working")
        if event == "turn/start":
            if self.has_todos:  # DSH's own list empties at each turn
                fold.holds(row, "todos")
            self.writes, self.questions, self.has_todos = {}, set(), False

    def _start(self, fold: Fold, row: int, start: Start) -> None:
        manual = start.turn is None or start.sourceCommandId is not None
        self.open = fold.open_anchor(row, label_of(start.compactionId), "manual" if manual else "auto")
        record = read_record(fold, row, start.ctxtop)
        if cause := (record.cause if record else None) or self.cause:
            fold.describe(self.open, **asdict(cause))
        if record:
            fold.record(row, record)
        self.cause = None

    def _end(self, fold: Fold, row: int, end: End) -> None:
        if self.open is not None and fold.session.anchors[self.open].status == "open":
            fold.fail(row, self.open, label_of(str(end.error or "") or "it ended without a checkpoint"))
        self.open = None

    def _shown(self, fold: Fold, row: int, shown: Shown) -> None:
        record, sign = read_record(fold, row, shown.record), shown.foreign or Sign()
        if shown.replaces:
            self._replace(fold, row, shown, Sign() if record else sign, record)
        else:
            header = fold.session.header
            if shown.origin in RELAYED and header.parent and shown.party in (header.parent, ""):
                fold.recast(row, Kind.DELEGATOR)
            self._append(fold, row, [APPEND])
            if shown.origin == SKILL or (shown.origin == "answer" and shown.party in self.questions):
                fold.order(row)
            elif shown.origin in PUT_BACK:
                fold.holds(row, "context")
        if record:
            fold.record(row, record)
        elif shown.foreign:
            self._foreign(fold, row, sign)

    def _covered(self, fold: Fold, row: int, shown: Shown) -> tuple[int, int]:
        """The surface positions that a replacement covers."""
        assert shown.replaces
        session, (first, last) = fold.session, shown.replaces
        starts, ends = session.positions(first), session.positions(last)
        if starts and ends and starts[0] <= ends[0]:
            return starts[0], ends[-1] + 1
        fold.problem_at(row, f"replaces seqs {first} to {last}, which are not both on the surface")
        sources, seqs = set(shown.sources), session.seqs(session.surface)
        known = [at for at, seq in enumerate(seqs) if seq in sources]
        if not known:
            return len(seqs), len(seqs)
        # If the checkpoint that it starts from was lost, all that one had replaced goes too.
        head = int(session.table.kind[session.surface[0]] == Kind.SYSTEM)
        lost_checkpoint = not starts and session.table.kind[row] == Kind.SUMMARY and first > seqs[known[0]]
        return head if lost_checkpoint else known[0], known[-1] + 1

    def _replace(self, fold: Fold, row: int, shown: Shown, sign: Sign, record: Record | None) -> None:
        session = fold.session
        start, stop = self._covered(fold, row, shown)
        claim = self.claim[1] if self.claim and self.claim[0] == row - 1 else None
        if claim and self.figure is not None:
            self.figure += session.table.tokens[row] - claim.tokens
        used, kind = None if self.figure is None else max(0, self.figure), session.table.kind[row]
        if kind == Kind.SUMMARY:
            items = [*session.surface[:start], row, *session.surface[stop:]]
            self._reset(fold, row, shown.id, items, used, sign, record)
        elif kind == Kind.RESULT and stop == start + 1:
            fold.prune(row, session.surface[start], row, used)
            if claim:
                fold.describe(-1, tokens=claim.tokens)
        else:
            (fold.abandon if shown.origin == REWIND and start < stop else fold.splice)(row, start, stop - start, [row])
            if claim:
                fold.reading(row, used)

    def _reset(
        self, fold: Fold, row: int, name: str, items: list[int], used: int | None, sign: Sign, record: Record | None
    ) -> None:
        session, index = fold.session, self.open
        if index is None or session.anchors[index].status != "open":
            stable = name or str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session.header.id}:{len(session.windows)}"))
            index = fold.open_anchor(row, label_of(stable), self.cause.trigger if self.cause else "auto", "handoff")
        fold.reset(row, index, items, used, carries_task=sign.carries_task)
        if self.claim and self.claim[0] >= session.anchors[index].start - 1:
            summary = self.claim[1]
            fold.describe(index, tokens=summary.tokens, model="" if record and not summary.called else summary.model)
            # A summary that a model wrote can quote the notebook plugin's marker.
            if sign.kind == "notebook" and summary.called:
                sign = Sign()
        if sign.kind:
            fold.describe(index, kind=sign.kind)
        if record and record.cause:
            fold.describe(index, **asdict(record.cause))
        if sign.kind == "index":
            fold.index_entry(row, len(session.windows) - 1)

    def _foreign(self, fold: Fold, row: int, sign: Sign) -> None:
        session = fold.session
        if sign.previous_id and len(session.windows) > 1 and not session.windows[-2].announced:
            fold.describe_window(-2, id=sign.previous_id)
        if sign.window_id and not session.windows[-1].announced:
            # After a host compaction the plugin goes on naming its old window.
            if all(earlier.id != sign.window_id for earlier in session.windows[-2:-1]):
                fold.describe_window(-1, id=sign.window_id)
            fold.describe_window(-1, announced=True)
        if sign.reminder:
            fold.describe_window(-1, reminded=True)
        if sign.confirms:
            call = self.writes.pop(sign.confirms, None)
            if call is not None and sign.revision:
                self._foreign_notebook(fold, call, sign.revision)
            elif call is not None:
                fold.remember(Memo(f"noted-{session.name(call)}", "note", "model", call))
                noted = [memo.key for memo in session.memory.held if memo.key.startswith("noted-")]
                fold.remember(Removal(row, noted[:-_FOREIGN_NOTES]))
        elif sign.revision:
            self._foreign_notebook(fold, row, sign.revision)

    def _foreign_notebook(self, fold: Fold, row: int, revision: int) -> None:
        key = f"revision-{revision}"
        fold.remember(Memo(key, "notebook", "model", row, revision=revision))
        if fold.session.fate[row] == Fate.VISIBLE:
            fold.carries(row, key)
