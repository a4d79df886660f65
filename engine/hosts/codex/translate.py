"""Codex's facts, in order, as events for the fold."""

import re
import uuid
from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict

from ...model.fold import Fold
from ...model.record import Record
from ...model.table import ORDER_KINDS, Fate, Kind
from ...reading.reader import Translator
from .counting import Counter
from .facts import Answered, Compacted, Counted, Ended, Meta, Model, Named, RolledBack, Said, Started

_TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_ANCHOR_KINDS = {"text": "summary", "encrypted": "server", "missing": "server", "none": "reset"}
_SERVER_FAILURE = "Error running remote compact task"


def _made_after(later: str, earlier: str) -> bool:
    """The ids of threads and turns begin with the time."""
    return bool(_TIMED_ID.match(later) and _TIMED_ID.match(earlier)) and later[:13] >= earlier[:13]


class _Turn(Struct):
    """What has happened since a turn last began or ended."""

    start: int = -1
    trigger: str = "manual"
    """Of a compaction now. Codex logs none, but a turn that no one has spoken in exists to compact."""
    anchor: int | None = None
    """A compaction that was taken for manual, and is not if the turn goes on."""
    underway: bool = False
    """It has got past the compaction that can open it."""
    question: str = ""
    """The last call that asked the user something."""


class CodexTranslator(Translator):
    """Follows one thread's turns, orders and compactions."""

    keys: dict[int, str] = field(default_factory=dict[int, str])
    """Surface row -> what an anchor would recognise it by."""
    counter: Counter = field(default_factory=Counter)
    turn: _Turn = field(default_factory=_Turn)
    plan: int | None = None
    """The latest plan that was proposed and not yet approved."""
    goal: str = ""
    own_goal: bool = False
    """The agent has set itself a goal, which is no order when it is given back."""

    def feed_all(self, fold: Fold, first_row: int, facts: Sequence[Any]) -> None:
        super().feed_all(fold, first_row, facts)
        self.counter.flush(fold)

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        if isinstance(fact, Said):
            self._said(fold, row, fact)
        elif isinstance(fact, Counted):
            self.counter.counted(fold, row, fact)
        elif isinstance(fact, Answered):
            self.counter.answered(fold, row, fact)
        else:
            self.counter.flush(fold)
            self._event(fold, row, fact)

    def _event(self, fold: Fold, row: int, fact: object) -> None:
        match fact:
            case Started():
                self._started(fold, row, fact)
            case Ended():
                self._ended(fold, row, fact)
            case Compacted():
                self._compacted(fold, row, fact)
            case Model(name, provider, for_turn):
                limits = fold.session.limits_at(row)
                fold.limits(row, model=name or limits.model, provider=provider or limits.provider)
                if for_turn and fold.session.working:
                    self.turn.trigger, self.turn.underway = "auto", True
            case Meta():
                self._meta(fold, row, fact)
            case Named():
                fold.holds(row, "name")
            case RolledBack(turns):
                self._roll_back(fold, row, turns)
            case _:
                raise TypeError(fact)

    def _meta(self, fold: Fold, row: int, fact: Meta) -> None:
        session = fold.session
        fold.limits(row, system=fact.system, provider=fact.provider)
        if row == 0 and fact.window_id:
            fold.describe_window(0, id=fact.window_id)
        elif fact.fork:
            fold.describe_window(-1, alias=fact.window_id)
        if row and session.header.fork and not session.inherited and fact.thread == session.header.id:
            fold.fork(row)  # the rows so far came from its parent's file

    # Turns

    def _started(self, fold: Fold, row: int, fact: Started) -> None:
        session = fold.session
        if session.header.fork and not session.inherited and _made_after(fact.turn_id, session.header.id):
            fold.fork(row)  # the rows so far were copied from its parent
        fold.turn(row, "working")
        self.turn, self.counter.reply, self.counter.unclaimed = _Turn(row), None, None
        self.counter.sized(fold, row, fact.window)

    def _ended(self, fold: Fold, row: int, fact: Ended) -> None:
        session, turn = fold.session, self.turn
        if fact.error:
            # A failed compaction leaves only a turn that ends before it gets under way.
            opening = session.working and not turn.underway and bool(session.steps.rows)
            if opening or fact.error.startswith(_SERVER_FAILURE):
                fold.fail(row, fold.open_anchor(row, f"failed-{session.name(row)}", turn.trigger), fact.error)
            fold.unsent(row)
            fold.turn(row, "failed")
        elif session.turn.state != "failed" or turn.underway:  # older versions log the error, then a plain end
            fold.turn(row, "interrupted" if fact.interrupted else "finished")
        self.turn = _Turn(row)

    def _roll_back(self, fold: Fold, row: int, turns: int) -> None:
        session = fold.session
        requests = [
            order
            for order in session.orders
            if session.table.kind[order] in ORDER_KINDS and session.fate[order] != Fate.ABANDONED
        ]
        if turns and requests:
            fold.rewind(row, requests[-min(turns, len(requests))] - 1)
            self.plan, self.counter.estimate_due = None, True

    # Items

    def _said(self, fold: Fold, row: int, fact: Said) -> None:
        turn, kind = self.turn, fold.session.table.kind[row]
        fold.append(row)
        self.keys[row] = fact.key
        if kind == Kind.ASSISTANT:
            self.counter.reply, turn.underway = row, True
        elif kind in ORDER_KINDS:
            turn.trigger = "auto"
        elif turn.question and kind == Kind.RESULT:
            fold.turn(row, "working")
            if fact.sign == "answer" and fact.call_id == turn.question:
                fold.order(row)
        elif fact.unknown:
            fold.unknown(row, fact.unknown)
        if turn.anchor is not None and (kind == Kind.ASSISTANT or kind in ORDER_KINDS):
            fold.describe(turn.anchor, trigger="auto")
            turn.anchor = None
        if fact.sign:
            self._signed(fold, row, fact)

    def _signed(self, fold: Fold, row: int, fact: Said) -> None:
        match fact.sign:
            case "edit":
                fold.edited(row)
            case "todos" | "tools":
                fold.holds(row, fact.sign)
            case "new context":
                self.turn.trigger = "model"
            case "goal set" | "goal ended":
                self.own_goal = fact.sign == "goal set"
            case "objective" if fact.digest != self.goal:
                if not self.own_goal:
                    fold.order(row)
                self.goal, self.own_goal = fact.digest, False
            case "question":
                self.turn.question = fact.call_id
                fold.turn(row, "waiting")
            case "plan":
                self.plan = row
            case "approval" if self.plan is not None:
                fold.order(self.plan)
                self.plan = None
            case "skill":
                fold.order(row)
            case "reminder":
                fold.describe_window(-1, reminded=True)
            case "added" if record := fold.delivered(row, fact.digest):
                self._ours(fold, row, record)
            case "prompt":
                fold.limits(row, system=0)
            case _:
                pass

    def _ours(self, fold: Fold, row: int, record: Record) -> None:
        """Our checkpoint follows the bare reset that made way for it."""
        session, index = fold.session, fold.session.anchor_at(row)
        if record.notice and not (record.carries or record.quotes or record.brief):
            fold.recast(row, Kind.NOTICE)
        elif record.cause and index >= 0 and (anchor := session.anchors[index]).kind == "reset":
            self.counter.flush(fold)
            fold.recast(row, Kind.SUMMARY)
            after = session.used and session.used + session.table.tokens[row]
            known = {"checkpoints": [*anchor.checkpoints, row], "taskless": False, "after": after}
            fold.describe(index, **known, **asdict(record.cause))
            fold.describe_window(-1, alias=record.request)
            fold.reading(row, after)
            self.turn.anchor = None

    # Compactions

    def _survivors(self, fold: Fold, row: int, keys: list[str]) -> list[int]:
        """Each part of the anchor's history, as the earlier item that it repeats if there is one."""
        session = fold.session
        earlier: dict[str, list[int]] = {}
        for item in session.surface:
            earlier.setdefault(self.keys.get(item, ""), []).append(item)
        items = [(earlier.get(key) or [row - back]).pop() for back, key in enumerate(reversed(keys))][::-1]
        self.keys, only_copies = dict(zip(items, keys, strict=True)), not session.orders
        for part, item in enumerate(items, row + 1 - len(items)):
            if item != part:
                fold.recast(part, Kind.LOG)
            elif only_copies and session.table.kind[part] in ORDER_KINDS:  # the log begins after they were given
                fold.order(part)
        return items

    def _compacted(self, fold: Fold, row: int, fact: Compacted) -> None:
        session, kinds, turn = fold.session, fold.session.table.kind, self.turn
        last = session.surface[-1] if session.surface else -1
        if fact.summary == "text" and last > turn.start and kinds[last] == Kind.ASSISTANT:
            fold.retract_usage(last - 1)
            fold.recast(last, Kind.SUMMARY)  # it answers Codex's request for one, and no order
        self.counter.compacted(fold, row)
        if fact.keys is None:
            items = [*(item for item in session.surface if kinds[item] in ORDER_KINDS), row]
        else:
            items = self._survivors(fold, row, fact.keys)
        for back in reversed(fact.tools):
            fold.holds(row - back, "tools")
        derived = uuid.uuid5(uuid.NAMESPACE_OID, f"{session.windows[0].id!a}:{len(session.windows)}")
        index = fold.open_anchor(row, fact.window_id or str(derived), turn.trigger, _ANCHOR_KINDS[fact.summary])
        if fact.previous_id and fact.previous_id != session.windows[-1].id:
            fold.describe_window(-1, alias=fact.previous_id)
        fold.reset(row, index, items, None, carries_task=fact.summary != "none")
        fold.describe(
            index,
            opaque=fact.summary in ("encrypted", "missing"),
            model="" if fact.summary == "none" else session.limits_at(row).model,
            reason="the summary is not in the log" if fact.summary == "missing" else "",
        )
        turn.anchor = index if turn.trigger == "manual" and session.working else None
        turn.trigger, turn.underway = "auto", True
