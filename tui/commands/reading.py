"""`read` and `search`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import BadInput, NotFound
from ...engine.model.text import inert, inert_json
from .common import follow, json_option, load_config, mention_problems, say, say_json, survey, warn, write

if TYPE_CHECKING:
    from ...engine.reading.log import Log
    from ...engine.recall.export import Format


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
            write(data, flush=False)
    write(b"")


def _every_log() -> "Iterator[Log]":
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.registry import open_log

    for summary in survey(Catalog(load_config())):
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
            standing = state.describe(hit.row) + ", inherited" * (hit.row < state.inherited)
            lead = f"{place:<18} {standing:<15} {before}"
            if terminal:
                click.echo(inert(lead) + click.style(inert(match), bold=True, underline=True) + inert(after))
            else:
                say(lead + match + after)
    if not found:
        raise NotFound("no match")


COMMANDS = [read, search]
