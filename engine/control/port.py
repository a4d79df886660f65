"""The primitives that change a log. A live plugin, a stopped log and the demo each provide them."""

from collections.abc import Mapping
from typing import Protocol

from ..model.message import Json
from ..model.record import Record


class Port(Protocol):
    """Each raises Refused if the host declines, and returns only when its effect is on disk."""

    @property
    def tool_names(self) -> Mapping[str, str]:
        """Our tools that go by another name, because theirs was taken."""
        ...

    def begin(self, anchor_id: str, record: Record) -> None:
        """Open a transaction. The port itself closes any that is left open."""

    def commit(self, seqs: list[int], text: str, record: Record, provider: str, model: str) -> None: ...

    def abort(self, error: str) -> None: ...

    def ask_model(self, prompt: str, options: Json) -> str:
        """One model call: the agent's own request with `prompt` appended."""
        ...

    def summarise(self, seqs: list[int]) -> str:
        """The host's own summary of a span, for us to commit."""
        ...

    def can_compact(self, usual: bool) -> bool:
        """Whether the host can compact a span itself. `usual` says that it is the span the host would pick."""
        ...

    def compact(self, seqs: list[int]) -> None: ...

    def shorten(self, seq: int, text: str) -> None: ...

    def append(self, text: str, record: Record) -> None: ...

    def store(self, record: Record) -> None:
        """Put a record in the log without showing the model anything."""
