"""Shell commands: the programs that a line runs, and telling a search without a match from a failure."""

import re
import shlex
from itertools import groupby

_LONGEST = 2000
_JOIN = re.compile(r"[|&;\n]+")
_PIECE = re.compile(r"""(?:[^ \t\n|&;'"\\]++|'[^']*'|"(?:[^"\\]++|\\.)*+"|\\.)++|[|&;\n]+""", re.DOTALL)
_PLAIN = re.compile(r"""[^'"\\]+|'([^']*)'|"([^"\\]*)\"""")
_QUIET = re.compile(r" 2> ?(?:/dev/null|&1)")
_SEARCH = re.compile(r"(?:\w+=\S* )*(?:\S*/)?(?:rg|ag|[efzu]?grep|git (?:-C \S+ |--no-pager )*grep)(?: |$)")
_LOOKING = "cat|cd|echo|grep|head|ls|nl|printf|pwd|rg|sed|tail|wc"
_COMPLAINT = re.compile(rf"(?m)^(?:\S*/)?(?:\w*sh|\(eval\)|{_LOOKING}):")


def without_quieting(line: str) -> str:
    return _QUIET.sub("", line).strip()


def _word(piece: str) -> str:
    """shlex goes a character at a time, so it gets only the words that need it."""
    return found[found.lastindex or 0] if (found := _PLAIN.fullmatch(piece)) else shlex.split(piece)[0]


def simple_commands(line: str) -> list[list[str]]:
    """The words of each. Empty if the line is very long or cannot be parsed."""
    if len(line) > _LONGEST:
        return []
    line = without_quieting(line).replace("\\\n", "")
    if _PIECE.sub("", line).strip(" \t"):  # a quotation that is never closed
        return []
    runs = groupby(_PIECE.findall(line), lambda piece: bool(_JOIN.fullmatch(piece)))
    return [list(map(_word, run)) for joins, run in runs if not joins]


def complains(printed: str) -> bool:
    """Whether the shell, or a program that only looks at files, has reported an error."""
    return _COMPLAINT.search(printed) is not None


def ends_in_search(line: str, printed: str) -> bool:
    """Whether a status of 1 is that of a closing `grep`. What any other program printed may be its own error."""
    commands = simple_commands(line)
    searches = [bool(_SEARCH.match(" ".join(words))) for words in commands]
    looks = (search or words[0] in _LOOKING.split("|") for words, search in zip(commands, searches, strict=True))
    return searches[-1:] == [True] and (not printed or all(looks))
