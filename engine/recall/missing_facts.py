"""Which of the names, addresses and ids that the work turns on are not in sight."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ..model.text import one_line
from . import symbols
from .facts import facts_in, is_ticket
from .missing import JUST_NOW, LATEST, Loss, Missing, weightiest
from .orders import TYPED_TOKENS
from .sight import Sight
from .wording import plain
from .work import split_path


def _context(text: str, fact: str) -> str:
    at = max(0, text.find(fact))
    start = max(text.rfind("\n", 0, at), text.rfind(" ", 0, max(0, at - 40))) + 1
    around = text[start : at + len(fact) + 40].partition("\n")[0]
    return f"in “{one_line(around)}”"


def _holds(sight: Sight, kind: str, text: str) -> bool:
    if kind == "url":  # the number of a ticket or a pull request stands for its address
        last = text.rstrip("/").rpartition("/")[2]
        return sight.holds(text.partition("://")[2].rstrip("/")) or (last.isdigit() and sight.holds(f"#{last}"))
    return sight.holds_path(text) if kind == "path" else sight.holds_id(text)


def _last_names(missing: Missing) -> Iterator[Loss]:
    """The names that the agent was speaking of as the window ended. One alone says too little."""
    for step in islice((step for step in missing.steps_in_hand(LATEST) if step.said), 3):
        spans = " ".join(re.findall(r"(?<!`)`([^`\n./ ]{4,60}?)(?:\(\))?`", step.said[:6000]))
        if len(names := missing.unseen(spans.split())) > 1:
            note = _context(plain(step.said), names[0])
            yield Loss("name", ", ".join(names), step.row, "facts", 5 * missing.fresh(step.row), note)


def _searches(missing: Missing) -> Iterator[Loss]:
    """Where the last searches for a name found it."""
    for pattern, touch in islice(missing.work.searched.items(), 2):
        hits = missing.work.hits(touch) if missing.is_open(touch) and "/" not in pattern else []
        names, unseen = symbols.NAME.findall(pattern), [name for name in hits if not missing.sight.holds(name)]
        if names and hits and (unseen or missing.unseen(names)):
            text = f"{one_line(pattern, 160)} matches in {', '.join(list(dict.fromkeys([*unseen, *hits]))[:6])}"
            yield Loss("search", text, touch.row, "facts", 6 * missing.fresh(touch.row), "one of its last searches")


def _made(missing: Missing) -> Iterator[Loss]:
    """What commands made, and would be looked up again."""
    work, sight = missing.work, missing.sight
    for run in work.commits[:1]:
        commit, _, subject = run.commit.partition(" ")
        if missing.age(run.action.row) < JUST_NOW and not sight.holds_id(commit) and not sight.says(subject):
            yield Loss("id", run.commit, run.result, "facts", 6, "a commit")
    for run in islice(work.runs.values(), 20):
        if run.verdict.startswith("http") and not _holds(sight, "url", run.verdict):
            yield Loss("url", run.verdict, run.result, "facts", 6, f"from {run.family}")


def _spoken_of(missing: Missing) -> Iterator[Loss]:
    """What the user named, and what the agent named lately, apart from what other lines tell of."""
    work, orders, sight = missing.work, missing.orders, missing.sight
    known = {split_path(path)[1] for path in (*work.changed, *work.read)}
    known.update(run.commit.partition(" ")[0] for run in work.commits)

    def facts(row: int, text: str, weight: float, live: bool) -> Iterator[Loss]:
        """A ticket or an address outlasts the turn that named it. A path or a hash counts only while that is `live`."""
        kinds: Counter[str] = Counter()
        for kind, fact in dict.fromkeys(facts_in(text)):
            name = split_path(fact)[1] if kind == "path" else fact
            wanted = live or kind == "url" or is_ticket(fact)
            if wanted and name not in known and kinds[kind] < 3 and not _holds(sight, kind, fact):
                kinds[kind] += 1
                known.add(name)
                yield Loss(kind, work.short(fact), row, "facts", weight / kinds[kind], _context(text, fact))

    for order in reversed(orders.told[-30:]):
        typed, live = order.tokens <= TYPED_TOKENS, order in orders.task
        if not order.inherited and order.form != "skill" and (typed or live):
            yield from facts(order.row, order.words, 7 if live else 3.5, live and (typed or not sight.has_summary))
    for step in missing.steps_in_hand(LATEST) if sight.has_summary else work.steps[:LATEST]:
        live = step.row >= max(missing.in_hand, work.last_edit + 1) and missing.age(step.row) < JUST_NOW
        if live or not sight.has_summary:
            yield from facts(step.row, plain(step.said), 3.5 * missing.fresh(step.row), live)


def missing_facts(missing: Missing) -> Iterator[Loss]:
    for sort, most in ((_last_names, 2), (_searches, 2), (_made, 3), (_spoken_of, 6)):
        yield from weightiest(sort(missing), most)
