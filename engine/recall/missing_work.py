"""Which parts of the work in hand are not in sight. What is done with is not missed."""

from collections.abc import Iterator
from itertools import islice, takewhile

from ..model.action import Action
from ..model.text import one_line, plural
from ..model.tokens import estimate
from ..reading.actions import open_todos
from . import prose, remarks, shell, symbols
from .digest import digest
from .facts import facts_in
from .missing import JUST_NOW, LATEST, RECENT, Loss, Missing, weightiest
from .orders import spoken
from .progress import last_thought
from .runs import Run, result_of
from .sight import Sight
from .steps import finding
from .ticket import ticket_in_hand
from .wording import gist, plain, to_the_point
from .work import Touch, split_path

_LONG_RESULT = 300
"""In tokens."""


def _with(path: str, names: list[str]) -> str:
    return f"{path}: {', '.join(names)}" if names else path


def _times(touch: Touch) -> str:
    return {1: "", 2: " twice"}.get(len(touch.actions), f" {len(touch.actions)} times")


def _unsaid(sight: Sight, text: str) -> list[str]:
    """Its sentences that the summary has neither in one place nor spread about."""
    said = (each for each in prose.sentences(plain(text[:16_000])) if len(prose.terms(each)) > 4)
    return [each for each in said if not sight.covers(each) and not sight.says(each)]


def _todos(missing: Missing) -> Iterator[Loss]:
    todos = open_todos(missing.work.log, missing.work.at)
    for row, todo in () if not todos or missing.orders.outdate(max(row for row, _ in todos)) else todos:
        if not missing.sight.says(text := one_line(todo.text, 300)) and not missing.restates(text):
            yield Loss("todo", text, row, "work", 50, todo.status.replace("_", " "))


def _ticket(missing: Missing) -> Iterator[Loss]:
    if ticket := ticket_in_hand(missing.work, missing.orders):
        run, unsaid = ticket.run, [each for each in _unsaid(missing.sight, ticket.text) if "://" not in each]
        if len(unsaid) > 1:
            note = f"{plural(len(unsaid), 'line')} of {one_line(run.text, 60)}"
            yield Loss("ticket", digest("\n".join(unsaid), 150, 0), run.result, "work", 35, note)


def _changes(missing: Missing) -> Iterator[Loss]:
    """The files that it is changing, and that are still to be committed."""
    work, sight = missing.work, missing.sight
    committed = work.commits[0].action.row if work.commits else -1
    for place, (path, touch) in enumerate(islice(work.changed.items(), 40)):
        age = missing.age(touch.row)
        busy = touch.row >= max(missing.in_hand, committed) and age < LATEST and not work.is_scratch(path)
        waiting = path in work.uncommitted and (
            age < LATEST or (touch.row >= missing.in_hand and not sight.has_summary)
        )
        if (busy or waiting) and not sight.holds_path(path, touch.row):
            missing.named.add(path)
            names = missing.unseen(touch.names(4 if place < 3 and age < LATEST else 0))
            weight = 3 + 12 * missing.fresh(touch.row)
            yield Loss("edit", _with(path, names), touch.row, "work", weight, f"changed{_times(touch)}")


def _failure(missing: Missing) -> Iterator[Loss]:
    """Of the last command only. A summary that names the failing test has kept the failure."""
    run, sight = next(iter(missing.work.runs.values()), None), missing.sight
    if run is None or not run.failing or run.stopped or missing.age(run.action.row) > LATEST:
        return
    source, named = one_line(run.text, 60), symbols.NAME.findall(f"{run.error} {run.text.rpartition('/')[2]}")
    if (run.error and sight.covers(run.error)) or (named and all(map(sight.holds, named))):
        return
    if run.error:
        yield Loss("error", run.error, run.result, "work", 30, f"from {source}")
    if places := [place for place in shell.places_in(run.output)[:4] if not sight.holds(place)]:
        yield Loss("path", ", ".join(places), run.result, "work", 8, f"named by the failure of {source}")


def _misuses(missing: Missing) -> Iterator[Loss]:
    """A form of a command that its program refused, which the agent would try again."""
    for run in islice(missing.work.runs.values(), 8):
        refusal = run.failing and missing.age(run.action.row) < LATEST and shell.misuse(run.output)
        if refusal and not missing.sight.says(refusal):
            text = f"{one_line(run.text, 120)}: {one_line(refusal, 120)}"
            yield Loss("error", text, run.result, "work", 9, "this form does not work")


def _commands(missing: Missing) -> Iterator[Loss]:
    """In one line, how it was running the work in hand. With a summary, that must be more than the usual checks."""
    work, sight = missing.work, missing.sight
    latest: dict[str, tuple[Run, shell.Command]] = {}
    for run in takewhile(lambda run: missing.age(run.action.row) < RECENT, work.runs.values()):
        for part in run.parts:
            if part.family in run.families and not run.stopped and (part.is_check or work.families[part.family] > 1):
                latest.setdefault(part.family, (run, part))

    def is_missed(run: Run, part: shell.Command) -> bool:
        row = run.action.row
        if row < missing.in_hand or missing.age(row) >= LATEST:
            return False
        if not part.is_check:
            in_use = row > work.last_edit and missing.age(row) < JUST_NOW and not run.failing
            return in_use and not sight.holds(part.family)
        if sight.has_summary:
            return not all(map(sight.holds, part.settings))
        return part.purpose != "format" and not sight.holds(part.family)

    if missed := [each for each in latest.values() if is_missed(*each)]:
        others = (each for each in latest.values() if not sight.holds(each[1].family))
        texts = dict.fromkeys(" ".join(part.words) for _, part in (*missed, *others))
        text = "; ".join(one_line(each, 70 if place else 180) for place, each in enumerate(islice(texts, 4)))
        run = missed[0][0]
        failing = run.failing and run.action.row > work.last_edit
        note = "in use" + (", and failing" if len(texts) == 1 else "; the first is failing") * failing
        yield Loss("command", text, run.action.row, "work", 10 if failing else 6, note)


def _findings(missing: Missing) -> Iterator[Loss]:
    """What the agent concluded in the turn under way. What it was about to do matters only with no summary."""
    work, sight = missing.work, missing.sight
    committed = work.commits[0].action.row if work.commits else -1
    opening = min((step.row for step in missing.steps_in_hand(RECENT) if step.said), default=0)
    for place, step in enumerate([step for step in missing.steps_in_hand(RECENT) if step.said][:12]):
        # The words that open a turn only say the order again.
        last_words = not place and not sight.has_summary and step.row > opening
        text = gist(step.said, 60, 30) if last_words else finding(step.said)
        least = 10 if step.row < work.last_edit else 4  # a passing remark is spent once an edit has followed
        if (
            (last_words or step.row > committed)
            and len(prose.terms(text)) > least
            and not (sight.covers(text) or missing.restates(text))
        ):
            weight, note = (40, "its last words") if last_words else (8 * missing.fresh(step.row), "a finding")
            yield Loss("progress", text, step.row, "work", weight / max(place, 1) ** 0.5, note)
    if (step := last_thought(work, missing.in_hand)) and step.row > work.last_edit:
        text = finding(step.thought)
        if len(prose.terms(text)) > 8 and not sight.covers(text):
            yield Loss("progress", text, step.row, "work", 7, "from its reasoning")


def _replies(missing: Missing) -> Iterator[Loss]:
    """What its last replies say is still to do or still wrong. With no summary, the gist of the very last."""
    replies = islice((order.reply for order in reversed(missing.orders.told) if order.reply is not None), 3)
    for place, reply in enumerate(replies):
        words = spoken(missing.work.log, reply)
        if missing.age(reply) >= RECENT:
            return
        if not (place or missing.sight.has_summary) and len(prose.terms(words)) > 8:
            yield Loss("progress", digest(to_the_point(words), 120), reply, "work", 20, "its last reply")
        elif left := [each for each in _unsaid(missing.sight, words) if remarks.leaves_open(each)]:
            yield Loss("progress", digest("\n".join(left), 80), reply, "work", 9 - place, "left open")


def _unused_results(missing: Missing) -> Iterator[Action]:
    """Those that came in after the agent's last words and its last edit."""
    for step in missing.steps_in_hand(3):
        if step.row <= missing.work.last_edit:
            return
        yield from (action for action in reversed(step.actions) if action.outcome == "ok")
        if step.said:
            return


def _results(missing: Missing) -> Iterator[Loss]:
    """What it had just fetched. A subagent's answer is told by its findings, and any other by the names in it."""
    work, sight = missing.work, missing.sight
    for action in _unused_results(missing):
        verb, output = action.intent.verb, shell.printed(result_of(work.log, action))
        if action.result is None or verb not in ("run", "fetch", "delegate") or estimate(output) < _LONG_RESULT:
            continue
        files = (split_path(text)[1] for kind, text in facts_in(output) if kind == "path")
        about = list(dict.fromkeys([*work.names_shown(action, 6), *islice(files, 6)]))
        unseen = [name for name in about if not sight.holds(name)]
        if len(unseen) > max(2, len(about) // 3):
            text = _with(one_line(work.rooted(action.intent.target), 80), unseen)
            yield Loss("result", text, action.result, "work", 10, "not yet used")


def _reading(missing: Missing) -> Iterator[Loss]:
    work, sight = missing.work, missing.sight
    for path, touch in takewhile(lambda pair: missing.is_open(pair[1]), work.read.items()):
        if (
            path not in missing.named
            and not (sight.has_summary and path in work.changed)
            and not sight.holds_path(path, touch.row)
        ):
            text = _with(path, missing.unseen(work.outline(touch, not sight.has_summary), 8))
            yield Loss("read", text, touch.row, "work", 6.5 * missing.fresh(touch.row), f"read{_times(touch)}")


def _familiar(missing: Missing) -> Iterator[Loss]:
    """With no summary, the other files of this turn: those that it keeps coming back to, and the rest in one line."""
    work, sight = missing.work, missing.sight
    in_hand = takewhile(lambda touch: touch.row >= missing.in_hand and not sight.has_summary, work.read.values())
    unseen = [
        touch
        for touch in in_hand
        if not (work.is_scratch(touch.text) or touch.text in missing.named or sight.holds_path(touch.text, touch.row))
    ]
    unseen.sort(key=lambda touch: -sum(missing.fresh(action.row) ** 2 for action in touch.actions))
    often = [touch for touch in unseen[:2] if len(touch.actions) > 2]
    for touch in often:
        text = _with(touch.text, missing.unseen(work.outline(touch, True), 8))
        yield Loss("read", text, touch.row, "work", 5, f"read{_times(touch)}")
    if len(rest := [touch for touch in unseen[:12] if touch not in often]) > 2:
        text = ", ".join(work.label(touch.text) for touch in rest)
        yield Loss("path", text, rest[0].row, "work", 3, "also read in this turn")


def missing_work(missing: Missing) -> Iterator[Loss]:
    sorts = (
        (_todos, 12),
        (_ticket, 1),
        (_failure, 2),
        (_misuses, 1),
        (_changes, 30),
        (_findings, 3),
        (_replies, 2),
        (_commands, 1),
        (_results, 1),
        (_reading, 2 if missing.sight.has_summary else 3),
        (_familiar, 3),
    )
    for sort, most in sorts:
        for loss in weightiest(sort(missing), most):
            missing.named.add(loss.text.partition(": ")[0])
            yield loss
