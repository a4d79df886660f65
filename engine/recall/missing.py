"""Which parts of the orders and of the work are not in sight. The loss report and the brief are both made of these."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal

from msgspec import Struct

from ..model.text import one_line
from ..reading.actions import open_todos
from . import prose, shell, symbols
from .facts import facts_in
from .orders import TYPED_TOKENS, Orders, Told
from .progress import conclusion
from .sight import Sight
from .wording import gist, plain
from .work import Touch, Work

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


def _binding(orders: Orders, order: Told) -> Iterator[tuple[str, str]]:
    """The sentences of one order that still direct the agent, each with the reason."""
    in_hand = order in orders.unanswered or (bool(orders.unanswered) and order is orders.set_by)
    if in_hand and not order.is_bare:
        if order.tokens <= TYPED_TOKENS and not prose.leans_back(order.text):
            yield from ((sentence, "in hand") for sentence in prose.sentences(order.words))
        else:
            yield gist(order.text, TYPED_TOKENS), "in hand"
    if in_hand or order.tokens <= TYPED_TOKENS:
        rules = order.standing if in_hand else filter(prose.is_plain_rule, order.rules)
    else:  # of a long order that is done with, only what says that it lasts, and the rules that close it
        rules = (rule for rule in order.standing if prose.is_lasting(rule) or rule in prose.normal(order.words[-400:]))
    yield from ((rule, "a rule") for rule in islice(rules, 12))


def missing_orders(orders: Orders, sight: Sight) -> Iterator[Loss]:
    """Oldest first. A rule that was taken back binds no more, but its revocation does while the rule is in sight."""
    found: dict[str, Loss] = {}
    for order in orders.told:
        for place, (text, why) in enumerate(dict(_binding(orders, order)).items()):
            revocation = orders.revocation(order, text)
            if revocation is None:
                if not (sight.says(text) or (why == "in hand" and order.tokens > TYPED_TOKENS and sight.covers(text))):
                    weight = 1000 + 100 * prose.is_rule(text) - place / 100
                    found.pop(text, None)  # a repeat stands in its last place
                    found[text] = Loss("instruction", text, order.row, "orders", weight, why)
            elif sight.says(text) and not sight.says(text := gist(revocation.text, TYPED_TOKENS)):
                found.setdefault(text, Loss("instruction", text, revocation.row, "orders", 1000, "takes a rule back"))
    return iter(sorted(found.values(), key=lambda loss: (loss.row, loss.weight)))


def _times(touch: Touch) -> str:
    return {1: "", 2: " twice"}.get(len(touch.actions), f" {len(touch.actions)} times")


class Missing:
    """The work and the facts that are out of sight, each weighed by how recent and how much used it is."""

    def __init__(self, work: Work, orders: Orders, sight: Sight) -> None:
        self.work, self.orders, self.sight = work, orders, sight
        self._ages = {step.row: age for age, step in enumerate(work.steps)}

    def _age(self, row: int) -> int:
        """In steps."""
        return self._ages.get(row, len(self._ages))

    def _fresh(self, row: int) -> float:
        return 20 / (20 + self._age(row))

    def _unseen(self, names: list[str]) -> list[str]:
        return [name for name in names if symbols.NAME.search(name) and not self.sight.holds(name.rpartition(".")[2])]

    def todos(self) -> Iterator[Loss]:
        todos = open_todos(self.work.log, self.work.at)
        for row, todo in () if not todos or self.orders.outdate(max(row for row, _ in todos)) else todos:
            if not self.sight.says(text := one_line(todo.text, 300)):
                yield Loss("todo", text, row, "work", 50, todo.status.replace("_", " "))

    def changes(self) -> Iterator[Loss]:
        for place, (path, touch) in enumerate(islice(self.work.changed.items(), 40)):
            fresh, age = self._fresh(touch.row), self._age(touch.row)
            names = self._unseen(touch.names(8 if place < 3 and age < _LATEST else 0))[:6]
            text = f"{path}: {', '.join(names)}" if names else path
            if not self.sight.holds_path(path, touch.row):
                yield Loss("edit", text, touch.row, "work", 3 + 12 * fresh, f"changed{_times(touch)}")
            elif names and age < _RECENT:
                yield self._names(names, path, touch.row, "work", 8 * fresh, "in its changes")

    def _names(self, names: list[str], path: str, row: int, group: Group, weight: float, note: str) -> Loss:
        return Loss("name", f"{', '.join(names)} (in {self.work.label(path)})", row, group, weight, note)

    def commands(self) -> Iterator[Loss]:
        """The checks, and what else the agent is in the habit of running. A command that was run once is done with."""
        work, named = self.work, set[str]()
        for place, run in enumerate(work.commands):
            row, age = run.action.row, self._age(run.action.row)
            times, latest = (
                max((work.families[family] for family in run.families), default=0),
                place < 3 and age < _LATEST,
            )
            if latest and run.error and not self.sight.covers(run.error):
                yield Loss("error", run.error, run.result, "work", 30, f"from {one_line(run.text, 60)}")
            if (
                latest
                and run.failing
                and (places := [each for each in shell.places_in(run.output)[:4] if not self.sight.holds(each)])
            ):
                yield Loss("path", ", ".join(places), run.result, "work", 8, f"where {one_line(run.text, 60)} failed")
            unseen = [
                part for part in run.parts if part.family in run.families - named and not self._holds_command(part, age)
            ]
            text = (
                run.text
                if len(run.text) <= _COMMAND_CHARS
                else " && ".join(dict.fromkeys(" ".join(part.words) for part in unseen))
            )
            if unseen and len(text) <= _COMMAND_CHARS and (run.is_check or times > (1 if age < _RECENT else 3)):
                named |= run.families
                how = "failed" if run.failing else "no result" if run.outcome == "pending" else "ok"
                weight = min(times, 4) + 2 * run.is_check + 6 * self._fresh(row)
                yield Loss(
                    "command",
                    prose.normal(text),
                    row,
                    "work",
                    weight,
                    how + ", before the last edit" * (row < work.last_edit),
                )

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
            text = conclusion(step.said) if place else gist(step.said, 60, 30)
            if len(prose.terms(text)) > 4 and not self.sight.covers(text):
                weight, note = (6 * self._fresh(step.row), "a finding") if place else (40, "its last words")
                yield Loss("progress", text, step.row, "work", weight / max(place, 1) ** 0.5, note)

    def reading(self) -> Iterator[Loss]:
        work = self.work
        for path, touch in islice(work.read.items(), 30):
            age, times = self._age(touch.row), len(touch.actions)
            if path in work.changed or age > _RECENT * min(times, 3):
                continue
            names, weight = self._unseen(work.outline(touch, age < 4)), 7 * self._fresh(touch.row)
            if not self.sight.holds_path(path, touch.row):
                text = f"{path}: {', '.join(names)}" if names else path
                yield Loss("read", text, touch.row, "work", weight + min(times, 4) / 2, f"read{_times(touch)}")
            elif names and age < _LATEST:
                yield self._names(names, path, touch.row, "facts", weight * 0.8, "defined there")
        for pattern, touch in islice(work.searched.items(), 3):
            hits, names = work.hits(touch), list(dict.fromkeys(symbols.NAME.findall(pattern)))
            unseen = [name for name in hits if not self.sight.holds(name)]
            if self._age(touch.row) < _LATEST and names and hits and (unseen or self._unseen(names)):
                files = ", ".join(list(dict.fromkeys([*unseen, *hits]))[:6])
                text = f"{one_line(pattern, 100)} matches in {files}"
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

    def spoken_of(self) -> Iterator[Loss]:
        """What the user named, and what the agent named lately."""
        work = self.work
        told = [order for order in self.orders.told[-30:] if not order.inherited and order.form != "skill"]
        sources = [
            (order.row, order.words, 7.0 if order in self.orders.task else 3.5)
            for order in told
            if order.tokens <= TYPED_TOKENS or order in self.orders.task
        ]
        sources += [
            (step.row, plain(step.said), 5 * self._fresh(step.row)) for step in work.steps[: _RECENT // 2] if step.said
        ]
        known = {
            *map(work.label, (*work.changed, *work.read)),
            *work.changed,
            *work.read,
            *(run.commit[:7] for run in work.commits),
        }
        for row, text, weight in sources:
            kinds: Counter[str] = Counter()
            for kind, fact in dict.fromkeys(facts_in(text)):
                shown = work.short(fact) if kind == "path" else fact
                if shown not in known and kinds[kind] < 3 and not self._holds(kind, fact):
                    kinds[kind] += 1
                    known.add(shown)
                    at = text.find(fact)
                    around = text[
                        max(text.rfind("\n", 0, at), text.rfind(" ", 0, max(0, at - 40))) + 1 : at + len(fact) + 40
                    ].partition("\n")[0]
                    yield Loss(kind, shown, row, "facts", weight / kinds[kind], f"in “{one_line(around)}”")

    def all(self) -> Iterator[Loss]:
        for source in (
            self.todos,
            self.changes,
            self.commands,
            self.last_words,
            self.reading,
            self.results,
            self.spoken_of,
        ):
            yield from source()
