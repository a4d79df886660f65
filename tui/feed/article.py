"""What the reader pane shows for one row."""

import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from ...engine.control.open_session import OpenSession
from ...engine.model.errors import BadInput
from ...engine.model.table import Fate
from ...engine.reading.log import Log
from ...engine.recall.export import heading
from ...engine.recall.query import Query
from ...widgets.document import Document
from ...widgets.page import Mark, Page
from ...widgets.styled import clock
from ...widgets.syntax import highlight
from .history import standing
from .places import anchor_behind, delegations, replacement
from .transcript import add_message
from .view import View

_MOST_MATCHES = 2000
_HIGHLIGHTING_SECONDS = 0.02


class Article(NamedTuple):
    """A message laid out, with the texts for the pane's borders."""

    title: str
    hint: str
    page: Page


def _document(log: Log, row: int, exact: bool) -> Document:
    """The message, then whatever explains it: the full original, or what took its place."""
    session, document = log.session, Document()
    original, successor = session.original(row), replacement(session, row)
    sections = [("", row), *([("the full original", original)] if original != row else [])]
    if successor is not None:
        label = session.hidden_by(row) if session.state(row) == "hidden" else None
        sections.append((f"replaced by {label}'s checkpoint" if label else "shortened to", successor))
    for name, each in sections:
        if name:
            document.paragraph()
            document.add(f"── {name}, #{session.name(each)} ──\n", "summary bold")
        if exact:
            document.add(log.message(each).text)
        else:
            add_message(document, log, each)
    return document


def _matches(query: Query | None, text: str) -> list[tuple[int, int]]:
    try:
        return list(islice(query.spans(text), _MOST_MATCHES)) if query else []
    except BadInput:  # too slow on this text; the search itself has said so
        return []


def _title(opened: OpenSession, row: int, at: int | None, width: int) -> str:
    log, session = opened.log, opened.log.session
    title = heading(log, row)
    if session.fate[row] == Fate.UNSENT:
        title = title.replace(session.describe(row), standing(session, row))
    tokens = "" if session.fate[row] == Fate.LOG_ONLY else f"≈{opened.sizes.of(row, at):,} tokens"
    parts = [title, tokens]
    return " · ".join(filter(None, [*parts, clock(log.message(row).time, "%b %d %H:%M:%S") * (width >= 56)]))


def _hint(opened: OpenSession, row: int, exact: bool, width: int) -> str:
    log, session = opened.log, opened.log.session
    hints = {
        clock(log.message(row).time): width < 56,
        "enter what it hid": anchor_behind(session, row) is not None,
        "enter original": session.original(row) != row,
        "enter subagent": bool(delegations(log, row)),
        "r replacement": replacement(session, row) is not None,
        "b bring back": session.fate[row] not in (Fate.LOG_ONLY, Fate.VISIBLE) and "add" in opened.abilities,
        "E styled" if exact else "E exact": True,
        "y copy": True,
    }
    shown = [hint for hint, applies in hints.items() if hint and applies]
    while len(shown) > 1 and len(" · ".join(shown)) > width - 2:
        shown.pop()
    return " · ".join(shown)


class ArticleBuilder:
    """Lays a row out once, and colours its code afterwards, a little at a time."""

    def __init__(self, opened: OpenSession) -> None:
        self._opened = opened
        self._key: object = None
        self._article: Article | None = None
        self._colouring: Iterator[Mark] | None = None
        self._colours: list[Mark] = []

    def build(self, row: int | None, view: View) -> Article | None:
        if row is None:
            return None
        opened, query, width = self._opened, view.scope.query, view.reader_width
        session = opened.log.session
        # The outcome of a call arrives in a later row.
        newest = session.messages[-1] if session.messages and opened.log.message(row).calls else 0
        key = (
            row,
            session.describe(row),
            min(newest, row + 200),
            width,
            query,
            view.exact,
            opened.sizes.of(row, view.scope.at),
        )
        if key != self._key:
            self._key, self._article = key, self._lay_out(row, view)
        return self._article

    def _lay_out(self, row: int, view: View) -> Article:
        opened, query, width, exact = self._opened, view.scope.query, view.reader_width, view.exact
        document = _document(opened.log, row, exact)
        matches = _matches(query, text := document.text)
        if not exact and not matches and _matches(query, opened.log.message(row).text):  # styling hid what was found
            document = _document(opened.log, row, True)
            matches = _matches(query, text := document.text)
        page, last = Page.of((row, query, exact), text, width, document.marks, matches), self._article
        if last and (last.page.key, last.page.text) == (page.key, page.text):
            page = page._replace(layers=last.page.layers)
        else:
            self._colours, self._colouring = [], highlight(page.text, document.code) if document.code else None
        return Article(_title(opened, row, view.scope.at, width), _hint(opened, row, exact, width), page)

    def colour(self, interrupted: Callable[[], bool]) -> bool:
        """True if the article has changed, or will with another call."""
        if self._colouring is None or self._article is None:
            return False
        deadline = time.monotonic() + _HIGHLIGHTING_SECONDS
        for mark in self._colouring:
            self._colours.append(mark)
            if time.monotonic() > deadline or interrupted():
                break
        else:
            self._colouring = None
        page = self._article.page
        self._article = self._article._replace(page=page._replace(layers=(page.layers[0], self._colours.copy())))
        return True
