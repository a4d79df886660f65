"""What many sessions cost, remembered so that only a log that has changed is read again."""

import os
from collections.abc import Iterable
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
from .listing import SessionSummary, searched_folders
from .registry import open_log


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


def costs_of(summaries: Iterable[SessionSummary], config: Config, warnings: list[str]) -> list[SessionCost]:
    """A log that cannot be read adds a warning."""
    identity = repr(("costs", config.prices, edition(), searched_folders()))
    known = {each.location: each for each in cache.load(identity, list[SessionCost]) or []}
    found: list[SessionCost] = []
    read: list[SessionSummary] = []
    for summary in summaries:
        if (cost := known.get(summary.location)) is None or cost.seen != summary.seen:
            try:
                log = open_log(summary.path)
            except BadInput as error:
                warnings.append(f"skipped {error}")
                continue
            made, title = bill(log.session, config), title_of(log).encode(errors="replace").decode()
            cost = SessionCost(
                summary.location, summary.seen, log.header, title, made.own, made.inherited, made.covers_subagents
            )
            known[summary.location] = cost
            read.append(summary)
        found.append(cost)
    if read:
        cache.save(identity, list(known.values()), (Path(os.fsdecode(location)) for location in known))
    return found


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
