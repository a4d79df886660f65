"""Shell commands: the programs that a line runs, and telling a search without a match from a failure."""

import re
import shlex
from functools import lru_cache
from itertools import groupby

_LONGEST = 2000
_JOIN = re.compile(r"[|&;\n]+")
_QUIET = re.compile(r" 2> ?(?:/dev/null|&1)")
_SEARCH = re.compile(r"(?:\w+=\S* )*(?:\S*/)?(?:rg|ag|[efzu]?grep|git (?:-C \S+ |--no-pager )*grep)(?: |$)")
_LOOKING = "cat|cd|echo|grep|head|ls|nl|printf|pwd|rg|sed|tail|wc"
_COMPLAINT = re.compile(rf"(?m)^(?:\S*/)?(?:\w*sh|\(eval\)|{_LOOKING}):")


def without_quieting(line: str) -> str:
    return _QUIET.sub("", line).strip()


@lru_cache(maxsize=1024)
def simple_commands(line: str) -> list[list[str]]:
    """The words of each. Empty if the line is very long or cannot be parsed."""
    if len(line) > _LONGEST:
        return []
    words = shlex.shlex(without_quieting(line).replace("\\\n", ""), posix=True, punctuation_chars="|&;\n")
    words.whitespace, words.whitespace_split, words.commenters = " \t", True, ""
    try:
        return [list(run) for joins, run in groupby(words, lambda word: bool(_JOIN.fullmatch(word))) if not joins]
    except ValueError:
        return []


def complains(printed: str) -> bool:
    """Whether the shell, or a program that only looks at files, has reported an error."""
    return _COMPLAINT.search(printed) is not None


def ends_in_search(line: str, printed: str) -> bool:
    """Whether a status of 1 is that of a closing `grep`. What any other program printed may be its own error."""
    commands = simple_commands(line)
    searches = [bool(_SEARCH.match(" ".join(words))) for words in commands]
    looks = (search or words[0] in _LOOKING.split("|") for words, search in zip(commands, searches, strict=True))
    return searches[-1:] == [True] and (not printed or all(looks))
