"""What ctxtop stores in a log, under one versioned key. docs/stored.md describes it.

Released logs hold these fields for good: add to them, and never change what one means.
"""

from msgspec import Struct, field

from .memory import Author, MemoKind, ModelReset, StrategyName

KEY = "ctxtop"
VERSION = 1
FOREIGN = "foreign"
"""The key in `Message.values` of a note, notebook or index entry that another program wrote."""


class StoredMemo(Struct, omit_defaults=True, frozen=True):
    """A note, a pin or a notebook revision, with its text."""

    key: str
    kind: MemoKind
    author: Author
    text: str
    seq: int | None = None


class Cause(Struct, omit_defaults=True, frozen=True):
    """What kind of reset an anchor is, and who or what called for it."""

    kind: str
    trigger: str
    reason: str = ""


class Notice(Struct, omit_defaults=True, frozen=True):
    """What the model was told of its window."""

    trigger: int
    sent: list[int] = []
    opening: bool = False
    reminder: bool = False
    window: int = 0
    """The number of the window. A host may deliver it only after that has ended."""


class Record(Struct, omit_defaults=True, frozen=True):
    """One write of ours."""

    v: int
    request: str = ""
    memos: list[StoredMemo] = []
    forget: list[str] = []
    strategy: StrategyName | None = None
    model_reset: ModelReset | None = field(default=None, name="wish")
    cause: Cause | None = None
    notice: Notice | None = None
    carries: list[str] = []
    entries: dict[int, str] = {}
    quotes: list[int] = []
    pointers: list[str] = []
    lifts: list[str] = []
    inherited: bool = False
    brief: int = 0
    window: str = ""
    """The id of the window that a reset opens, where the host's log has no place for it."""
    drops: list[int] = []
    undrops: list[int] = []
    cancels: str = ""

    def values(self) -> dict[str, list[str]]:
        entries = {entry_key(number): [text] for number, text in self.entries.items()}
        return {memo.key: [memo.text] for memo in self.memos} | entries


def entry_key(number: int) -> str:
    return f"entry-{number}"
