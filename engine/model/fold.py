"""The one fold. Its methods are the host-neutral events, and the only way that a Session changes."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from .anchors import Anchor, Change, Jump, Window
from .columns import Ints, wide
from .memory import AskedEdit, Memo, Removal
from .record import Record
from .session import Problem, Session, Stored, Turn, TurnState
from .steps import UNKNOWN, StatedCost, Usage
from .table import ORDER_KINDS, Fate, Kind, Table

MOST_PROBLEMS = 1000
_MOST_RECEIPTS = 500


class Fold:
    """Keeps a session up to date. A host's translator calls it, in the order of the log."""

    def __init__(self, session: Session, awaited: Callable[[str, int], Record | None] | None = None) -> None:
        self.session, self._awaited = session, awaited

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
        if plain and (rows.seq == expected or rows.seq.count(UNKNOWN) == count):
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
            if part or seq == UNKNOWN:
                seq = rows.seq[index] = last if part else session.events
            elif seq != session.events and last_kind != Kind.DAMAGED:
                gap = f"seqs {session.events} to {seq - 1} are missing"
                why = gap if seq > session.events else "repeats a seq; did two programs write?"
                self.problem(len(table) + index, f"seq {seq}", why)
            session.ordered &= seq >= last
            session.events = seq + (rows.tokens[index] if kind == Kind.STREAM else 1)
            last, last_kind = seq, kind

    def recast(self, row: int, kind: int) -> None:
        """What a row is turned out to depend on the rows before it. A repeat of an earlier one is `Kind.LOG`."""
        self.session.table.kind[row] = kind

    def unknown(self, row: int, name: str) -> None:
        counts = self.session.unknown
        name = name if name in counts or len(counts) < MOST_PROBLEMS else "others"
        counts[name] = counts.get(name, 0) + 1

    # What rows mean

    def order(self, row: int) -> None:
        """Appending a user's or a delegator's message does this. Call it for an answer, a plan or a skill."""
        session = self.session
        own = session.inherited or not session.header.fork
        if session.header.subagent and own and session.table.kind[row] == Kind.USER:
            self.recast(row, Kind.DELEGATOR)
        at = bisect_left(session.orders, row)
        if at == len(session.orders) or session.orders[at] != row:
            session.orders.insert(at, row)

    def edited(self, row: int) -> None:
        """This row has a call that edits or writes a file."""
        if not self.session.edits or self.session.edits[-1] < row:
            self.session.edits.append(row)

    def holds(self, row: int, key: Stored) -> None:
        """`todos` is the whole list, and `todo changes` are applied to it by id."""
        self.session.stored.setdefault(key, Ints.of()).append(row)

    def turn(self, row: int, state: TurnState) -> None:
        self.session.turn = Turn(state, row)

    def fork(self, row: int) -> None:
        """All before this row is the parent's history."""
        self.session.inherited, self.session.memory.inherited = row, False

    # The surface

    def append(self, *rows: int) -> None:
        session, added = self.session, list(rows)
        session.surface += added
        session.messages.fromlist(added)
        session.appended.fromlist(added)
        fate, kind = session.fate, session.table.kind
        for row in rows:
            fate[row] = Fate.VISIBLE
            if kind[row] in ORDER_KINDS:
                self.order(row)

    def unsent(self, row: int) -> None:
        """A message that can be read and found, but that the model is never given."""
        insort(self.session.messages, row)
        self.session.fate[row] = Fate.UNSENT

    def withhold(self, row: int, items: Collection[int]) -> None:
        """From this row on the host leaves these out of its requests, with no anchor."""
        self._remove(row, items, Fate.UNSENT, self.session.anchor_at(row))

    def _remove(self, row: int, items: Collection[int], fate: int, anchor: int) -> list[int]:
        session = self.session
        places = sorted({session.position(item) for item in items if session.fate[item] == Fate.VISIBLE})
        gone = [session.surface[at] for at in places]
        for at in reversed(places):
            self._splice(row, at, 1, (), fate, anchor)
        return gone

    def splice(self, row: int, at: int, removed: int, items: Sequence[int]) -> None:
        """Swap a part of the surface with no anchor, as when a system prompt changes."""
        self._splice(row, at, removed, items, Fate.SUPERSEDED, self.session.anchor_at(row))

    def abandon(self, row: int, at: int, removed: int, items: Sequence[int]) -> None:
        """The user took a part of the surface back, and `items` mark the place."""
        session = self.session
        first, at_end = session.original(session.surface[at]), at + removed == len(session.surface)
        self._splice(row, at, removed, items, Fate.ABANDONED, session.anchor_at(row))
        if at_end:
            session.jumps.append(Jump(row, first - 1))
            self._rebuild_memory()

    def _splice(self, row: int, at: int, removed: int, items: Sequence[int], fate: int, anchor: int) -> None:
        session = self.session
        for gone in session.surface[at : at + removed]:
            session.fate[gone] = fate
        self._show(items)
        neighbour = session.surface[at : at + 1] or session.surface[-1:] or [row]
        session.ranks.update(dict.fromkeys(items, session.rank(neighbour[0])))
        session.surface[at : at + removed] = items
        session.changes.append(Change(row, Ints.of(items), anchor, at, removed))

    def _set_surface(self, row: int, items: Sequence[int], fate: int, anchor: int) -> list[int]:
        session, staying = self.session, set(items)
        gone = [item for item in session.surface if item not in staying]
        for item in gone:
            session.fate[item] = fate
        self._show(items)
        session.surface = list(items)
        lowest = accumulate(reversed(items), min)
        session.ranks = {item: rank for item, rank in zip(reversed(items), lowest, strict=True) if rank != item}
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
        session.jumps.append(Jump(row, target))
        self._rebuild_memory()

    # Anchors

    def open_anchor(self, row: int, anchor_id: str, trigger: str = "auto", kind: str = "summary") -> int:
        session = self.session
        session.anchors.append(Anchor(anchor_id, row, row, kind, trigger, before=session.readings.at(row)))
        return len(session.anchors) - 1

    def describe(self, index: int, **known: Any) -> None:
        """More has become known of an anchor: its kind, trigger, model, error and the like."""
        for name, value in known.items():
            setattr(self.session.anchors[index], name, value)

    def describe_window(self, index: int, **known: Any) -> None:
        for name, value in known.items():
            setattr(self.session.windows[index], name, value)

    def fail(self, row: int, index: int, error: str) -> None:
        anchor = self.session.anchors[index]
        anchor.status, anchor.row, anchor.error = "failed", row, error
        self.session.memory.model_reset = None

    def reset(self, row: int, index: int, items: Sequence[int], used: int | None, *, carries_task: bool = True) -> None:
        """An anchor succeeds: the surface is now `items`, and a new window opens."""
        session = self.session
        anchor = session.anchors[index]
        anchor.checkpoints = [item for item in items if session.fate[item] != Fate.VISIBLE]
        parent = session.anchor_at(row)
        self._settle(row, anchor, self._set_surface(row, items, Fate.ANCHOR + index, index), parent, used)
        anchor.status, anchor.number = "ok", len(session.windows)
        anchor.taskless = not carries_task and not any(session.table.kind[item] in ORDER_KINDS for item in items)
        session.windows.append(Window(anchor.number + 1, anchor.id, row))
        session.memory.model_reset = None
        self.reading(row, used)

    def keep(self, row: int, index: int, item: int) -> None:
        """An item that an anchor seemed to hide turns out to stay, after all that is now on the surface."""
        session = self.session
        anchor = session.anchors[index]
        anchor.shadowed.remove(item)
        anchor.tokens -= session.table.tokens[item]
        self.splice(row, len(session.surface), 0, [item])

    def prune(self, row: int, target: int, copy: int | None, used: int | None) -> None:
        """One item is shortened to `copy`, or dropped, within the window."""
        session = self.session
        index, parent = self.open_anchor(row, f"prune-{session.name(row)}", kind="prune"), session.anchor_at(row)
        items = [] if copy is None else [copy]
        self._splice(row, session.position(target), 1, items, Fate.ANCHOR + index, index)
        anchor = session.anchors[index]
        self._settle(row, anchor, [target], parent, used)
        anchor.status, anchor.checkpoints = "pruned", items
        edits = session.memory.asked_edits
        if edits and (asked := edits.pop(session.table.seq[session.original(target)], None)):
            anchor.kind, anchor.trigger = asked.kind, "operator"
        self.reading(row, used)
        if copy is not None:
            session.copies[target] = copy

    def clear(self, row: int, targets: set[int], used: int | None) -> None:
        """Several items are dropped at once, within the window."""
        session = self.session
        index, parent = self.open_anchor(row, f"prune-{session.name(row)}", kind="prune"), session.anchor_at(row)
        self._settle(row, session.anchors[index], self._remove(row, targets, Fate.ANCHOR + index, index), parent, used)
        session.anchors[index].status = "pruned"
        self.reading(row, used)

    def _settle(self, row: int, anchor: Anchor, gone: list[int], parent: int, used: int | None) -> None:
        anchor.row, anchor.shadowed, anchor.parent, anchor.after = row, Ints.of(gone), parent, used
        anchor.tokens = sum(map(self.session.table.tokens.__getitem__, gone))

    # The meter

    def reading(self, row: int, used: int | None) -> None:
        """The host's meter moved."""
        self.meter([row], [UNKNOWN if used is None else used], [], [])

    def step(self, row: int, usage: Usage, used: int) -> None:
        """A request was answered, and the host's meter now reads `used`. Once for each reply."""
        self.meter([row], [used], [row], [usage])

    def revise_step(self, usage: Usage) -> None:
        """A later row of the last reply has fuller figures."""
        steps = self.session.steps
        row = steps.rows[-1]
        steps.truncate(len(steps) - 1)
        steps.extend([row], [usage])

    def summary_step(self, row: int, usage: Usage) -> None:
        self.session.summary_steps.extend([row], [usage])

    def state_cost(self, cost: StatedCost) -> None:
        self.session.stated_cost = cost

    def meter(self, rows: list[int], used: list[int], step_rows: list[int], usages: list[Usage]) -> None:
        """Many readings within one window. Those at `step_rows` came with a usage."""
        session, window = self.session, self.session.windows[-1]
        session.readings.extend(rows, used)
        session.steps.extend(step_rows, usages)
        # Until a window's first reported usage, the figure is the old window's less an estimate.
        if window.base is None and usages:
            window.base = window.peak = usages[0].prompt
            used = used[rows.index(step_rows[0]) :]
        if window.peak is not None and used:
            window.peak = max(window.peak, *used)

    def infer_overhead(self, row: int, prompt: int) -> None:
        """For a host that does not log its tools: they are what the first request held besides the messages."""
        session = self.session
        if not session.steps.rows:
            logged = session.limits_at(row).system + sum(session.table.tokens[item] for item in session.surface)
            self.limits(row, tools=max(0, prompt - logged), inferred=True)

    def retract_usage(self, since: int) -> None:
        """The usage reported after row `since` turned out to be a summary call's."""
        session, window = self.session, self.session.windows[-1]
        steps, readings = session.steps, session.readings
        for index in range(steps.count(since), len(steps)):
            self.summary_step(steps.rows[index], steps[index])
        steps.truncate(steps.count(since))
        del readings.values[readings.count(since) :], readings.rows[readings.count(since) :]
        if session.steps.count(since) == session.steps.count(window.start):
            window.base = window.peak = None
        else:
            window.peak = max(session.readings.values[session.readings.count(window.start) :])

    def limits(self, row: int, **changed: Any) -> None:
        current = self.session.limits_at(row)
        if replace(current, **changed) != current:
            self.session.limits.append(replace(current, row=row, **changed))

    # Memory

    def remember(self, event: Memo | Removal) -> None:
        self.session.memory.history.append(event)
        self.session.memory.take(event)

    def _rebuild_memory(self) -> None:
        memory = self.session.memory
        rows = set(self.session.on_branch(sorted(event.row for event in memory.history)))
        memory.held, memory.lifted, memory.notebooks = [], [], []
        for event in memory.history:
            if event.row in rows:
                memory.take(event)

    def carries(self, row: int, key: str) -> None:
        """This message shows a memo to the model."""
        self.session.memory.carriers.setdefault(key, []).append(row)
        self.session.memory.messages.add(row)

    def index_entry(self, row: int, number: int) -> None:
        self.session.memory.entries[number] = row

    def delivered(self, row: int, digest: str) -> Record | None:
        """Take in the record that ctxtop keeps for a message with this text, if there is one.

        Call it only for a row that came by our own route into the host, never for a user's or a tool's text.
        """
        record = self._awaited(digest, self.session.table.seq[row]) if self._awaited else None
        if record:
            is_late = record.notice and record.notice.window not in (0, self.session.windows[-1].number)
            self.record(row, replace(record, notice=None) if is_late else record)
        return record

    def record(self, row: int, record: Record) -> None:
        """Something that ctxtop itself stored."""
        memory, window = self.session.memory, self.session.windows[-1]
        for memo in record.memos:
            revision = (memory.notebooks[-1].revision if memory.notebooks else 0) + 1
            self.remember(Memo(memo.key, memo.kind, memo.author, row, memo.seq, revision * (memo.kind == "notebook")))
        if record.forget:
            self.remember(Removal(row, record.forget))
        for key in record.carries:
            self.carries(row, key)
        for shown, keys in ((memory.pointers, record.pointers), (memory.lift_notices, record.lifts)):
            for key in keys:
                shown.setdefault(key, []).append(row)
        for number in record.entries:
            self.index_entry(row, number)
        if record.request:
            memory.receipts[record.request] = row
            if len(memory.receipts) > _MOST_RECEIPTS:
                del memory.receipts[next(iter(memory.receipts))]
        memory.strategy = record.strategy or memory.strategy
        memory.model_reset = record.model_reset or memory.model_reset
        if record.cancels:
            memory.asked_edits = {
                seq: each for seq, each in memory.asked_edits.items() if each.request != record.cancels
            }
        memory.asked_edits.update(dict.fromkeys(record.drops, AskedEdit(row, record.request, "drop")))
        for seq in record.undrops:
            if (asked := memory.asked_edits.pop(seq, None)) is None or asked.kind == "restore":
                memory.asked_edits[seq] = AskedEdit(row, record.request, "restore")
        memory.inherited |= record.inherited
        memory.briefed = max(memory.briefed, record.brief)
        if notice := record.notice:
            window.trigger, window.sent = notice.trigger, sorted({*window.sent, *notice.sent})
            window.announced |= notice.opening
            window.reminded |= notice.reminder
