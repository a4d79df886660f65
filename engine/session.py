"""The host-neutral model of a session: positions and numbers, never message text.

A *row* is an index into the table, one for each item. It differs from the host's seq, which can repeat,
skip, or name several items.
"""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Final, Literal

from msgspec import Struct, field

from .columns import Ints, narrow, wide

State = Literal["visible", "hidden", "pruned", "abandoned", "log-only"]
Strategy = Literal["summary", "index", "notebook", "handoff"]
MemoKind = Literal["note", "pin", "notebook"]
Author = Literal["operator", "model"]
_row_of = attrgetter("row")


class Kind:
    """Plain integers, because an Enum is slow in the loops that see every row."""

    LOG: Final = 0
    SYSTEM: Final = 1
    USER: Final = 2
    CONTEXT: Final = 3  # injected by the host or a plugin
    ASSISTANT: Final = 4
    RESULT: Final = 5
    SUMMARY: Final = 6
    NOTICE: Final = 7
    STREAM: Final = 8  # a run of streamed deltas; its `tokens` is the number of seqs that it stands for
    DAMAGED: Final = 9


ROLES: Final = ("log", "system", "user", "context", "assistant", "result", "summary", "notice", "stream", "damaged")


class Fate:
    """What became of a row. From ANCHOR up, the value names the anchor that shadowed it."""

    LOG_ONLY: Final = 0
    VISIBLE: Final = 1
    ABANDONED: Final = 2
    SUPERSEDED: Final = 3
    ANCHOR: Final = 4


class Table(Struct):
    seq: Ints = field(default_factory=wide)
    part: Ints = field(default_factory=Ints.of)
    frame: Ints = field(default_factory=wide)
    start: Ints = field(default_factory=wide)
    size: Ints = field(default_factory=Ints.of)
    """With the newline."""
    kind: Ints = field(default_factory=narrow)
    tokens: Ints = field(default_factory=Ints.of)
    """The host's own price where it has one, else our estimate."""

    def __len__(self) -> int:
        return len(self.tokens)

    def columns(self) -> tuple[Ints, ...]:
        return self.seq, self.part, self.frame, self.start, self.size, self.kind, self.tokens


class Header(Struct, frozen=True):
    host: str
    id: str
    cwd: str = ""
    format: int | None = None
    parent: str = ""
    subagent: bool = False


class Anchor(Struct):
    id: str
    start: int
    row: int
    """Where it took effect or failed."""
    kind: str = "summary"
    trigger: str = "auto"
    status: Literal["ok", "failed", "open", "pruned"] = "open"
    number: int | None = None
    shadowed: Ints = field(default_factory=Ints.of)
    checkpoints: list[int] = []
    tokens: int = 0
    before: int | None = None
    after: int | None = None
    model: str = ""
    error: str = ""
    reason: str = ""
    opaque: bool = False
    """The summary is encrypted, or an image."""
    taskless: bool = False
    undone: bool = False
    parent: int = -1
    """The anchor before it on its branch."""

    @property
    def label(self) -> str | None:
        return f"T{self.number}" if self.number else None

    @property
    def settled(self) -> int:
        return max([self.row, *self.checkpoints])


class Window(Struct):
    number: int
    id: str
    start: int
    alias: str = ""
    """Another id that the host gave it, as a fork does."""
    base: int | None = None
    peak: int | None = None
    trigger: int | None = None
    """As stated in the last notice that the model was sent."""
    sent: list[int] = []
    announced: bool = False
    reminded: bool = False


class Limits(Struct, frozen=True):
    row: int = -1
    model: str = ""
    window: int | None = None
    output: int = 0
    tools: int = 0
    system: int = 0
    """Tokens of a system prompt that is not an item."""


class Change(Struct, frozen=True):
    """Any change to the surface but an append. With `at` None, `items` is the whole surface."""

    row: int
    items: Ints
    anchor: int
    at: int | None = None
    removed: int = 0


class Memo(Struct, frozen=True):
    """A note, a pin or a notebook revision. Its text is in the `values` of its row."""

    key: str
    kind: MemoKind
    author: Author
    row: int
    seq: int | None = None
    revision: int = 0


class Wish(Struct, frozen=True):
    """A reset that the model asked for."""

    tail: bool = False
    reason: str = ""


class Problem(Struct, frozen=True):
    place: str
    message: str
    row: int = 0

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class Series(Struct):
    rows: Ints = field(default_factory=Ints.of)
    values: Ints = field(default_factory=wide)

    def extend(self, rows: list[int], values: list[int]) -> None:
        self.rows.fromlist(rows)
        self.values.fromlist(values)

    def count(self, row: int) -> int:
        return bisect_right(self.rows, row)

    def at(self, row: int) -> int | None:
        count = self.count(row)
        return self.values[count - 1] if count and self.values[count - 1] >= 0 else None


class Session(Struct):
    header: Header
    table: Table = field(default_factory=Table)
    fate: Ints = field(default_factory=Ints.of)
    events: int = 0
    ordered: bool = True

    surface: list[int] = []
    messages: Ints = field(default_factory=Ints.of)
    """Every row that was ever on the surface."""
    appended: Ints = field(default_factory=Ints.of)
    changes: list[Change] = []
    copies: dict[int, int] = {}
    """Pruned row -> the shortened row that took its place."""

    readings: Series = field(default_factory=Series)
    steps: Series = field(default_factory=Series)
    """The usage that the provider reported for each request."""
    limits: list[Limits] = []
    anchors: list[Anchor] = []
    windows: list[Window] = []
    working: bool = False

    latest: dict[str, int] = {}
    """The newest row that holds a `title`, a `goal` or `todos`, or where the session `forked`."""
    requests: Ints = field(default_factory=Ints.of)
    deliverables: Ints = field(default_factory=Ints.of)
    memos: list[Memo] = []
    notebooks: list[Memo] = []
    carriers: dict[str, int] = {}
    """Memo key -> the newest message that shows it to the model."""
    memo_messages: set[int] = set()
    entries: dict[int, int] = {}
    """T number -> the row that holds its index entry."""
    strategy: Strategy | None = None
    wish: Wish | None = None
    receipts: dict[str, int] = {}
    """Id of an operator's request -> the row that carried it out."""
    problems: list[Problem] = []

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

    def shadowed_by(self, row: int) -> Anchor | None:
        fate = self.fate[row]
        return self.anchors[fate - Fate.ANCHOR] if fate >= Fate.ANCHOR else None

    def state(self, row: int) -> State:
        if anchor := self.shadowed_by(row):
            return "hidden" if anchor.number else "pruned"
        states: tuple[State, ...] = ("log-only", "visible", "abandoned", "pruned")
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
