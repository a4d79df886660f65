"""Reading what spans several rows: a call with its result, an order, the todo list."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice, takewhile

from ..model.action import Action, Intent
from ..model.message import Block, Message, Order, Todo
from ..model.table import Kind
from ..model.text import one_line
from .log import Log

_REACH = 200
"""Messages that may lie between a call and its result."""
_EARLY = 4
"""A host can log a result just before its call."""
_MOST_MESSAGES = 120
_CLOSED = ("completed", "deleted", "cancelled", "abandoned")


def _nearby(log: Log, row: int, kind: int, forward: bool) -> Iterator[int]:
    messages, kinds = log.session.messages, log.session.table.kind
    at = bisect_left(messages, row)
    before, after = (_EARLY, _REACH) if forward else (_REACH, _EARLY)
    earlier, later = messages[max(0, at - before) : at][::-1], messages[at : at + after]
    return (each for each in (later + earlier if forward else earlier + later) if kinds[each] == kind)


def _last_result(log: Log, result: int) -> int:
    """A long command outlives its call, and ends in the result of a later call that asks after it."""
    if not (handle := log.message(result).running):
        return result
    asking: set[str] = set()
    messages = log.session.messages
    at = bisect_left(messages, result) + 1
    for later in messages[at : at + _REACH]:
        message = log.message(later)
        calls = (call for call in message.calls if handle in call.text)
        asking.update(call.call_id for call in calls if log.reader.intent(call).awaits == handle)
        if asking.intersection(message.answers) and not message.running:
            return later
    return result


def has_failed(log: Log, intent: Intent, result: Message) -> bool:
    """Hosts flag any status but 0, though `grep` and `rg` exit with 1 when they merely find nothing."""
    if not result.failed or (printed := log.reader.printed_with_status_1(result.text)) is None:
        return result.failed
    from .commands import complains, ends_in_search

    searched = intent.verb == "search" or (intent.verb == "run" and ends_in_search(intent.target, printed.strip()))
    return not searched or complains(printed)


def _action(log: Log, row: int, call: Block, result: int | None, end: int | None) -> Action:
    """`end` is the result that tells how it ended."""
    last = None if end is None else log.message(end)
    intent = log.reader.intent(call)
    failed = last and has_failed(log, intent, last)
    outcome = "pending" if last is None or last.running else "failed" if failed else "ok"
    return Action(row, call.call_id, call.tool, intent, outcome, result)


def actions_at(log: Log, row: int) -> list[Action]:
    """The calls in one row. A row that logs a call together with its outcome is its own result."""
    message = log.message(row)
    if not (calls := message.calls):
        return []
    awaited, results = {call.call_id for call in calls}, dict.fromkeys(message.answers, row)
    for later in _nearby(log, row, Kind.RESULT, True):
        if awaited <= results.keys():
            break
        results = dict.fromkeys(log.message(later).answers, later) | results
    ends = {call_id: _last_result(log, results[call_id]) for call_id in awaited & results.keys()}
    return [_action(log, row, call, end := ends.get(call.call_id), end) for call in calls]


def newest_actions(log: Log, row: int) -> Iterator[Action]:
    """Newest first, on the branch that leads to a row, as far as a few messages back."""
    session = log.session
    for each in islice(session.on_branch(session.messages, row), _MOST_MESSAGES):
        if session.table.kind[each] == Kind.ASSISTANT:
            yield from reversed(actions_at(log, each))


def call_behind(log: Log, row: int) -> tuple[int, Block] | None:
    """The call that a result answers, and its row."""
    row = log.session.original(row)
    answers = log.message(row).answers
    for earlier in _nearby(log, row, Kind.ASSISTANT, False) if answers else ():
        for call in log.message(earlier).calls:
            if call.call_id in answers:
                return earlier, call
    return None


def action_behind(log: Log, row: int) -> Action | None:
    found = call_behind(log, row)
    return found and _action(log, *found, row, _last_result(log, row))


def order_at(log: Log, row: int) -> Order:
    """For a row in `session.orders`."""
    found = call_behind(log, row)
    return log.reader.order(log.message(row), found and found[1])


def all_todos(log: Log, at: int | None = None) -> list[tuple[int, Todo]]:
    """Each with the row that last changed it, as the list stood on the branch that leads to `at`."""
    whole = log.session.latest("todos", at)
    listed = [] if whole is None else log.message(whole).todos
    todos = {todo.id or f"#{place}": (whole or 0, todo) for place, todo in enumerate(listed)}
    changes = log.session.on_branch(log.session.stored.get("todo changes", ()), at)
    for row in reversed(list(takewhile(lambda row: row > (whole or -1), changes))):
        for change in log.message(row).todos:
            old = todos.get(change.id, (row, change))[1]
            todos[change.id] = (row, Todo(change.text or old.text, change.status or old.status, change.id))
    return [(row, todo) for row, todo in todos.values() if todo.text]


def open_todos(log: Log, at: int | None = None) -> list[tuple[int, Todo]]:
    return [(row, todo) for row, todo in all_todos(log, at) if todo.status not in _CLOSED]


def title_of(log: Log) -> str:
    """The name that the user gave, else the host's, else the session's own first order."""
    session = log.session
    if title := log.reader.own_title(log.path, log.header):
        return title
    for key in ("name", "title"):
        row = max(session.stored.get(key, ()), default=-1)
        if row >= session.inherited and (title := " ".join(log.values("title", row))):
            return title
    own = session.orders[bisect_left(session.orders, session.inherited) :][:1] or session.orders[:1]
    return one_line(order_at(log, own[0]).text, 80) if own else ""
