"""The one fold. Its methods are the host-neutral events, and the only way that a Session changes."""

from bisect import insort
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from .columns import Ints, wide
from .session import Anchor, Change, Fate, Kind, Memo, Problem, Session, Table, Window

MOST_PROBLEMS = 1000
_MOST_RECEIPTS = 500
_UNKNOWN = -1


class Fold:
    def __init__(self, session: Session) -> None:
        self.session = session

    def problem(self, row: int, place: str, message: str) -> None:
        problems = self.session.problems
        if len(problems) < MOST_PROBLEMS:
            insort(problems, Problem(place, message, row), key=lambda problem: problem.row)
        elif len(problems) == MOST_PROBLEMS:
            problems.append(Problem(place, "more problems follow and are not listed", row))

    def problem_at(self, row: int, message: str) -> None:
        self.problem(row, f"seq {self.session.name(row)}", message)

    # Rows

    def extend(self, rows: Table) -> None:
        """Take new rows in, giving a seq to each that has none and noting any that repeat or skip."""
        session, count = self.session, len(rows)
        expected = wide()
        expected.add(range(session.events, session.events + count))
        plain = Kind.STREAM not in rows.kind.tobytes() and not rows.part.tobytes().strip(b"\0")
        if plain and (rows.seq == expected or rows.seq.count(_UNKNOWN) == count):
            rows.seq = expected
            session.events += count
        else:
            self._number(rows)
        for column, more in zip(session.table.columns(), rows.columns(), strict=True):
            column.extend(more)
        session.fate.frombytes(bytes(count * session.fate.itemsize))

    def _number(self, rows: Table) -> None:
        session, table = self.session, self.session.table
        last, last_kind = (table.seq[-1], table.kind[-1]) if len(table) else (-1, Kind.LOG)
        for index, (seq, part, kind) in enumerate(zip(rows.seq, rows.part, rows.kind, strict=True)):
            if part or seq == _UNKNOWN:
                seq = rows.seq[index] = last if part else session.events
            elif seq != session.events and last_kind != Kind.DAMAGED:
                gap = f"seqs {session.events} to {seq - 1} are missing"
                why = gap if seq > session.events else "repeats a seq; did two programs write?"
                self.problem(len(table) + index, f"seq {seq}", why)
            session.ordered &= seq >= last
            session.events = seq + (rows.tokens[index] if kind == Kind.STREAM else 1)
            last, last_kind = seq, kind

    # The surface

    def append(self, *rows: int) -> None:
        session, added = self.session, list(rows)
        session.surface += added
        session.messages.fromlist(added)
        session.appended.fromlist(added)
        fate, kind = session.fate, session.table.kind
        for row in rows:
            fate[row] = Fate.VISIBLE
            if kind[row] == Kind.USER:
                session.requests.append(row)

    def splice(self, row: int, at: int, removed: int, items: Sequence[int]) -> None:
        """Swap a stretch of the surface with no anchor, as when a system prompt changes."""
        self._splice(row, at, removed, items, Fate.SUPERSEDED, self.session.anchor_at(row))

    def _splice(self, row: int, at: int, removed: int, items: Sequence[int], fate: int, anchor: int) -> None:
        session = self.session
        for gone in session.surface[at : at + removed]:
            session.fate[gone] = fate
        self._show(items)
        session.surface[at : at + removed] = items
        session.changes.append(Change(row, Ints.of(items), anchor, at, removed))

    def _set_surface(self, row: int, items: Sequence[int], fate: int, anchor: int) -> list[int]:
        session, staying = self.session, set(items)
        gone = [item for item in session.surface if item not in staying]
        for item in gone:
            session.fate[item] = fate
        self._show(items)
        session.surface = list(items)
        session.changes.append(Change(row, Ints.of(items), anchor))
        return gone

    def _show(self, items: Sequence[int]) -> None:
        for item in items:
            if self.session.fate[item] == Fate.LOG_ONLY:
                insort(self.session.messages, item)
            self.session.fate[item] = Fate.VISIBLE

    def rewind(self, row: int, target: int) -> None:
        """Branch off: the surface and the meter are again what they were just after `target`."""
        session = self.session
        leaving, joining = session.anchor_at(row), session.anchor_at(target)
        items, head = session.surface_at(target), joining
        undone: list[int] = []
        redone: list[int] = []
        while leaving != joining:
            if leaving > joining:
                undone.append(leaving)
                leaving = session.anchors[leaving].parent
            else:
                redone.append(joining)
                joining = session.anchors[joining].parent
        for item in session.surface:
            session.fate[item] = Fate.ABANDONED
        for index in (*undone, *reversed(redone)):
            anchor = session.anchors[index]
            anchor.undone = index in undone
            for item in anchor.shadowed:
                session.fate[item] = Fate.ABANDONED if anchor.undone else Fate.ANCHOR + index
        session.surface = []
        self._set_surface(row, items, Fate.ABANDONED, head)
        self.reading(row, session.readings.at(target))

    # Anchors

    def open_anchor(self, row: int, anchor_id: str, trigger: str = "auto", kind: str = "summary") -> int:
        session = self.session
        session.anchors.append(Anchor(anchor_id, row, row, kind, trigger, before=session.readings.at(row)))
        return len(session.anchors) - 1

    def fail(self, row: int, index: int, error: str) -> None:
        anchor = self.session.anchors[index]
        anchor.status, anchor.row, anchor.error = "failed", row, error
        self.session.wish = None

    def reset(self, row: int, index: int, items: Sequence[int], used: int | None, *, carries_task: bool = True) -> None:
        """An anchor succeeds: the surface is now `items`, and a new window opens."""
        session = self.session
        anchor = session.anchors[index]
        anchor.checkpoints = [item for item in items if session.fate[item] != Fate.VISIBLE]
        parent = session.anchor_at(row)
        self._settle(row, anchor, self._set_surface(row, items, Fate.ANCHOR + index, index), parent, used)
        anchor.status, anchor.number = "ok", len(session.windows)
        anchor.taskless = not carries_task and not any(session.table.kind[item] == Kind.USER for item in items)
        session.windows.append(Window(anchor.number + 1, anchor.id, row))
        session.wish = None
        self.reading(row, used)

    def prune(self, row: int, target: int, copy: int | None, used: int | None) -> None:
        """One item is shortened to `copy`, or dropped, within the window."""
        session = self.session
        index, parent = self.open_anchor(row, f"prune-{session.name(row)}", kind="prune"), session.anchor_at(row)
        items = [] if copy is None else [copy]
        self._splice(row, session.surface.index(target), 1, items, Fate.ANCHOR + index, index)
        anchor = session.anchors[index]
        self._settle(row, anchor, [target], parent, used)
        anchor.status, anchor.checkpoints = "pruned", items
        self.reading(row, used)
        if copy is not None:
            session.copies[target] = copy

    def clear(self, row: int, targets: set[int], used: int | None) -> None:
        """Several items are dropped at once, within the window."""
        session = self.session
        index, parent = self.open_anchor(row, f"prune-{session.name(row)}", kind="prune"), session.anchor_at(row)
        kept = [item for item in session.surface if item not in targets]
        self._settle(
            row, session.anchors[index], self._set_surface(row, kept, Fate.ANCHOR + index, index), parent, used
        )
        session.anchors[index].status = "pruned"
        self.reading(row, used)

    def _settle(self, row: int, anchor: Anchor, gone: list[int], parent: int, used: int | None) -> None:
        anchor.row, anchor.shadowed, anchor.parent, anchor.after = row, Ints.of(gone), parent, used
        anchor.tokens = sum(map(self.session.table.tokens.__getitem__, gone))

    # The meter

    def reading(self, row: int, used: int | None) -> None:
        """The host's meter moved."""
        self.meter([row], [_UNKNOWN if used is None else used], [], [])

    def usage(self, row: int, prompt: int, used: int) -> None:
        """The provider reported the size of a request."""
        self.meter([row], [used], [row], [prompt])

    def meter(self, rows: list[int], used: list[int], step_rows: list[int], prompts: list[int]) -> None:
        """Many readings within one window. Those at `step_rows` came with a usage."""
        session, window = self.session, self.session.windows[-1]
        session.readings.extend(rows, used)
        session.steps.extend(step_rows, prompts)
        # Until a window's first reported usage, the figure is the old window's less an estimate.
        if window.base is None and prompts:
            window.base = window.peak = prompts[0]
            used = used[rows.index(step_rows[0]) :]
        if window.peak is not None and used:
            window.peak = max(window.peak, *used)

    def infer_overhead(self, row: int, prompt: int) -> None:
        """For a host that does not log its tools: they are what the first request held besides the messages."""
        session = self.session
        if not session.steps.rows:
            logged = session.limits_at(row).system + sum(session.table.tokens[item] for item in session.surface)
            self.limits(row, tools=max(0, prompt - logged))

    def retract_usage(self, since: int) -> None:
        """The usage reported after row `since` turned out to be a summary call's."""
        session, window = self.session, self.session.windows[-1]
        for series in (session.steps, session.readings):
            keep = series.count(since)
            del series.rows[keep:], series.values[keep:]
        if session.steps.count(since) == session.steps.count(window.start):
            window.base = window.peak = None
        else:
            window.peak = max(session.readings.values[session.readings.count(window.start) :])

    def limits(self, row: int, **changed: Any) -> None:
        current = self.session.limits_at(row)
        if replace(current, **changed) != current:
            self.session.limits.append(replace(current, row=row, **changed))

    # Memory

    def remember(self, memo: Memo) -> None:
        session = self.session
        if memo.kind == "notebook":
            if not session.notebooks or session.notebooks[-1].key != memo.key:
                session.notebooks.append(memo)
        else:
            session.memos.append(memo)

    def forget(self, keys: Sequence[str]) -> None:
        self.session.memos = [memo for memo in self.session.memos if memo.key not in keys]

    def receipt(self, row: int, request: str) -> None:
        receipts = self.session.receipts
        receipts[request] = row
        if len(receipts) > _MOST_RECEIPTS:
            del receipts[next(iter(receipts))]
