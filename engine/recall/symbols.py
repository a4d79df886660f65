"""The names that an edit touches, in any of the usual programming languages."""

import re

from ..model.action import FileChange

_MOST_CHARS = 30_000
_DEFINITION = re.compile(
    r"^[ \t]{0,8}(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract|final) )*"
    r"(?:(?:def|defp|defmodule|class|func|fn|fun|function\*?|type|struct|enum|interface|trait|module)"
    r" (?:\([^)\n]{0,80}\) )?([A-Za-z_][\w.]*)(?=[ ]?[(<\[{:=,]| (?:struct|interface|extends|implements|do)\b|$)"
    r"|(?:[\w<>\[\],*&:]+ )?(?!(?:if|for|while|switch|catch|return|func|function)\b)([A-Za-z_]\w+)\([^()\n]*\)[^(){};=\n]*\{$)"
    r"|^(?:export )?(?:const|let|var) ([A-Za-z_]\w+)",
    re.MULTILINE,
)
NAME = re.compile(r"\b(?:[A-Za-z][a-z0-9]+(?:[A-Z]+[a-z0-9]*)+|_?[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+)\b", re.ASCII)
"""An identifier of several words, which is unlikely to be prose."""
_PROSE_FILES = (".md", ".txt", ".rst")


def defined(change: FileChange) -> list[str]:
    """What is defined in the text that it writes or replaces."""
    if change.path.endswith(_PROSE_FILES):
        return []
    found = _DEFINITION.findall(f"{change.after[:_MOST_CHARS]}\n{change.before[:_MOST_CHARS]}")
    return list(dict.fromkeys(name for groups in found if len(name := "".join(groups)) > 2))


def brought_in(change: FileChange) -> list[str]:
    """The names that a small edit adds to the lines that it replaces."""
    if not change.before or len(change.after) > 2000 or change.path.endswith(_PROSE_FILES):
        return []
    return [name for name in dict.fromkeys(NAME.findall(change.after)) if name not in change.before]
