"""The window cut into pieces: each tool call together with its result, and every other message."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ..model.action import Intent
from ..model.message import Block
from ..model.table import Kind
from ..model.tokens import estimate
from ..reading.actions import call_behind, has_failed
from ..reading.log import Log
from .growth import divide
from .sizes import part_of
from .tally import Tally

Mark = Literal["repeated", "outdated"]
"""Of a read: the same read comes again later, or the file has been changed since."""


class Piece(Struct):
    """A call and its result, or what is left of a message without its calls."""

    role: str
    tokens: int
    rows: list[int]
    call: Block | None = None
    intent: Intent = Intent("other")
    failed: bool = False
    mark: Mark | None = None


def _reply(log: Log, row: int, tokens: int) -> Iterator[Piece]:
    message = log.message(row)
    calls = message.calls
    words = sum(estimate(block.text) for block in message.blocks if block.type != "call")
    said, *shares = divide(tokens, [words if calls else 1, *(estimate(call.text) + 4 for call in calls)])
    if said:
        yield Piece("assistant", said, [row])
    for call, share in zip(calls, shares, strict=True):
        yield Piece("assistant", share, [row], call, log.reader.intent(call))


def _mark_reads(pieces: list[Piece]) -> None:
    changed: set[str] = set()
    read: set[tuple[str, tuple[str, ...]]] = set()
    for piece in reversed(pieces):
        intent = piece.intent
        if piece.call is None or piece.failed:
            continue
        if intent.verb in ("edit", "write"):
            changed.update(intent.paths)
        elif intent.verb == "read":
            if not changed.isdisjoint(intent.paths):
                piece.mark = "outdated"
            elif (piece.call.text, intent.paths) in read:
                piece.mark = "repeated"
            read.add((piece.call.text, intent.paths))


def pieces_of(log: Log, tally: Tally) -> list[Piece]:
    """In the order of the window. Their tokens add up to those of the counted messages."""
    kinds, pieces = log.session.table.kind, list[Piece]()
    calls: dict[str, Piece] = {}
    for row, tokens in tally.counted.items():
        if kinds[row] == Kind.ASSISTANT:
            found = list(_reply(log, row, tokens))
            calls.update((piece.call.call_id, piece) for piece in found if piece.call)
            pieces += found
            continue
        result = log.message(row) if kinds[row] == Kind.RESULT else None
        asked = [calls[call_id] for call_id in result.answers if call_id in calls] if result else []
        if result and not asked and (behind := call_behind(log, row)):  # the call has left the window
            pieces += (asked := [Piece("results", 0, [], behind[1], log.reader.intent(behind[1]))])
        for piece, share in zip(asked, divide(tokens, [1] * len(asked)), strict=True):
            piece.tokens, piece.failed = piece.tokens + share, bool(result and has_failed(log, piece.intent, result))
            piece.rows.append(row)
        if not asked:
            pieces.append(Piece(part_of(log.session, row), tokens, [row]))
    _mark_reads(pieces)
    return pieces
