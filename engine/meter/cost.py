"""Tokens and money by step, window, compaction and session."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..model.config import Config
from ..model.session import Session
from .misses import Miss, misses
from .prices import Source, cost_of


class Spend(Struct, frozen=True):
    """What some requests took together."""

    steps: int = 0
    input: int = 0
    """Without the cached tokens."""
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    known_usd: float = 0
    """Of the requests that have a price."""
    sources: frozenset[Source] = frozenset()
    unpriced: frozenset[str] = frozenset()
    """The models that have no price."""

    @property
    def usd(self) -> float | None:
        return None if self.unpriced else self.known_usd

    @property
    def source(self) -> str | None:
        return " and ".join(sorted(self.sources)) or None

    @property
    def estimated(self) -> bool:
        return bool(self.sources - {"host"})

    @property
    def tokens(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("input", "cache_read", "cache_write", "output")}


def together(spends: Iterable[Spend]) -> Spend:
    spends = list(spends)
    return Spend(
        sum(each.steps for each in spends),
        sum(each.input for each in spends),
        sum(each.cache_read for each in spends),
        sum(each.cache_write for each in spends),
        sum(each.output for each in spends),
        sum(each.known_usd for each in spends),
        frozenset(source for each in spends for source in each.sources),
        frozenset(model for each in spends for model in each.unpriced),
    )


class StepCost(Struct, frozen=True):
    """One request."""

    row: int
    time: int
    """In milliseconds since 1970; 0 if it is not logged."""
    model: str
    window: int
    summary: bool
    """It was made to summarise, not by the agent."""
    spend: Spend


class CompactionCost(Struct, frozen=True):
    """What one reset took."""

    label: str
    row: int
    call: Spend
    """No steps if no model was called, or the host does not log the call."""
    uncached: int
    """The tokens that missed the cache in the next request."""


class Bill(Struct, frozen=True):
    """All that one session took. For a fork, that includes the requests that it copied from its parent."""

    total: Spend
    covers_subagents: bool
    """The money in `total` is the host's figure for the session together with its subagents."""
    own: Spend
    inherited: Spend
    """The two parts of `total`."""
    steps: list[StepCost]
    windows: dict[int, Spend]
    compactions: list[CompactionCost]
    misses: list[Miss]


def _steps(session: Session, config: Config) -> Iterator[StepCost]:
    for steps in (session.steps, session.summary_steps):
        summary = steps is session.summary_steps
        for index, row in enumerate(steps.rows):
            usage, limits = steps[index], session.limits_at(row)
            tokens = usage.input, usage.cache_read, usage.cache_write, usage.output
            if priced := cost_of(usage, limits.provider, limits.model, config):
                spend = Spend(1, *tokens, priced[0], frozenset([priced[1]]))
            else:
                spend = Spend(1, *tokens, unpriced=frozenset([limits.model or "an unnamed model"]))
            yield StepCost(row, usage.time, limits.model, session.window_at(row - summary).number, summary, spend)


def _compactions(session: Session, steps: list[StepCost], missed: list[Miss]) -> Iterator[CompactionCost]:
    calls: dict[int, list[Spend]] = {}
    for step in steps:
        if step.summary:
            calls.setdefault(step.window, []).append(step.spend)
    uncached = {session.window_at(miss.row).number - 1: miss.tokens for miss in missed if miss.cause == "reset"}
    for number, anchor in enumerate(session.numbered(), 1):
        yield CompactionCost(f"T{number}", anchor.row, together(calls.get(number, ())), uncached.get(number, 0))


def bill(session: Session, config: Config, unmarked: int = 0) -> Bill:
    """`unmarked` is how many of the first steps are known from elsewhere to be copies."""
    steps, windows = sorted(_steps(session, config), key=lambda step: step.row), dict[int, list[Spend]]()
    for step in steps:
        windows.setdefault(step.window, []).append(step.spend)
    first_own = session.steps.rows[unmarked - 1] + 1 if unmarked else session.inherited
    copied = bisect_left(steps, first_own, key=lambda step: step.row)
    inherited, own = (together(step.spend for step in part) for part in (steps[:copied], steps[copied:]))
    stated, covers = session.stated_cost, False
    # The host's total is out of date after another request, and lacks a run that ended without writing it.
    if stated and steps and not copied and stated.row > steps[-1].row and stated.tokens >= sum(own.tokens.values()):
        own, covers = replace(own, known_usd=stated.usd, sources=frozenset(["host"]), unpriced=frozenset()), True
    missed = list(misses(session))
    return Bill(
        together([inherited, own]),
        covers,
        own,
        inherited,
        steps,
        {number: together(spends) for number, spends in windows.items()},
        list(_compactions(session, steps, missed)),
        missed,
    )
