"""What the agent did: its latest steps, and the working set of files, searches and commands."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from ..model.action import Action, FileChange
from ..model.table import Fate, Kind
from ..reading.actions import actions_at
from ..reading.log import Log
from . import shell, symbols
from .orders import spoken

_MESSAGES = 700
_OLDER_EDITS = 200
"""How far back the log is read: every message of the first number, then only rows that change a file."""
_CHANGES_A_FILE = 12


@dataclass
class Touch:
    """A file or a search, with the newest row that used it."""

    text: str
    row: int
    times: int = 0
    changes: list[FileChange] = field(default_factory=list[FileChange])
    """Newest first."""

    @cached_property
    def symbols(self) -> list[str]:
        changes = self.changes[:_CHANGES_A_FILE]
        defined = [name for change in changes for name in symbols.defined(change)]
        return list(
            dict.fromkeys(defined + [name for change in changes[:3] for name in symbols.brought_in(change)[:2]])
        )


@dataclass
class Run:
    """A command line that does more than look, as it last ran."""

    log: Log
    action: Action
    text: str
    family: str
    times: int = 0

    @cached_property
    def output(self) -> str:
        result = self.action.result
        return "" if result is None else spoken(self.log, self.log.session.original(result))

    @cached_property
    def error(self) -> str:
        return shell.error_line(self.output, self.action.intent.target, self.action.outcome == "failed")

    @cached_property
    def last_line(self) -> str:
        return shell.last_line(self.output)

    @property
    def failing(self) -> bool:
        """A pipe can hide the exit status, so the output counts too."""
        return self.action.outcome == "failed" or bool(self.error)

    @cached_property
    def commit(self) -> str:
        return shell.commit_in(self.output) if "commit" in self.text else ""


@dataclass
class Step:
    """One row of the agent's."""

    row: int
    said: str
    actions: list[Action]


class Work:
    """The agent's work on the branch that leads to a row. Every collection is newest first."""

    def __init__(self, log: Log, at: int) -> None:
        self.log = log
        self.steps: list[Step] = []
        self.changed: dict[str, Touch] = {}
        self.read: dict[str, Touch] = {}
        self.searched: dict[str, Touch] = {}
        self.runs: dict[str, Run] = {}
        self.calls: dict[tuple[int, str], Run] = {}
        """By row and call id, with each repeat."""
        self.families: Counter[str] = Counter()
        session = log.session
        own = session.inherited if log.header.subagent else 0
        recent = [row for row in islice(session.on_branch(session.messages, at), _MESSAGES) if row >= own]
        older = islice(session.on_branch(session.edits, recent[-1] - 1), _OLDER_EDITS) if recent else ()
        edits = set(islice(session.on_branch(session.edits, at), _MESSAGES))
        replies = {
            row for row in recent if session.table.kind[row] == Kind.ASSISTANT and session.fate[row] != Fate.UNSENT
        }
        for row in sorted({*replies, *edits.intersection(range(min(recent, default=0), at + 1)), *older}, reverse=True):
            if row >= own:
                step = Step(row, spoken(log, row) if row in replies else "", actions_at(log, row))
                for action in reversed(step.actions):
                    self._take(action)
                if row >= recent[-1] and (step.said or step.actions):
                    self.steps.append(step)

    def short(self, path: str) -> str:
        """From the project's root, where it lies under it."""
        cwd = self.log.header.cwd.rstrip("/\\")
        return (path[len(cwd) + 1 :] if cwd and path.startswith((cwd + "/", cwd + "\\")) else path).removeprefix("./")

    def rooted(self, text: str) -> str:
        """A command with the project's root left out of its paths."""
        cwd = self.log.header.cwd.rstrip("/")
        return text.replace(f" {cwd}/", " ./") if cwd else text

    def _touch(self, among: dict[str, Touch], text: str, row: int) -> Touch:
        touch = among.setdefault(text, Touch(text, row))
        touch.times += 1
        return touch

    def _take(self, action: Action) -> None:
        intent, row = action.intent, action.row
        if intent.verb == "run":
            self._take_command(action)
        elif action.outcome != "ok":
            return
        elif intent.verb in ("edit", "write"):
            for path in intent.paths:
                changes = [change for change in intent.changes if change.path == path]
                self._touch(self.changed, self.short(path), row).changes += changes
        elif intent.verb in ("read", "search", "fetch"):
            if intent.verb != "read" and intent.target.strip() and intent.target not in intent.paths:
                self._touch(self.searched, intent.target, row)
            for path in intent.paths if intent.verb == "read" else shell.Command(["", *intent.paths]).files:
                self._touch(self.read, self.short(path), row)

    def _take_command(self, action: Action) -> None:
        doing: list[shell.Command] = []
        place = ""
        for command in shell.commands(action.intent.target):
            if command.program == "cd" and not doing:
                folder = " ".join(command.words[1:])
                place = "" if folder.strip("'\"").rstrip("/") == self.log.header.cwd else f"cd {folder} && "
            elif not command.looks:
                doing.append(command)
            elif action.outcome == "ok":
                for path in () if place else command.files:
                    self._touch(self.read, self.short(path), action.row)
                if command.pattern:
                    self._touch(self.searched, command.pattern, action.row)
        if doing:
            text = self.rooted(place + " && ".join(" ".join(command.words) for command in doing))
            run = self.calls[action.row, action.call_id] = Run(self.log, action, text, doing[-1].family)
            self.runs.setdefault(text, run).times += 1
            self.families[run.family] += 1

    @cached_property
    def commits(self) -> list[Run]:
        return [run for run in self.calls.values() if run.commit]

    @cached_property
    def commands(self) -> list[Run]:
        """The last of each family, then the second last, and so on. Commits are apart."""
        seen: Counter[str] = Counter()
        ranked: list[tuple[int, int, Run]] = []
        for place, run in enumerate(self.runs.values()):
            if not run.family.startswith("git commit") or run.failing:
                seen[run.family] += 1
                if seen[run.family] <= 3 and not (seen[run.family] > 1 and run.failing):
                    ranked.append((seen[run.family], place, run))
        return [run for _, _, run in sorted(ranked, key=lambda each: each[:2])]
