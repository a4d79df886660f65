"""The text that stands in for a replaced span."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from ..model.config import Config
from ..model.table import Fate
from ..model.text import plural
from ..model.tokens import estimate
from ..reading.actions import open_todos
from ..reading.log import Log

_RECENT_REQUESTS = 300
_OPENING = (
    "The earlier messages have left your context. This checkpoint was put together from the session log, "
    "and is not a new request. Carry on with the work from where it stands."
)


class Ingredients(NamedTuple):
    log: Log
    config: Config
    window_id: str
    span: list[int]
    kept: list[int]
    """What stays in sight after the span."""
    memory: list[str]
    """The finished sections for pins, notes and the notebook."""
    window: int
    room: int
    """The most tokens that the checkpoint should take, memory and body included."""
    tool_names: Mapping[str, str] | None
    """None where the model has no recall tools."""


def task_row(log: Log) -> int | None:
    """A forked subagent starts with its parent's history; its own task is the first request after that."""
    session = log.session
    at = bisect_left(session.orders, session.inherited if session.header.subagent else 0)
    return next((row for row in session.orders[at:] if session.fate[row] != Fate.ABANDONED), None)


def _quoted(log: Log, row: int, limit: int) -> str:
    text, name = log.message(row).text, log.session.name(row)
    if limit and len(text) > limit:
        text = f"{text[:limit]}… [cut; the rest is at seq {name}]"
    return f'<request seq="{name}">\n{text}\n</request>'


def _requests(given: Ingredients) -> str:
    """The first, and as many of the latest as fit. One that repeats, like "continue", is given once."""
    log, session, limit = given.log, given.log.session, 2000
    first, kept = task_row(log), set(given.kept)
    if first is None:
        return ""
    chosen = {first: _quoted(log, first, 0 if session.header.subagent else limit)}
    seen, room = {log.message(first).text}, min(4000, given.room // 4)
    later = [row for row in session.orders if row > first and row not in kept and session.fate[row] != Fate.ABANDONED]
    left_out = later[:-_RECENT_REQUESTS]
    for row in reversed(later[-_RECENT_REQUESTS:]):
        if room < 0 < len(chosen) - 1:
            left_out.append(row)
        elif (text := log.message(row).text) not in seen:
            seen.add(text)
            quoted = _quoted(log, row, limit)
            room -= estimate(quoted)
            if room >= 0 or len(chosen) == 1:
                chosen[row] = quoted
            else:
                left_out.append(row)
    lines = [chosen[row] for row in sorted(chosen)]
    if left_out:
        span = f"{session.name(min(left_out))} to {session.name(max(left_out))}"
        lines.insert(1, f"[{plural(len(left_out), 'request')} left out, at seqs {span}]")
    return "\n".join(lines)


def _todos(log: Log, most: int) -> str:
    todos = open_todos(log)
    lines = [f"- [{todo.status}] {todo.text}" for _, todo in todos[:most]]
    if lines and len(todos) > most:
        lines.append(f"- [{len(todos) - most} more at seq {log.session.name(todos[most][0])}]")
    return "\n".join(lines)


def _hint(number: int, names: Mapping[str, str]) -> str:
    read, history, anchors = (names.get(tool, tool) for tool in ("context_read", "context_history", "context_anchors"))
    return (
        f'Every earlier message is still in the log, word for word. {history} with a "query" finds one, '
        f'{read} gives it by "seqs" or by "anchor" (this reset is T{number}), and {anchors} lists the resets. '
        "Look a thing up rather than guess it or redo the work."
    )


def compose(given: Ingredients, body: str = "", opening: str | None = None) -> str:
    log, windows = given.log, given.log.session.windows
    number = len(windows)
    chain = (
        f"Context window {number} (id {windows[-1].id}) has ended; this is window {number + 1} "
        f"(id {given.window_id}). The first window's id is {windows[0].id}."
    )
    task = {
        "Goal": "\n".join(log.values("goal", log.session.latest("goal"))),
        "Open todos": _todos(log, given.config.max_handoff_todos),
        "The user's requests, oldest first": _requests(given),
    }
    parts = [
        f"{chain}\n{_OPENING if opening is None else opening}",
        *(f"## {title}\n{text}" for title, text in task.items() if text),
        *given.memory,
        body,
        "" if given.tool_names is None else f"## Reading what is gone\n{_hint(number, given.tool_names)}",
    ]
    return "\n\n".join(filter(None, parts))
