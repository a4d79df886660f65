"""The sessions that one descends from: what its agent may read, and what a fork takes over."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..model.errors import CtxtopError, Refused
from ..model.memory import Memo
from ..model.record import VERSION, Record
from ..model.session import Header
from ..reading.identify import identify, open_source
from ..reading.log import Log
from ..recall import memory


class Lineage:
    """The ancestors of one session. `find` gives the log of a session id."""

    def __init__(self, log: Log, find: Callable[[str], Path | None]) -> None:
        self._header, self._readers, self._find = log.header, [log.reader], find
        self._open: dict[str, Log] = {}

    def _identified(self, session_id: str) -> tuple[Path, Header] | None:
        with suppress(OSError, CtxtopError):
            if path := self._find(session_id):
                return path, identify(open_source(path), self._readers)[1]
        return None

    def open(self, session_id: str) -> Log:
        if session_id not in self._open:
            header, seen = self._header, set[str]()
            while header.parent and header.parent not in seen and (found := self._identified(header.parent)):
                seen.add(header.parent)
                path, header = found
                if header.id == session_id:
                    self._open[session_id] = Log.open(path, self._readers)
                    break
            else:
                raise Refused("only this session and its ancestors can be read")
        self._open[session_id] = log = self._open[session_id].refresh()[0]
        return log

    def inheritance(self, fork: Log) -> Record | None:
        """A fork copies whole turns, and so misses what the operator pinned or removed after the last of them."""
        session = fork.session
        if not fork.header.fork or not session.inherited or session.memory.inherited or fork.reader.records_beside:
            return None
        try:
            parent = self.open(fork.header.parent)
        except CtxtopError:
            return None
        own = session.table.seq[session.inherited : session.inherited + 1]
        copied, created = own[0] if own else session.events, fork.header.created / 1000
        later = [each for each in parent.session.memory.history if parent.session.table.seq[each.row] >= copied]
        rows = set(parent.session.on_branch([each.row for each in later]))
        events = [each for each in later if each.row in rows and (parent.message(each.row).time or 0) <= created]
        removed = [key for each in events if not isinstance(each, Memo) for key in each.keys]
        known = {each.key for each in session.memory.history if isinstance(each, Memo)}.union(removed)
        added = [each for each in events if isinstance(each, Memo) and each.author == "operator"]
        memos = memory.stored(parent, (memo for memo in added if memo.key not in known))

        def is_copied(seq: int) -> bool:
            ours, theirs = (log.message(log.session.row_at(seq)).text for log in (fork, parent))
            return seq < copied and ours == theirs

        # A seq that names another message here is of no use, so such a pin keeps only its quotation.
        memos = [memo if memo.seq is None or is_copied(memo.seq) else memory.detached(parent, memo) for memo in memos]
        forget = [memo.key for memo in session.memory.held if memo.key in removed and memo.author == "operator"]
        return Record(VERSION, memos=memos, forget=forget, inherited=True) if memos or forget else None
