"""Reading a command line and its output: what it does, which files it looks at, and the line that tells how it went."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.text import normal

_MOST_CHARS = 4000
_OUTPUT_CHARS, _CLOSING_LINES = 6000, 8
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1(.*?)\n.*?(?:\n\s*\2\b|\Z)", re.DOTALL)
_COMMENT = re.compile(r"(?m)^\s*# .*")
_PIECE = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[<>]&|&>|[^\s;&|])+|&&|\|\||[;|\n]""", re.DOTALL)
_PREFIX = re.compile(r"\w+=.*|do|then|else|time|sudo|env|[({}]", re.DOTALL)
_CAPTURE = re.compile(r"\b\w+=\$\(([^()\n]*(?:\([^()\n]*\)[^()\n]*)*)\)")
_OPEN_CAPTURE = re.compile(r"(?<![^\s;&|])\w+=\$\((?=\w)")
_FILE = re.compile(r"[\w.~@/\\:-]*\w\.[A-Za-z]\w{0,7}")
_SEARCHERS = frozenset(("grep", "egrep", "rg", "ag", "select-string"))
_LOOKERS = _SEARCHERS | frozenset(
    """cat bat nl sed awk head tail less wc ls tree find fd stat file du diff jq sort cut which type pwd echo printf cd
    sleep break continue true false test [ [[ for while if done fi export set date get-content get-childitem""".split()  # noqa: SIM905
)
_CHORES = frozenset(("mkdir", "touch", "chmod", "cp", "mv", "rm", "rmdir", "ln", "kill"))
_GIT_LOOKS = frozenset(
    """status diff log show blame grep branch remote add check-ignore ls-files ls-tree rev-parse rev-list cat-file
    merge-base""".split()  # noqa: SIM905
)
_CHECKS = re.compile(
    r"(?:test|tests|spec|lint|check|build|compile|fmt|format|bench)\b"
    r"|\b(?:make|tsc|mypy|pyright|ruff|clippy|vet|tox|jest|mvnw?|gradlew?|ninja)\b"
)
_PURPOSES = {
    "test": re.compile(r"(?:tests?|spec)\b|\b(?:tox|jest)\b"),
    "lint": re.compile(r"(?:lint|check)\b|\b(?:tsc|mypy|pyright|clippy|vet|credo)\b"),
    "format": re.compile(r"(?:fmt|format)\b"),
}
_ROUTINE = frozenset(("v", "vv", "verbose", "q", "quiet", "s", "x", "k", "t", "m", "w", "run", "filter", "count", "tb"))
_PROBES = frozenset(("--help", "help", "--version", "version"))
_MISUSE = re.compile(
    r"(?im)^usage:|\b(?:unknown|unrecognized|invalid|unexpected) (?:flag|option|argument|(?:sub)?command)s?\b"
    r"|\b(?:accepts at most|too many arguments)\b|未知的?(?:选项|参数|命令)|无效的?(?:选项|参数)"
)
_FAULT = (
    r"\berror(?:\[\w+\]| [A-Z]{1,3}\d+):|[\d)]:? (?:fatal )?error:|^\W*(?:FAIL|FAILED)\b|^(?:fatal|panic):|^CONFLICT \("
    r"|^\S+\.\w+:\d+:\d+: (?!warning:|note:)|^error: could not compile|\bELIFECYCLE\b|: can't open file "
    r"|[1-9]\d* ?个\w{0,4}(?:未通过|失败)|\b[1-9]\d* (?:(?:tests? )?failed|failing|failures?|errors?)\b"
    r"|^E  +\S|^\[ERROR\] \S+:\[\d"
    r"|^(?:\S+ )?[1-9]\d* (?:issues?|problems?):?$|\bBUILD FAIL|^> Task \S+ FAILED|^e: \S+:\d|^g?make\S*: \*\*\* "
    r"|^CMake Error|: undefined reference to |^npm (?:ERR!|error)|: No module named |\bSegmentation fault\b"
    r"|command not found|is not recognized as |未找到命令|无法将.*识别为|不是内部或外部命令"
)
"""What a compiler, a test runner or the shell says of a failure."""
_ERROR = re.compile(
    _FAULT + r"|(?:Error|Exception)(?::|\) )|\b(?:error|ERROR):(?!:)|^\W*ERROR\b|\bpanicked at\b"
    r"|(?:错误|失败)[:：](?!\s*0\b)"
)
"""These, and what a program logs, as it also does under a test that passes."""
_ERROR_HINT = re.compile(
    r"rror|xception|ERR|FAIL|fa(?:il|tal|ult)|panic|not (?:found|recognized)|issue|CONFLICT|\*\*\* |undefined r"
    r"|No module|e: file|ELIFE|can't open|未通过|错误|失败|命令|识别为"
)
_PASSED_TEST = re.compile(r"\s*[✓✔√]|test \S+ .*\.\.\. ok$|\S+::.* PASSED\b")
_ALL_PASSED = re.compile(r"\b[1-9]\d* (?:passed|passing)\b|\bBUILD SUCCESS|\b100% tests passed|^OK$|^# fail 0$")
_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]|\r(?=\n)")
_SOURCE = re.compile(
    r"\s*\d+[→\t]|[+-]\s|(?:\S+:\d+[:-])?\s*(?:raise|except|class|def|throw|catch|import|return|if|#|//|\})\s|.*[{;]\s*$"
)
_VERDICT = re.compile(
    r"\b\d+ (?:passed|passing|tests?|examples?)\b|\b0 issues|^(?:PASS|OK)\b|^https?://\S+$"
    r"|^[✓✔]|(?i:\bsuccess(?:ful(?:ly)?)?\b)|(?<![未不没])(?:成功|通过(?! ?[^\W\d]))"
)
_DOCUMENT_CHARS = 40_000
_SHELL_TEXT = re.compile(r"```(?:bash|sh|shell|zsh)\n([^`]*)```|(?<!`)`([a-z][^`\n]{5,150})`")
_PREAMBLE = re.compile(r"(?s)\A.{0,3000}?^Wall time\b.{0,300}?^Output:$\n?", re.MULTILINE)
_DIFFED = re.compile(r"(?m)^diff --git a/\S+ b/(\S+)$")
_HIT = re.compile(r"((?:[A-Za-z]:)?[\w.~@/\\-]*\w\.[A-Za-z]\w{0,7})(?::|-\d+-|$)")
_PLACE = re.compile(r"\b([\w-]{1,80}\.[a-z]{1,5})(?::\d|\", line \d|\(\d+,)")
_LOGGED = re.compile(r"\d\d:\d\d:\d\d.{0,20}\b(?:INFO|DEBUG|TRACE)\b")
_COMMIT = re.compile(r"^\[[^\]\n]{1,120} ([0-9a-f]{7,40})\] (.*)$", re.MULTILINE)


def _unquoted(word: str) -> str:
    return word[1:-1] if word[:1] in ("'", '"') and word[-1] == word[0] else word


class Command(NamedTuple):
    """One program's words, without the pipes and redirections that follow them."""

    words: list[str]

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2].lower()

    @property
    def family(self) -> str:
        """The program and its subcommands, which the variants of one command share."""
        if self.program == "git":
            return " ".join(self.words[:2])
        if self.program.startswith("python") and self.words[1:2] == ["-m"]:
            return " ".join(self.words[:3])
        plain = next((at for at, word in enumerate(self.words) if at and not re.fullmatch(r"[a-z][\w:-]*", word)), 3)
        return " ".join(self.words[: min(plain, 3)])

    @property
    def written(self) -> list[str]:
        """The files that it writes or edits by the shell's own means."""
        if self.program == "sed":
            return self.files if any(word.startswith("-i") for word in self.words) else []
        if self.program not in ("cat", "echo", "printf"):
            return []
        target = re.search(
            r"(?:^| )>>? ?['\"]?([^\s'\"]+)", " ".join(word for word in self.words if word[0] not in "'\"")
        )
        return [target[1]] if target and not re.search(r"^/dev/|[&$]", target[1]) else []

    @property
    def looks(self) -> bool:
        """Whether it only shows what is there, or is the shell's own glue."""
        if self.program == "git":
            return not _GIT_LOOKS.isdisjoint(self.words[1:4])
        if not _PROBES.isdisjoint(self.words[1:2]) or "--help" in self.words:
            return True
        return (self.program in _LOOKERS and not self.written) or not re.match(r"[\w./~]", self.words[0])

    @property
    def is_check(self) -> bool:
        """Whether it builds, tests or lints, as will be needed again after the next change."""
        return self.program not in (*_CHORES, "git", "gh") and _CHECKS.search(self._verbs) is not None

    @property
    def _verbs(self) -> str:
        """Its first words, without paths and quoted text."""
        return " ".join([self.words[0], *(word for word in self.words[1:5] if not re.search(r"[/'\"]", word))])

    @property
    def purpose(self) -> str:
        """Of a check: test, lint, format or build."""
        return next((name for name, pattern in _PURPOSES.items() if pattern.search(self._verbs)), "build")

    @property
    def settings(self) -> list[str]:
        """The options of a check, but for those that only pick tests or say how much to print."""
        options = (word.partition("=")[0] for word in self.words if re.match(r"--?[a-z]", word))
        return [option for option in options if option.lstrip("-") not in _ROUTINE]

    @property
    def shows(self) -> bool:
        """Whether it prints a record from elsewhere, such as a ticket."""
        return self.program != "git" and not {"show", "view"}.isdisjoint(self.words[1:3])

    @property
    def record(self) -> str:
        """The id of the record that it shows."""
        return next((_unquoted(word) for word in self.words[2:4] if re.match(r"[^-].*[\d-]|\d", word)), "")

    @property
    def closes(self) -> bool:
        """Whether it marks a record as done with."""
        return not {"close", "closed", "done", "resolve", "merge"}.isdisjoint(self.words[1:6])

    @property
    def is_chore(self) -> bool:
        """Whether it is done with once it has run, so that nobody needs to be told how to run it again."""
        return self.program in _CHORES or bool(self.written)

    @property
    def pattern(self) -> str:
        given = (
            word for word in self.words[1:] if not word.startswith("-") and not word.isdigit() and word[1:2] != "*"
        )
        return _unquoted(next(given, "")) if self.program in _SEARCHERS else ""

    @property
    def files(self) -> list[str]:
        words = (_unquoted(word) for word in self.words[1:] if self.words[:2] != ["git", "add"])
        return [word for word in words if _FILE.fullmatch(word) and ".." not in word[2:] and word != self.pattern]


def commands(line: str) -> Iterator[Command]:
    """Each that starts a pipeline."""
    words: list[str] = []
    piped = False
    line = _CAPTURE.sub(r"\1", _HEREDOC.sub(r"<<\2 …\3", line[:_MOST_CHARS]).replace("\\\n", " "))
    line = _COMMENT.sub("", _OPEN_CAPTURE.sub("", line))
    for piece in (*_PIECE.findall(line), ";"):
        if piece in ("&&", "||", ";", "|", "\n"):
            if words and not piped:
                yield Command(words)
            words, piped = [], piece == "|"
        elif not piece.startswith("2>") and (words or not _PREFIX.fullmatch(piece)):
            words.append(piece)


def checks_named(document: str) -> Iterator[Command]:
    """The commands to build, test or lint that a plan gives in its code spans and shell blocks."""
    for block, span in _SHELL_TEXT.findall(document[:_DOCUMENT_CHARS]):
        for command in commands(block or span):
            if command.is_check and not command.looks and command.program != "git" and " " in command.family:
                yield command


def printed(result: str) -> str:
    """What the program wrote, without colours, and without the lines on timing and status that a host may put first."""
    result = _COLOURS.sub("", result) if "\x1b" in result or "\r" in result else result
    return _PREAMBLE.sub("", result, count=1).strip() if "Output:" in result[:3000] else result


def files_diffed(output: str) -> list[str]:
    return _DIFFED.findall(output[:_DOCUMENT_CHARS])


def _lines(output: str) -> list[str]:
    if len(output) > 2 * _OUTPUT_CHARS:
        return output[:_OUTPUT_CHARS].split("\n")[:-1] + output[-_OUTPUT_CHARS:].split("\n")[1:]
    return output.split("\n")


def _all_passed(lines: list[str]) -> bool:
    return any(map(_ALL_PASSED.search, lines)) and not any(re.search(_FAULT, line) for line in lines)


def error_lines(output: str, failed: bool) -> Iterator[str]:
    """Those that report an error. Source code that mentions one does not, nor what is logged by tests that pass."""
    lines = _lines(output)
    for at, line in enumerate(lines):
        found = len(line) < 400 and (_ERROR.search(line) if _ERROR_HINT.search(line) else failed and _ERROR.match(line))
        if found and not _SOURCE.match(line) and not _PASSED_TEST.match(line):
            closing = lines[max(at + 1, len(lines) - _CLOSING_LINES) :]
            if failed or re.search(_FAULT, line) or not _all_passed(closing):
                yield normal(line)


def misuse(output: str) -> str:
    """The line in which a program refuses its arguments."""
    return next((normal(line) for line in output[:600].split("\n") if _MISUSE.search(line)), "")


def complaints(output: str) -> list[str]:
    """The errors, and the lines that open with a place in a file, as a failed assertion does. Alike ones count once."""
    errors, found = set(error_lines(output, True)), dict[str, str]()
    for line in _lines(output):
        placed = _PLACE.match(line.strip()) and not _SOURCE.match(line) and not _LOGGED.search(line[:200])
        if placed or normal(line) in errors:
            found.setdefault(re.sub(r"\d+", "", normal(line)), normal(line))
    return list(found.values())


def last_line(output: str) -> str:
    """The last line with words in it."""
    lines = [line for line in map(normal, output[-1500:].split("\n")) if re.search(r"\w\w", line)]
    return lines[-1] if lines and not lines[-1].endswith(":") else ""


def verdict(output: str) -> str:
    """A closing line that sums up: a tally, the address of what was made, or a mark of success."""
    return next(
        (line for line in map(normal, reversed(output[-1500:].split("\n")[-_CLOSING_LINES:])) if _VERDICT.search(line)),
        "",
    )


def files_in(output: str) -> list[str]:
    """The paths that start the lines of a search's result."""
    found = (_HIT.match(line) for line in output[:_OUTPUT_CHARS].split("\n"))
    return list(dict.fromkeys(each[1] for each in found if each))


def places_in(output: str) -> list[str]:
    """The names of the files that a failure points at by line."""
    return list(
        dict.fromkeys(_PLACE.findall("\n".join(line for line in _lines(output) if not _LOGGED.search(line[:200]))))
    )


def commit_in(output: str) -> str:
    """The hash and subject that git prints for a new commit."""
    found = _COMMIT.search(output[:_OUTPUT_CHARS])
    return f"{found[1]} {found[2].strip()}" if found else ""
