"""The pins of a fork. One that names its parent's file as its history has them already; an older kind is a copy."""

from contextlib import suppress

from ...model.errors import CtxtopError
from ...model.memory import Memo
from ...model.record import VERSION, Record
from ...reading.log import Log
from ...recall import memory
from .reader import find


def inheritance(fork: Log) -> Record | None:
    """What the parent holds, taken over before the copy's first reply. Its seqs mean nothing in the copy."""
    header, session = fork.header, fork.session
    replied = session.inherited and len(session.steps) > session.steps.count(session.inherited)
    if not header.fork or header.chained or header.subagent or replied or not (path := find(fork.path, header.parent)):
        return None
    known = {each.key for each in session.memory.history if isinstance(each, Memo)}
    with suppress(CtxtopError):
        parent = Log.open(path, [fork.reader])
        held = memory.stored(parent, (memo for memo in parent.session.memory.current if memo.key not in known))
        memos = [memo if memo.seq is None else memory.detached(parent, memo) for memo in held]
        return Record(VERSION, memos=memos, inherited=True) if memos else None
    return None
