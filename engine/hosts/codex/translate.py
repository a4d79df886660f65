"""Codex's facts, in order, as events for the fold."""

import uuid
from typing import Any

from msgspec import field

from ...model.fold import Fold
from ...model.steps import Usage
from ...model.table import ORDER_KINDS, Fate, Kind
from ...reading.reader import Translator
from .rows import Compacted, Counted, Meta, Model, RolledBack, Said, Turn
from .tools import EDITING


class CodexTranslator(Translator):
    keys: dict[int, str] = field(default_factory=dict[int, str])
    """Surface row -> what an anchor would recognise it by."""
    trigger: str = "manual"
    """Codex logs none. A turn that no one has spoken in exists to compact."""
    counted: bool = False
    """Codex repeats its last count; it is news only after a new item."""

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        session = fold.session
        match fact:
            case Said(key, sign):
                self._said(fold, row, key, sign)
            case Counted(prompt, total, window):
                fold.limits(row, window=window or None)
                if not prompt:
                    fold.reading(row, total)
                elif not self.counted or total != session.readings.at(row):
                    fold.infer_overhead(row, prompt)
                    fold.step(row, Usage(prompt), total)
                self.counted = True
            case Compacted():
                self._compacted(fold, row, fact)
            case Turn(started, window):
                fold.turn(row, "working" if started else "finished")
                self.trigger = "manual"
                if window:
                    fold.limits(row, window=window)
            case Model(name):
                fold.limits(row, model=name)
                self.trigger = "auto" if session.working else self.trigger
            case Meta(window_id, fork, system):
                fold.limits(row, system=system)
                if row == 0 and window_id:
                    fold.describe_window(0, id=window_id)
                elif fork:
                    fold.describe_window(-1, alias=window_id)
            case RolledBack(turns):
                requests = [item for item in session.orders if session.fate[item] != Fate.ABANDONED]
                if turns and requests:
                    fold.rewind(row, requests[-min(turns, len(requests))] - 1)
            case _:
                raise TypeError(fact)

    def _said(self, fold: Fold, row: int, key: str, sign: str) -> None:
        session = fold.session
        fold.append(row)
        self.keys[row], self.counted = key, False
        if sign == "new_context":
            self.trigger = "model"
        elif sign == "update_plan":
            fold.holds(row, "todos")
        elif sign in EDITING:
            fold.edited(row)
        elif sign == "reminder":
            fold.describe_window(-1, reminded=True)
        elif session.table.kind[row] in ORDER_KINDS:
            self.trigger = "auto"

    def _survivors(self, fold: Fold, row: int, keys: list[str]) -> list[int]:
        """Each part of the anchor's history, as the earlier item that it repeats if there is one."""
        earlier: dict[str, list[int]] = {}
        for item in fold.session.surface:
            earlier.setdefault(self.keys.get(item, ""), []).append(item)
        items = [(earlier.get(key) or [row - back]).pop() for back, key in enumerate(reversed(keys))][::-1]
        self.keys = dict(zip(items, keys, strict=True))
        return items

    def _compacted(self, fold: Fold, row: int, fact: Compacted) -> None:
        session, kinds = fold.session, fold.session.table.kind
        if fact.summarised and session.surface and kinds[session.surface[-1]] == Kind.ASSISTANT:
            fold.retract_usage(session.surface[-1])
        if fact.keys is None:
            items = [*(item for item in session.surface if kinds[item] in ORDER_KINDS), row]
        else:
            items = self._survivors(fold, row, fact.keys)
        derived = uuid.uuid5(uuid.NAMESPACE_OID, f"{session.windows[0].id!a}:{len(session.windows)}")
        kind = "summary" if fact.summarised else "server" if fact.encrypted else "reset"
        index = fold.open_anchor(row, fact.window_id or str(derived), self.trigger, kind)
        if fact.previous_id and fact.previous_id != session.windows[-1].id:
            fold.describe_window(-1, alias=fact.previous_id)
        fold.reset(row, index, items, None, carries_task=kind != "reset")
        fold.describe(index, opaque=fact.encrypted, model="" if kind == "reset" else session.limits_at(row).model)
        self.trigger = "auto"
