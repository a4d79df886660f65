"""What the screen asks of the feed: which rows to list, where the cursor is, and how much room there is."""

from msgspec import Struct

from ...engine.recall.query import Query


class Search(Struct, frozen=True):
    """One search. The same query typed again is another search, with another number."""

    number: int
    query: Query


class Scope(Struct, frozen=True):
    """Which rows the history lists. At most one of the first four is set."""

    window: int | None = None
    anchor: int | None = None
    search: Search | None = None
    in_context: bool = False
    everything: bool = False
    by_size: bool = False
    highlight: str = ""
    at: int | None = None
    """The row that was travelled to."""

    @property
    def query(self) -> Query | None:
        return self.search.query if self.search else Query(self.highlight) if self.highlight else None

    @property
    def is_whole(self) -> bool:
        return self.window is None and self.anchor is None and self.search is None and not self.in_context


class Place(Struct, frozen=True):
    """Somewhere to go in the history."""

    scope: Scope = Scope()
    row: int | None = None
    """The row under the cursor. With none, the first."""
    follow: bool = False


class View(Struct, frozen=True):
    """All that decides an update besides the session itself."""

    edition: int = 0
    """Counts the times that the log was read afresh. The rows of one edition mean nothing in the next."""
    scope: Scope = Scope()
    follow: bool = True
    row: int | None = None
    """The row to read, when not following."""
    seek: int = 0
    """Raised by the screen when the cursor should be put on `row`, or on the first line."""
    exact: bool = False
    """The reader shows the text as it is, unstyled."""
    top: int = 0
    height: int = 40
    reader_width: int = 80
    chart_width: int = 70
    anchors_top: int | None = None
