"""The last steps as a checkpoint tells them: the newest in full, and of earlier ones what still matters."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ..model.action import Action, FileChange
from ..model.quoting import inline
from ..model.text import normal, one_line, plural
from ..model.tokens import estimate
from . import prose, remarks, shell, symbols
from .digest import digest
from .facts import facts_in
from .runs import result_of
from .ticket import Ticket
from .wording import fitting, gist, plain, span, to_the_point
from .work import Step, Work, split_path
from .working_set import ending

_PAST = {"edit": "edited", "write": "wrote", "fetch": "looked up", "delegate": "delegated", "ask": "asked"}
_UNFINISHED = {"ok": "", "failed": " (it failed)", "pending": " (no result logged)"}
_UNCONFIRMED = " (no result logged; look at the file before you repeat it)"
_CONCLUDES = re.compile(
    remarks.FINDS.pattern
    + r"|\b(?:fix (?:is|was)|pass(?:es|ed|ing)?|green|done|completed?|fixed|committed|landed|confirm\w+"
    r"|remain\w*|in place|works)\b"
    r"|通过|完成|已经|修复|还剩",
    re.IGNORECASE,
)
_IN_FULL = 12
"""Lines that give every step. Before them only what the agent concluded is given."""
_JUST_NOW = 5
"""The steps within which the last edit and the last result of each kind are given at length."""
_HINT = 24
"""Tokens of each of the other edits among those steps."""
MOST_STEPS = 150
ANALYSIS = 60
"""Tokens from which words in the middle of a turn are a finding or a plan, and not a remark on the next call."""


class Event(NamedTuple):
    """One thing that the agent said or did."""

    row: int
    verb: str
    text: str
    alone: bool = False
    """Whether it needs a line of its own."""
    command: str = ""
    lasting: str = ""
    """What is still worth saying of it when it is no longer among the last."""


def _stated(text: str) -> list[str]:
    """Its sentences, without those that only announce the next step."""
    return [each for each in prose.sentences(plain(text[:3000])) if not remarks.is_filler(each) and estimate(each) > 2]


def _from_first(sign: re.Pattern[str], text: str, tokens: int) -> str:
    stated = _stated(text) if sign.search(text[:3000]) else []
    first = next((place for place, each in enumerate(stated) if sign.search(each)), None)
    return "" if first is None else gist(" ".join(stated[first:]), tokens)


def finding(text: str) -> str:
    """What the agent found out or decided. Empty if it says no such thing."""
    return _from_first(remarks.FINDS, text, 70)


def _excerpt(text: str, tokens: int) -> str:
    """With little room, only its start."""
    return span(normal(prose.ends(text, tokens)) if tokens > _HINT else one_line(text, 4 * tokens))


def _got(work: Work, action: Action, result: str, tokens: int) -> str:
    """A short result whole. Of a long one, a few lines would say less than the names that it was about."""
    if estimate(result) <= tokens:
        return span(normal(result))
    names = fitting(work.names_shown(action, 8), tokens) if tokens >= ANALYSIS // 2 else []
    return f"{plural(result.count(chr(10)) + 1, 'line')} about {span(', '.join(names))}" if names else ""


def _change(changes: list[FileChange], tokens: int) -> str:
    if (added := "\n".join(map(symbols.added, changes))).strip() and changes[0].path.endswith(symbols.PROSE_FILES):
        return f", putting in {span(digest(added, tokens))}"
    if any(not change.before for change in changes) and estimate(added) > 4 * tokens:
        return ""  # of a whole file, the names in the working set say more than a few lines
    removed = "\n".join(symbols.added(FileChange(each.path, each.after, each.before)) for each in changes)
    if estimate(removed) > 3 * estimate(added):
        return f", taking out {_excerpt(removed, max(tokens // 2, min(tokens, _HINT)))}"
    return f", putting in {_excerpt(added, tokens)}" if added.strip() else ""


def _edits(work: Work, action: Action, detail: int) -> Iterator[Event]:
    intent, row, note = action.intent, action.row, _UNFINISHED[action.outcome]
    for path in reversed(intent.paths):
        name, short = inline(work.label(work.short(path))), work.short(path)
        changes = [change for change in intent.changes if change.path == path and detail]
        text = name + _change(changes, detail)
        if action.outcome == "pending":
            names = list(dict.fromkeys(symbols.defined(changes)))
            text += f", which defines {inline(', '.join(names))}" if len(names) > 1 else ""
            yield Event(row, "sent a change to", text + _UNCONFIRMED, True)
        elif not note:
            yield Event(row, _PAST[intent.verb], text, text != name)
            detail = 0
        elif not (short in work.changed and work.changed[short].row > row):
            yield Event(row, f"tried to {intent.verb}", name + note)


def _events_of(work: Work, action: Action, detail: int) -> Iterator[Event]:
    """`detail` is the tokens to give of what it wrote or got back."""
    intent, row, note = action.intent, action.row, _UNFINISHED[action.outcome]
    wanted = intent.verb == "delegate" or (detail and intent.verb not in ("edit", "write"))
    result = shell.printed(result_of(work.log, action)) if wanted and not note else ""
    if run := work.calls.get((row, action.call_id)):
        long = result and not (run.failing or run.is_check or run.shows or run.verdict or run.commit)
        got = _got(work, action, result, detail) if long else ""
        text = f"{inline(run.text, 300 if detail else 160)}: {f'ok, {got}' if got else ending(run, detail)}"
        yield Event(row, "ran", text, True, run.text, text if detail and (run.shows or run.failing) else "")
    elif intent.verb in ("edit", "write"):
        yield from _edits(work, action, detail)
    elif intent.verb in ("read", "search", "run"):
        sought = work.looks.get((row, action.call_id)) or [work.rooted(intent.target)]
        names = [inline(each, 80) + note for each in sought[:4] if each.strip()]
        if names and result and (got := _got(work, action, work.rooted(result), detail // 2)):
            yield Event(row, "looked at", f"{', '.join(names)}, and got {got}", True)
        elif not (intent.verb == "read" and all(work.short(path) in work.changed for path in intent.paths)):
            yield from (Event(row, "looked at", name) for name in reversed(names))
    elif intent.verb == "delegate":
        task = span(gist(intent.target, 30)) + note
        if estimate(result) > 50:
            result = to_the_point(result)
            long, short = span(digest(result, 60 + 2 * detail)), span(gist(" ".join(_stated(result)), 45))
            files = Counter(split_path(text)[1] for kind, text in facts_in(result) if kind == "path")
            others = [name for name, _ in files.most_common(8) if name not in long]
            long += f", also naming {span(', '.join(others))}" if others else ""
            yield Event(row, "delegated", f"{task}; answer: {long}", True, lasting=f"{task}; answer: {short}")
        else:
            yield Event(row, "delegated", task, True)
    elif action.result is not None and work.log.session.voice(action.result) == "user":
        return  # the question and its answer are among the orders
    elif len(intent.target) > 12 and not work.changes_todos(action):  # a bare id says nothing
        verb = _PAST.get(intent.verb) or f"called {inline(action.tool, 60)} with"
        got = f": ok, {_excerpt(result, detail)}" if estimate(result) > 30 else ""
        yield Event(row, verb, inline(intent.target, 80) + note + got, bool(got))


def _events(work: Work, steps: list[Step], quoted: Step | None, ticket: Ticket | None, room: int) -> Iterator[Event]:
    """Newest first. A command that was run again is given once."""
    commands: set[str] = set()
    families: set[str] = set()
    detailed: set[str] = set()
    acting = analyses = 0
    committed = work.commits[0].action.row if work.commits else -1
    for step in steps:
        earlier_task = ticket is not None and step.row < ticket.run.action.row
        for action in reversed(step.actions):
            acting += 1
            kind, run = action.intent.verb.replace("write", "edit"), work.calls.get((action.row, action.call_id))
            reach = 2 * _JUST_NOW if kind in ("edit", "delegate") else _JUST_NOW
            detail = min(room // (8 + 2 * len(detailed)), 100 if kind == "edit" else 220)
            if run and run.failing and run.family not in families:
                kind, reach, detail = "failure", 3 * _JUST_NOW, min(room // 4, 220)
            elif run and run.shows and ticket:
                reach = 0
            elif run and run.shows:
                kind, reach, detail = "record", MOST_STEPS, min(room // 5, 200)
            elif kind in ("read", "search") and action.row < work.last_edit:
                reach = 0
            families |= {run.family} if run else set()
            fresh = kind not in detailed and acting <= reach
            hint = _HINT * (kind == "edit" and acting <= _JUST_NOW and room > 10 * _HINT)
            for event in _events_of(work, action, detail if fresh else hint):
                if event.command not in commands:
                    yield event
                commands |= {event.command} - {""}
                detailed |= {kind} if fresh and event.alone else set()
        if step.said and step is not quoted:
            # Of work that is committed, the commit tells enough.
            if step.row < committed and not remarks.finds(step.said[:3000]):
                continue
            if estimate(step.said) >= ANALYSIS * (1 + analyses) and not earlier_task:
                analyses += 1
                tokens = max(50, room // (4 * analyses))
                text = span(digest(to_the_point(step.said), tokens, 2))
                yield Event(step.row, "said", text, True, lasting=text)
            elif (found := _from_first(_CONCLUDES, step.said, 45)) or (acting <= _JUST_NOW and estimate(step.said) > 8):
                lasting = span(found) if estimate(found) > 6 else ""
                yield Event(step.row, "said", span(gist(step.said, ANALYSIS)), True, lasting=lasting)


def _trail(events: Iterator[Event], room: float) -> Iterator[Event]:
    """It has no gap, so that no guess stands without what became of it. Like calls in a row share a line."""
    full_until = room * 0.5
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
        if room < estimate(event.text) + 4 and event.verb == "said" and room > ANALYSIS:
            event = event._replace(text=span(gist(event.text, int(room) // 2, int(room) // 4)))
        if (room := room - estimate(event.text) - 4) < 0:
            return
        yield event


def trail(work: Work, steps: list[Step], quoted: Step | None, ticket: Ticket | None, room: int) -> list[Event]:
    """Newest first. The words of `quoted`, and the ticket, are given elsewhere."""
    return list(_trail(_events(work, steps, quoted, ticket, room), room))
