"""Where the work stands, as a checkpoint gives it: the state of the turn, what the agent found, and its last steps."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby, islice
from pathlib import PureWindowsPath

from ..model.action import Action
from ..model.quoting import inline
from ..model.tokens import estimate
from . import prose
from .orders import Orders, spoken
from .wording import fitting, gist, plain, said, size, span
from .work import Step, Work
from .working_set import ending

_PAST = {
    "read": "read",
    "edit": "edited",
    "write": "wrote",
    "run": "ran",
    "search": "searched for",
    "fetch": "looked up",
    "delegate": "delegated",
    "ask": "asked",
}
_ANNOUNCES = re.compile(
    r"(?:(?:now|next|first|good|great|ok|okay|perfect|then)\W+)*(?:let me|let[’']s|i[’']ll|i will|i need to|i[’']m \w+ing|now\b)"
    r"|\w+\W*$|(?:现在|接下来|首先|下面|然后)?(?:让我|我来|我先|我将|我需要)|接下来",
    re.IGNORECASE,
)
_CONCLUDES = re.compile(
    r"\b(?:because|cause|(?:problem|issue|bug|fix|reason) (?:is|was)|found|turns out|instead|so that|means|decided"
    r"|pass(?:es|ed)?|done|complete[d]?|fixed|committed|confirmed|remain\w*|still|pre-existing)\b"
    r"|原因|因为|根因|发现|问题在|问题是|决定|通过|完成|已经|修复|还剩|仍然",
    re.IGNORECASE,
)
_FINDING = 70
_MOST_STEPS = 40


def state(work: Work, orders: Orders) -> str:
    session = work.log.session
    if not orders.task:
        return ""
    first, last = orders.task[0], orders.task[-1]
    name = f"#{session.name(last.row)}"
    if last.reply is not None:
        return f"You answered the last order ({name}) and ended your turn; only what that reply leaves open remains."
    if session.turn.state == "interrupted" and session.turn.row > last.row:
        return f"Your work on {name} was interrupted, and no order has come since."
    name += f" (which follows on from #{session.name(first.row)})" if first is not last else ""
    if not work.steps or work.steps[0].row < last.row:
        return f"The order in hand is {name}. You have not yet acted on it."
    return f"The order in hand is {name}. You are partway through it."


def findings(work: Work, steps: list[Step]) -> Iterator[tuple[int, str]]:
    """What the agent concluded on its way, without what it only announced. The weightiest come first."""
    found: list[tuple[float, int, str]] = []
    for place, step in enumerate(islice((step for step in steps if step.said), 60)):
        stated = [each for each in prose.sentences(plain(step.said[:1500])) if not _ANNOUNCES.match(each)]
        if (tokens := estimate(text := " ".join(stated))) > 5 and (marks := len(_CONCLUDES.findall(text))):
            found.append((min(tokens, _FINDING) ** 0.5 * min(marks, 3) / (place + 8), step.row, text))
    return ((row, gist(text, _FINDING)) for _, row, text in sorted(found, reverse=True))


class _Trail:
    """The last steps, one line each."""

    def __init__(self, work: Work, listed: Collection[str]) -> None:
        self.work = work
        names = Counter(PureWindowsPath(path).name for path in listed)
        self._names = {path: name for path in listed if names[name := PureWindowsPath(path).name] == 1}

    def _object(self, action: Action) -> str:
        intent, work = action.intent, self.work
        if intent.verb in ("read", "edit", "write") and intent.paths:
            return ", ".join(inline(self._names.get(path, path)) for path in map(work.short, intent.paths[:4]))
        if run := work.calls.get((action.row, action.call_id)):
            return f"{inline(run.text, 110)}: {ending(work, run)}"
        target = inline(work.rooted(intent.target), 110)
        if intent.verb == "delegate" and action.result is not None and action.outcome == "ok":
            answer = spoken(work.log, action.result)
            return f"{target}, which answered {span(gist(answer, 50))}" if estimate(answer) > 50 else target
        return target

    def _verb(self, action: Action) -> str:
        if (action.row, action.call_id) in self.work.calls:
            return "ran"
        verb = _PAST.get(action.intent.verb) or f"called {inline(action.tool, 60)} with"
        verb = "ran" if verb == "read" and not action.intent.paths else verb
        return {"ok": verb, "failed": f"{verb} (it failed)", "pending": f"{verb} (no result logged)"}[action.outcome]

    def lines(self, steps: list[Step], quoted: Collection[int]) -> Iterator[tuple[int, str]]:
        """Newest first. Calls of one kind in a row share a line."""
        events: list[tuple[int, str, str]] = []
        for step in steps[:_MOST_STEPS]:
            shown = (action for action in reversed(step.actions) if action.intent.target.strip())
            events += [(step.row, self._verb(action), self._object(action)) for action in shown if _telling(action)]
            if step.said and step.row not in quoted:
                events.append((step.row, "said", span(gist(step.said, 45, 20))))
        for (verb, _), run in groupby(events, lambda event: (event[1], event[1] in ("ran", "said") and event)):
            group = list(run)[:6]
            objects = dict.fromkeys(text for _, _, text in reversed(group))
            yield group[-1][0], f"{verb} {', '.join(objects)}"


def _telling(action: Action) -> bool:
    """A call of an unknown tool with only an id for its argument says nothing."""
    return action.intent.verb != "other" or len(action.intent.target) > 12


def progress(work: Work, orders: Orders, kept: Collection[int], listed: Collection[str], room: int) -> list[str]:
    """`listed` are the paths that the working set gives in full."""
    name = work.log.session.name
    last = orders.told[-1] if orders.task else None
    replies = {order.reply for order in orders.told[-50:] if order is not last}
    steps = [step for step in work.steps if step.row not in kept]
    lines = list(filter(None, [state(work, orders)]))
    room -= size(lines)
    ended = last is not None and last.reply is not None
    latest = next((step for step in steps if step.said), None)
    closing: list[str] = []
    if latest and latest.row not in replies and room > 60:
        text = prose.ends(latest.said, int(room * (0.7 if ended else 0.4)))
        title = "Your reply" if last and latest.row == last.reply else "Your last words"
        closing = [f"{title}, at #{name(latest.row)}:{said(text, seq=name(latest.row), by='you')}"]
        room -= size(closing)
    quoted = {row for row in (*replies, latest.row if closing and latest else None) if row is not None}
    trail = list(_Trail(work, listed).lines(steps, quoted))
    begun = bool(last and steps and steps[0].row > last.row)
    worded = [f"- #{name(row)} {text}" for row, text in trail]
    shown = fitting(worded, room * (0.6 if begun else 0.35))
    before = trail[len(shown) - 1][0] if shown else work.log.session.last_row
    since = orders.task[0].row if orders.task else -1
    earlier = [step for step in steps if since < step.row < before and step.row not in quoted]
    found = {f"- #{name(row)} {span(text)}": row for row, text in islice(findings(work, earlier), 8)}
    noted = sorted(fitting(found, room - size(shown) - 12), key=found.__getitem__)
    if not noted and begun:
        shown = fitting(worded, room - 6)
    lines += ["Earlier in this task you noted:", *noted] if noted else []
    if not closing or not latest:
        return lines + (["Your last steps, oldest first:", *reversed(shown)] if shown else [])
    after = sum(row >= latest.row for row, _ in trail[: len(shown)])
    lines += ["Your last steps, oldest first:", *reversed(shown[after:])] if shown[after:] else []
    return lines + closing + (["After that you:", *reversed(shown[:after])] if after else [])
