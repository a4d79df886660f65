"""Which messages a reset replaces."""

from collections.abc import Iterable, Iterator

from ..meter.sizes import Sizes
from ..model.table import Kind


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


def _nodes(sizes: Sizes, rows: list[int]) -> Iterator[tuple[int, int]]:
    for row in reversed(rows):
        message = sizes.log.message(row)
        yield sizes.total([row]), len(message.calls) - len(message.answers)


def history(sizes: Sizes) -> list[int]:
    """The surface without the system prompt, which no reset may cover."""
    session = sizes.log.session
    head = bool(session.surface) and session.table.kind[session.surface[0]] == Kind.SYSTEM
    return session.surface[head:]


def unread_length(sizes: Sizes, rows: list[int]) -> int:
    """The messages that the model has not been sent yet, with the calls that they answer."""
    kinds = sizes.log.session.table.kind
    for count, row in enumerate(reversed(rows)):
        if kinds[row] == Kind.ASSISTANT:
            return count + bool(sizes.log.message(row).calls)
        if kinds[row] == Kind.SUMMARY:
            return count
    return len(rows)


def choose_span(sizes: Sizes, retain: int | None) -> list[int]:
    """All but the unread step and, unless `retain` is None, a recent tail."""
    rows = history(sizes)
    tail = 0 if retain is None else tail_length(_nodes(sizes, rows), retain)
    return rows[: len(rows) - max(tail, unread_length(sizes, rows))]


def hosts_own_span(sizes: Sizes) -> list[int]:
    """What a manual compaction by the host covers, read or not."""
    rows = history(sizes)
    return rows[: len(rows) - tail_length(_nodes(sizes, rows), 0)]
