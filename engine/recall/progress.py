"""Where the work stands, as a checkpoint gives it: the state of the turn, and the steps since the last reply."""

from collections.abc import Collection, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from ..model.quoting import inline
from ..model.session import Session
from ..model.table import Fate
from ..model.tokens import estimate
from . import prose, symbols
from .digest import digest
from .orders import Orders, spoken
from .steps import ANALYSIS, MOST_STEPS, trail
from .ticket import Ticket
from .wording import said, size, span, to_the_point
from .work import Step, Work

_THOUGHT_STEPS = 12
"""Reasoning that is older than this many steps has been acted on."""
_LONG_AGO = 10
"""After this many steps, a remark that came in the middle of a task is no longer what the agent is working on."""


class Progress(NamedTuple):
    """The section's lines, and the commands that they tell of."""

    lines: list[str]
    commands: set[str]


def _came_after(session: Session, row: int, order: int) -> bool:
    """What is typed during a turn may be logged before steps that had not seen it yet."""
    if row > order and session.fate[row] == session.fate[order] == Fate.VISIBLE:
        return session.position(row) > session.position(order)
    return row > order


def _state(work: Work, orders: Orders) -> str:
    session = work.log.session
    first, last = orders.set_by, orders.task[-1]
    name = f"#{session.name(last.row)}"
    if last.reply is not None and prose.asks(spoken(work.log, last.reply)):
        return f"You answered the last order ({name}) with a question, and were waiting for the reply."
    if last.reply is not None:
        return f"You answered the last order ({name}) and ended your turn; only what that reply leaves open remains."
    if session.turn.state == "interrupted" and session.turn.row > last.row:
        return f"Your work on {name} was interrupted, and no order has come since."
    begun = work.steps and _came_after(session, work.steps[0].row, last.row)
    if first is not last and first in orders.unanswered and not last.is_bare and last.form != "plan":
        earlier = f"those from #{session.name(first.row)} on"
        if work.steps and work.steps[0].row > first.row and not begun:
            return (
                f"The order in hand is {name}. It came after your last step, so you have not acted on it. "
                f"It may add to or replace {earlier}, which your last steps were for."
            )
        if (since := sum(step.row > last.row for step in work.steps)) >= _LONG_AGO:
            return (
                f"The orders in hand are {earlier}; a later one may add to or replace an earlier. You have taken "
                f"{since} steps or more since the last ({name}), which may well be done, but not yet replied."
            )
        name += f"; it may add to or replace {earlier}, which you had not answered"
    elif first is not last:
        name += f", which follows on from #{session.name(first.row)}"
    done = "worked on it but not yet replied" if begun else "not yet acted on it"
    return f"The order in hand is {name}. You have {done}."


def _standing(work: Work) -> Iterator[str]:
    """What holds whatever the last steps were."""
    name = work.log.session.name
    if work.planning is not None:
        yield (
            f"Plan mode was on at #{name(work.planning)} and no plan has been approved since: "
            "finish the plan and put it up for approval before you change the project."
        )
    if work.commits and work.uncommitted:
        more = f" and {len(work.uncommitted) - 6} more" * (len(work.uncommitted) > 6)
        files = ", ".join(inline(work.label(path)) for path in work.uncommitted[:6])
        yield f"Changed since your last commit (#{name(work.commits[0].action.row)}): {files}{more}."


def last_thought(work: Work, since: int) -> Step | None:
    """The reasoning behind the last steps, where it is more than a remark."""
    since = max([since, *(step.row for step in work.steps[_THOUGHT_STEPS : _THOUGHT_STEPS + 1])])
    recent = takewhile(lambda step: step.row > since, work.thoughts)
    return next((step for step in recent if estimate(to_the_point(step.thought)) >= ANALYSIS), None)


def _plan_written(work: Work, since: int, room: int) -> tuple[int, int, str] | None:
    """The outline of a document that the turn ended with, which its reply seldom repeats."""
    for path, touch in islice(work.changed.items(), 1):
        whole = next((change.after for change in touch.changes[:1] if not change.before), "")
        if touch.row > since and path.endswith(symbols.PROSE_FILES) and estimate(whole) > ANALYSIS < room:
            words = span(digest(whole, min(room, 250), 0))
            return touch.row, 1, f"#{work.log.session.name(touch.row)} wrote {inline(path)}: {words}"
    return None


def progress(work: Work, orders: Orders, kept: Collection[int], ticket: Ticket | None, room: int) -> Progress:
    name, last = work.log.session.name, orders.task[-1] if orders.task else None
    lines = [_state(work, orders)] if last else []
    lines += _standing(work) if room > 0 or work.planning is not None else ()
    replied = next((order.reply for order in reversed(orders.told) if order is not last and order.reply), -1)
    since = takewhile(lambda step: step.row > replied, work.steps[:MOST_STEPS])
    steps = [step for step in since if step.row not in kept]
    latest = next((step for step in steps if step.said), None)
    if room <= 0 or not steps:
        return Progress(lines, set())
    ended = bool(last and latest and latest.row == last.reply)
    worded: list[tuple[int, int, str]] = []
    if latest:
        text = prose.ends(latest.said, int(room * (0.7 if ended else 0.35)))
        worded = [(latest.row, 0, f"#{name(latest.row)} {'you replied' if ended else 'said'}:{said(text, by='you')}")]
    if not ended and (thinking := last_thought(work, replied)) and thinking.row not in kept:
        text = digest(to_the_point(thinking.thought), room // 3, 4)
        worded.append((thinking.row, -1, f"#{name(thinking.row)} thought {span(text)}"))
    room -= size([*lines, *(line for _, _, line in worded)]) + 10
    if ended and (plan := _plan_written(work, replied, room - 80)):
        worded.append(plan)
        steps = [step for step in steps if step.row > plan[0]]
    room = min(room, 80) if ended else room
    events = trail(work, steps, latest, ticket, room)
    worded += [(event.row, 1, f"#{name(event.row)} {event.verb} {event.text}") for event in reversed(events)]
    if worded:
        following = any(step.row in kept for step in work.steps[:1])
        lines.append(f"Your last steps{' before the messages that follow' * following}, oldest first:")
    lines += [line for _, _, line in sorted(worded, key=lambda each: each[:2])]
    return Progress(lines, {event.command for event in events if event.command})
