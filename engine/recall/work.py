"""What the agent did: its latest steps, and the working set of files, searches and commands."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile, tee

from ..model.action import Action, FileChange
from ..model.table import Fate, Kind
from ..reading.actions import actions_at
from ..reading.log import Log
from . import shell, symbols
from .orders import own_start, spoken
from .runs import Run, result_of

_MESSAGES, _EDITS = 400, 200
"""How far back the log is read: this many messages, and this many rows that change a file."""
_EARLIER = 500
"""Messages before those, of which only the files read are taken."""
_CHANGES_A_FILE = 12
_MENTIONING = 80
_SEEING, _SEEN_CHARS = 16, 12_000
_INCIDENTAL = re.compile(r"(?m)^\S*/\S*|\.\w+\(")
"""The path before a match, and a call of a method, which is mostly a library's."""
_OUTSIDE = re.compile(r"[/~]|[A-Za-z]:")
_SCRATCH = re.compile(r"(?:/private)?/(?:tmp|var/folders)/|(?:.*/)?\.git/objects/|[A-Za-z]:.*[/\\]Temp[/\\]")


def split_path(path: str) -> tuple[str, str]:
    """The folder, with its last separator, and the name."""
    at = max(path.rfind("/"), path.rfind("\\")) + 1
    return path[:at], path[at:]


@dataclass
class Touch:
    """A file or a search, with the newest row that used it."""

    text: str
    row: int
    sources: list[Action] = field(default_factory=list[Action])
    """The calls whose result is about this alone."""
    actions: list[Action] = field(default_factory=list[Action])
    changes: list[FileChange] = field(default_factory=list[FileChange])
    """Newest first."""

    @cached_property
    def defined(self) -> list[str]:
        """The newest change's first."""
        return list(dict.fromkeys(symbols.defined(self.changes[:_CHANGES_A_FILE])))

    def names(self, used: int) -> list[str]:
        """What its changes define, with this many of the names that the last ones use, which tell where they were."""
        uses = symbols.used(self.changes[:3]) if used else ()
        others = [name for name in dict.fromkeys(uses) if name not in self.defined][:used]
        return [*self.defined[:4], *others, *self.defined[4:]]


@dataclass
class Step:
    """One row of the agent's."""

    row: int
    said: str
    actions: list[Action]
    thought: str = ""


def _steps(log: Log, messages: Iterable[int], edits: Iterable[int]) -> Iterator[Step]:
    """Oldest first. A host can log a call in its reply and again in a row of its own, or only with its result."""
    session, in_reply = log.session, set[str]()
    for row in sorted({*messages, *edits}):
        if session.table.kind[row] == Kind.ASSISTANT and session.fate[row] != Fate.UNSENT:
            actions = actions_at(log, row)
            in_reply = {action.call_id for action in actions}
            thought = "\n".join(block.text for block in log.message(row).blocks if block.type == "reasoning")
            yield Step(row, spoken(log, row), actions, thought.strip())
        elif actions := [action for action in actions_at(log, row) if action.call_id not in in_reply]:
            yield Step(row, "", [action for action in actions if action.result is not None])


class Work:
    """The agent's work on the branch that leads to a row. Every collection is newest first."""

    def __init__(self, log: Log, at: int, since: int = 0) -> None:
        self.log, self.at = log, at
        self.steps: list[Step] = []
        self.thoughts: list[Step] = []
        self.changed: dict[str, Touch] = {}
        self.read: dict[str, Touch] = {}
        self.searched: dict[str, Touch] = {}
        self.runs: dict[str, Run] = {}
        self.calls: dict[tuple[int, str], Run] = {}
        """By row and call id, with each repeat."""
        self._looked: list[tuple[Action, list[str], list[str]]] = []
        self.families: Counter[str] = Counter()
        session = log.session
        recent = list(takewhile(lambda row: row >= since, islice(session.on_branch(session.messages, at), _MESSAGES)))
        self._oldest = recent[-1] if len(recent) == _MESSAGES else 0
        self._earlier = self._find_earlier()
        own = own_start(log, at)
        edits = islice(session.on_branch(session.edits, at), _EDITS)
        self._edits = set(takewhile(lambda row: row >= max(since, own), edits))
        for step in reversed(list(_steps(log, recent, self._edits))):
            row = step.row
            for action in reversed(step.actions):
                # A forked subagent has seen what its parent read, but did not do its parent's work.
                if row >= own or action.intent.verb in ("read", "search"):
                    self._take(action)
            if recent and row >= max(own, recent[-1]):
                self.steps += [step] if step.said or step.actions else []
                self.thoughts += [step] if step.thought else []

    def read_earlier(self) -> Iterator[Touch]:
        """The other files that it read before its latest messages. Each costs time, so take no more than fit."""
        self._earlier, again = tee(self._earlier)
        return again

    def _find_earlier(self) -> Iterator[Touch]:
        log, known, edits = self.log, {*self.read, *self.changed}, self._edits
        for row in islice(log.session.on_branch(log.session.messages, self._oldest - 1), _EARLIER):
            calls = log.message(row).calls if log.session.table.kind[row] == Kind.ASSISTANT and row not in edits else ()
            reads = (intent for intent in map(log.reader.intent, calls) if intent.verb == "read")
            if any(self.short(path) not in known for intent in reads for path in intent.paths):
                done = (each for each in actions_at(log, row) if each.intent.verb == "read" and each.outcome == "ok")
                paths = dict.fromkeys(self.short(path) for action in done for path in action.intent.paths)
                yield from (Touch(path, row) for path in paths if path not in known)
                known.update(paths)

    def short(self, path: str) -> str:
        """From the project's root, where it lies under it."""
        cwd = self.log.header.cwd.rstrip("/\\")
        if cwd[1:2] == ":":  # Windows takes either slash, and either case
            path, cwd = path.replace("\\", "/"), cwd.replace("\\", "/")
            cwd = path[: len(cwd)] if path.lower().startswith(cwd.lower()) else cwd
        return (path.removeprefix(cwd + "/") if cwd else path).removeprefix("./")

    @staticmethod
    def is_scratch(path: str) -> bool:
        """For a path as `short` gives it, so that a project that lies in a temporary folder is not scratch."""
        return _SCRATCH.match(path) is not None

    def rooted(self, text: str) -> str:
        """A command or its output with the project's root left out of its paths."""
        cwd = self.log.header.cwd.rstrip("/")
        return re.sub(rf"(?<![\w/.-]){re.escape(cwd)}/", "./", text) if cwd else text

    def label(self, path: str) -> str:
        """Its name alone, unless another file in the working set has that name."""
        name = split_path(path)[1]
        return name if self._names[name] == 1 and (path in self.changed or path in self.read) else path

    @cached_property
    def _names(self) -> Counter[str]:
        return Counter(split_path(path)[1] for path in {*self.changed, *self.read})

    @property
    def last_edit(self) -> int:
        return next((touch.row for touch in self.changed.values()), -1)

    def changes_todos(self, action: Action) -> bool:
        return any(self.log.message(row).todos for row in (action.row, action.result) if row is not None)

    @cached_property
    def mentioned(self) -> Counter[str]:
        """The names in the agent's recent words, reasoning, searches and edits."""
        texts = [step.said[:3000] for step in self.steps[:_MENTIONING]] + list(islice(self.searched, 30))
        texts += [step.thought[:3000] for step in self.thoughts[:8]]
        texts += [change.after[:2000] for touch in islice(self.changed.values(), 4) for change in touch.changes[:3]]
        return Counter(symbols.NAME.findall("\n".join(texts)))

    def _output(self, touch: Touch) -> str:
        return "\n".join(shell.printed(result_of(self.log, action)) for action in touch.sources[:3])

    @cached_property
    def seen(self) -> Counter[str]:
        """In how many of the latest results each name came up."""
        actions = islice((action for step in self.steps for action in reversed(step.actions)), _SEEING)
        texts = (result_of(self.log, action)[:_SEEN_CHARS] for action in actions)
        return Counter(name for text in texts for name in dict.fromkeys(symbols.NAME.findall(text)))

    def prominence(self, name: str) -> int:
        return 2 * self.mentioned[name] + self.seen[name]

    def outline(self, touch: Touch, whole: bool) -> list[str]:
        """What a file that was read defines: the names that came up elsewhere too and, with `whole`, others."""
        code = "" if touch.text.endswith(symbols.PROSE_FILES) else self._output(touch)
        names = (name for name in symbols.definitions(code) if whole or self.prominence(name) > 1)
        return sorted(names, key=self.prominence, reverse=True)[: 8 if whole else 5]

    def names_shown(self, action: Action, most: int) -> list[str]:
        """The names that a result was chiefly about."""
        counts = Counter(symbols.NAME.findall(_INCIDENTAL.sub("", result_of(self.log, action)[:_SEEN_CHARS])))
        ranked = sorted(counts, key=lambda name: min(counts[name], 4) + min(self.prominence(name), 6), reverse=True)
        return ranked[:most]

    def hits(self, touch: Touch) -> list[str]:
        return list(dict.fromkeys(split_path(path)[1] for path in shell.files_in(self._output(touch))))

    def _touch(self, among: dict[str, Touch], text: str, action: Action, alone: bool = True) -> Touch:
        """Unless it was `alone` in its call, the result cannot be put down to it."""
        touch = among.setdefault(text, Touch(text, action.row))
        touch.sources += [action] * alone
        touch.actions.append(action)
        return touch

    def _take(self, action: Action) -> None:
        intent = action.intent
        if intent.verb == "run":
            self._take_command(action)
        elif intent.verb in ("edit", "write"):
            for path in intent.paths if action.outcome == "ok" else ():
                changes = [change for change in intent.changes if change.path == path]
                self._touch(self.changed, self.short(path), action).changes += changes
        elif intent.verb == "read":
            self._take_look(action, intent.paths, [])
        elif intent.verb == "search":
            pattern = [] if intent.target in intent.paths else [intent.target]
            self._take_look(action, shell.Command(["", *intent.paths]).files, pattern)

    def _take_look(self, action: Action, paths: Sequence[str], patterns: list[str], alone: bool = True) -> None:
        paths, patterns = [self.short(path) for path in paths], [each for each in patterns if each.strip()]
        self._looked.append((action, paths, patterns))
        if action.outcome == "ok":
            for path in (path for path in paths if "*" not in path):
                self._touch(self.read, path, action, alone and len(paths) == 1)
            for pattern in patterns:
                self._touch(self.searched, pattern, action, alone and len(patterns) == 1)

    def _take_command(self, action: Action) -> None:
        parts, place = list(shell.commands(action.intent.target)), ""
        if parts and parts[0].program == "cd":
            folder = " ".join(parts.pop(0).words[1:]).strip("'\"").rstrip("/")
            place = self.short(folder) if self.short(folder + "/") or folder == "." else ""
        looking = [part for part in parts if part.looks and part.program not in ("echo", "printf")]
        files = [posixpath.join(place, path) for part in looking for path in part.files]
        if any(part.family in ("git diff", "git show") for part in looking):
            files = list(dict.fromkeys(files + shell.files_diffed(result_of(self.log, action))[:8]))
        self._take_look(action, files, [part.pattern for part in looking], len(parts) == 1)
        for path in (path for part in parts for path in part.written if action.outcome == "ok"):
            self._touch(self.changed, self.short(posixpath.join(place, path)), action)
        if doing := [part for part in parts if not part.looks]:
            text = self.rooted(f"cd {place} && " * bool(place) + " && ".join(" ".join(part.words) for part in doing))
            run = Run(self.log, action, text, doing)
            self.calls[action.row, action.call_id] = run
            self.runs.setdefault(text, run)
            self.families.update(sorted(run.families))

    @cached_property
    def looks(self) -> dict[tuple[int, str], list[str]]:
        """The patterns and files of each call that looked, by row and call id."""
        return {
            (action.row, action.call_id): [*patterns, *map(self.label, paths)]
            for action, paths, patterns in self._looked
        }

    @cached_property
    def planned(self) -> tuple[Touch, list[str]] | None:
        """The document that the agent wrote last, with the checks that it names and that have not been run."""
        touch = next((touch for path, touch in islice(self.changed.items(), 3) if path.endswith(".md")), None)
        named = shell.checks_named("\n".join(change.after for change in touch.changes)) if touch else ()
        checks = {check.family: " ".join(check.words) for check in named if check.family not in self.families}
        return (touch, list(checks.values())[:5]) if touch and checks else None

    @cached_property
    def commits(self) -> list[Run]:
        made = (run for run in self.calls.values() if run.commit)
        return [run for run in made if not self.is_scratch(run.text.removeprefix("cd "))]

    @cached_property
    def uncommitted(self) -> list[str]:
        """The project's files that the agent has changed since its own last commit."""
        since = self.commits[0].action.row if self.commits else -1
        return [path for path, touch in self.changed.items() if touch.row > since and not _OUTSIDE.match(path)]

    @cached_property
    def planning(self) -> int | None:
        """The row that put the session in plan mode, if it still is."""
        session = self.log.session
        for row in islice(session.on_branch(session.messages, self.at), _MESSAGES):
            worded = session.table.kind[row] != Kind.RESULT or session.voice(row) == "user"
            if worded and (mode := self.log.message(row).values.get("mode")):
                return row if mode == ["plan"] else None
        return None

    @cached_property
    def commands(self) -> list[Run]:
        """Those worth knowing, the most first: checks, the recent and the habitual, and few of one family."""
        seen: Counter[str] = Counter()
        starts: set[str] = set()
        ranked: list[tuple[float, Run]] = []
        for place, run in enumerate(islice(self.runs.values(), 60)):
            families = run.families or {run.family}
            seen.update(families)
            nth, alike = min(seen[family] for family in families), run.text[:60] in starts
            starts.add(run.text[:60])
            if nth > 2 or (alike and nth > 1) or all(part.is_chore for part in run.parts) or run.commit or run.stopped:
                continue
            if place > 2 and not run.is_check and not run.verdict.startswith("http") and nth > 1:
                continue
            # An old failure that edits and other commands have overtaken says nothing of how things stand.
            if not (run.failing and (nth > 1 or (place > 2 and run.action.row < self.last_edit and not run.is_check))):
                habit = min(max(self.families[family] for family in families) + 1, 6) * (3 if run.is_check else 1)
                ranked.append((habit / (place + 3) / nth**2, run))
        return [run for _, run in sorted(ranked, key=lambda each: -each[0])]
