"""What each of Codex's rows tells its translator."""

from typing import Literal

from msgspec import Struct

from ...model.steps import Usage

Sign = Literal[
    "",
    "edit",
    "todos",
    "new context",
    "goal set",
    "goal ended",
    "objective",
    "question",
    "answer",
    "plan",
    "approval",
    "skill",
    "reminder",
    "prompt",
    "added",
    "tools",
]


class Said(Struct, gc=False):
    """An item that the model is sent."""

    key: str
    """What the item is recognised by when an anchor repeats it."""
    sign: Sign
    """What it means besides its kind. A `prompt` is the system prompt; `added` text may be ours."""
    call_id: str = ""
    unknown: str = ""
    """The name of its type, if that is not known."""
    digest: str = ""
    """Of a goal's objective, or of added text."""


class Answered(Struct, gc=False):
    """The usage of one reply. Current versions log it as soon as the reply ends."""

    usage: Usage
    total: int


class Counted(Struct, gc=False):
    """Codex's meter, which it also logs when nothing has changed."""

    last: Answered
    lifetime: int
    window: int | None


class Compacted(Struct):
    """The fact of the last part of a `compacted` row."""

    keys: list[str] | None
    summary: Literal["text", "encrypted", "missing", "none"]
    window_id: str
    previous_id: str
    tools: list[int] = []
    """Which of its parts define tools, counted back from the last."""


class Meta(Struct):
    """The header of a file, or a fork's copy of its parent's."""

    thread: str
    window_id: str
    fork: bool
    system: int
    provider: str


class Started(Struct):
    """A turn begins."""

    turn_id: str
    window: int | None


class Ended(Struct):
    """A turn ends."""

    interrupted: bool
    error: str


class Model(Struct):
    """The model that a turn's requests go to."""

    name: str
    provider: str = ""
    for_turn: bool = True


class Named(Struct):
    """The user named the thread."""


class RolledBack(Struct):
    """The last turns were taken back, as older versions log it."""

    turns: int
