"""Which parts of the agent's work, and which facts, are not in sight."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct

from ..model.text import one_line
from ..reading.actions import open_todos
from . import prose, shell, symbols
from .facts import facts_in
from .orders import TYPED_TOKENS, Orders
from .progress import conclusion
from .sight import Sight
from .wording import gist, plain
from .work import Touch, Work, split_path

Group = Literal["orders", "work", "facts"]

_LATEST, _RECENT = 20, 60
"""In steps: what the agent is busy with, and what is still part of its work."""
_COMMAND_CHARS = 180


class Loss(Struct):
    """One thing that the model can no longer see, and the row that shows it."""

    kind: str
    text: str
    row: int
    group: Group = "facts"
    weight: float = 0
    note: str = ""
    """Why it matters or where it came up, in a few words. It may quote the log."""


def _context(text: str, fact: str) -> str:
    at = max(0, text.find(fact))
    start = max(text.rfind("\n", 0, at), text.rfind(" ", 0, max(0, at - 40))) + 1
    around = text[start : at + len(fact) + 40].partition("\n")[0]
    return f"in “{one_line(around)}”"


def _with(path: str, names: list[str]) -> str:
    return f"{path}: {', '.join(names)}" if names else path


def _times(touch: Touch) -> str:
    return {1: "", 2: " twice"}.get(len(touch.actions), f" {len(touch.actions)} times")


class Missing:
    """The work and the facts that are out of sight, each weighed by how recent and how much used it is."""

    def __init__(self, work: Work, orders: Orders, sight: Sight) -> None:
        self.work, self.orders, self.sight = work, orders, sight
        self._named: set[str] = set()
        self._ages = {step.row: age for age, step in enumerate(work.steps)}

    def _age(self, row: int) -> int:
        """In steps."""
        return self._ages.get(row, max(len(self._ages), 2 * _RECENT))

    def _fresh(self, row: int) -> float:
        return 20 / (20 + self._age(row))

    def _unseen(self, names: Iterable[str], most: int = 5) -> list[str]:
        """Those that are neither in sight nor in an earlier line of the report."""
        wanted = (name for name in dict.fromkeys(names) if symbols.NAME.search(name) and name not in self._named)
        unseen = list(islice((name for name in wanted if not self.sight.holds(name.rpartition(".")[2])), most))
        self._named.update(unseen)
        return unseen

    def todos(self) -> Iterator[Loss]:
        todos = open_todos(self.work.log, self.work.at)
        for row, todo in () if not todos or self.orders.outdate(max(row for row, _ in todos)) else todos:
            if not self.sight.says(text := one_line(todo.text, 300)):
                yield Loss("todo", text, row, "work", 50, todo.status.replace("_", " "))

    def changes(self) -> Iterator[Loss]:
        for place, (path, touch) in enumerate(islice(self.work.changed.items(), 40)):
            fresh, age = self._fresh(touch.row), self._age(touch.row)
            if not self.sight.holds_path(path, touch.row):
                names = self._unseen(touch.names(4 if place < 3 and age < _LATEST else 0))
                yield Loss("edit", _with(path, names), touch.row, "work", 3 + 12 * fresh, f"changed{_times(touch)}")
            elif age < _RECENT and (names := self._unseen(touch.defined)):
                text = f"{', '.join(names)} in {self.work.label(path)}"
                yield Loss("name", text, touch.row, "work", 8 * fresh, "written or changed")

    def failure(self) -> Iterator[Loss]:
        """Of the last command only. A summary that names the failing test has kept the failure."""
        run = next(iter(self.work.runs.values()), None)
        if run is None or not run.failing or run.stopped or self._age(run.action.row) > _LATEST:
            return
        source, named = one_line(run.text, 60), symbols.NAME.findall(f"{run.error} {run.text.rpartition('/')[2]}")
        if run.error and not self.sight.covers(run.error) and not (named and all(map(self.sight.holds, named))):
            yield Loss("error", run.error, run.result, "work", 30, f"from {source}")
        if places := [place for place in shell.places_in(run.output)[:4] if not self.sight.holds(place)]:
            yield Loss("path", ", ".join(places), run.result, "work", 8, f"named by the failure of {source}")

    def commands(self) -> Iterator[Loss]:
        """The checks, and what else the agent is in the habit of running. A command that was run once is done with."""
        work, named = self.work, set[str]()
        latest = list(islice(work.runs.values(), 3))
        for run in work.commands:
            row, age = run.action.row, self._age(run.action.row)
            times = max((work.families[family] for family in run.families), default=0)
            new = (part for part in run.parts if part.family in run.families - named)
            unseen = [" ".join(part.words) for part in new if not self._holds_command(part, age)]
            text = prose.normal(run.text if len(run.text) <= _COMMAND_CHARS else " && ".join(dict.fromkeys(unseen)))
            tried_once = run.failing and times == 1 and run not in latest
            wanted = not tried_once if run.is_check else times > 1 and run in latest
            if unseen and wanted and len(text) <= _COMMAND_CHARS:
                named |= run.families
                note = "not seen to end" if run.action.outcome == "pending" else "last ran without error"
                note = f"last failed{', before later edits' * (row < work.last_edit)}" if run.failing else note
                yield Loss("command", text, row, "work", min(times, 4) + 2 * run.is_check + 6 * self._fresh(row), note)

    def planned(self) -> Iterator[Loss]:
        if self.work.planned and self._age((touch := self.work.planned[0]).row) < _RECENT:
            checks = [check for check in self.work.planned[1] if not self.sight.holds(" ".join(check.split()[:3]))]
            if checks:
                note = f"checks named in {self.work.label(touch.text)}"
                yield Loss("command", one_line("; ".join(checks), 300), touch.row, "work", 5, note)

    def _holds_command(self, command: shell.Command, age: int) -> bool:
        """Its program and subcommand are enough, but for a recent check of particular files."""
        aimed = command.files if command.is_check and age < _RECENT else []
        return self.sight.holds(command.family) and all(map(self.sight.holds_path, aimed))

    def last_words(self) -> Iterator[Loss]:
        replied = max(
            (order.reply or -1 for order in self.orders.told[-2:] if order not in self.orders.task[-1:]), default=-1
        )
        steps = [step for step in self.work.steps[:_RECENT] if step.said and step.row > replied]
        for place, step in enumerate(steps[:12]):
            # What it was about to do matters only where no summary says so.
            text = conclusion(step.said) if place or self.sight.has_summary else gist(step.said, 60, 30)
            if len(prose.terms(text)) > 4 and not self.sight.covers(text):
                weight, note = (6 * self._fresh(step.row), "a finding") if place else (40, "its last words")
                yield Loss("progress", text, step.row, "work", weight / max(place, 1) ** 0.5, note)

    def last_names(self) -> Iterator[Loss]:
        """The names that the agent was speaking of as the window ended."""
        for step in islice((step for step in self.work.steps[:_LATEST] if step.said), 3):
            spans = " ".join(re.findall(r"(?<!`)`([^`\n./ ]{4,60}?)(?:\(\))?`", step.said[:6000]))
            if names := self._unseen(spans.split()):
                note = _context(plain(step.said), names[0])
                yield Loss("name", ", ".join(names), step.row, "facts", 5 * self._fresh(step.row), note)

    def reading(self) -> Iterator[Loss]:
        work = self.work
        for path, touch in islice(work.read.items(), 30):
            age, times = self._age(touch.row), len(touch.actions)
            if (
                path not in work.changed
                and age < _RECENT * min(times, 3) * 2 / 3
                and not self.sight.holds_path(path, touch.row)
            ):
                text, weight = _with(path, self._unseen(work.outline(touch, age < 4))), 7 * self._fresh(touch.row)
                yield Loss("read", text, touch.row, "work", weight + min(times, 4) / 2, f"read{_times(touch)}")

    def searches(self) -> Iterator[Loss]:
        """Where the last searches for a name found it."""
        for pattern, touch in islice(self.work.searched.items(), 2):
            hits, names = self.work.hits(touch), symbols.NAME.findall(pattern)
            unseen = [name for name in hits if not self.sight.holds(name)]
            if (
                self._age(touch.row) < _LATEST
                and names
                and "/" not in pattern
                and hits
                and (unseen or self._unseen(names))
            ):
                text = f"{one_line(pattern, 100)} matches in {', '.join(list(dict.fromkeys([*unseen, *hits]))[:6])}"
                yield Loss("search", text, touch.row, "facts", 6 * self._fresh(touch.row), "one of its last searches")

    def results(self) -> Iterator[Loss]:
        """What commands made, and would be looked up again."""
        for place, run in enumerate(self.work.commits[:3]):
            commit, _, subject = run.commit.partition(" ")
            if not self.sight.holds_id(commit) and not self.sight.says(subject):
                yield Loss("id", run.commit, run.result, "facts", 6 / (1 + place), "a commit")
        for run in islice(self.work.runs.values(), 20):
            if run.verdict.startswith("http") and not self._holds("url", run.verdict):
                yield Loss("url", run.verdict, run.result, "facts", 6, f"from {run.family}")

    def _holds(self, kind: str, text: str) -> bool:
        if kind == "url":  # the number of a ticket or a pull request stands for its address
            last = text.rstrip("/").rpartition("/")[2]
            return self.sight.holds(text.partition("://")[2].rstrip("/")) or (
                last.isdigit() and self.sight.holds(f"#{last}")
            )
        return self.sight.holds_path(text) if kind == "path" else self.sight.holds_id(text)

    def _facts_in(self, row: int, text: str, weight: float, known: set[str]) -> Iterator[Loss]:
        kinds: Counter[str] = Counter()
        for kind, fact in dict.fromkeys(facts_in(text)):
            name = split_path(fact)[1] if kind == "path" else fact
            if name not in known and kinds[kind] < 3 and not self._holds(kind, fact):
                kinds[kind] += 1
                known.add(name)
                yield Loss(kind, self.work.short(fact), row, "facts", weight / kinds[kind], _context(text, fact))

    def spoken_of(self) -> Iterator[Loss]:
        """What the user named, and what the agent named lately, apart from what other lines tell of."""
        work, task = self.work, self.orders.task
        known = {split_path(path)[1] for path in (*work.changed, *work.read)}
        known.update(run.commit.partition(" ")[0] for run in work.commits)
        for order in reversed(self.orders.told[-30:]):
            if not order.inherited and order.form != "skill" and (order.tokens <= TYPED_TOKENS or order in task):
                yield from self._facts_in(order.row, order.words, 7 if order in task else 3.5, known)
        for step in work.steps[:_LATEST]:
            yield from self._facts_in(step.row, plain(step.said), 3.5 * self._fresh(step.row), known)

    def all(self) -> Iterator[Loss]:
        """Of each sort the weightiest few, so that one sort does not fill the screen."""
        sorts = (
            (self.todos, 12),
            (self.failure, 2),
            (self.changes, 30),
            (self.last_words, 3),
            (self.commands, 5),
            (self.planned, 1),
            (self.reading, 6),
            (self.last_names, 2),
            (self.searches, 2),
            (self.results, 5),
            (self.spoken_of, 12),
        )
        for losses, most in sorts:
            yield from sorted(losses(), key=lambda loss: -loss.weight)[:most]
