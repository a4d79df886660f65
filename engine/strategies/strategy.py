"""What every strategy provides."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ..meter.budget import BudgetRules
from ..model.abilities import Abilities
from ..model.config import Config
from ..model.message import Json
from ..reading.log import Log


class ModelAccess(Protocol):
    """The model calls that a strategy can make. Each raises Refused if it fails."""

    def ask_model(self, prompt: str, options: Json) -> str:
        """The agent's own request with `prompt` appended."""
        ...

    def summarise(self, seqs: list[int]) -> str:
        """The host's own summary of a span."""
        ...


class Reply(NamedTuple):
    """The model's part of a checkpoint."""

    text: str = ""
    missing: str = ""
    """Why there is none, where the strategy goes on without it."""


class Body(NamedTuple):
    """The strategy's own section of a checkpoint."""

    text: str = ""
    entries: dict[int, str] | None = None
    """New index entries, by T number."""


class Strategy(BudgetRules):
    """One way to reset a window."""

    about: str
    """One line for a menu."""
    needs: Abilities = frozenset({"replace"})
    calls_model = False
    keeps_tail = True
    hosts_own = False
    """It is what the host does anyway, so it is automatic only if the user says so."""
    unused_keys: tuple[str, ...] = ()
    """Config keys that it does not read, besides those that belong to another strategy."""
    own_keys: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"compaction ({self.name})"

    def title(self, window: int) -> str:
        return f"Compact window {window} · {self.name}"

    def opening(self, config: Config) -> str | None:
        """The checkpoint's first words, where they are not the usual ones."""
        return None

    def notes_tool(self, config: Config) -> str:
        """The tool that the model is reminded to save its notes with."""
        return "context_notes"

    def consult(self, model: ModelAccess | None, config: Config, seqs: list[int]) -> Reply:
        """`model` is None where the window is too full for a call."""
        return Reply()

    def body(self, log: Log, span: Sequence[int], reply: str) -> Body:
        return Body()
