"""What the screen shows of a long log while it is still being read: only what its last rows prove."""

from pathlib import Path

from msgspec import Struct

from ...engine.catalog.registry import READERS
from ...engine.model.table import Kind
from ...engine.reading.tail import Tail, read_tail
from ...widgets.document import Document
from ...widgets.history import HistoryLine
from ...widgets.page import Page
from .history import gist_of
from .transcript import add_message
from .view import View


class EarlyView(Struct, frozen=True):
    """The newest messages and the last request. It names no row, so nothing can be asked of it."""

    tokens: int | None
    limit: int | None
    lines: list[HistoryLine]
    page: Page
    """Of the last line."""


def _line(tail: Tail, row: int) -> HistoryLine:
    # Whether the user or a parent agent spoke depends on where a subagent's copy of its parent's history ends.
    unsure = tail.header.subagent and tail.header.fork and tail.session.table.kind[row] in (Kind.USER, Kind.DELEGATOR)
    role = "?" if unsure else tail.session.role(row)
    return HistoryLine(tail.stated_name(row) or "?", role, "", None, False, gist_of(tail, row))


def early_view(path: Path, view: View, override: int | None) -> EarlyView | None:
    tail = read_tail(path, READERS, view.height)
    if not (rows := tail.own_messages()[-view.height :]):
        return None
    tokens, limit = tail.last_request() or (None, None)
    add_message(document := Document(), tail, rows[-1])
    page = Page.of("early", document.text, view.reader_width, document.marks)
    return EarlyView(tokens, override or limit, [_line(tail, row) for row in rows], page)
