"""The text that stands in for a replaced span."""

from collections.abc import Mapping
from typing import NamedTuple

from ..model.config import Config
from ..model.quoting import RULE, inline
from ..reading.actions import open_todos
from ..reading.log import Log
from .order_list import OrderList, said
from .orders import orders_until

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


def _todos(log: Log, most: int) -> str:
    todos = open_todos(log)
    lines = [f"- {inline(f'[{todo.status}] {todo.text}', 300)}" for _, todo in todos[:most]]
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
    told = orders_until(log, log.session.last_row)
    orders = OrderList(told, set(given.kept), given.window, given.config.max_handoff_request_chars)
    orders.fill(min(1000, given.room // 4))
    goal = "\n".join(log.values("goal", log.session.latest("goal")))
    task = {
        "Orders, oldest first; the later one wins": "\n".join(orders.lines(log.session)),
        "Goal": goal and said(goal).lstrip(),
        "Open todos": _todos(log, given.config.max_handoff_todos),
    }
    parts = [
        f"{chain}\n{_OPENING if opening is None else opening} {RULE}",
        *(f"## {title}\n{text}" for title, text in task.items() if text),
        *given.memory,
        body,
        "" if given.tool_names is None else f"## Reading what is gone\n{_hint(number, given.tool_names)}",
    ]
    return "\n\n".join(filter(None, parts))
