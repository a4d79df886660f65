"""Codex has no tool to read or search: it uses the shell. This tells when a command plainly does nothing else."""

import posixpath
import re
from typing import NamedTuple

from ...model.action import Intent
from ...reading.commands import simple_commands, without_quieting

_SEARCH_OPTIONS = "-A -B -C -m -e -f -g -t -T -M --glob --iglob --type --max-count --max-depth --include --exclude"
_VALUED_OPTIONS = {
    "cat": "",
    "nl": "-b -n -s -v -w",
    "head": "-n -c",
    "tail": "-n -c",
    "sed": "",
    "rg": _SEARCH_OPTIONS,
    "grep": _SEARCH_OPTIONS.replace(" -T", ""),
}
"""The programs that only look, and those of their options that take the next word."""
_PRINTS_LINES = re.compile(r"[\d,$+; p]+|/[^/]*/(?:,/[^/]*/|,\+?\d+)?p")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\$`]|\\.|\$(?=["|)]))*\"""")
_ACTIVE = re.compile(r"[$`<>(){}]")


class _Look(NamedTuple):
    pattern: str | None
    """None for a read."""
    paths: list[str]


def _look(program: str, *words: str) -> _Look | None:
    if program not in _VALUED_OPTIONS:
        return None
    valued, remaining = _VALUED_OPTIONS[program].split(), iter(words)
    options: dict[str, str] = {}
    operands: list[str] = []
    for word in remaining:
        if word == "--":
            operands += remaining
        elif word.startswith("-"):
            options[word] = next(remaining, "") if word in valued else ""
        else:
            operands.append(word)
    if program == "sed":
        prints = list(options) == ["-n"] and operands and _PRINTS_LINES.fullmatch(operands[0])
        return _Look(None, operands[1:]) if prints else None
    if program not in ("rg", "grep"):
        return _Look(None, operands)
    if "--files" in options or "-e" in options or "-f" in options:
        return _Look(options.get("-e") or options.get("-g", "*"), operands)
    return _Look(operands[0], operands[1:]) if operands else None


def _simple_commands(command: str) -> list[list[str]]:
    """Empty if the command redirects, substitutes or cannot be parsed."""
    commands = simple_commands(command)
    return [] if commands and _ACTIVE.search(_QUOTED.sub("", without_quieting(command))) else commands


def intent(command: str, folder: str) -> Intent:
    run, paths, patterns = Intent("run", command), list[str](), list[str]()
    for words in _simple_commands(command):
        if words[0] == "cd" and len(words) == 2:
            folder = posixpath.join(folder, words[1])
        elif look := _look(*words):
            if look.pattern is not None and (look.paths or not paths):  # else it filters a pipe
                patterns.append(look.pattern)
            paths += (
                path if path[:1] == "~" else posixpath.normpath(posixpath.join(folder, path)) for path in look.paths
            )
        else:
            return run
    places = tuple(dict.fromkeys(paths))
    if patterns:
        return Intent("search", patterns[0], places)
    return Intent("read", ", ".join(places), places) if places else run
