"""Which parts of the work in hand, and which facts, are not in sight. What is done with is not missed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import Literal

from msgspec import Struct

from ..model.text import one_line
from ..reading.actions import open_todos
from . import prose, shell, symbols
from .facts import facts_in, is_ticket
from .orders import TYPED_TOKENS, Orders
from .progress import finding, last_thought
from .runs import Run
from .sight import Sight
from .wording import gist, plain
from .work import Step, Touch, Work, split_path

Group = Literal["orders", "work", "facts"]

_LATEST, _RECENT = 20, 60
"""In steps: what the agent is busy with, and what is still part of its work."""
_JUST_NOW = 8
"""In steps: what it was looking at as the window ended."""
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
        self._in_hand = work.at + 1 if orders.task and not orders.unanswered else orders.last_reply + 1
        """The first row of the turn that is under way."""

    def _age(self, row: int) -> int:
        """In steps."""
        return self._ages.get(row, max(len(self._ages), 2 * _RECENT))

    def _fresh(self, row: int) -> float:
        return 20 / (20 + self._age(row))

    def _steps_in_hand(self, most: int) -> list[Step]:
        return list(takewhile(lambda step: step.row >= self._in_hand, self.work.steps[:most]))

    def _is_open(self, touch: Touch) -> bool:
        """Whether a look is still to be acted on: an edit or a reply since has used what it showed."""
        acted = max(self._in_hand, self.work.last_edit if self.sight.has_summary else 0)
        return touch.row >= acted and self._age(touch.row) < (_JUST_NOW if self.sight.has_summary else _LATEST)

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
        """The files of the work in hand, and those that are still to be committed."""
        work = self.work
        for place, (path, touch) in enumerate(islice(work.changed.items(), 40)):
            age = self._age(touch.row)
            busy = touch.row >= self._in_hand and age < _LATEST and not work.is_scratch(path)
            if (busy or (age < 2 * _RECENT and path in work.uncommitted)) and not self.sight.holds_path(
                path, touch.row
            ):
                names = self._unseen(touch.names(4 if place < 3 and age < _LATEST else 0))
                weight = 3 + 12 * self._fresh(touch.row)
                yield Loss("edit", _with(path, names), touch.row, "work", weight, f"changed{_times(touch)}")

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

    def misuses(self) -> Iterator[Loss]:
        """A form of a command that its program refused, which the agent would try again."""
        for run in islice(self.work.runs.values(), 8):
            refusal = run.failing and self._age(run.action.row) < _LATEST and shell.misuse(run.output)
            if refusal and not self.sight.says(refusal):
                text = f"{one_line(run.text, 120)}: {one_line(refusal, 120)}"
                yield Loss("error", text, run.result, "work", 9, "this form does not work")

    def _command(self, run: Run, parts: Iterable[shell.Command], weight: float, whole: bool = True) -> Loss:
        whole = whole and len(run.text) <= _COMMAND_CHARS
        text = run.text if whole else " && ".join(" ".join(part.words) for part in parts)
        note = "not seen to end" if run.action.outcome == "pending" else "last ran without error"
        note = f"last failed{', before later edits' * (run.action.row < self.work.last_edit)}" if run.failing else note
        return Loss("command", one_line(text, 2 * _COMMAND_CHARS), run.action.row, "work", weight, note)

    def checks(self) -> Iterator[Loss]:
        """One way each to test, lint and format the project, where none is in sight, and the check that is failing."""
        work, sight = self.work, self.sight
        runs = [run for run in islice(work.runs.values(), 60) if run.is_check and not run.stopped]
        parts = {run: [part for part in run.parts if part.is_check] for run in runs}
        known = {part.purpose for run in runs for part in parts[run] if sight.holds(part.family)}
        for run in runs[:1]:
            unseen = [part for part in parts[run] if not self._holds_command(part)]
            wanted = any(part.is_aimed or part.purpose not in known for part in unseen)
            if run.failing and self._age(run.action.row) < _LATEST and wanted:
                known.update(part.purpose for part in unseen if not part.is_aimed)
                yield self._command(run, unseen, 10)
        if any(part.purpose != "build" for run in runs for part in parts[run]):
            known.add("build")  # the other checks build too

        def general(run: Run) -> list[shell.Command]:
            return [part for part in parts[run] if not part.is_aimed]

        def merit(run: Run) -> tuple[int, int]:
            return len({part.purpose for part in general(run)}), max(work.families[part.family] for part in parts[run])

        sound = [run for run in runs if not run.failing and work.changed]
        for run in sorted(sound, key=merit, reverse=True):
            if new := [part for part in general(run) if part.purpose not in known]:
                known.update(part.purpose for part in new)
                yield self._command(run, new, 7, whole=general(run) == parts[run])
        for run in sound[:1]:
            new = [part for part in parts[run] if part.is_aimed and not self._holds_command(part)]
            if new and run.action.row >= self._in_hand and not sight.has_summary:
                yield self._command(run, new, 6)

    def _holds_command(self, command: shell.Command) -> bool:
        """Its program and subcommand are enough, but for a check of particular files."""
        return self.sight.holds(command.family) and all(map(self.sight.holds_path, command.files))

    def habit(self) -> Iterator[Loss]:
        """The command that it was working with as the window ended."""
        runs = [run for run in self.work.calls.values() if run.action.row >= max(self._in_hand, self.work.last_edit)]
        recent = [run for run in runs if self._age(run.action.row) < _JUST_NOW and run.families and not run.failing]
        for run in recent[:1]:
            again = sum(each.family == run.family for each in recent) > 1
            if again and not run.is_check and not self.sight.holds(run.family):
                yield self._command(run, run.parts[-1:], 6)

    def planned(self) -> Iterator[Loss]:
        """The checks that a plan names, once the agent has todos to carry it out by."""
        work = self.work
        if work.planned and self._age((touch := work.planned[0]).row) < _RECENT and open_todos(work.log, work.at):
            checks = [check for check in work.planned[1] if not self.sight.holds(" ".join(check.split()[:3]))]
            if checks:
                note = f"checks named in {work.label(touch.text)}"
                yield Loss("command", one_line("; ".join(checks), 300), touch.row, "work", 5, note)

    def findings(self) -> Iterator[Loss]:
        """What the agent concluded in the turn under way. What it was about to do matters only with no summary."""
        steps = [step for step in self._steps_in_hand(_RECENT) if step.said][:12]
        committed = self.work.commits[0].action.row if self.work.commits else -1
        for place, step in enumerate(steps):
            last_words = not place and not self.sight.has_summary
            text = gist(step.said, 60, 30) if last_words else finding(step.said)
            if (last_words or step.row > committed) and len(prose.terms(text)) > 4 and not self.sight.covers(text):
                weight, note = (40, "its last words") if last_words else (8 * self._fresh(step.row), "a finding")
                yield Loss("progress", text, step.row, "work", weight / max(place, 1) ** 0.5, note)
        if (step := last_thought(self.work, self._in_hand)) and step.row > self.work.last_edit:
            text = finding(step.thought)
            if len(prose.terms(text)) > 8 and not self.sight.covers(text):
                yield Loss("progress", text, step.row, "work", 7, "from its reasoning")

    def last_names(self) -> Iterator[Loss]:
        """The names that the agent was speaking of as the window ended."""
        for step in islice((step for step in self._steps_in_hand(_LATEST) if step.said), 3):
            spans = " ".join(re.findall(r"(?<!`)`([^`\n./ ]{4,60}?)(?:\(\))?`", step.said[:6000]))
            if names := self._unseen(spans.split()):
                note = _context(plain(step.said), names[0])
                yield Loss("name", ", ".join(names), step.row, "facts", 5 * self._fresh(step.row), note)

    def reading(self) -> Iterator[Loss]:
        work = self.work
        for path, touch in takewhile(lambda pair: self._is_open(pair[1]), work.read.items()):
            if path not in work.changed and not self.sight.holds_path(path, touch.row):
                text = _with(path, self._unseen(work.outline(touch, not self.sight.has_summary)))
                yield Loss("read", text, touch.row, "work", 6.5 * self._fresh(touch.row), f"read{_times(touch)}")

    def searches(self) -> Iterator[Loss]:
        """Where the last searches for a name found it."""
        for pattern, touch in islice(self.work.searched.items(), 2):
            hits = self.work.hits(touch) if self._is_open(touch) and "/" not in pattern else []
            names, unseen = symbols.NAME.findall(pattern), [name for name in hits if not self.sight.holds(name)]
            if names and hits and (unseen or self._unseen(names)):
                text = f"{one_line(pattern, 100)} matches in {', '.join(list(dict.fromkeys([*unseen, *hits]))[:6])}"
                yield Loss("search", text, touch.row, "facts", 6 * self._fresh(touch.row), "one of its last searches")

    def results(self) -> Iterator[Loss]:
        """What commands made, and would be looked up again."""
        for run in self.work.commits[:1]:
            commit, _, subject = run.commit.partition(" ")
            just_made = self._age(run.action.row) < _JUST_NOW
            if just_made and not self.sight.holds_id(commit) and not self.sight.says(subject):
                yield Loss("id", run.commit, run.result, "facts", 6, "a commit")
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

    def _facts_in(self, row: int, text: str, weight: float, known: set[str], live: bool) -> Iterator[Loss]:
        """A ticket or an address outlasts the turn that named it. A path or a hash counts only while that is `live`."""
        kinds: Counter[str] = Counter()
        for kind, fact in dict.fromkeys(facts_in(text)):
            name = split_path(fact)[1] if kind == "path" else fact
            wanted = live or kind == "url" or is_ticket(fact)
            if wanted and name not in known and kinds[kind] < 3 and not self._holds(kind, fact):
                kinds[kind] += 1
                known.add(name)
                yield Loss(kind, self.work.short(fact), row, "facts", weight / kinds[kind], _context(text, fact))

    def spoken_of(self) -> Iterator[Loss]:
        """What the user named, and what the agent named lately, apart from what other lines tell of."""
        work, orders = self.work, self.orders
        known = {split_path(path)[1] for path in (*work.changed, *work.read)}
        known.update(run.commit.partition(" ")[0] for run in work.commits)
        for order in reversed(orders.told[-30:]):
            typed, live = order.tokens <= TYPED_TOKENS, order in orders.task
            if not order.inherited and order.form != "skill" and (typed or live):
                yield from self._facts_in(
                    order.row, order.words, 7 if live else 3.5, known, live and (typed or not self.sight.has_summary)
                )
        for step in work.steps[:_LATEST]:
            live = step.row >= max(self._in_hand, work.last_edit + 1) and self._age(step.row) < _JUST_NOW
            yield from self._facts_in(step.row, plain(step.said), 3.5 * self._fresh(step.row), known, live)

    def all(self) -> Iterator[Loss]:
        """Of each sort the weightiest few, so that one sort does not fill the screen."""
        sorts = (
            (self.todos, 12),
            (self.failure, 2),
            (self.misuses, 1),
            (self.changes, 30),
            (self.findings, 3),
            (self.checks, 4),
            (self.habit, 1),
            (self.planned, 1),
            (self.reading, 2 if self.sight.has_summary else 6),
            (self.last_names, 2),
            (self.searches, 2),
            (self.results, 3),
            (self.spoken_of, 6),
        )
        for losses, most in sorts:
            yield from sorted(losses(), key=lambda loss: -loss.weight)[:most]
