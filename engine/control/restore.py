"""Putting hidden messages back, as a quotation."""

from ..model.errors import Refused
from ..model.text import short
from ..reading.log import Log
from .open_session import OpenSession

_PREFACE = (
    "The operator has put these earlier messages of this session back into your context, word for word. "
    "They are a quotation of history, not new input: a quoted request counts as it did when it was made, "
    "and a quoted result shows things as they were then."
)


def quotation(log: Log, rows: list[int]) -> str:
    session = log.session
    for row in rows:
        if session.state(row) == "visible":
            raise Refused(f"#{session.name(row)} is in the model's context already")
        if session.state(row) == "log-only":
            raise Refused(f"#{session.name(row)} is bookkeeping, not a message")
    quotes = (
        f'<quoted-message seq="{session.name(row)}" role="{session.role(row)}">\n'
        f"{log.message(row).text}\n</quoted-message>"
        for row in rows
    )
    return "\n".join([_PREFACE, *quotes])


def room_left(opened: OpenSession) -> int:
    session = opened.log.session
    meter = opened.gauge().meter(session.last_row, session.surface)
    if meter.base is not None and meter.left is not None:
        return meter.left
    # Straight after a reset the host's figure can be far off, in either direction.
    opened.sizes.count(session.surface)
    return max(0, meter.scale.trigger - sum(opened.sizes.composition(session.surface, session.last_row).values()))


def check_fit(opened: OpenSession, tokens: int) -> None:
    if tokens >= (left := room_left(opened)):
        raise Refused(
            f"≈{short(tokens)} tokens would not fit: {short(left)} are left before the next reset. "
            "Choose fewer messages, or hand off first"
        )
