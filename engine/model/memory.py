"""What is carried across resets: pins, notes and the notebook. Their text stays in the log."""

from typing import Literal

from msgspec import Struct

StrategyName = Literal["summary", "index", "notebook", "handoff"]
MemoKind = Literal["note", "pin", "notebook"]
Author = Literal["operator", "model"]


class Memo(Struct, frozen=True, tag=True):
    """A note, a pin or a notebook revision. Its text is in the `values` of its row."""

    key: str
    kind: MemoKind
    author: Author
    row: int
    seq: int | None = None
    revision: int = 0


class Removal(Struct, frozen=True, tag=True):
    """Notes or pins were taken away."""

    row: int
    keys: list[str]


class ModelReset(Struct, frozen=True):
    """A reset that the model asked for."""

    tail: bool = False
    reason: str = ""


class AskedEdit(Struct, frozen=True):
    """The operator wants a result dropped, or put back. It waits in the log for the agent's next step."""

    row: int
    request: str
    kind: Literal["drop", "restore"]


class Memory(Struct):
    """The memos of the current branch, and the messages that showed them to the model."""

    history: list[Memo | Removal] = []
    """On every branch. The three lists below follow from it."""
    held: list[Memo] = []
    """The notes and pins in force."""
    lifted: list[Memo] = []
    """The operator's notes and pins that were removed."""
    notebooks: list[Memo] = []

    carriers: dict[str, list[int]] = {}
    """Memo key -> the messages that show it whole."""
    pointers: dict[str, list[int]] = {}
    """Memo key -> the messages that only say where it can be read, because it did not fit."""
    lift_notices: dict[str, list[int]] = {}
    """Memo key -> the messages that say that it no longer applies."""
    messages: set[int] = set()
    """Every message that shows a memo."""
    inherited: bool = False
    """Whether a fork has taken over the memos that its parent held."""

    asked_edits: dict[int, AskedEdit] = {}
    """By the seq of the full result, until it is carried out."""
    briefed: int = 0
    """The newest T number that the model has had a brief on."""
    entries: dict[int, int] = {}
    """T number -> the row that holds its index entry."""
    strategy: StrategyName | None = None
    """The operator's choice for this session alone."""
    model_reset: ModelReset | None = None
    receipts: dict[str, int] = {}
    """Id of an operator's request -> the row that carried it out."""

    @property
    def current(self) -> list[Memo]:
        return [*self.held, *self.notebooks[-1:]]

    def take(self, event: Memo | Removal) -> None:
        if isinstance(event, Removal):
            self.lifted += [memo for memo in self.held if memo.key in event.keys and memo.author == "operator"]
            self.held = [memo for memo in self.held if memo.key not in event.keys]
        elif event.kind != "notebook":
            self.held = [*(memo for memo in self.held if memo.key != event.key), event]
        elif not self.notebooks or self.notebooks[-1].key != event.key:
            self.notebooks.append(event)
