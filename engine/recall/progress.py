"""Where the work stands, as a checkpoint gives it: the state of the turn, and the steps since the last reply."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby, takewhile
from typing import NamedTuple

from ..model.action import Action
from ..model.quoting import inline
from ..model.tokens import estimate
from . import prose, shell, symbols
from .facts import facts_in
from .orders import Orders, spoken
from .runs import result_of
from .wording import gist, plain, said, size, span
from .work import Step, Work, split_path
from .working_set import ending

_PAST = {"edit": "edited", "write": "wrote", "fetch": "looked up", "delegate": "delegated", "ask": "asked"}
_UNFINISHED = {"ok": "", "failed": " (it failed)", "pending": " (no result logged)"}
_CONCLUDES = re.compile(
    r"\b(?:because|cause|(?:problem|issue|bug|fix|reason) (?:is|was)|found|turns out|decided|there it is|pre-existing"
    r"|pass(?:es|ed|ing)?|green|done|completed?|fixed|committed|landed|confirm\w+|remain\w*|in place|works)\b"
    r"|原因|因为|根因|发现|问题在|问题是|决定|通过|完成|已经|修复|还剩",
    re.IGNORECASE,
)
_IN_FULL = 12
"""Lines that give every step. Before them only what the agent concluded is given."""
_JUST_NOW = 5
"""The steps within which the last edit and the last result of each kind are given at length."""
_MOST_STEPS = 150


class Progress(NamedTuple):
    """The section's lines, and the commands that they tell of."""

    lines: list[str]
    commands: set[str]


class _Event(NamedTuple):
    row: int
    verb: str
    text: str
    alone: bool = False
    """Whether it needs a line of its own."""
    command: str = ""
    lasting: str = ""
    """What is still worth saying of it when it is no longer among the last."""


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
    if first is not last:
        link = "together with the orders from" if first in orders.unanswered else "which follows on from"
        name += f", {link} #{session.name(first.row)}"
    begun = work.steps and work.steps[0].row > last.row
    return f"The order in hand is {name}. You {'are partway through it' if begun else 'have not yet acted on it'}."


def _stated(text: str) -> list[str]:
    """Its sentences, without those that only announce the next step."""
    return [each for each in prose.sentences(plain(text[:3000])) if not prose.announces(each) and estimate(each) > 2]


def conclusion(text: str) -> str:
    """What the agent found or finished. Empty if it says no such thing."""
    stated = _stated(text) if _CONCLUDES.search(text[:3000]) else []
    first = next((place for place, each in enumerate(stated) if _CONCLUDES.search(each)), None)
    return "" if first is None else gist(" ".join(stated[first:]), 45)


def _excerpt(text: str, tokens: int) -> str:
    return span(prose.normal(prose.ends(text, tokens)))


def _edits(work: Work, action: Action, detail: int) -> Iterator[_Event]:
    intent, row, note = action.intent, action.row, _UNFINISHED[action.outcome]
    for path in reversed(intent.paths):
        name, short = inline(work.label(work.short(path))), work.short(path)
        if note and not (short in work.changed and work.changed[short].row > row):
            yield _Event(row, f"tried to {intent.verb}", name + note)
        elif not note:
            added = "\n".join(symbols.added(change) for change in intent.changes if change.path == path and detail)
            text = f"{name}, putting in {_excerpt(added, detail)}" if added.strip() else name
            yield _Event(row, _PAST[intent.verb], text, text != name)
            detail = 0


def _events_of(work: Work, action: Action, detail: int) -> Iterator[_Event]:
    """`detail` is the tokens to give of what it wrote or got back."""
    intent, row, note = action.intent, action.row, _UNFINISHED[action.outcome]
    wanted = intent.verb == "delegate" or (detail and intent.verb not in ("read", "edit", "write"))
    result = shell.printed(result_of(work.log, action)) if wanted and not note else ""
    if run := work.calls.get((row, action.call_id)):
        yield _Event(row, "ran", f"{inline(run.text, 160)}: {ending(run, detail)}", True, run.text)
    elif intent.verb in ("edit", "write"):
        yield from _edits(work, action, detail)
    elif intent.verb in ("read", "search", "run"):
        sought = work.looks.get((row, action.call_id)) or [work.rooted(intent.target)]
        names = [inline(each, 80) + note for each in sought[:4] if each.strip()]
        if names and result:
            yield _Event(row, "looked at", f"{', '.join(names)}, and got {_excerpt(work.rooted(result), detail)}", True)
        elif not (intent.verb == "read" and all(work.short(path) in work.changed for path in intent.paths)):
            yield from (_Event(row, "looked at", name) for name in reversed(names))
    elif intent.verb == "delegate":
        task = span(gist(intent.target, 30)) + note
        if estimate(result) > 50:
            long, short = span(gist(result, 40 + detail, 20 + detail // 2)), span(gist(" ".join(_stated(result)), 35))
            files = Counter(split_path(text)[1] for kind, text in facts_in(result) if kind == "path")
            others = [name for name, _ in files.most_common(8) if name not in long]
            long += f", also naming {span(', '.join(others))}" if others else ""
            yield _Event(row, "delegated", f"{task}; answer: {long}", True, lasting=f"{task}; answer: {short}")
        else:
            yield _Event(row, "delegated", task, True)
    elif action.result is not None and work.log.session.voice(action.result) == "user":
        return  # the question and its answer are among the orders
    elif len(intent.target) > 12 and not work.changes_todos(action):  # a bare id says nothing
        verb = _PAST.get(intent.verb) or f"called {inline(action.tool, 60)} with"
        got = f", and got {_excerpt(result, detail)}" if estimate(result) > 30 else ""
        yield _Event(row, verb, inline(intent.target, 80) + note + got, bool(got))


def _events(work: Work, steps: list[Step], quoted: Step | None, room: int) -> Iterator[_Event]:
    """Newest first. A command that was run again is given once."""
    commands: set[str] = set()
    detailed: set[str] = set()
    acting = 0
    for step in steps:
        for action in reversed(step.actions):
            acting += 1
            kind = "edit" if action.intent.verb == "write" else action.intent.verb
            fresh = kind not in detailed and acting <= (_JUST_NOW if kind != "edit" else 2 * _JUST_NOW)
            for event in _events_of(work, action, min(room // (6 + 2 * len(detailed)), 220) * fresh):
                if event.command not in commands:
                    yield event
                commands |= {event.command} - {""}
                detailed |= {kind} if fresh and event.alone else set()
        if step.said and step is not quoted:
            found = conclusion(step.said)
            if found or estimate(step.said) > 8:
                text = gist(step.said, max(40, room // 10), max(20, room // 20))
                yield _Event(step.row, "said", span(text), True, lasting=found and span(found))


def _trail(events: Iterator[_Event], room: float) -> Iterator[_Event]:
    """It has no gap, so that no guess stands without what became of it. Like calls in a row share a line."""
    full_until = room * 0.3
    for place, (_, run) in enumerate(groupby(events, lambda event: event if event.alone else event.verb)):
        group = list(run)
        event = group[-1]
        if place < _IN_FULL and room > full_until:
            objects = list(dict.fromkeys(each.text for each in group))[:5]
            event = event._replace(text=", ".join(reversed(objects)))
        elif event.lasting:
            event = event._replace(text=event.lasting)
        else:
            continue
        if (room := room - estimate(event.text) - 4) < 0:
            return
        yield event


def progress(work: Work, orders: Orders, kept: Collection[int], room: int) -> Progress:
    name, last = work.log.session.name, orders.task[-1] if orders.task else None
    lines = [_state(work, orders)] if last else []
    replied = next((order.reply for order in reversed(orders.told) if order is not last and order.reply), -1)
    since = takewhile(lambda step: step.row > replied, work.steps[:_MOST_STEPS])
    steps = [step for step in since if step.row not in kept]
    latest = next((step for step in steps if step.said), None)
    if room <= 0 or not steps:
        return Progress(lines, set())
    ended = bool(last and latest and latest.row == last.reply)
    worded: list[tuple[int, int, str]] = []
    if latest:
        text = prose.ends(latest.said, int(room * (0.85 if ended else 0.4)))
        worded = [(latest.row, 0, f"#{name(latest.row)} {'you replied' if ended else 'said'}:{said(text, by='you')}")]
    room -= size([*lines, *(line for _, _, line in worded)]) + 10
    room = min(room, 150) if ended else room
    events = list(_trail(_events(work, steps, latest, room), room))
    worded += [(event.row, 1, f"#{name(event.row)} {event.verb} {event.text}") for event in reversed(events)]
    if worded:
        following = any(step.row in kept for step in work.steps[:1])
        lines.append(f"Your last steps{' before the messages that follow' * following}, oldest first:")
    lines += [line for _, _, line in sorted(worded, key=lambda each: each[:2])]
    return Progress(lines, {event.command for event in events if event.command})
