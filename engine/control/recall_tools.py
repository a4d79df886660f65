"""The model's read-only tools: one pager behind all three."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

from msgspec import Struct, field

from ..meter.snapshot import shadowed_runs
from ..model.config import Config
from ..model.errors import BadInput, NotFound
from ..model.quoting import RULE, quote
from ..model.table import Kind
from ..model.text import one_line, plural, show_runs, utf8
from ..reading.log import Log
from ..recall.export import heading
from ..recall.indexing import index_later
from ..recall.memory import quoted
from ..recall.query import Query
from ..recall.search import hits
from ..recall.select import find_anchor, select, shadowed_text
from ..strategies import index as session_index

_FRAME_BYTES, _TAG_BYTES = 240, 80
Wrap = Callable[[int, str], str]


class Paged(Struct, kw_only=True, rename="camel"):
    """The arguments that all three tools take."""

    session_id: str | None = None
    cursor: str | None = None


class Read(Paged, kw_only=True):
    """The arguments of `context_read`."""

    seqs: list[int] | None = None
    compaction_id: str | None = None
    anchor: str | None = None
    window: int | None = None


class History(Paged, kw_only=True):
    """The arguments of `context_history`."""

    first: int | None = field(default=None, name="from")
    to: int | None = None
    raw: bool | None = None
    query: str | None = None
    regex: bool | None = None
    anchor: str | None = None
    window: int | None = None


class Recall:
    """Answers the three tools for one log, in pages of at most `most_bytes`."""

    def __init__(self, log: Log, config: Config, most_bytes: int) -> None:
        self.log, self.session, self.config = log, log.session, config
        self.most_bytes = min(most_bytes, config.max_history_bytes)

    @staticmethod
    def _position(cursor: str | None) -> tuple[int, int]:
        """A cursor is an entry's key and a byte offset into it."""
        key, _, offset = (cursor or "0:0").partition(":")
        if not (key.isdecimal() and offset.isdecimal() and len(key + offset) < 30):
            raise BadInput("the cursor is not one that this tool gave; leave it out to start again")
        return int(key), int(offset)

    def _page(
        self, title: str, entries: Iterable[tuple[int, str]], cursor: str | None, wrap: Wrap | None = None
    ) -> str:
        """`wrap` quotes an entry, or the piece of one that fits. Without it the entries are lines of one quotation."""
        first, offset = self._position(cursor)
        parts: list[str] = []
        room, footer = self.most_bytes - len(utf8(title)) - _FRAME_BYTES, list[str]()
        for key, entry in entries:
            skip = offset if key == first else 0
            data, room = utf8(entry)[skip:], room - (_TAG_BYTES if wrap else 1)
            fits = len(data) < room and len(parts) < self.config.max_history_entries
            if fits or not parts:  # one entry can be larger than a page
                piece = data[: max(room, 4)].decode(errors="ignore")
                parts.append(wrap(key, piece) if wrap else piece)
                room, skip = room - len(data), skip + len(piece.encode())
            if not fits:
                footer = [f'[More follows. Repeat the call with cursor "{key}:{skip}".]']
                break
        if not parts:
            return f"{title}\nNothing matches."
        return "\n".join([f"{title} {RULE}", *(parts if wrap else [quote("\n".join(parts), of="log")]), *footer])

    def anchors(self, given: Paged) -> str:
        session = self.session

        def entries() -> Iterator[tuple[int, str]]:
            for index in range(self._position(given.cursor)[0], len(session.anchors)):
                anchor = session.anchors[index]
                line = f"{anchor.label or anchor.status} {anchor.kind} ({anchor.trigger}) compactionId {anchor.id}"
                if anchor.shadowed:
                    line += f"; seqs {show_runs(shadowed_runs(session, anchor.shadowed), 8)}"
                    line += f"; {plural(len(anchor.shadowed), 'message')}; {anchor.tokens} tokens"
                title = session_index.stored_entry(self.log, anchor.number or 0).partition("\n")[0].lstrip("# ")
                yield index, "; ".join(filter(None, [line, anchor.model, anchor.error, anchor.reason, title]))

        done = session.numbered()
        tokens = sum(anchor.tokens for anchor in done)
        title = f"Session {session.header.id}: {plural(len(done), 'reset')}, {tokens} tokens shadowed."
        return self._page(title, entries(), given.cursor) if session.anchors else title

    def read(self, given: Read) -> str:
        session, missing = self.session, ""
        if given.seqs:
            found = {seq: session.rows_between(seq, seq) for seq in sorted(set(given.seqs))}
            rows = list(dict.fromkeys(session.original(row) for each in found.values() for row in each))
            absent = [(seq, seq) for seq in found if not found[seq]]
            missing = f" Not in the log: {show_runs(absent, 20)}." if absent else ""
        elif name := given.anchor or given.compaction_id:
            rows = sorted(shadowed_text(session, find_anchor(session, name)))
        elif given.window is not None:
            rows = select(session, f"W{given.window}")
        else:
            raise BadInput('give "seqs", an "anchor" such as T2, a "compactionId" or a "window"')
        first = self._position(given.cursor)[0]
        entries = ((at, self.log.message(rows[at]).text) for at in range(first, len(rows)))
        return self._page(
            f"Session {session.header.id}: {plural(len(rows), 'event')}.{missing}",
            entries,
            given.cursor,
            lambda at, text: quoted(session, rows[at], text),
        )

    def _scope(self, given: History) -> range | list[int] | None:
        session = self.session
        if given.anchor:
            return sorted(shadowed_text(session, find_anchor(session, given.anchor)))
        if given.window is not None:
            return select(session, f"W{given.window}", everything=True)
        if given.first is None and given.to is None:
            return None
        first, last = given.first or 0, session.events if given.to is None else given.to
        if given.to is not None and first > last:
            raise BadInput(f'"from" ({first}) is after "to" ({last})')
        return session.rows_between(first, last)

    def _line(self, row: int, raw: bool) -> str:
        message, limit = self.log.message(row), self.config.history_summary_max_chars
        boundary = self.session.table.kind[row] == Kind.SUMMARY or message.event.startswith("compaction/")
        text = self.log.raw(row).decode(errors="replace") if raw else message.preview(limit)
        if not raw and len(text) > limit:
            text = text[:limit] + self.config.summary_truncation_marker
        marker = f" {self.config.history_boundary_marker}" if boundary else ""
        return f"#{self.session.name(row)} {message.event}{marker}: {text}"

    def _newest_that_fit(self, raw: bool) -> range:
        count, room = len(self.session.fate), self.most_bytes - 2 * _FRAME_BYTES
        first = count
        while first > max(0, count - min(self.config.history_default_limit, self.config.max_history_entries)):
            room -= len(utf8(self._line(first - 1, raw))) + 1
            if room < 0 and first < count:
                break
            first -= 1
        return range(first, count)

    def _is_own_lookup(self, row: int) -> bool:
        """The call that asks for a phrase holds that phrase."""
        return any(call.tool.endswith("context_history") for call in self.log.message(row).calls)

    def history(self, given: History) -> str:
        session, scope, resume = self.session, self._scope(given), self._position(given.cursor)[0]
        title = f"Session {session.header.id}, {plural(session.events, 'event')}."
        if scope is not None and not scope:
            raise NotFound(f"no events there; the log has seqs 0 to {session.events - 1}")
        if not given.query:
            if scope is None:
                scope = range(resume, len(session.fate)) if given.cursor else self._newest_that_fit(bool(given.raw))
            lines = ((row, self._line(row, bool(given.raw))) for row in scope if row >= resume)
            return self._page(title, lines, given.cursor)
        rows = range(max(resume, min(scope) if scope else 0), max(scope) + 1 if scope else len(session.fate))
        wanted = set(scope) if given.anchor and scope else rows
        with closing(hits(self.log, Query(given.query, bool(given.regex)), rows)) as found:
            matches = (
                (hit.row, f"{heading(self.log, hit.row)}: {one_line(hit.excerpt, 400)}")
                for hit in found
                if (hit.row in wanted or session.original(hit.row) in wanted) and not self._is_own_lookup(hit.row)
            )
            page = self._page(f"{title} Matches, oldest first:", matches, given.cursor)
        index_later(self.log)
        return page
