"""The text that stands in for a replaced span."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from ..config import Config
from ..log import Log
from ..record import StoredMemo
from ..session import Fate
from ..text import plural
from ..tokens import estimate
from . import memory

_RECENT_REQUESTS = 300
_OPENING = (
    "The earlier messages have left your context. This checkpoint was put together from the session log, "
    "and is not a new request. Carry on with the work from where it stands."
)


class Ingredients(NamedTuple):
    log: Log
    config: Config
    window_id: str
    kept: list[int]
    memos: list[StoredMemo]
    request_tokens: int
    tool_names: Mapping[str, str] | None
    """None where the model has no recall tools."""


def task_row(log: Log) -> int | None:
    """A forked subagent starts with its parent's history; its own task is the first request after that."""
    session = log.session
    at = bisect_left(session.requests, session.latest.get("forked", 0) if session.header.subagent else 0)
    return next((row for row in session.requests[at:] if session.fate[row] != Fate.ABANDONED), None)


def _quoted(log: Log, row: int, limit: int) -> str:
    text, name = log.message(row).text, log.session.name(row)
    if limit and len(text) > limit:
        text = f"{text[:limit]}… [cut; the rest is at seq {name}]"
    return f'<request seq="{name}">\n{text}\n</request>'


def _requests(given: Ingredients) -> str:
    """The first, and as many of the latest as fit. One that repeats, like "continue", is given once."""
    log, session, limit = given.log, given.log.session, given.config.max_handoff_request_chars
    first, kept = task_row(log), set(given.kept)
    if first is None:
        return ""
    chosen = {first: _quoted(log, first, 0 if session.header.subagent else limit)}
    seen, room = {log.message(first).text}, given.request_tokens
    later = [row for row in session.requests if row > first and row not in kept and session.fate[row] != Fate.ABANDONED]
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
    todos = log.values("todos")
    lines = [f"- {todo}" for todo in todos[:most]]
    if lines and len(todos) > most:
        lines.append(f"- [{len(todos) - most} more at seq {log.session.name(log.session.latest['todos'])}]")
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
        "Goal": "\n".join(log.values("goal")),
        "Open todos": _todos(log, given.config.max_handoff_todos),
        "The user's requests, oldest first": _requests(given),
    }
    parts = [
        f"{chain}\n{_OPENING if opening is None else opening}",
        *(f"## {title}\n{text}" for title, text in task.items() if text),
        *memory.sections(given.memos, given.config),
        body,
        "" if given.tool_names is None else f"## Reading what is gone\n{_hint(number, given.tool_names)}",
    ]
    return "\n\n".join(filter(None, parts))
