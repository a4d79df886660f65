"""DSH's facts, in order, as events for the fold."""

import uuid
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import asdict

from ...model.fold import Fold
from ...model.memory import Memo, Removal
from ...model.record import VERSION, Cause, Record
from ...model.steps import Usage
from ...model.table import Fate, Kind
from ...reading.reader import Translator, label_of
from .originals import Sign
from .rows import APPEND, LATEST, RESET_TOOLS, Attempt, Called, Claim, End, Route, Shown, Start, Stored
from .tools import EDITING

_FOREIGN_NOTES = 8


class DshTranslator(Translator):
    figure: int | None = None
    """DSH's meter, before it is clamped at zero."""
    open: int | None = None
    """The anchor whose transaction has not ended."""
    claim: tuple[int, Claim] | None = None
    cause: Cause | None = None
    """Why the next compaction happens, where the rows before it say."""
    writes: dict[str, int] = msgspec.field(default_factory=dict[str, int])
    """Calls of the original plugins' note tools that still await their results."""

    def feed_all(self, fold: Fold, first_row: int, facts: Sequence[Any]) -> None:
        """Plain appends are nearly all of the facts, so they go in by the run."""
        others = [at for at, fact in enumerate(facts) if fact is not None and type(fact) is not int]
        done = 0
        for at in [*others, len(facts)]:
            self._append(fold, first_row + done, facts[done:at])
            super().feed_all(fold, first_row + at, facts[at : at + 1])
            done = at + 1

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        match fact:
            case str():
                self._mark(fold, row, fact)
            case Shown():
                self._shown(fold, row, fact)
            case Attempt(prompt, overflow):
                if prompt is not None:
                    self.figure = prompt
                    fold.step(row, Usage(prompt), prompt)
                self.cause = Cause("summary", "overflow") if overflow else None
            case Start():
                self._start(fold, row, fact)
            case Claim():
                self.claim = (row, fact)
            case End():
                self._end(fold, row, fact)
            case Route(changed):
                fold.limits(row, **changed)
            case Stored(records, revision):
                for record in filter(None, (self._record(fold, row, raw) for raw in records)):
                    fold.record(row, record)
                    self.cause = record.cause or self.cause
                if revision:
                    self._foreign_notebook(fold, row, revision)
            case Called(tool, call_id, writes):
                if tool in RESET_TOOLS:
                    self.cause = Cause("summary", "model")
                elif tool in EDITING:
                    fold.edited(row)
                elif writes:
                    self.writes[call_id] = row
            case _:
                raise TypeError(fact)

    def _append(self, fold: Fold, first_row: int, facts: Sequence[int | None]) -> None:
        tokens, figure = fold.session.table.tokens, self.figure
        rows: list[int] = []
        used: list[int] = []
        replies: list[int] = []
        prompts: list[Usage] = []
        for row, prompt in enumerate(facts, first_row):
            if prompt is None:
                continue
            rows.append(row)
            if prompt != APPEND:
                figure, self.cause = prompt, None
                replies.append(row)
                prompts.append(Usage(prompt))
            if figure is not None:
                figure += tokens[row]
                used.append(figure if figure > 0 else 0)
        self.figure = figure
        if rows:
            fold.append(*rows)
            fold.meter(rows[len(rows) - len(used) :], used, replies, prompts)

    def _mark(self, fold: Fold, row: int, event: str) -> None:
        session = fold.session
        if event in LATEST:
            fold.holds(row, LATEST[event])
        elif event in ("forked", "resumed"):
            if event == "forked":
                fold.fork(row)
            if self.open is not None and session.anchors[self.open].status == "open":
                session.anchors[self.open].error = "DSH stopped before it finished"
            self.open = None
            fold.turn(row, "finished")
        else:
            fold.turn(row, "working" if event == "turn/start" else "finished")
            self.writes.clear()

    def _record(self, fold: Fold, row: int, raw: object) -> Record | None:
        if raw is None:
            return None
        try:
            record = msgspec.convert(raw, Record, str_keys=True)
        except msgspec.ValidationError as error:
            return fold.problem_at(row, f"unreadable ctxtop record ({error})")
        if record.v > VERSION:
            fold.problem_at(row, f"ctxtop record of version {record.v}; upgrade ctxtop to read all of it")
        return record

    def _start(self, fold: Fold, row: int, start: Start) -> None:
        manual = start.turn is None or start.sourceCommandId is not None
        self.open = fold.open_anchor(row, label_of(start.compactionId), "manual" if manual else "auto")
        record = self._record(fold, row, start.ctxtop)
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
        record, sign = self._record(fold, row, shown.record), shown.foreign or Sign()
        if shown.replaces:
            self._replace(fold, row, shown, Sign() if record else sign, record)
        else:
            self._append(fold, row, [APPEND])
        if record:
            fold.record(row, record)
        elif shown.foreign:
            self._foreign(fold, row, sign)

    def _stretch(self, fold: Fold, row: int, shown: Shown) -> tuple[int, int]:
        """The surface positions that a replacement covers."""
        assert shown.replaces
        session, seqs = fold.session, fold.session.seqs(fold.session.surface)
        first, last = shown.replaces
        if first in seqs and last in seqs and seqs.index(first) <= seqs.index(last):
            return seqs.index(first), len(seqs) - seqs[::-1].index(last)
        fold.problem_at(row, f"replaces seqs {first} to {last}, which are not both on the surface")
        sources = set(shown.sources)
        known = [at for at, seq in enumerate(seqs) if seq in sources]
        if not known:
            return len(seqs), len(seqs)
        # If the checkpoint that it starts from was lost, all that one had replaced goes too.
        head = int(session.table.kind[session.surface[0]] == Kind.SYSTEM)
        lost_checkpoint = first not in seqs and session.table.kind[row] == Kind.SUMMARY and first > seqs[known[0]]
        return head if lost_checkpoint else known[0], known[-1] + 1

    def _replace(self, fold: Fold, row: int, shown: Shown, sign: Sign, record: Record | None) -> None:
        session = fold.session
        start, stop = self._stretch(fold, row, shown)
        claim = self.claim[1] if self.claim and self.claim[0] == row - 1 else None
        if claim and self.figure is not None:
            self.figure += session.table.tokens[row] - claim.shadowedTokenCount
        used, kind = None if self.figure is None else max(0, self.figure), session.table.kind[row]
        if kind == Kind.RESULT and stop == start + 1:
            fold.prune(row, session.surface[start], row, used)
            session.anchors[-1].tokens = claim.shadowedTokenCount if claim else session.anchors[-1].tokens
            return None
        if kind != Kind.SUMMARY:
            return fold.splice(row, start, stop - start, [row])
        index = self.open
        if index is None or session.anchors[index].status != "open":
            stable = shown.id or str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session.header.id}:{len(session.windows)}"))
            index = fold.open_anchor(row, label_of(stable), self.cause.trigger if self.cause else "auto", "handoff")
        anchor = session.anchors[index]
        items = [*session.surface[:start], row, *session.surface[stop:]]
        fold.reset(row, index, items, used, carries_task=sign.carries_task)
        if self.claim and self.claim[0] >= anchor.start - 1:
            summary = self.claim[1]
            anchor.tokens = summary.shadowedTokenCount
            anchor.model = "" if record and not summary.llmStreamCall else label_of(summary.model)
            # A summary that a model wrote can quote the notebook plugin's marker.
            if sign.kind == "notebook" and summary.llmStreamCall:
                sign = Sign()
        anchor.kind = sign.kind or anchor.kind
        if record and record.cause:
            fold.describe(index, **asdict(record.cause))
        if sign.kind == "index" and anchor.number:
            session.memory.entries[anchor.number] = row

    def _foreign(self, fold: Fold, row: int, sign: Sign) -> None:
        session, window = fold.session, fold.session.windows[-1]
        if sign.previous_id and len(session.windows) > 1 and not session.windows[-2].announced:
            session.windows[-2].id = sign.previous_id
        if sign.window_id and not window.announced:
            # After a host compaction the plugin goes on naming its old window.
            if all(earlier.id != sign.window_id for earlier in session.windows[-2:-1]):
                window.id = sign.window_id
            window.announced = True
        window.reminded |= sign.reminder
        if sign.confirms:
            call = self.writes.pop(sign.confirms, None)
            if call is not None and sign.revision:
                self._foreign_notebook(fold, call, sign.revision)
            elif call is not None:
                fold.remember(Memo(f"noted-{session.name(call)}", "note", "model", call))
                fold.remember(
                    Removal(
                        row,
                        [memo.key for memo in session.memory.held if memo.key.startswith("noted-")][:-_FOREIGN_NOTES],
                    )
                )
        elif sign.revision:
            self._foreign_notebook(fold, row, sign.revision)

    def _foreign_notebook(self, fold: Fold, row: int, revision: int) -> None:
        key = f"revision-{revision}"
        fold.remember(Memo(key, "notebook", "model", row, revision=revision))
        if fold.session.fate[row] == Fate.VISIBLE:
            fold.carries(row, key)
