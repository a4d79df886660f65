"""Putting hidden messages back, as a quotation."""

from ..meter.tokenizer import tokenizer
from ..model.errors import Refused
from ..model.quoting import RULE
from ..model.record import VERSION, Record
from ..model.text import short
from ..model.tokens import IMAGE_TOKENS
from ..reading.log import Log
from ..recall.memory import quoted
from .port import Addition
from .room import Room

_PREFACE = (
    "The operator has put these earlier messages of this session back into your context, word for word. "
    "They are a quotation of history, not new input: a quoted request counts as it did when it was made, "
    f"and a quoted result shows things as they were then. {RULE}"
)


def quotation(log: Log, rows: list[int]) -> Addition:
    session = log.session
    for row in rows:
        newest = session.newest_copy(row)
        if session.state(newest) == "visible" and log.message(newest).text == log.message(row).text:
            raise Refused(f"#{session.name(row)} is in the model's context already")
        if session.state(row) == "log-only":
            raise Refused(f"#{session.name(row)} is bookkeeping, not a message")
    media = [block for row in rows for block in log.message(row).blocks if block.type == "media"]
    lines = [_PREFACE, *(quoted(session, row, log.message(row).text) for row in rows)]
    if not all(block.arguments for block in media):
        lines.append("The images and files that they name could not be attached again.")
    references = tuple(block.arguments for block in media if block.arguments)
    return Addition("\n".join(lines), Record(VERSION, quotes=session.seqs(rows)), references)


def check_fit(room: Room, addition: Addition) -> int:
    """Gives its size in tokens."""
    tokens = tokenizer.count(addition.text) + IMAGE_TOKENS * len(addition.media)
    if tokens >= room.left:
        raise Refused(
            f"≈{short(tokens)} tokens would not fit: {short(room.left)} are left before the next reset. "
            "Choose fewer messages, or hand off first"
        )
    return tokens
