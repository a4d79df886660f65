"""Carrying a planned reset out through a port."""

from msgspec.structs import replace

from ..model.errors import Refused
from ..model.record import VERSION, Cause, Record
from ..model.table import Kind
from .plan import Planner
from .port import Checkpoint, Port
from .request import Request
from .room import Room
from .span import history, hosts_own_span, unread_length

_LEAST_KEPT_CHARS = 400


def reset(
    port: Port, planner: Planner, span: list[int], cause: Cause, request: Request | None = None, call: bool = True
) -> None:
    """Without `call`, the window is too full to ask the model for its part."""
    seqs, strategy = planner.session.seqs(span), planner.strategy
    opening = Record(VERSION, request.id if request else "", cause=cause)

    def write() -> Checkpoint:
        if request and request.text:
            written = planner.with_text(span, replace(request.record, cause=cause), request.text)
        else:
            planner.check_before_calling(span)
            reply = strategy.consult(port if call else None, planner.config, seqs)
            reason = "; ".join(filter(None, [cause.reason, reply.missing]))
            written = planner.draft(span, replace(cause, reason=reason), reply.text)
        planner.check(span, written.text)
        return written

    hosts = strategy.hosts_own and _is_worth_a_call(planner, span)
    if not (hosts and port.compact(seqs, opening, span == hosts_own_span(planner.sizes))):
        port.replace(planner.window_id, seqs, opening, write)


def _is_worth_a_call(planner: Planner, span: list[int]) -> bool:
    """If it is not, `write` says why, and the refusal is logged like any other."""
    try:
        planner.check_before_calling(span)
    except Refused:
        return False
    return True


def shorten_unread(port: Port, room: Room, after_reset: bool) -> None:
    """If the unread step alone overfills the window, cut its results, largest first."""
    sizes, session = room.opened.sizes, room.session
    rows = history(sizes)
    unread = rows[len(rows) - unread_length(sizes, rows) :]
    # Without a reset the older messages are the host's to compact, and do not count against the step.
    counted = [row for row in (rows if after_reset else unread) if row not in room.returning]
    excess = room.fixed + sizes.total(counted) + room.arriving - room.safe
    results = sorted((row for row in unread if session.table.kind[row] == Kind.RESULT), key=sizes.own, reverse=True)
    if excess <= 0 or not results:
        return
    # They are cut well below what would just fit, or the window would open full.
    allowance = max(0, sum(map(sizes.own, results)) - excess) // 2 // len(results)
    tool = port.tool_names.get("context_read", "context_read")
    for row in results:
        text, seq = sizes.log.message(row).text, session.table.seq[row]
        keep = max(_LEAST_KEPT_CHARS, len(text) * allowance // sizes.own(row))
        if keep < len(text):
            pointer = f"[Cut to fit the window. The whole result is at seq {seq}; {tool} gives it in pages.]"
            port.edit(seq, f"{text[:keep]}\n{pointer}")
