"""What the operator can ask for. A request holds exactly what was previewed."""

import time
import uuid
from typing import Literal

from msgspec import Struct, field

from ..model.abilities import Abilities
from ..model.memory import StrategyName
from ..model.message import Json
from ..model.record import VERSION, Record
from ..strategies.choice import STRATEGIES

PATIENCE_SECONDS = 600


def new_id() -> str:
    return str(uuid.uuid4())


class Request(Struct):
    """One thing to be done to a session, at most once."""

    action: Literal["reset", "restore", "store", "flush"]
    label: str
    id: str = field(default_factory=new_id)
    """For a reset, also the id of the window that it opens."""
    session: str = ""
    strategy: StrategyName = "summary"
    window: int = 0
    span: list[int] = []
    text: str = ""
    media: tuple[Json, ...] = ()
    record: Record = Record(VERSION)
    deadline: float = 0

    @property
    def needs(self) -> Abilities:
        return (
            STRATEGIES[self.strategy].needs
            if self.action == "reset"
            else frozenset({"add" if self.action == "restore" else "store"})
        )

    @property
    def needs_safe_point(self) -> bool:
        return self.action in ("reset", "restore")

    @property
    def expired(self) -> bool:
        return time.time() > self.deadline
