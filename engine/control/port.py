"""What the window controller can have done to a session. Each host provides the part that it has abilities for."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec import Struct

from ..model.errors import Refused
from ..model.message import Json
from ..model.record import Record
from .request import Request


class Addition(Struct, frozen=True):
    """A message of ours for the next request."""

    text: str
    record: Record
    media: tuple[Json, ...] = ()
    """The host's own references to images and files that go with it."""


class Checkpoint(NamedTuple):
    """What takes the place of a span."""

    text: str
    record: Record
    route: tuple[str, str] | None = None
    """The provider and model to log for it, where no model was called."""


class Port:
    """Each method raises Refused if the host declines, and returns only when its effect can be read from the log."""

    tool_names: Mapping[str, str] = {}
    """Our tools that go by another name in this host."""
    most_result_bytes = 48_000
    """The host would cut a longer result of one of our tools, or move it to a file."""

    def must_wait(self, request: Request) -> bool:
        """Whether this safe point is of no use to the request, which then stays in the queue."""
        return False

    def store(self, record: Record) -> None:
        """Keep a record without showing the model anything."""
        raise Refused("this host cannot store a record now")

    def add(self, addition: Addition) -> None:
        raise Refused("this host cannot add a message now")

    def edit(self, seq: int, text: str) -> None:
        """Give one tool result another text."""
        raise Refused("this host cannot change a result now")

    def put_back(self, seq: int, earlier: int, text: str) -> None:
        """Give a result the content that it had at an earlier seq. `text` is that, less any images."""
        self.edit(seq, text)

    def compact(self, seqs: list[int], record: Record, usual: bool) -> bool:
        """Run the host's own compaction on a span; `usual` if it is the one that the host would pick.

        False if the host cannot take this span, so that its summary has to be committed with `replace`.
        """
        return False

    def replace(self, window_id: str, seqs: list[int], record: Record, write: Callable[[], Checkpoint]) -> None:
        """Put a checkpoint in a span's place. `write` may call the model, and may refuse."""
        raise Refused("this host cannot replace messages now")

    def ask_model(self, prompt: str, options: Json) -> str:
        raise Refused("this host cannot ask the model now")

    def summarise(self, seqs: list[int]) -> str:
        raise Refused("this host cannot ask the model now")
