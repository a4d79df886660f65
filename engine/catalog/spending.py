"""What many sessions cost, remembered so that only a log that has changed is read again."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..meter.cost import Spend, bill, together
from ..meter.models import edition
from ..model.config import Config
from ..model.errors import BadInput
from ..model.session import Header
from ..reading.actions import title_of
from ..storage import cache
from ..storage.fingerprint import Signature
from .discovery import searched_folders
from .registry import open_log
from .sharing import shared_out
from .summary import SessionSummary


class SessionCost(Struct, frozen=True):
    """One session's own requests."""

    location: bytes
    seen: Signature
    header: Header
    title: str
    spend: Spend
    inherited: Spend
    """A fork's copy of its parent's requests, which `spend` leaves out."""
    covers_subagents: bool
    prints: list[int]
    """A fingerprint of each step, by which a copy is known where the log does not say that it is a fork."""
    began: int
    unmarked: int
    """How many of its first steps are such copies. `spend` leaves them out."""


def _key(header: Header) -> tuple[str, str]:
    return header.host, header.id


def subagents_under(parents: Iterable[Header], headers: Iterable[Header]) -> set[tuple[str, str]]:
    """The host and id of their subagents, and of those subagents' own."""
    children: dict[tuple[str, str], list[Header]] = {}
    for header in headers:
        if header.subagent:
            children.setdefault((header.host, header.parent), []).append(header)
    found: set[tuple[str, str]] = set()
    pending = list(map(_key, parents))
    while pending:
        more = list(map(_key, children.pop(pending.pop(), ())))
        found.update(more)
        pending += more
    return found


def _cost(location: bytes, seen: Signature, config: Config, unmarked: int) -> SessionCost:
    log = open_log(Path(os.fsdecode(location)))
    session, title = log.session, title_of(log).encode(errors="replace").decode()
    made, times = bill(session, config, min(unmarked, len(session.steps))), session.steps.column("time")
    figures = zip(times, session.steps.prompts, session.steps.column("cache_read"), strict=True)
    prints = list(map(hash, figures)) if all(times) and not log.header.subagent else []
    inherited, began = Spend() if unmarked else made.inherited, times[0] if times else 0
    return SessionCost(
        location, seen, log.header, title, made.own, inherited, made.covers_subagents, prints, began, unmarked
    )


def _read(location: bytes, seen: Signature, config: Config, unmarked: int) -> SessionCost | str:
    """Or why it cannot be read. It runs in helper processes."""
    try:
        return _cost(location, seen, config, unmarked)
    except BadInput as error:
        return str(error)


def _unmarked_copies(costs: Iterable[SessionCost]) -> Iterator[tuple[SessionCost, int]]:
    """Each with the number of its first steps that a session which began no later has too."""
    earlier: set[int] = set()
    for cost in sorted(costs, key=lambda each: (each.began, each.header.created, each.location)):
        if not cost.inherited.steps:
            yield cost, len(list(takewhile(earlier.__contains__, cost.prints)))
            earlier.update(cost.prints)


def costs_of(
    summaries: Iterable[SessionSummary],
    config: Config,
    warnings: list[str],
    progress: Callable[[int, int], None] | None = None,
) -> list[SessionCost]:
    """A log that cannot be read adds a warning. `progress` is told how many have been read, and how many are to be."""
    identity = repr(("costs", config.prices, edition(), searched_folders()))
    known = {each.location: each for each in cache.load(identity, list[SessionCost]) or []}
    wanted, changed = {each.location: each.seen for each in summaries}, False

    def found() -> list[SessionCost]:
        return [cost for location, seen in wanted.items() if (cost := known.get(location)) and cost.seen == seen]

    def read(unmarked: dict[bytes, int]) -> None:
        nonlocal changed
        jobs = [(wanted[location][1], (location, wanted[location], config, n)) for location, n in unmarked.items()]
        with closing(shared_out(_read, jobs)) as results:
            for done, cost in enumerate(results, 1):
                if isinstance(cost, str):
                    warnings.append(f"skipped {cost}")
                else:
                    known[cost.location], changed = cost, True
                if progress:
                    progress(done, len(jobs))

    try:
        current = {cost.location for cost in found()}
        read({location: 0 for location in wanted if location not in current})
        read({cost.location: count for cost, count in _unmarked_copies(found()) if count != cost.unmarked})
    finally:  # what was read before an interrupt is kept
        if changed:
            cache.save(identity, list(known.values()), (Path(os.fsdecode(location)) for location in known))
    return found()


def subagent_costs(
    header: Header, summaries: list[SessionSummary], config: Config, warnings: list[str]
) -> list[SessionCost]:
    wanted = subagents_under([header], (each.header for each in summaries)) - {_key(header)}
    return costs_of((each for each in summaries if _key(each.header) in wanted), config, warnings)


def without_money(spend: Spend) -> Spend:
    """For a subagent whose cost is part of its parent's."""
    return replace(spend, known_usd=0, sources=frozenset(), unpriced=frozenset())


def of_absent_parents(costs: list[SessionCost]) -> Spend:
    """The requests that are known only from forks, because their parent's log is gone. The longest copy counts."""
    present = {_key(each.header) for each in costs}
    copies = sorted(costs, key=lambda each: each.inherited.steps)
    longest = {(each.header.host, each.header.parent or each.header.id + " parent"): each.inherited for each in copies}
    return together(spend for parent, spend in longest.items() if parent not in present)


def grand_total(costs: list[SessionCost]) -> Spend:
    """Of their own requests, each counted once."""
    covered = subagents_under((each.header for each in costs if each.covers_subagents), (each.header for each in costs))
    return together(without_money(each.spend) if _key(each.header) in covered else each.spend for each in costs)
