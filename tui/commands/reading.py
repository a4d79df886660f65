"""`read`, `search` and `lost`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import BadInput, NotFound
from ...engine.model.text import inert, inert_json, one_line, plural
from .common import follow, json_option, load_config, mention_problems, say, say_json, table, warn

if TYPE_CHECKING:
    from ...engine.model.message import Json
    from ...engine.reading.log import Log
    from ...engine.recall.export import Format
    from ...engine.recall.loss import LossReport


@click.command()
@click.argument("session")
@click.argument("what", required=False)
@click.option("--format", "form", type=click.Choice(["text", "markdown", "jsonl"]), default="text", show_default=True)
@click.option("--raw", is_flag=True, help="The rows as they are stored.")
@click.option("--events", is_flag=True, help="In a stretch, include the rows that are not messages.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write a new, private file.")
@json_option
def read(
    session: str, what: str | None, form: "Format", raw: bool, events: bool, output: Path | None, as_json: bool
) -> None:
    """Print text word for word. WHAT is T3, W2, 120-200, 402 or all."""
    import re

    from ...engine.recall.export import render, save
    from ...engine.recall.select import select

    if what is None and not re.fullmatch(r"(?i)[TW]?\d+(-\d+)?|all", session):
        raise click.UsageError("Say what to read: T3, W2, 120-200, 402 or all.")
    opened = follow(None if what is None else session)
    mention_problems(opened)
    form = "raw" if raw else "jsonl" if as_json else form
    rows = select(opened.log.session, what or session, everything=raw or events)
    if output:
        save(opened.log, rows, form, output)
        return
    terminal = sys.stdout.isatty()
    for data in render(opened.log, rows, form):
        if terminal:
            text = data.decode(errors="replace")
            say(inert_json(text) if raw else text, end="" if text.endswith("\n") else "\n")
        else:
            sys.stdout.buffer.write(data)


def _every_log() -> "Iterator[Log]":
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.registry import open_log

    for summary in Catalog(load_config()).survey():
        try:
            yield open_log(summary.path)
        except BadInput as error:
            warn(f"skipped {error}")


@click.command()
@click.argument("text")
@click.argument("session", required=False)
@click.option("--all", "everywhere", is_flag=True, help="Search every session of every host.")
@click.option("--regex", is_flag=True, help="TEXT is a regular expression.")
@click.option("--hidden", is_flag=True, help="Only what the model can no longer see.")
@json_option
def search(text: str, session: str | None, everywhere: bool, regex: bool, hidden: bool, as_json: bool) -> None:
    """Find text. A capital letter in TEXT makes case count."""
    from ...engine.recall.export import item_json
    from ...engine.recall.query import Query
    from ...engine.recall.search import hits

    if everywhere and session:
        raise click.UsageError("Name a session or use --all, not both.")
    query, found, terminal = Query(text, regex), 0, sys.stdout.isatty()
    query.check()
    opened = None if everywhere else follow(session)
    if opened:
        mention_problems(opened)
    for log in [opened.log] if opened else _every_log():
        state = log.session
        for hit in hits(log, query):
            if hidden and state.state(hit.row) == "visible":
                continue
            found += 1
            if as_json:
                say_json(item_json(state, hit.row) | {"host": log.reader.name, "excerpt": hit.excerpt})
                continue
            start, end = hit.span
            before, match, after = (
                part.replace("\n", "⏎") for part in (hit.excerpt[:start], hit.excerpt[start:end], hit.excerpt[end:])
            )
            place = f"{state.header.id} " * everywhere + f"#{state.name(hit.row)} {state.role(hit.row)}"
            lead = f"{place:<18} {state.describe(hit.row):<15} {before}"
            if terminal:
                click.echo(inert(lead) + click.style(inert(match), bold=True, underline=True) + inert(after))
            else:
                say(lead + match + after)
    if not found:
        raise NotFound("no match")


def losses_json(log: "Log", report: "LossReport") -> "list[Json]":
    session = log.session
    return [
        {"kind": loss.kind, "text": loss.text, "seq": session.table.seq[loss.row], "role": session.role(loss.row)}
        for loss in report.losses
    ]


def losses_table(log: "Log", report: "LossReport", most: int | None = None) -> str:
    session = log.session
    return table(
        [
            [loss.kind, f"#{session.name(loss.row)}", session.role(loss.row), one_line(loss.text, 160)]
            for loss in report.losses[:most]
        ]
    )


@click.command()
@click.argument("session")
@click.argument("anchor", required=False)
@click.option("--limit", type=click.IntRange(1, 10**9), default=40, show_default=True, help="The most lines to give.")
@json_option
def lost(session: str, anchor: str | None, limit: int, as_json: bool) -> None:
    """Show what an anchor took out of the model's sight. By default, the last one."""
    import re

    from ...engine.recall.loss import LITERAL, lost_by
    from ...engine.recall.select import find_anchor

    only_anchor = anchor is None and re.fullmatch(r"[Tt]\d+", session)
    opened = follow(None if only_anchor else session)
    mention_problems(opened)
    log, name = opened.log, session if only_anchor else anchor
    if name is None and len(log.session.windows) == 1:
        raise NotFound("nothing has been compacted in this session")
    found = find_anchor(log.session, name or f"T{len(log.session.windows) - 1}")
    report, label = lost_by(log, found, limit), found.label or found.id
    if as_json:
        about = {"session": log.header.id, "anchor": label, "verdict": report.verdict, "matching": "literal"}
        say_json(about | {"items": losses_json(log, report), "more": report.more, "checkpoint": report.checkpoint})
        return
    unreadable = " Its summary cannot be read, so these are at risk rather than lost." if report.at_risk else ""
    say(f"{label} shadowed {plural(len(found.shadowed), 'message')}.{unreadable} {LITERAL}\n")
    say(losses_table(log, report) if report.losses else "Every instruction and fact in them is still in sight.")
    if report.more:
        say("… more with --limit")
    if found.checkpoints:
        say(f"\nThe checkpoint is #{log.session.name(found.checkpoints[-1])}; `ctxtop restore` brings a message back.")


COMMANDS = [read, search, lost]
