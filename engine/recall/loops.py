"""Telling from its newest actions whether an agent is going round in circles."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from ..model.action import Action
from ..reading.actions import newest_actions
from ..reading.log import Log
from . import shell

_FAILURES = 4
_IDLE_REPEATS = 8
"""Of a read or a search that succeeds, and gives the same again."""
_MOST_KINDS = 3
"""Different calls that one circle can hold."""
_MOST_ACTIONS = 16
_COMPARED = 240
_LIKE_CALL, _LIKE_ERROR = 0.6, 0.8
_LOOKING = ("read", "search")
_NUMBER = re.compile(r"\d+")
_WAITS = re.compile(r"(?i)\b(?:sleep|wait)\b[ (]+-?[\w$]")
_NOT_YET = re.compile(r"(?i)\b(?:pending|in.progress|queued|still running|not ready)\b")


class Loop(NamedTuple):
    """A call that keeps coming back."""

    first: Action
    last: Action
    times: int
    """Among the actions that were read; there may have been more before them."""
    error: str


def _alike(one: str, other: str, least: float) -> bool:
    one, other = (_NUMBER.sub("0", text[:_COMPARED]) for text in (one, other))
    return one == other or SequenceMatcher(None, one, other, autojunk=False).ratio() >= least


@dataclass(eq=False)
class _Attempt:
    log: Log
    action: Action
    result: int

    @cached_property
    def call(self) -> str:
        calls = self.log.message(self.action.row).calls
        return next(call.text for call in calls if call.call_id == self.action.call_id)

    @cached_property
    def output(self) -> str:
        return shell.printed(self.log.message(self.result).text)

    @cached_property
    def _error_line(self) -> str:
        failed = self.action.outcome == "failed"
        return next(shell.error_lines(self.output, failed), "") if failed or self._runs_a_program else ""

    @property
    def _runs_a_program(self) -> bool:
        intent = self.action.intent
        return intent.verb == "run" and not all(command.looks for command in shell.commands(intent.target))

    @property
    def failing(self) -> bool:
        """A pipe can hide the exit status, so a program's output counts too."""
        return self.action.outcome == "failed" or bool(self._error_line)

    @property
    def error(self) -> str:
        return self._error_line or self.output[-_COMPARED:].strip()

    @property
    def looks(self) -> bool:
        """A command that the host flags, and that has not failed, is a search without a match."""
        found_nothing = self.action.outcome == "ok" and self.log.message(self.result).failed
        return self.action.intent.verb in _LOOKING or found_nothing

    @property
    def _is_mute_search(self) -> bool:
        """Its failure names no error, so it says nothing of how like the last one it is."""
        intent = self.action.intent
        greps = intent.verb == "run" and any(command.pattern for command in shell.commands(intent.target))
        return (greps or intent.verb == "search") and not self._error_line

    @property
    def polls(self) -> bool:
        intent = self.action.intent
        if intent.awaits or re.search(r"(?i)wait|sleep|poll", self.action.tool):
            return True
        asks_after = intent.verb in ("run", "other", "fetch") and not self._error_line
        waits = intent.verb == "run" and _WAITS.search(intent.target)
        return bool(waits or (asks_after and _NOT_YET.search(self.output[-_COMPARED * 8 :])))

    def repeats(self, other: "_Attempt") -> bool:
        """A failure may vary a little. Anything else is a repeat only if neither call nor result differs."""
        if (self.action.tool, self.failing) != (other.action.tool, other.failing):
            return False
        if not self.failing:
            return self.call == other.call and self.output == other.output
        asked = [each.action.intent.target or each.call for each in (self, other)]
        if self._is_mute_search:
            return self.call == other.call
        return _alike(self.error, other.error, _LIKE_ERROR) and _alike(asked[0], asked[1], _LIKE_CALL)


def _circle(attempts: list[_Attempt]) -> list[list[_Attempt]]:
    """The newest attempts, with repeats together, back to the last that may have changed anything."""
    kinds: list[list[_Attempt]] = []
    for at, attempt in enumerate(attempts):
        if attempt.polls:
            break
        if kind := next((kind for kind in kinds if attempt.repeats(kind[-1])), None):
            kind.append(attempt)
            continue
        harmless = attempt.failing or attempt.looks
        if len(kinds) == _MOST_KINDS or not (harmless or any(map(attempt.repeats, attempts[at + 1 :]))):
            break
        kinds.append([attempt])
    return kinds


def loop_at(log: Log, row: int) -> Loop | None:
    """The loop that the agent was in just after a row. An order ends one, and so does a new change."""
    session = log.session
    order = next(session.on_branch(session.orders, row), -1)
    actions = islice(takewhile(lambda action: action.row > order, newest_actions(log, row)), _MOST_ACTIONS)
    attempts = [
        _Attempt(log, action, action.result)
        for action in actions
        if action.result is not None and action.result <= row and action.outcome != "pending"
    ]
    for kind in _circle(attempts):
        newest = kind[0]
        # Calls that were made side by side are one try.
        times = len({session.steps.count(each.action.row) or -each.action.row for each in kind})
        idle = newest.looks and times >= _IDLE_REPEATS
        if idle or (newest.failing and times >= _FAILURES):
            return Loop(kind[-1].action, newest.action, times, newest.error if newest.failing else "")
    return None
