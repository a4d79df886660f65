"""The names that an edit touches or a listing defines, in any of the usual programming languages."""

import re
from collections import Counter

from ..model.action import FileChange

_MOST_CHARS = 30_000
_DEFINITION = re.compile(
    r"(?:^|[→:\t])[ ]{0,8}(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract) )*"
    r"(?:def|defp|defmodule|class|func|fn|fun|function|type|struct|enum|interface|trait) (?:\([^)\n]{0,80}\) )?"
    r"([A-Za-z_][\w.]*)(?= ?[(<\[{:=]| (?:struct|interface|extends|implements|do)\b)",
    re.MULTILINE,
)
_BRACED = re.compile(
    r"^(?: {0,4}|\t)(?:[\w<>\[\],*&:]+ ){0,4}?(?<!if )(?<!for )(?<!else )(?<!switch )([A-Za-z_]\w{5,})\([^()\n]*\)"
    r"(?:: [^(){};=\n]+| throws \w+| const)? ?\{$|^(?:export )?(?:const|let|var) ([A-Za-z_]\w+)",
    re.MULTILINE,
)
_ASSIGNED = re.compile(r"(?<![.\w])(\w+(?:, \w+){0,3}) :?= ")
_COMMENT = re.compile(r"(?://|# |/\*|^\s*\* ).*", re.MULTILINE)
NAME = re.compile(
    r"\b(?:[A-Za-z][a-z0-9]{1,40}[A-Z][A-Za-z0-9]{0,80}|_?[A-Za-z][A-Za-z0-9]{0,80}_\w{1,80})\b", re.ASCII
)
"""An identifier of several words, which is unlikely to be prose."""
PROSE_FILES = (".md", ".txt", ".rst")


def definitions(code: str) -> list[str]:
    """It may have a line number or a path before each line."""
    return list(dict.fromkeys(name for name in _DEFINITION.findall(code[:_MOST_CHARS]) if len(name) > 2))


def defined(change: FileChange) -> list[str]:
    """What is defined in the text that it writes or replaces."""
    code = "" if change.path.endswith(PROSE_FILES) else f"{change.after[:_MOST_CHARS]}\n{change.before[:_MOST_CHARS]}"
    return [*definitions(code), *map("".join, _BRACED.findall(code))]


def used(change: FileChange) -> list[str]:
    """The names on the lines that it changes, the most frequent first, without local variables."""
    if change.path.endswith(PROSE_FILES):
        return []
    lines = set(change.after[:_MOST_CHARS].split("\n")) ^ set(change.before[:_MOST_CHARS].split("\n"))
    code = _COMMENT.sub("", "\n".join(sorted(lines)))
    local = set(", ".join(_ASSIGNED.findall(code)).split(", "))
    return [name for name, _ in Counter(name for name in NAME.findall(code) if name not in local).most_common(8)]


def added(change: FileChange) -> str:
    """The lines that it puts in."""
    before = set(change.before[:_MOST_CHARS].split("\n"))
    return "\n".join(line.strip() for line in change.after[:_MOST_CHARS].split("\n") if line not in before)
