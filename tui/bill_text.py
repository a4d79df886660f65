"""A session's bill in words and cells, for the app and the command line alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..engine.catalog.spending import SessionCost, grand_total, without_money
from ..engine.meter.cost import Bill, Spend, together
from ..engine.model.session import Session
from ..engine.model.text import one_line, plural, short

_SOURCES = {
    "host": "the host's own figure",
    "config": "an estimate at the config's prices",
    "list price": "a list-price estimate from genai-prices",
}


class Part(NamedTuple):
    """One line of the bill."""

    name: str
    spend: Spend
    row: int | None = None
    """Where it begins in the log."""


def cells(spend: Spend) -> list[str]:
    return [f"{spend.steps:,}", *map(short, spend.tokens.values()), spend.money]


def sources(spend: Spend, subject: str = "Cost") -> Iterator[str]:
    if spend.sources:
        yield f"{subject} is " + ", and ".join(_SOURCES[source] for source in sorted(spend.sources)) + "."
    if spend.unpriced:
        yield f"No price is known for {', '.join(sorted(spend.unpriced))}; set one under [prices] in the config."


def with_subagents(made: Bill, subagents: list[SessionCost]) -> Spend:
    theirs = grand_total(subagents)
    return together([made.total, without_money(theirs) if made.covers_subagents else theirs])


def parts(made: Bill, subagents: list[SessionCost], title_width: int = 20) -> Iterator[Part]:
    yield Part("session", made.total)
    if made.inherited.steps:
        yield from (Part("  before the fork", made.inherited), Part("  since the fork", made.own))
    resets = {each.label: each for each in made.compactions}
    first_rows = {step.window: step.row for step in reversed(made.steps)}
    for number, spend in made.windows.items() if len(made.windows) > 1 else ():
        yield Part(f"  window {number}", spend, first_rows[number])
        if (reset := resets.get(f"T{number}")) and reset.call.steps:
            yield Part(f"    of which T{number}", reset.call, reset.row)
    yield from (
        Part(f"subagent {one_line(each.title or each.header.id, title_width)}", each.spend) for each in subagents
    )
    if subagents:
        yield Part("with subagents", with_subagents(made, subagents))


def notes(session: Session, made: Bill, subagents: Sequence[SessionCost]) -> Iterator[str]:
    """Where the money comes from, and what it leaves out."""
    others = [*(made.windows.values() if len(made.windows) > 1 else ()), *(each.spend for each in subagents)]
    if made.covers_subagents:
        yield "The session's cost is the host's own figure, which includes subagents and calls that it does not log."
        yield from sources(together(others), "Any other cost")
    else:
        yield from sources(together([made.total, *others]))
    called = {anchor.label for anchor in session.anchors if anchor.model}
    if unlogged := [each.label for each in made.compactions if not each.call.steps and each.label in called]:
        yield f"The log has no usage for the summary call of {one_line(', '.join(unlogged), 60)}."


def missed(made: Bill) -> str:
    tokens = short(sum(miss.tokens for miss in made.misses))
    return f"{plural(len(made.misses), 'request')} missed the cache, and paid again for {tokens} tokens."
