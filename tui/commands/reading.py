"""`read`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...engine.model.text import inert_json
from .common import follow, json_option, mention_problems, say, write

if TYPE_CHECKING:
    from ...engine.recall.export import Format


@click.command()
@click.argument("session")
@click.argument("what", required=False)
@click.option("--format", "form", type=click.Choice(["text", "markdown", "jsonl"]), default="text", show_default=True)
@click.option("--raw", is_flag=True, help="The rows as they are stored.")
@click.option("--events", is_flag=True, help="In a range, include the rows that are not messages.")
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


COMMANDS = [read]
