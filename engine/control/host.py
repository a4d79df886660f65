"""What a host package provides: its reader, what it lets ctxtop do, and the ways to do it."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal, NamedTuple

from ..model.abilities import Abilities, Ability
from ..model.session import Header
from ..reading.reader import Reader
from .channel import Channel
from .config_file import ConfigFile
from .open_session import OpenSession


class Finding(NamedTuple):
    """One line of `ctxtop doctor`."""

    level: Literal["ok", "note", "problem"]
    message: str


class Installer(ABC):
    """Puts our pipe into a host, takes it out, and checks on it."""

    home: Path
    takes_effect: str
    """When a running host notices."""
    next_step = ""
    """What the user must still do after installing, such as answering the host's question."""

    def is_found(self) -> bool:
        """Whether the user has this host."""
        return self.home.is_dir()

    @abstractmethod
    def is_installed(self) -> bool:
        """Whether anything of ours is in the host, working or not."""

    def check(self) -> None:  # noqa: B027
        """Raise if `install` would, before the config or any other host is changed."""

    @abstractmethod
    def install(self, config: Path) -> None:
        """The config already holds what the command set."""

    @abstractmethod
    def uninstall(self) -> bool:
        """False if it was not installed."""

    @abstractmethod
    def examine(self, config_file: ConfigFile) -> list[Finding]:
        """Asked only if it is installed."""


class Host(ABC):
    """One agent program. Its channel and installer are imported only when they are asked for."""

    reader: Reader
    abilities: Abilities = frozenset()
    hands_off_by_hand = True
    """Where a handoff cannot be sent, its text is given for pasting into a new session."""

    def abilities_in(self, header: Header) -> Abilities:
        """An older version of the host may allow less."""
        return self.abilities

    def channel(self, opened: OpenSession) -> Channel:
        return Channel(opened)

    def installer(self) -> Installer | None:
        return None

    @abstractmethod
    def instead(self, ability: Ability, header: Header) -> str:
        """What to type in the host, where ctxtop cannot `compact` or `replace` for the user."""
