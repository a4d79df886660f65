"""`cost`."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ...engine.model.text import one_line, plural, short
from .common import follow, json_option, load_config, logs_in, mention_problems, no_sessions, say, say_json, table, warn
from .fitting import cut, short_host, short_ids, terminal_width
from .progress import ProgressLine

if TYPE_CHECKING:
    from ...engine.catalog.spending import SessionCost
    from ...engine.meter.cost import Bill, Spend, StepCost
    from ...engine.model.message import Json
    from ...engine.model.session import Session

_HEADS = ("REQUESTS", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST")
_MISSES_SHOWN = 10
_ROOM_FOR_KINDS_OF_TOKEN = 110


def _spend_json(spend: "Spend") -> "Json":
    return {
        "tokens": spend.tokens,
        "usd": None if spend.usd is None else round(spend.usd, 9),
        "source": spend.source,
        "requests": spend.steps,
        "known_usd": round(spend.known_usd, 9),
        "unpriced": sorted(spend.unpriced),
    }


def _session_json(cost: "SessionCost") -> "Json":
    header = cost.header
    about = {"host": header.host, "id": header.id, "title": cost.title, "parent": header.parent or None}
    return about | {"subagent": header.subagent, "covers_subagents": cost.covers_subagents} | _spend_json(cost.spend)


def _step_json(session: "Session", step: "StepCost") -> "Json":
    about = {"seq": session.table.seq[step.row], "time": step.time / 1000 or None, "model": step.model or None}
    return about | {"window": step.window, "summary": step.summary} | _spend_json(step.spend)


def _bill_json(session: "Session", made: "Bill") -> "Json":
    seqs = session.table.seq
    return _spend_json(made.total) | {
        "covers_subagents": made.covers_subagents,
        "inherited": _spend_json(made.inherited) if made.inherited.steps else None,
        "windows": [{"number": number} | _spend_json(spend) for number, spend in made.windows.items()],
        "compactions": [
            {
                "label": each.label,
                "seq": seqs[each.row],
                "call": _spend_json(each.call) if each.call.steps else None,
                "uncached": each.uncached,
            }
            for each in made.compactions
        ],
        "misses": [
            {"seq": seqs[miss.row], "tokens": miss.tokens, "cause": miss.cause, "reason": miss.reason}
            for miss in made.misses
        ],
    }


def _clock(milliseconds: int) -> str:
    return time.strftime("%b %d %H:%M", time.localtime(milliseconds / 1000)) if milliseconds else ""


def _miss_lines(session: "Session", made: "Bill") -> Iterator[str]:
    from ..bill_text import missed

    if not made.misses:
        return
    largest = sorted(made.misses, key=lambda miss: -miss.tokens)[:_MISSES_SHOWN]
    times = {step.row: step.time for step in made.steps}
    yield f"\n{missed(made)}" + f" The {len(largest)} largest:" * (len(largest) < len(made.misses))
    rows = (
        [session.name(miss.row), _clock(times[miss.row]), short(miss.tokens), miss.reason]
        for miss in sorted(largest, key=lambda miss: miss.row)
    )
    yield table([["SEQ", "TIME", "TOKENS", "LIKELY CAUSE"], *rows])


def _bill_lines(session: "Session", made: "Bill", subagents: "list[SessionCost]") -> Iterator[str]:
    from ..bill_text import cells, notes, parts

    yield table([["", *_HEADS], *([part.name, *cells(part.spend)] for part in parts(made, subagents))])
    yield from notes(session, made, subagents)
    yield from _miss_lines(session, made)


def _one(name: str | None, by_step: bool, as_json: bool) -> None:
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.spending import subagent_costs
    from ...engine.meter.cost import bill
    from ..bill_text import cells, with_subagents

    opened, warnings = follow(name), list[str]()
    mention_problems(opened)
    session, catalog = opened.log.session, Catalog(opened.config_file)
    made, subagents = (
        bill(session, opened.config),
        subagent_costs(session.header, logs_in(catalog), opened.config, warnings),
    )
    for warning in warnings:
        warn(warning)
    if as_json:
        whole = with_subagents(made, subagents)
        more = {"subagents": list(map(_session_json, subagents)), "with_subagents": _spend_json(whole)}
        steps = {"steps": [_step_json(session, step) for step in made.steps]} if by_step else {}
        say_json(_bill_json(session, made) | more | steps)
        return
    if by_step:
        rows = (
            [
                session.name(step.row),
                _clock(step.time),
                step.model + " (summary)" * step.summary,
                *cells(step.spend)[1:],
            ]
            for step in made.steps
        )
        say(table([["SEQ", "TIME", "MODEL", *_HEADS[1:]], *rows]) + "\n")
    say("\n".join(_bill_lines(session, made, subagents)))


def _table_of_all(costs: "list[SessionCost]", orphaned: "Spend", total: "Spend", width: int | None) -> str:
    from ..bill_text import cells

    narrow = width is not None and width < _ROOM_FOR_KINDS_OF_TOKEN
    ids = short_ids({each.header.id for each in costs}) if width else {}

    def row(host: str, name: str, spend: "Spend", title: str) -> list[str]:
        requests, *tokens, money = cells(spend)
        return [host, name, requests, *([short(sum(spend.tokens.values()))] if narrow else tokens), money, title]

    rows = [["HOST", "ID", *(("REQUESTS", "TOKENS", "COST") if narrow else _HEADS), "TITLE"]]
    for each in costs:
        header, title = each.header, "subagent: " * each.header.subagent + one_line(each.title, 60 if width else 40)
        rows.append(
            row(short_host(header.host) if width else header.host, ids.get(header.id, header.id), each.spend, title)
        )
    if orphaned.steps:
        rows.append(row("", "", orphaned, "copied from logs that are gone"))
    rows.append(row("total", "", total, plural(len(costs), "session")))
    return "\n".join(cut(line, width) for line in table(rows).split("\n"))


def _every(as_json: bool) -> None:
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.spending import costs_of, grand_total, of_absent_parents
    from ...engine.meter.cost import together
    from ..bill_text import sources

    config_file, warnings = load_config(), list[str]()
    catalog = Catalog(config_file)
    with ProgressLine() as progress:
        costs = costs_of(logs_in(catalog), config_file.current(), warnings, progress.reading)
    costs.sort(key=lambda each: -each.spend.known_usd)
    for warning in warnings:
        warn(warning)
    if not costs:
        raise no_sessions()
    orphaned = of_absent_parents(costs)
    total = together([grand_total(costs), orphaned])
    if as_json:
        say_json(
            _spend_json(total) | {"absent_parents": _spend_json(orphaned), "sessions": list(map(_session_json, costs))}
        )
        return
    say(_table_of_all(costs, orphaned, total, terminal_width()))
    for line in sources(total):
        say(line)


@click.command()
@click.argument("session", required=False)
@click.option("--all", "everywhere", is_flag=True, help="Every session of every host, dearest first.")
@click.option("--steps", "by_step", is_flag=True, help="Also list every request.")
@json_option
def cost(session: str | None, everywhere: bool, by_step: bool, as_json: bool) -> None:
    """Show tokens, money and cache misses."""
    if everywhere and (session or by_step):
        raise click.UsageError("--all takes no session, and no --steps.")
    if everywhere:
        _every(as_json)
    else:
        _one(session, by_step, as_json)


COMMANDS = [cost]
