"""What the operator can ask for. A request holds exactly what was previewed."""

import time
import uuid
from typing import Literal

from msgspec import Struct, field

from ..record import VERSION, Record
from ..session import Strategy

PATIENCE_SECONDS = 600


def new_id() -> str:
    return str(uuid.uuid4())


class Request(Struct):
    action: Literal["reset", "restore", "store", "flush"]
    label: str
    id: str = field(default_factory=new_id)
    """For a reset, also the id of the window that it opens."""
    session: str = ""
    strategy: Strategy = "summary"
    window: int = 0
    span: list[int] = []
    text: str = ""
    record: Record = Record(VERSION)
    deadline: float = 0

    @property
    def needs_safe_point(self) -> bool:
        return self.action in ("reset", "restore")

    @property
    def expired(self) -> bool:
        return time.time() > self.deadline
