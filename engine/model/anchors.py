"""Windows, the anchors that end them, and the other changes to what the model sees."""

from typing import Literal

from msgspec import Struct, field

from .columns import Ints


class Anchor(Struct):
    """One attempt to shrink what the model sees: a compaction, a handoff, a prune or a failure."""

    id: str
    start: int
    row: int
    """Where it took effect or failed."""
    kind: str = "summary"
    trigger: str = "auto"
    status: Literal["ok", "failed", "open", "pruned"] = "open"
    number: int | None = None
    shadowed: Ints = field(default_factory=Ints.of)
    checkpoints: list[int] = []
    tokens: int = 0
    before: int | None = None
    after: int | None = None
    model: str = ""
    error: str = ""
    reason: str = ""
    opaque: bool = False
    """The summary is encrypted, or an image."""
    taskless: bool = False
    undone: bool = False
    parent: int = -1
    """The anchor before it on its branch."""

    @property
    def label(self) -> str | None:
        return f"T{self.number}" if self.number else None

    @property
    def settled(self) -> int:
        return max([self.row, *self.checkpoints])


class Window(Struct):
    """The part of a session between two successful anchors."""

    number: int
    id: str
    start: int
    alias: str = ""
    """Another id that the host gave it, as a fork does."""
    base: int | None = None
    peak: int | None = None
    trigger: int | None = None
    """As stated in the last notice that the model was sent."""
    sent: list[int] = []
    announced: bool = False
    reminded: bool = False


class Limits(Struct, frozen=True):
    """The model in use from a row on, and what the log says of its sizes."""

    row: int = -1
    provider: str = ""
    model: str = ""
    window: int | None = None
    output: int = 0
    tools: int = 0
    system: int = 0
    """Tokens of a system prompt that is not an item."""
    inferred: bool = False
    """The log lacks the tools, so `tools` is all that a request held besides what is logged."""
    servers: dict[str, int] = {}
    """MCP server -> the part of `tools` that defines its tools."""


class Change(Struct, frozen=True):
    """Any change to the surface but an append. With `at` None, `items` is the whole surface."""

    row: int
    items: Ints
    anchor: int
    at: int | None = None
    removed: int = 0


class Jump(Struct, frozen=True):
    """The conversation went back: what follows `row` continues from just after `target`."""

    row: int
    target: int
