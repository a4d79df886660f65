"""Tokens and money by step, window, compaction and session."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..model.config import Config
from ..model.session import Session
from ..model.steps import Steps
from ..model.text import dollars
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
    def money(self) -> str:
        known = "≈" * self.estimated + dollars(self.known_usd)
        return (f"{known} + unknown" if self.sources else "unknown") if self.unpriced else known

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


def _priced(session: Session, config: Config, steps: Steps, indexes: range) -> Iterator[StepCost]:
    summary = steps is session.summary_steps
    for index in indexes:
        row, usage = steps.rows[index], steps[index]
        limits, tokens = session.limits_at(row), (usage.input, usage.cache_read, usage.cache_write, usage.output)
        if priced := cost_of(usage, limits.provider, limits.model, config):
            spend = Spend(1, *tokens, priced[0], frozenset([priced[1]]))
        else:
            spend = Spend(1, *tokens, unpriced=frozenset([limits.model or "an unnamed model"]))
        yield StepCost(row, usage.time, limits.model, session.window_at(row - summary).number, summary, spend)


def agent_steps(session: Session, config: Config, first: int = 0, stop: int | None = None) -> Iterator[StepCost]:
    return _priced(session, config, session.steps, range(len(session.steps))[first:stop])


def summary_steps(session: Session, config: Config) -> Iterator[StepCost]:
    return _priced(session, config, session.summary_steps, range(len(session.summary_steps)))


def as_stated(session: Session, total: Spend) -> Spend | None:
    """With the host's own total, unless a request has followed that, or it lacks a run that never wrote one."""
    stated, last = session.stated_cost, [*session.steps.rows[-1:], *session.summary_steps.rows[-1:]]
    if stated and last and stated.row > max(last) and stated.tokens >= sum(total.tokens.values()):
        return replace(total, known_usd=stated.usd, sources=frozenset(["host"]), unpriced=frozenset())
    return None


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
    steps = sorted([*agent_steps(session, config), *summary_steps(session, config)], key=lambda step: step.row)
    windows: dict[int, list[Spend]] = {}
    for step in steps:
        windows.setdefault(step.window, []).append(step.spend)
    first_own = session.steps.rows[unmarked - 1] + 1 if unmarked else session.inherited
    copied = bisect_left(steps, first_own, key=lambda step: step.row)
    inherited, own = (together(step.spend for step in part) for part in (steps[:copied], steps[copied:]))
    stated = None if copied else as_stated(session, own)
    own, covers = stated or own, stated is not None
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
