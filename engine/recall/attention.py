"""How an agent stands, and whether it needs its operator."""

import time
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from ..model.action import Action
from ..model.session import TurnState
from ..model.text import age, one_line, utf8
from ..reading.actions import newest_actions
from ..reading.log import Log

if TYPE_CHECKING:
    from .loops import Loop

Attention = Literal["waiting", "failed", "looping"]
Phase = Literal[TurnState, "looping"]
FRESH_SECONDS = 24 * 3600
"""A session whose log has been still for longer needs nobody."""
_DETAIL = 300


class Standing(Struct, frozen=True):
    """What an agent is doing, or why it is not."""

    phase: Phase = "finished"
    need: Attention | None = None
    """However long ago it arose; `attention` is what to show."""
    detail: str = ""
    """The error, the question, what is to be approved, or what is being repeated."""
    last_action: str = ""
    since: float = 0
    """When the phase began or, while it works, its last action did. In seconds since 1970."""
    row: int = -1
    """The row that `since` is the time of."""

    def attention(self, modified: float) -> Attention | None:
        """`modified` is when the log was last written."""
        return self.need if time.time() - modified < FRESH_SECONDS else None

    def __str__(self) -> str:
        """Such as "failed 5m ago: Insufficient balance"."""
        span = age(time.time() - self.since)
        lasting, ago = ("", "") if span == "now" else (f" for {span}", f" {span} ago")
        if self.phase == "working":
            return f"working; last action{ago}: {self.last_action}" if self.last_action else f"working{lasting}"
        if self.phase in ("waiting", "looping"):
            return f"{self.phase}{lasting}: {self.detail}"
        why = f": {self.detail}" if self.detail else ""
        return f"{self.phase}{ago}{why}" + f"; last action: {self.last_action}" * bool(self.last_action)


def _line(text: str, limit: int = _DETAIL) -> str:
    return utf8(one_line(text, limit)).decode()


def _named(log: Log, action: Action, limit: int = _DETAIL) -> str:
    verb, target = action.intent.verb, action.intent.target
    if verb in ("read", "edit", "write") and log.header.cwd:
        target = target.removeprefix(f"{log.header.cwd}/").removeprefix(f"{log.header.cwd}\\")
    return _line(f"{action.tool if verb == 'other' else verb} {target[: 8 * limit]}", limit)


def _awaited(log: Log, actions: list[Action]) -> str:
    pending = [action for action in reversed(actions) if action.result is None]
    if question := next((action for action in pending if action.intent.verb == "ask"), None):
        return _line(question.intent.target) or "an answer"
    return f"approval to {_named(log, pending[0])}" if pending else "an answer or approval"


def turn_of(log: Log, live: bool) -> TurnState:
    """A turn that is open in the log was cut off if its host has gone."""
    if live:
        return log.reader.turn_state(log.path, log.session)
    state = log.session.turn.state
    # A host that shows only by writing that it runs falls silent while it waits.
    unsure = state == "waiting" and not log.reader.shows_presence
    return "interrupted" if log.session.working and not unsure else state


def _loop(log: Log) -> "Loop | None":
    from .loops import loop_at  # slow to import, and needed only while an agent works

    return loop_at(log, log.session.last_row)


def standing_of(log: Log, live: bool) -> Standing:
    """It reads only the newest few actions."""
    session, detail = log.session, ""
    phase: Phase = turn_of(log, live)
    row, actions = session.turn.row, newest_actions(log, session.last_row)
    last = next(actions, None)
    if phase == "failed":
        detail = _line(log.message(row).text) or "no reason was logged"
    elif phase == "waiting":
        step = session.steps.count(last.row) if last else 0
        together = [last, *(each for each in actions if session.steps.count(each.row) == step)] if last else []
        detail, row = _awaited(log, together), max(row, last.row if last else -1)
    elif phase == "working" and (loop := _loop(log)):
        phase, row = "looping", loop.first.row
        how = f"keeps failing: {loop.error}" if loop.error else "is repeated to no effect"
        detail = _line(f"{_named(log, loop.last, 80)} {how}")
    elif phase == "working" and last:
        row = max(row, last.row)
    # A subagent's failure goes to its parent, and a fork that has done nothing yet has only its parent's troubles.
    others = (session.header.subagent and phase == "failed") or 0 <= session.turn.row < session.inherited
    need = phase if phase in ("waiting", "failed", "looping") and not others else None
    return Standing(phase, need, detail, _named(log, last) if last else "", time_at(log, row), row)


def time_at(log: Log, row: int) -> float:
    """In seconds since 1970. A row that has no time takes that of the last write."""
    return (row >= 0 and log.message(row).time) or log.modified
