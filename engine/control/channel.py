"""How the operator's requests reach a host."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from ..budget import HostPolicy
from ..errors import Refused
from ..session import Anchor

if TYPE_CHECKING:
    from ..follower import Follower
    from .request import Request

Ability = Literal["summary", "index", "notebook", "handoff", "restore", "store"]


class ChannelState(Struct, frozen=True):
    label: str
    ready: bool = False
    detail: str = ""
    alarming: bool = False
    policy: HostPolicy | None = None
    queued: list[tuple[str, str]] = []
    """(id, label) of the requests that wait, whoever made them."""
    tool_names: dict[str, str] = {}


class Channel(ABC):
    @abstractmethod
    def state(self, live: bool) -> ChannelState: ...

    @abstractmethod
    def check(self, follower: "Follower", ability: Ability) -> None:
        """Refuse, with the next step, what cannot be done now; else make sure that the log is up to date."""

    @abstractmethod
    def send(
        self, follower: "Follower", request: "Request", queued: Callable[[], None], cancel: threading.Event
    ) -> Anchor | None:
        """Return once the effect has been read back from the log. Raises Refused if there was none."""

    def withdraw(self, request_id: str) -> bool:
        """Cancel a queued request, even another operator's."""
        return False


class ReadOnly(Channel):
    def __init__(self, reason: str, instead: Mapping[str, str]) -> None:
        self._reason, self._instead = reason, instead

    def state(self, live: bool) -> ChannelState:
        return ChannelState("read-only", detail=f"{self._reason}.")

    def check(self, follower: "Follower", ability: Ability) -> None:
        paste = "Copy the text with y, or print it with `ctxtop read`, and paste it as a message."
        fallback = {"restore": paste, "store": "Tell the agent in a message."}.get(ability, self._instead["compact"])
        raise Refused(f"{self._reason}. {self._instead.get(ability, fallback)}")

    def send(
        self, follower: "Follower", request: "Request", queued: Callable[[], None], cancel: threading.Event
    ) -> Anchor | None:
        raise Refused(self._reason)
