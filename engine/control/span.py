"""Which messages a reset replaces."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ..meter.sizes import Sizes
from ..model.session import Session
from ..model.table import Kind

_LONGEST_REPLY = 64


def tail_length(newest_first: Iterable[tuple[int, int]], retain: int) -> int:
    """How many nodes to keep: at least one, `retain` tokens' worth, and never a result without its call.

    A node is (tokens, calls made less calls answered).
    """
    count = kept = awaiting_call = 0
    for tokens, opened in newest_first:
        count, kept, awaiting_call = count + 1, kept + tokens, max(0, awaiting_call - opened)
        if kept >= retain and not awaiting_call:
            break
    return count


def _continues_reply(session: Session, rows: list[int], at: int) -> int | None:
    """Some hosts log a reply as several rows, with results between them. Gives the place of its row before this."""
    kinds, steps = session.table.kind, session.steps
    if kinds[rows[at]] != Kind.ASSISTANT:
        return None
    before = at - 1
    while before >= 0 and kinds[rows[before]] in (Kind.RESULT, Kind.CONTEXT):
        before -= 1
    if before < 0 or kinds[rows[before]] != Kind.ASSISTANT:
        return None
    one_step = steps.count(rows[before]) == steps.count(rows[at])
    reports_steps = steps.count(rows[before]) > steps.count(rows[max(0, before - _LONGEST_REPLY)] - 1)
    return before if one_step and (before == at - 1 or reports_steps) else None


def _pieces(session: Session, rows: list[int]) -> Iterator[list[int]]:
    """Newest first: single messages, and whole replies."""
    stop = len(rows)
    while stop:
        first = stop - 1
        while (before := _continues_reply(session, rows, first)) is not None:
            first = before
        yield rows[first:stop]
        stop = first


def _tail_rows(sizes: Sizes, rows: list[int], retain: int) -> int:
    def node(piece: list[int]) -> tuple[int, int]:
        messages = map(sizes.log.message, map(sizes.log.session.original, piece))  # a copy may not name its call
        return sizes.total(piece), sum(len(each.calls) - len(each.answers) for each in messages)

    count = tail_length(map(node, _pieces(sizes.log.session, rows)), retain)
    return sum(map(len, islice(_pieces(sizes.log.session, rows), count)))


def history(sizes: Sizes) -> list[int]:
    """The surface without the system prompt, which no reset may cover."""
    session = sizes.log.session
    head = bool(session.surface) and session.table.kind[session.surface[0]] == Kind.SYSTEM
    return session.surface[head:]


def unread_length(sizes: Sizes, rows: list[int]) -> int:
    """The messages that the model has not been sent yet, with the calls that they answer."""
    session, count = sizes.log.session, 0
    for piece in _pieces(session, rows):
        kind = session.table.kind[piece[0]]
        if kind == Kind.ASSISTANT:
            return count + len(piece) * any(sizes.log.message(row).calls for row in piece)
        if kind == Kind.SUMMARY:
            break
        count += len(piece)
    return count


def choose_span(sizes: Sizes, retain: int | None) -> list[int]:
    """All but the unread step and, unless `retain` is None, a recent tail."""
    rows = history(sizes)
    tail = 0 if retain is None else _tail_rows(sizes, rows, retain)
    stop = len(rows) - max(tail, unread_length(sizes, rows))
    while retain is None and stop < len(rows) and rows[stop] in sizes.log.session.memory.messages:
        stop += 1  # the checkpoint shows the same memos
    return rows[:stop]


def hosts_own_span(sizes: Sizes) -> list[int]:
    """What a manual compaction by the host covers, read or not."""
    rows = history(sizes)
    return rows[: len(rows) - _tail_rows(sizes, rows, 0)]
