"""Why a window is full: a tree of what it holds, by role, tool, MCP server, file or command."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from ..meter.growth import divide
from ..meter.pieces import Piece, pieces_of
from ..meter.sizes import Sizes, part_of
from ..meter.tally import Tally
from ..model.text import one_line, plural

Grouping = Literal["role", "tool", "server", "file", "command"]
_OTHERS = {"server": "built-in tools", "file": "other tool calls", "command": "other tool calls"}
_NO_COMMAND = {"read": "reading files", "search": "searching", "edit": "changing files", "write": "changing files"}
"""A host may do these through its shell too."""
_DONE = {"read": "read", "edit": "edited", "write": "written", "run": "run", "search": "searched"}
_DEFINITIONS = "tool definitions"
_NAME_CHARS = 200


class Group(Struct, frozen=True):
    """A line of the breakdown. Its children, largest first, add up to it. One with none is a call or a message."""

    name: str
    tokens: int
    count: int
    """Of calls or messages."""
    rows: list[int]
    note: str = ""
    """Such as "read 44 times, 30 outdated"."""
    repeated: int = 0
    outdated: int = 0
    """The tokens of reads that come again later, and of reads of a file that has been changed since."""
    children: "list[Group]" = []
    has_results: bool = False


class _Placed(NamedTuple):
    """Some tokens, and the names of the groups that they are in, outermost first."""

    path: tuple[str, ...]
    tokens: int
    piece: Piece | None = None
    note: str = ""


def _note(pieces: list[Piece]) -> str:
    verbs = Counter(_DONE.get(piece.intent.verb, "called") for piece in pieces if piece.call)
    marks = Counter(piece.mark for piece in pieces if piece.mark)
    if not verbs:
        return plural(len(pieces), "message") if pieces else ""
    done = (f"{verb} {'once' if count == 1 else f'{count:,} times'}" for verb, count in verbs.most_common())
    return ", ".join([*done, *(f"{count:,} {mark}" for mark, count in marks.most_common())])


def _group(name: str, placed: list[_Placed], children: list[Group], note: str | None = None) -> Group:
    pieces = [each.piece for each in placed if each.piece]
    marked = [
        sum(each.tokens for each in placed if each.piece and each.piece.mark == mark)
        for mark in ("repeated", "outdated")
    ]
    rows = sorted({row for piece in pieces for row in piece.rows})
    note = (_note(pieces) or placed[0].note) if note is None else note
    results = any(piece.role == "results" or (piece.call and len(piece.rows) > 1) for piece in pieces)
    tokens = sum(each.tokens for each in placed)
    return Group(name, tokens, len(pieces), rows, note, marked[0], marked[1], children, results)


class _Tree:
    """Sorts the pieces of one window into groups."""

    def __init__(self, sizes: Sizes, by: Grouping) -> None:
        self._log, self._session, self._by = sizes.log, sizes.log.session, by

    def _path(self, path: str) -> str:
        folder = self._session.header.cwd.rstrip("/\\")
        inside = folder and path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("/", "\\")
        return one_line(posixpath.normpath(path[len(folder) + 1 :] if inside else path), _NAME_CHARS)

    def _target(self, piece: Piece) -> str:
        intent = piece.intent
        if intent.verb in ("read", "edit", "write") and intent.paths:
            return ", ".join(map(self._path, intent.paths))
        return one_line(intent.target, _NAME_CHARS) or "no target"

    def _paths(self, piece: Piece) -> list[tuple[str, ...]]:
        """More than one for a call that reads or changes several files."""
        if piece.call is None:
            return [(piece.role,)]
        intent, tool = piece.intent, one_line(piece.call.tool)
        if self._by == "tool":
            return [(tool, self._target(piece))]
        if self._by == "server" and intent.server:
            return [(one_line(intent.server), tool)]
        if self._by == "file" and intent.verb in ("read", "edit", "write") and intent.paths:
            return [(self._path(path),) for path in intent.paths]
        if self._by == "command" and intent.verb == "run":
            from . import shell  # slow to import

            commands = list(shell.commands(intent.target))
            main = next((each for each in commands if not each.looks), None)
            main = main or next((each for each in commands if each.program not in ("cd", "echo")), None)
            return [(one_line(main.family, _NAME_CHARS) if main else tool, self._target(piece))]
        if self._by == "command" and intent.verb in _NO_COMMAND:
            return [(_NO_COMMAND[intent.verb], tool, self._target(piece))]
        return [(_OTHERS[self._by], tool, self._target(piece))]

    def _logs_prompt(self, tally: Tally) -> bool:
        return bool(tally.system) or any(part_of(self._session, item) == "system" for item in tally.counted)

    def _fixed(self, tally: Tally, row: int) -> Iterator[_Placed]:
        yield _Placed(("system",), tally.system)
        lacking = " and ".join(["the system prompt"] * (not self._logs_prompt(tally)) + ["tools"] * (not tally.tools))
        yield _Placed(
            ("unlogged",), tally.unlogged, note="sent but not logged" + f", such as {lacking}" * bool(lacking)
        )
        limits = self._session.limits_at(row)
        weights = {_OTHERS["server"]: max(0, limits.tools - sum(limits.servers.values()))} | limits.servers
        for server, tokens in zip(weights, divide(tally.tools, list(weights.values())), strict=True):
            outer = "tools" if self._by == "role" else _DEFINITIONS
            yield _Placed((server, _DEFINITIONS) if self._by == "server" else (outer, server), tokens)

    def placed(self, tally: Tally, row: int) -> Iterator[_Placed]:
        yield from (each for each in self._fixed(tally, row) if each.tokens)
        if self._by == "role":
            for item, tokens in tally.counted.items():
                role = part_of(self._session, item)
                yield _Placed((role,), tokens, Piece(role, tokens, [item]))
            return
        for piece in pieces_of(self._log, tally):
            paths = self._paths(piece)
            for path, tokens in zip(paths, divide(piece.tokens, [1] * len(paths)), strict=True):
                yield _Placed(path, tokens, piece)

    def _leaf(self, placed: _Placed) -> Group:
        if (piece := placed.piece) is None:
            return _group("not a message", [placed], [])
        what = one_line(piece.call.tool) if piece.call else self._session.role(piece.rows[-1])
        note = piece.mark or "failed" * piece.failed
        return _group(f"#{self._session.name(piece.rows[-1])} {what}", [placed], [], note)

    def groups(self, placed: Iterable[_Placed], depth: int = 0) -> list[Group]:
        named: dict[str, list[_Placed]] = {}
        found: list[Group] = []
        for each in placed:
            if depth < len(each.path):
                named.setdefault(each.path[depth], []).append(each)
            else:
                found.append(self._leaf(each))
        for name, inside in named.items():
            bare = all(each.piece is None and len(each.path) == depth + 1 for each in inside)
            found.append(_group(name, inside, [] if bare else self.groups(inside, depth + 1)))
        return sorted(found, key=lambda group: -group.tokens)


def breakdown(sizes: Sizes, by: Grouping, at: int | None = None) -> list[Group]:
    """Of the window just after row `at`, by default the last. Largest first; together they are the meter."""
    tree = _Tree(sizes, by)
    return tree.groups(tree.placed(sizes.tally(at), sizes.log.session.last_row if at is None else at))
