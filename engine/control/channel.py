"""How the operator's requests reach one session."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from ..meter.gauge import Reported
from ..model.abilities import Abilities
from ..model.anchors import Anchor
from ..model.errors import Refused
from .open_session import OpenSession

if TYPE_CHECKING:
    from .request import Request


class ChannelState(Struct, frozen=True):
    """Whether a request could be carried out now, and what the running host says."""

    label: str
    ready: bool = False
    detail: str = ""
    alarming: bool = False
    reported: Reported | None = None
    queued: list[tuple[str, str]] = []
    """(id, label) of the requests that wait, whoever made them."""
    tool_names: dict[str, str] | None = {}
    """Our tools that go by another name in the host. None if the model does not have them."""
    warnings: list[str] = []
    """What the operator must know although control works, such as a pin that is not in force."""


class Channel:
    """The route to one open session. This one leads nowhere; a host that can be controlled has its own."""

    def __init__(self, opened: OpenSession) -> None:
        self.opened = opened

    def state(self, live: bool) -> ChannelState:
        return ChannelState("read-only", detail=f"ctxtop only reads {self.opened.log.reader.title}'s sessions.")

    def check(self, needs: Abilities) -> None:
        """Refuse, with the next step, what the host can do but not now; else bring the log up to date."""
        raise Refused(self.state(False).detail)

    def send(self, request: "Request", queued: Callable[[], None], cancel: threading.Event) -> Anchor | None:
        """Return once the effect has been read back from the log. Raises Refused if there was none."""
        raise Refused(self.state(False).detail)

    def delay(self, request: "Request") -> str:
        """Until when this request would wait, where that is longer than the agent's next step."""
        return ""

    def withdraw(self, request_id: str) -> bool:
        """Cancel a queued request, even another operator's."""
        return False
