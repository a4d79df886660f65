"""What a host package provides. docs/adding-a-host.md walks through it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from ..fold import Fold
from ..message import Block, Json, Message
from ..session import Header, Limits
from ..storage.scan import Item, Unreadable
from ..storage.source import Source
from ..text import one_line
from ..tokens import IMAGE_TOKENS, estimate
from .locks import recently_written

if TYPE_CHECKING:
    from ..control.channel import Channel
    from ..log import Log

_LABEL = 300
_MOST = 1 << 40
Count = Annotated[int, Meta(ge=0, lt=_MOST)]
"""A seq or a number of tokens. Anything else in its place makes the row a damaged one."""


class Volume(NamedTuple):
    """One file of a session. In an earlier file of a chain, only the seqs below `limit` count."""

    source: Source
    limit: int | None = None


class Translator(Struct):
    """Turns a host's facts, in log order, into calls on the fold. Its fields are cached with the index."""

    def feed(self, fold: Fold, row: int, fact: Any) -> None:
        raise NotImplementedError

    def feed_all(self, fold: Fold, first_row: int, facts: Sequence[Any]) -> None:
        for row, fact in enumerate(facts, first_row):
            if isinstance(fact, Unreadable):
                fold.problem_at(row, fact.reason)
            elif fact is not None:
                self.feed(fold, row, fact)


def home_from(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable, "").strip() or default).expanduser()


class Host(ABC):
    name: str
    title: str
    translator: type[Translator]
    assumed_windows: Sequence[int] = (200_000, 1_000_000)
    """Where the log has no window size, the first of these that holds the session's peak is assumed."""
    steerable = False
    """Whether ctxtop's strategies can run on it."""
    not_live = "quiet"
    """The word for a session that is not live: "stopped" only where a lock proves it."""
    text_elsewhere = b""
    """Marks a row whose text lies in another file."""

    @abstractmethod
    def roots(self) -> list[Path]:
        """Where its sessions are kept."""

    @abstractmethod
    def discover(self) -> Iterator[Path]:
        """The current log of every session."""

    @abstractmethod
    def identify(self, rows: list[Json], path: Path) -> Header | None:
        """The header, if these first rows are this host's."""

    @staticmethod
    @abstractmethod
    def decode(line: bytes) -> Item | list[Item] | None:
        """Stateless and fast: it sees every row, perhaps in another process."""

    @abstractmethod
    def message(self, row: Json, part: int, path: Path) -> Message: ...

    @abstractmethod
    def channel(self, log: "Log") -> "Channel":
        """How the operator's requests reach it."""

    def current(self, path: Path) -> Path:
        """The file that has taken over from this one, or the same path."""
        return path

    def volumes(self, source: Source) -> list[Volume]:
        return [Volume(source)]

    def warnings(self, path: Path) -> list[str]:
        return []

    def live(self, paths: Sequence[Path]) -> set[Path]:
        """The logs that a running agent has open. Without a lock to look at, a recent write has to do."""
        return set(filter(recently_written, paths))

    def first_window(self, header: Header) -> str:
        return header.id

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        """Where the host compacts on stock settings, if that leaves any room."""
        return None

    def text_price(self, text: str) -> int:
        """What the host's meter would charge for a message."""
        return estimate(text) + 4

    def activity(self, live: bool, working: bool) -> str:
        return ("working" if working else "idle") if live else self.not_live

    def own_percent(self, used: int, window: int) -> int | None:
        """The percentage on the host's screen, where that is not the plain ratio."""
        return None


def price(blocks: Iterable[Block]) -> int:
    """Our estimate for a message, where the host has none of its own."""
    total = 4
    for block in blocks:
        total += IMAGE_TOKENS if block.type == "media" else estimate(block.text)
    return total


def count_of(value: object) -> int:
    """A number of tokens from a row, zero if absent. Raises, and so marks the row as damaged, on nonsense."""
    if value is None:
        return 0
    if not isinstance(value, int) or not 0 <= value < _MOST:
        raise ValueError(f"{value!r} is not a count")
    return value


def label_of(value: object) -> str:
    """A short name from a row, fit to be kept in the index."""
    if not isinstance(value, str):
        return ""
    if len(value) < _LABEL and value.isprintable() and " " not in value:  # an id, as nearly all are
        return value
    return one_line(value, _LABEL).encode(errors="replace").decode()
