"""A session as every host has it: positions and numbers, never message text. Only the fold changes one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct, field

from .anchors import Anchor, Change, Jump, Limits, Window
from .columns import Ints
from .memory import Memory
from .steps import Series, StatedCost, Steps
from .table import ROLES, Fate, Kind, State, Table, Voice

TurnState = Literal["working", "waiting", "finished", "interrupted", "failed"]
Stored = Literal["title", "name", "goal", "todos", "todo changes", "files", "context", "tools"]
"""What a row can hold for the whole session. A `name` is a title that the user gave; `files` are deliverables;
`context` is what the host puts back after every reset; `tools` is a message that defines tools."""
_row_of = attrgetter("row")
_VOICES: dict[int, Voice] = {
    Kind.USER: "user",
    Kind.DELEGATOR: "delegator",
    Kind.ASSISTANT: "agent",
    Kind.RESULT: "tool",
}


class Header(Struct, frozen=True):
    """Whose session a log is, from its first rows."""

    host: str
    id: str
    cwd: str = ""
    format: int | None = None
    parent: str = ""
    subagent: bool = False
    fork: bool = False
    """It begins with a copy of its parent's history."""
    created: int = 0
    """In milliseconds since 1970, where the log says."""
    chained: bool = False
    """Its past lies in other files."""


class Turn(Struct, frozen=True):
    """How the agent's latest turn stands, and the row that shows it. For a failure that row holds the error."""

    state: TurnState = "finished"
    row: int = -1


class Problem(Struct, frozen=True):
    """Damage in a log, and where it is."""

    place: str
    message: str
    row: int = 0

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Session(Struct):
    """All that is known of a log without reading its text again."""

    header: Header
    table: Table = field(default_factory=Table)
    fate: Ints = field(default_factory=Ints.of)
    events: int = 0
    ordered: bool = True

    surface: list[int] = []
    ranks: dict[int, int] = {}
    """Item that stands out of log order -> the row that it sorts as, so that the surface can be bisected."""
    messages: Ints = field(default_factory=Ints.of)
    """Every row that was ever on the surface, and the messages that were never sent."""
    appended: Ints = field(default_factory=Ints.of)
    changes: list[Change] = []
    copies: dict[int, int] = {}
    """Pruned row -> the shortened row that took its place."""

    readings: Series = field(default_factory=Series)
    steps: Steps = field(default_factory=Steps)
    """The agent's own requests."""
    summary_steps: Steps = field(default_factory=Steps)
    """The requests that were made to summarise or index. They cost, but do not move the meter."""
    stated_cost: StatedCost | None = None
    limits: list[Limits] = []
    anchors: list[Anchor] = []
    windows: list[Window] = []
    jumps: list[Jump] = []
    turn: Turn = Turn()
    inherited: int = 0
    """How many of the first rows are a fork's copy of its parent's."""

    orders: Ints = field(default_factory=Ints.of)
    """The rows that direct the agent, however they arrived, on every branch."""
    edits: Ints = field(default_factory=Ints.of)
    """The rows with a call that edits or writes a file."""
    stored: dict[Stored, Ints] = {}
    memory: Memory = field(default_factory=Memory)
    problems: list[Problem] = []
    unknown: dict[str, int] = {}
    """A type of row that the reader does not know -> how many there are."""

    @property
    def working(self) -> bool:
        """Whether a turn is open."""
        return self.turn.state in ("working", "waiting")

    @property
    def last_row(self) -> int:
        return len(self.fate) - 1

    @property
    def used(self) -> int | None:
        return self.readings.at(self.last_row)

    def name(self, row: int) -> str:
        part = self.table.part[row]
        return f"{self.table.seq[row]}.{part}" if part else str(self.table.seq[row])

    def role(self, row: int) -> str:
        return ROLES[self.table.kind[row]]

    def voice(self, row: int) -> Voice:
        kind, at = self.table.kind[row], bisect_left(self.orders, row)
        # An answer, an approved plan or a skill is the user's word, whatever kind of row holds it.
        for_user = kind != Kind.DELEGATOR and at < len(self.orders) and self.orders[at] == row
        return "user" if for_user else _VOICES.get(kind, "host")

    def on_branch(self, rows: Sequence[int], at: int | None = None) -> Iterator[int]:
        """Newest first, those of these ascending rows that lead to row `at`, by default the last."""
        end = self.last_row if at is None else at
        while end >= 0:
            count = bisect_right(self.jumps, end, key=_row_of)
            start = self.jumps[count - 1].row if count else 0
            yield from (rows[index] for index in reversed(range(bisect_left(rows, start), bisect_right(rows, end))))
            end = min(self.jumps[count - 1].target, start - 1) if count else -1

    def latest(self, key: Stored, at: int | None = None) -> int | None:
        """The newest row of the branch that holds this."""
        return next(self.on_branch(self.stored.get(key, ()), at), None)

    def seqs(self, rows: Ints | list[int]) -> list[int]:
        return [self.table.seq[row] for row in rows]

    def rows_between(self, first_seq: int, last_seq: int) -> range | list[int]:
        seqs = self.table.seq
        if self.ordered:
            count = len(self.fate)
            return range(bisect_left(seqs, first_seq, 0, count), bisect_right(seqs, last_seq, 0, count))
        return [row for row in range(len(self.fate)) if first_seq <= seqs[row] <= last_seq]

    def row_at(self, seq: int) -> int:
        """The last row at or before a seq, or -1."""
        rows = self.rows_between(0, seq)
        return rows[-1] if rows else -1

    def rank(self, item: int) -> int:
        return self.ranks.get(item, item)

    def position(self, item: int) -> int:
        """Where a visible item stands on the surface, without walking it."""
        try:
            return self.surface.index(item, bisect_left(self.surface, self.rank(item), key=self.rank))
        except ValueError:  # it was appended out of log order
            return self.surface.index(item)

    def positions(self, seq: int) -> list[int]:
        """Where the visible items of a seq stand on the surface, in order."""
        return sorted(self.position(row) for row in self.rows_between(seq, seq) if self.fate[row] == Fate.VISIBLE)

    def shadowed_by(self, row: int) -> Anchor | None:
        fate = self.fate[row]
        return self.anchors[fate - Fate.ANCHOR] if fate >= Fate.ANCHOR else None

    def state(self, row: int) -> State:
        if anchor := self.shadowed_by(row):
            return "hidden" if anchor.number else "pruned"
        states: tuple[State, ...] = ("log-only", "visible", "abandoned", "pruned", "log-only")
        return states[self.fate[row]]

    def newest_copy(self, row: int) -> int:
        while row in self.copies:
            row = self.copies[row]
        return row

    def original(self, row: int) -> int:
        """The full result behind a shortened one."""
        while self.table.kind[row] == Kind.RESULT:
            change = self._change_at(row)
            if change is None or change.row != row or change.anchor < 0:
                break
            anchor = self.anchors[change.anchor]
            if anchor.row != row or not anchor.shadowed or self.copies.get(anchor.shadowed[0]) != row:
                break
            row = anchor.shadowed[0]
        return row

    def hidden_by(self, row: int) -> str | None:
        anchor = self.shadowed_by(self.newest_copy(row))
        return anchor.label if anchor else None

    def describe(self, row: int) -> str:
        state, label = self.state(row), self.hidden_by(row)
        if label:
            return f"hidden by {label}" if state == "hidden" else f"pruned, then hidden by {label}"
        return "in context" if state == "visible" else state

    def numbered(self) -> list[Anchor]:
        return [anchor for anchor in self.anchors if anchor.number]

    def window_at(self, row: int) -> Window:
        return self.windows[max(0, bisect_right(self.windows, row, key=lambda window: window.start) - 1)]

    def window_rows(self, number: int) -> range:
        end = self.windows[number].start if number < len(self.windows) else len(self.fate)
        return range(self.windows[number - 1].start, end)

    def messages_in(self, rows: range) -> list[int]:
        return self.messages[bisect_left(self.messages, rows.start) : bisect_left(self.messages, rows.stop)].tolist()

    def limits_at(self, row: int) -> Limits:
        count = bisect_right(self.limits, row, key=_row_of)
        return self.limits[count - 1] if count else Limits()

    def _change_at(self, row: int) -> Change | None:
        count = bisect_right(self.changes, row, key=_row_of)
        return self.changes[count - 1] if count else None

    def anchor_at(self, row: int) -> int:
        """Index of the last anchor in force on this row's branch, or -1."""
        change = self._change_at(row)
        return change.anchor if change else -1

    def surface_at(self, row: int) -> list[int]:
        """The surface just after a row, replayed from the last whole copy of it."""
        stop = bisect_right(self.changes, row, key=_row_of)
        first = next((index for index in range(stop - 1, -1, -1) if self.changes[index].at is None), 0)
        surface: list[int] = []
        done = 0
        for change in self.changes[first:stop]:
            upto = bisect_left(self.appended, change.row)
            if change.at is None:
                surface = change.items.tolist()
            else:
                surface += self.appended[done:upto]
                surface[change.at : change.at + change.removed] = change.items
            done = upto
        return surface + self.appended[done : bisect_right(self.appended, row)].tolist()
