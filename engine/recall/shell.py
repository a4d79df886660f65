"""Reading a command line and its output: what it does, which files it looks at, and the line that tells how it went."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .prose import normal

_MOST_CHARS = 4000
_OUTPUT_CHARS = 6000
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1(.*?)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_PIECE = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[<>]&|&>|[^\s;&|])+|&&|\|\||[;|\n]""", re.DOTALL)
_PREFIX = re.compile(r"\w+=.*|do|then|else|time|sudo|env|\(|\{")
_FILE = re.compile(r"[\w.~@/\\:-]*\w\.[A-Za-z]\w{0,7}")
_SEARCHERS = frozenset(("grep", "egrep", "rg", "ag", "select-string"))
_LOOKERS = _SEARCHERS | frozenset(
    """cat bat nl sed awk head tail less wc ls tree find fd stat file du diff jq sort cut which type pwd echo printf cd
    sleep true false test [ [[ for while if done fi export set date get-content get-childitem""".split()  # noqa: SIM905
)
_GIT_LOOKS = frozenset(
    "status diff log show blame grep branch remote add ls-files ls-tree rev-parse rev-list cat-file merge-base".split()  # noqa: SIM905
)
_ERROR = re.compile(
    r"(?:Error|Exception)(?::|\) )|\b(?:error|ERROR)(?:\[\w+\]| TS\d+)?:|^\W*(?:FAIL|FAILED|ERROR)\b|^(?:fatal|panic):"
    r"|\bpanicked at\b|^\S+\.\w+:\d+:\d+: |\b[1-9]\d* (?:failed|failures?|errors?)\b|command not found|^E  +\S"
    r"|错误[:：]|失败[:：]"
)
_ERROR_HINTS = ("rror", "xception", "ERROR", "FAIL", "fail", "fatal", "panic", "not found", "错误", "失败")
_SOURCE = re.compile(
    r"\s*\d+[→\t]|[+-]\s|(?:\S+:\d+[:-])?\s*(?:raise|except|class|def|throw|catch|import|return|if|#|//|\})\s|.*[{;]\s*$"
)
_TALLY = re.compile(r"\b\d+ (?:passed|passing|tests?|issues?|examples?)\b|^(?:ok|PASS|OK)\b")
_COMMIT = re.compile(r"^\[[^\]\n]{1,120} ([0-9a-f]{7,40})\] (.*)$", re.MULTILINE)


class Command(NamedTuple):
    """One program's words, without the pipes and redirections that follow them."""

    words: list[str]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2].lower()

    @property
    def family(self) -> str:
        """The program and its subcommands, which the variants of one command share."""
        plain = next((at for at, word in enumerate(self.words) if at and not re.fullmatch(r"[a-z][\w:-]*", word)), 3)
        return " ".join(self.words[: min(plain, 3)])

    @property
    def looks(self) -> bool:
        """Whether it only shows what is there, or is the shell's own glue."""
        if self.program == "git":
            return not _GIT_LOOKS.isdisjoint(self.words[1:4])
        writes = any(word.startswith(">") or (word.startswith("-i") and self.program == "sed") for word in self.words)
        return self.program.startswith("#") or (self.program in _LOOKERS and not writes)

    @property
    def pattern(self) -> str:
        given = (
            word for word in self.words[1:] if not word.startswith("-") and not word.isdigit() and word[1:2] != "*"
        )
        return next(given, "").strip("'\"") if self.program in _SEARCHERS else ""

    @property
    def files(self) -> list[str]:
        words = (word.strip("'\"") for word in self.words[1:])
        return [word for word in words if _FILE.fullmatch(word) and ".." not in word[2:] and word != self.pattern]


def commands(line: str) -> Iterator[Command]:
    """Each that starts a pipeline."""
    words: list[str] = []
    piped = False
    for piece in (*_PIECE.findall(_HEREDOC.sub(r"<<\2\3", line[:_MOST_CHARS]).replace("\\\n", " ")), ";"):
        if piece in ("&&", "||", ";", "|", "\n"):
            if words and not piped:
                yield Command(words)
            words, piped = [], piece == "|"
        elif not piece.startswith("2>") and (words or not _PREFIX.fullmatch(piece)):
            words.append(piece)


def _lines(output: str) -> list[str]:
    if len(output) > 2 * _OUTPUT_CHARS:
        return output[:_OUTPUT_CHARS].split("\n")[:-1] + output[-_OUTPUT_CHARS:].split("\n")[1:]
    return output.split("\n")


def error_line(output: str, command: str, failed: bool) -> str:
    """The first line that reports an error. One that echoes the command, or is source code, does not."""
    echo = command.strip()[:30]
    for line in _lines(output):
        likely = len(line) < 400 and (failed or any(hint in line for hint in _ERROR_HINTS))
        if likely and _ERROR.search(line) and not _SOURCE.match(line) and not (len(echo) > 15 and echo in line):
            return normal(line)
    return ""


def last_line(output: str) -> str:
    """A closing tally if there is one, else the last line with words in it."""
    lines = [line for line in map(normal, output[-1500:].split("\n")) if re.search(r"\w\w", line)]
    tally = next((line for line in reversed(lines[-6:]) if _TALLY.search(line)), "")
    return tally or (lines[-1] if lines and not lines[-1].endswith(":") else "")


def commit_in(output: str) -> str:
    """The hash and subject that git prints for a new commit."""
    found = _COMMIT.search(output[:_OUTPUT_CHARS])
    return f"{found[1]} {found[2].strip()}" if found else ""
