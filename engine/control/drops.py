"""Dropping old tool results to a pointer, and putting them back in place.

Hosts allow that only inside a turn, so the request is stored in the log and carried out at the agent's next step.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..meter.sizes import Sizes
from ..model.errors import Refused
from ..model.memory import AskedEdit
from ..model.session import Session
from ..model.table import Fate, Kind
from ..model.text import plural
from ..reading.log import Log
from .port import Port
from .span import history, unread_length

POINTER_TOKENS = 40
TOO_LATE = "too late to cancel it: it no longer waits for the agent's step"


def before_drop(session: Session, row: int) -> int | None:
    """What stood in this result's place until the operator dropped it, if its pointer is still there."""
    pointer = session.newest_copy(row)
    if session.fate[pointer] != Fate.VISIBLE or (index := session.anchor_at(pointer)) < 0:
        return None
    anchor = session.anchors[index]
    return anchor.shadowed[0] if anchor.kind == "drop" and pointer in anchor.checkpoints else None


def waiting(session: Session) -> Iterator[tuple[int, AskedEdit]]:
    """Each visible result with an edit that is still to be made."""
    for seq, asked in list(session.memory.asked_edits.items()):
        row = session.newest_copy(session.row_at(seq))
        dropped = before_drop(session, row) is not None
        if session.fate[row] == Fate.VISIBLE and dropped == (asked.kind == "restore"):
            yield row, asked


def queued(session: Session) -> list[tuple[str, str]]:
    """(request id, label), as for the requests in a mailbox."""
    counts = Counter((asked.request, asked.kind) for _, asked in waiting(session))
    return [(request, f"{kind} of {plural(count, 'result')}") for (request, kind), count in counts.items()]


def older_than(session: Session, steps: int) -> list[int]:
    """The visible results from before the last so many steps."""
    if len(session.steps) <= steps:
        return []
    cut = session.steps.rows[-steps] if steps else len(session.fate)
    return [row for row in session.surface if session.table.kind[row] == Kind.RESULT and session.original(row) < cut]


def droppable(sizes: Sizes, rows: Sequence[int]) -> tuple[list[int], Counter[str]]:
    """Those of these rows that are worth dropping, in surface order, and how many were passed over for each reason."""
    session, surface = sizes.log.session, history(sizes)
    unread = set(surface[len(surface) - unread_length(sizes, surface) :])
    pinned, asked = (
        {memo.seq for memo in session.memory.held},
        {row for row, each in waiting(session) if each.kind == "drop"},
    )

    def obstacle(row: int) -> str:
        original = session.original(row)
        reasons = {
            "not a tool's result": session.table.kind[row] != Kind.RESULT,
            "not in the window": session.fate[row] != Fate.VISIBLE,
            "the user's answer": session.voice(original) == "user",
            "dropped already": row in asked or before_drop(session, row) is not None,
            "pinned": session.table.seq[original] in pinned,
            "not yet read by the model": row in unread,
        }
        return next(filter(reasons.get, reasons), "") or "no larger than a pointer" * (
            sizes.own(row) <= 2 * POINTER_TOKENS
        )

    obstacles = {row: obstacle(row) for row in map(session.newest_copy, rows)}
    return [row for row in surface if obstacles.get(row) == ""], Counter(filter(None, obstacles.values()))


def apply(log: Log, port: Port) -> bool:
    """True if there was anything to do."""
    session = log.session
    due, tool = list(waiting(session)), port.tool_names.get("context_read", "context_read")
    for row, _ in due:
        seq, original = session.table.seq[row], session.table.seq[session.original(row)]
        with suppress(Refused):  # it stays in the queue, where the operator sees it
            if (earlier := before_drop(session, row)) is not None:
                port.put_back(seq, session.table.seq[earlier], log.message(earlier).text)
            else:
                port.edit(
                    seq, f"[The operator dropped this result to make room. {tool} with seqs [{original}] gives it.]"
                )
    return bool(due)
