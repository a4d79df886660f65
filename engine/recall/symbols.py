"""The names that an edit touches or a listing defines, in any of the usual programming languages."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from ..model.action import FileChange

_MOST_CHARS, _NAMES_A_CHANGE = 30_000, 6
_DEFINITION = re.compile(
    r"(?:^|[→:\t])[ ]{0,8}(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract"
    r"|final|override|suspend|data|unsafe) )*"
    r"(?:def|defp|defmodule|class|func|fn|fun|function|type|struct|enum|interface|trait) (?:\([^)\n]{0,80}\) )?"
    r"([A-Za-z_][\w.]*)(?= ?[(<\[{:=]| (?:struct|interface|extends|implements|do)\b)",
    re.MULTILINE,
)
_BRACED = re.compile(
    r"^(?: {0,4}|\t)(?:[\w<>\[\],*&:]+ ){0,4}?(?<!if )(?<!for )(?<!else )(?<!switch )(?:\w+::)?([A-Za-z_]\w{5,})"
    r"\([^()\n]*\)(?:: [^(){};=\n]+| throws \w+| const)? ?\{$|^(?:export )?(?:const|let|var) ([A-Za-z_]\w+)",
    re.MULTILINE,
)
_ASSIGNED = re.compile(r"(?<![.\w])(\w+(?:, \w+){0,3}) :?= ")
_COMMENT = re.compile(r"(?://|# |/\*|^[ \t]*\* ).*", re.MULTILINE)
_BETWEEN = re.compile(r"\W*$|end$|//|#|/?\*|@")
NAME = re.compile(
    r"\b(?:[A-Za-z][a-z0-9]{1,40}[A-Z][A-Za-z0-9]{0,80}|_?[A-Za-z][A-Za-z0-9]{0,80}_\w{1,80})\b", re.ASCII
)
"""An identifier of several words, which is unlikely to be prose."""
PROSE_FILES = (".md", ".txt", ".rst")


def definitions(code: str) -> list[str]:
    """It may have a line number or a path before each line."""
    return list(dict.fromkeys(name for name in _DEFINITION.findall(code[:_MOST_CHARS]) if len(name) > 2))


def _bodies(code: str) -> dict[str, set[str]]:
    """Each definition with the lines up to the next one. Comments and lone brackets may belong to either."""
    code = code[:_MOST_CHARS]
    matches = (*_DEFINITION.finditer(code), *_BRACED.finditer(code))
    starts = sorted({code.rfind("\n", 0, found.end()) + 1: found[found.lastindex or 0] for found in matches}.items())
    bodies: dict[str, set[str]] = {}
    for (start, name), (stop, _) in pairwise([*starts, (len(code), "")]):
        lines = map(str.strip, code[start:stop].split("\n"))
        bodies.setdefault(name, set()).update(line for line in lines if not _BETWEEN.match(line))
    return bodies


def defined(changes: Iterable[FileChange]) -> Iterator[str]:
    """What these changes, newest first, add or alter: not what is since deleted, or only marks the place."""
    deleted: set[str] = set()
    for change in (change for change in changes if not change.path.endswith(PROSE_FILES)):
        before, after = _bodies(change.before), _bodies(change.after)
        touched = (name for name, body in after.items() if len(name) > 2 and body != before.get(name))
        yield from islice((name for name in touched if name not in deleted), _NAMES_A_CHANGE)
        deleted |= before.keys() - after.keys()


def used(changes: Sequence[FileChange]) -> Iterator[str]:
    """The names on the lines that these changes put in and leave, the most frequent first, without local variables."""
    for place, change in enumerate(changes):
        code = "" if change.path.endswith(PROSE_FILES) else _COMMENT.sub("", added(change))
        local = set(", ".join(_ASSIGNED.findall(code)).split(", "))
        for name, _ in Counter(name for name in NAME.findall(code) if name not in local).most_common(8):
            if not any(name in later.before and name not in later.after for later in changes[:place]):
                yield name


def added(change: FileChange) -> str:
    """The lines that it puts in."""
    before = set(change.before[:_MOST_CHARS].split("\n"))
    return "\n".join(
        line.strip() for line in change.after[:_MOST_CHARS].split("\n") if line.strip() and line not in before
    )
