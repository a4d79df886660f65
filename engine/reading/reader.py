"""What a host's reader provides. docs/adding-a-host.md walks through it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from ..model.action import Intent
from ..model.anchors import Limits
from ..model.fold import Fold
from ..model.message import Block, Json, Message, Order
from ..model.session import Header, Session, TurnState
from ..model.text import one_line
from ..model.tokens import estimate
from ..storage.scan import Decode, Unreadable
from ..storage.source import Source
from .locks import recently_written

_LABEL = 300
_MOST = 1 << 40
_LATEST_TIME = 1 << 47
Count = Annotated[int, Meta(ge=0, lt=_MOST)]
"""A seq or a number of tokens. Anything else in its place makes the row a damaged one."""


class Volume(NamedTuple):
    """One file of a session. In an earlier file of a chain, only the seqs below `limit` count."""

    source: Source
    limit: int | None = None


class UnknownRow(NamedTuple):
    """The fact of a row of `Kind.UNKNOWN`."""

    name: str


class Setting(NamedTuple):
    """A number of tokens from the host's own settings or tables."""

    tokens: int
    source: str
    """For the user, such as "pi's models.json"."""


class Translator(Struct):
    """Turns a host's facts, in log order, into calls on the fold. Its fields are cached with the index."""

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        raise NotImplementedError

    def repeats(self, fact: Any) -> bool:
        """Whether this row logs an earlier message again. A log's end, read by itself, leaves such rows out."""
        return False

    def feed_all(self, fold: Fold, first_row: int, facts: Sequence[Any]) -> None:
        for row, fact in enumerate(facts, first_row):
            if isinstance(fact, Unreadable):
                fold.problem_at(row, fact.reason)
            elif isinstance(fact, UnknownRow):
                fold.unknown(row, fact.name)
            elif fact is not None:
                self.feed(fold, row, fact)


def home_from(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable, "").strip() or default).expanduser()


class Reader(ABC):
    """Finds and reads one host's logs. It holds no state, and is sent to helper processes.

    Every command loads every reader, so what only an open log needs is imported when it is asked for.
    """

    name: str
    title: str
    assumed_windows: Sequence[int] = (200_000, 1_000_000)
    """Where the log has no window size, the first of these that holds the session's peak is assumed."""
    not_live = "quiet"
    """The word for a session that is not live: "stopped" only where a lock proves it."""
    shows_presence = False
    """Whether `live` always has more to go by than the time of the last write."""
    text_elsewhere = b""
    """Marks a row whose text lies in another file."""
    records_beside = False
    """Its log cannot hold ctxtop's records, so they are kept in a file of ctxtop's own."""

    @abstractmethod
    def roots(self) -> list[Path]:
        """Where its sessions are kept."""

    @abstractmethod
    def discover(self) -> Iterator[str]:
        """The current log of every session."""

    @abstractmethod
    def identify(self, rows: list[Json], path: Path) -> Header | None:
        """The header, if these first rows are this host's."""

    @property
    @abstractmethod
    def decode(self) -> Decode:
        """A function that is stateless and fast: it sees every row, perhaps in another process."""

    @property
    @abstractmethod
    def translator(self) -> type[Translator]: ...

    @abstractmethod
    def message(self, row: Json, part: int, path: Path) -> Message: ...

    @abstractmethod
    def intent(self, call: Block) -> Intent:
        """What a call of one of this host's tools asks for."""

    def printed(self, result: str) -> str:
        """A tool's result without the heading that the host puts on every one, for where only a line is shown."""
        return result

    def printed_with_status_1(self, result: str) -> str | None:
        """What a command printed, if this result says that it exited with 1, as a search without a match does."""
        return None

    def own_title(self, path: Path, header: Header) -> str:
        """The session's name, where the host keeps it outside the log."""
        return ""

    def order(self, message: Message, call: Block | None) -> Order:
        """The words of a row that the translator marked as an order. `call` is the one that a result answers."""
        return Order("message", message.text)

    def current(self, path: Path) -> Path:
        """The file that has taken over from this one, or the same path."""
        return path

    def side_folder(self, path: Path) -> Path | None:
        """Where the text of the rows that are marked with `text_elsewhere` lies."""
        return None

    def volumes(self, source: Source) -> list[Volume]:
        return [Volume(source)]

    def warnings(self, path: Path) -> list[str]:
        return []

    def live(self, paths: Sequence[Path]) -> set[Path]:
        """The logs that a running agent has open. Without a lock to look at, a recent write has to do."""
        return set(filter(recently_written, paths))

    def first_window(self, header: Header) -> str:
        return header.id

    def own_window(self, path: Path, header: Header, limits: Limits) -> Setting | None:
        """The window's size by the host's settings and model tables, for a log that does not state it."""
        return None

    def own_trigger(self, path: Path, header: Header, limits: Limits, window: int) -> Setting | None:
        """Where the host compacts, if its settings say."""
        return None

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        """Where the host compacts on stock settings, if that leaves any room."""
        return None

    def text_tokens(self, text: str) -> int:
        """What the host's meter would charge for a message."""
        return estimate(text) + 4

    def turn_state(self, path: Path, session: Session) -> TurnState:
        """Of a live session. A host may know better than its log shows."""
        return session.turn.state

    def own_percent(self, used: int, window: int) -> int | None:
        """The percentage on the host's screen, where that is not the plain ratio."""
        return None


def count_of(value: object) -> int:
    """A number of tokens from a row, zero if absent. Raises, and so marks the row as damaged, on nonsense."""
    if value is None:
        return 0
    if not isinstance(value, int) or not 0 <= value < _MOST:
        raise ValueError(f"{value!r} is not a count")
    return value


def time_of(value: object) -> int:
    """An ISO time or a number of milliseconds from a row, as milliseconds since 1970; zero if it is neither."""
    if isinstance(value, str):
        try:
            return max(0, int(datetime.fromisoformat(value).timestamp() * 1000))
        except (ValueError, OverflowError, OSError):
            return 0
    return value if isinstance(value, int) and 0 <= value < _LATEST_TIME else 0


def label_of(value: object) -> str:
    """A short name from a row, fit to be kept in the index."""
    if not isinstance(value, str):
        return ""
    if len(value) < _LABEL and value.isprintable() and " " not in value:  # an id, as nearly all are
        return value
    return one_line(value, _LABEL).encode(errors="replace").decode()
