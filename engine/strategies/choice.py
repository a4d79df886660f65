"""The strategies by name, and which of them is in force."""

from typing import NamedTuple

from ..model.abilities import Abilities
from ..model.config import Config
from ..model.memory import StrategyName
from .handoff import Handoff
from .index import Index
from .notebook import Notebook
from .strategy import Strategy
from .summary import Summary

SUMMARY, HANDOFF = Summary(), Handoff()
STRATEGIES: dict[StrategyName, Strategy] = {each.name: each for each in (SUMMARY, Index(), Notebook(), HANDOFF)}
_RESET_MODES: dict[str | None, StrategyName] = {None: "summary", "seam-region": "summary", "handoff": "handoff"}


class Choice(NamedTuple):
    """A strategy, and whether ctxtop's automatic resets are on with it."""

    strategy: Strategy
    automatic: bool

    @property
    def intercepts(self) -> bool:
        """Whether it stands in for the host's own summary."""
        return self.automatic and not self.strategy.hosts_own


def choose(config: Config, own: StrategyName | None = None, abilities: Abilities | None = None) -> Choice:
    """`own` is one session's choice, which wins over the config. A host that cannot run it keeps its own summary."""
    configured = STRATEGIES[config.strategy or _RESET_MODES[config.reset_mode]]
    strategy = STRATEGIES[own] if own else configured
    if abilities is not None and not strategy.needs | {"replace"} <= abilities:
        return Choice(SUMMARY, False)
    # Choosing one of our strategies for a session switches it on, whatever `enabled` says.
    enabled = config.enabled if own is None or (strategy is configured and strategy.hosts_own) else None
    return Choice(strategy, not strategy.hosts_own if enabled is None else enabled)


def guides(config: Config, own: StrategyName | None, abilities: Abilities) -> bool:
    """Whether the model has notices and note tools. They serve it even where the host ends each window itself."""
    return choose(config, own).automatic and {"add", "store"} <= abilities
