"""The history pane: one line for each message."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct
from rich.cells import cell_len

from ..engine.model.text import short
from .cells import fit, fit_path
from .rows import Rows
from .styled import MATCH, ROLE_COLOURS, Spans, clock, set_titles, width_of

_SIGNS = {"in context": "●", "pruned": "cut", "abandoned": "off", "log-only": "·", "never sent": "×"}
_SHORT_ROLES = {
    "assistant": "asst",
    "summary": "summ",
    "context": "ctx",
    "system": "sys",
    "notice": "ntc",
    "result": "res",
    "delegator": "dlg",
    "unknown": "unk",
    "damaged": "dmg",
    "stream": "log",
}
_ROOM_FOR_WORDS, _ROOM_FOR_ROLES, _ROOM_FOR_TIMES, _ROOM_FOR_SIZES = 100, 70, 64, 52


class Call(NamedTuple):
    """A tool and what it was used on."""

    tool: str
    verb: str
    """Said instead of a tool's name that is too long; empty if none is known."""
    target: str
    paths: tuple[str, ...]
    """The target again, where it is one or more files."""


class Gist(NamedTuple):
    """What a message says, in one line."""

    text: str
    calls: tuple[Call, ...] = ()
    failed: bool = False
    time: float | None = None
    thought: bool = False
    """The text is the model's reasoning, or stands for something that cannot be read."""
    match: tuple[int, int] | None = None


class HistoryLine(NamedTuple):
    """One message, and what became of it."""

    name: str
    role: str
    standing: str
    """In words: `in context`, `hidden by T2`, `never sent` and the like."""
    tokens: int | None
    inherited: bool
    gist: Gist


class HistoryList(Struct, frozen=True):
    """All that the pane lists. Only the rows in and near view have a line."""

    title: str
    rows: Sequence[int]
    lines: dict[int, HistoryLine]
    name_width: int
    by_size: bool
    empty: str


def _calls(calls: Sequence[Call], room: int) -> Spans:
    spans: Spans = []
    for call in calls:
        long = cell_len(call.tool) > max(6, room // 3)
        name = call.verb if long and call.verb else fit(call.tool, max(8, room * 2 // 3)).rstrip()
        spans.append((f"{', ' * bool(spans)}{name}", "bold"))
        more = f" +{len(call.paths) - 1}" * (len(call.paths) > 1)
        left = max(8, room - width_of(spans) - 1 - len(more))
        spans.append((f" {fit_path(call.paths[0], left) + more if call.paths else call.target}".rstrip(), ""))
    return spans


def _gist(line: HistoryLine, room: int) -> Spans:
    gist = line.gist
    flag = ("✗ " * gist.failed, "bad bold")
    if gist.match:
        start, end = gist.match
        lead = max(0, start - room // 4)
        return [
            flag,
            ("…" * bool(lead) + gist.text[lead:start], ""),
            (gist.text[start:end], MATCH),
            (gist.text[end:], ""),
        ]
    room -= cell_len(flag[0])
    if not gist.calls:
        return [flag, (gist.text, "muted italic" if gist.thought else "muted" if line.tokens is None else "")]
    if line.role == "result":  # a long command leaves some room for what came of it
        calls = [call if call.paths else call._replace(target=_clipped(call.target, room)) for call in gist.calls]
        return [flag, *_calls(calls, room), (f" → {gist.text}" * bool(gist.text), "bad" if gist.failed else "muted")]
    said = f"{gist.text} " * bool(gist.text)
    return [flag, (said, ""), *_calls(gist.calls, room)]


def _clipped(target: str, room: int) -> str:
    return fit(target, max(24, room // 2)).rstrip()


def history_line(line: HistoryLine, marked: bool, width: int, name_width: int, sizes: bool) -> Spans:
    style = (
        "good" if line.standing == "in context" else "muted" if line.standing in ("log-only", "never sent") else "warn"
    )
    sign = _SIGNS.get(line.standing) or line.standing.rpartition(" ")[2]
    role = f"{line.role:<9}" if width >= _ROOM_FOR_ROLES else f"{_SHORT_ROLES.get(line.role, line.role):<4.4}"
    size = "" if line.tokens is None else short(line.tokens)
    spans: Spans = [
        ("✔" * marked, "accent bold"),
        (f"{line.standing:<{14 - marked}} " if width >= _ROOM_FOR_WORDS else f"{sign:<{3 - marked}} ", style),
        (f"{('↑' if line.inherited else '#') + line.name:>{name_width}} ", "summary" if line.inherited else "muted"),
        (f"{clock(line.gist.time):<5} " if width >= _ROOM_FOR_TIMES else "", "muted"),
        (f"{role} ", ROLE_COLOURS.get(line.role, "muted")),
        (f"{size:>5} " if sizes or width >= _ROOM_FOR_SIZES else "", "bold" if sizes else "muted"),
    ]
    return [*spans, *_gist(line, width - width_of(spans))]


class HistoryPane(Rows):
    """The messages that are listed, with a cursor on the one in the reader."""

    def __init__(self) -> None:
        super().__init__("history")
        self.add_class("pane")
        self._rows: Sequence[int] = ()
        self._title = ""

    @property
    def row(self) -> int | None:
        """The row under the cursor."""
        return self._rows[self.cursor] if self.cursor < len(self._rows) else None

    def list_rows(self, listed: HistoryList, marked: Collection[int], cursor: int | None) -> None:
        def draw(index: int, width: int) -> Spans:
            row = listed.rows[index]
            line = listed.lines.get(row)
            return history_line(line, row in marked, width, listed.name_width, listed.by_size) if line else []

        self._rows, self._title, self.empty = listed.rows, listed.title, listed.empty
        self.show(len(listed.rows), draw, cursor)

    def describe(self, marked: int, following: bool, filtered: bool) -> None:
        below = max(0, self.count - self.cursor - 1)
        state = "following" if following else "esc back" if filtered else f"paused, {below:,} below"
        set_titles(self, self._title, f"{marked} marked · " * bool(marked) + state)
