"""`search`."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import NotFound
from ...engine.model.text import inert, one_line, to_json, utf8
from .common import follow, json_option, load_config, mention_problems, no_sessions, warn, write
from .fitting import cut, terminal_width

if TYPE_CHECKING:
    from pathlib import Path

    from ...engine.reading.log import Log
    from ...engine.recall.query import Hit, Query


@dataclass
class _Wording:
    """How a hit is printed. With a `width` that is for a terminal."""

    everywhere: bool
    hidden: bool
    as_json: bool
    width: int | None
    _headed: "Path | None" = None

    def line(self, log: "Log", hit: "Hit") -> bytes:
        session = log.session
        if self.hidden and session.state(hit.row) == "visible":
            return b""
        if self.as_json:
            from ...engine.recall.export import item_json

            return utf8(to_json(item_json(session, hit.row) | {"host": log.reader.name, "excerpt": hit.excerpt}) + "\n")
        place, excerpt = f"#{session.name(hit.row)} {session.role(hit.row)}", hit.excerpt.replace("\n", "⏎")
        standing = session.describe(hit.row) + ", inherited" * (hit.row < session.inherited)
        if self.width:
            line = _around_match(f"{place:<16} {standing:<13} ", excerpt, hit.span, self.width)
            return utf8(f"{self._heading(log)}{line}\n")
        place = f"{session.header.id} " * self.everywhere + place
        return utf8(f"{place:<18} {standing:<15} {excerpt}\n")

    def _heading(self, log: "Log") -> str:
        """Above the first hit of each session."""
        if not self.everywhere or self._headed == log.path:
            return ""
        from ...engine.reading.actions import title_of

        header, self._headed = log.header, log.path
        about = " · ".join(filter(None, [one_line(title_of(log), 60), header.host, one_line(header.cwd)]))
        return f"\n{click.style(cut(f'{one_line(header.id)}  {about}', self.width), bold=True)}\n"


def _around_match(lead: str, excerpt: str, span: tuple[int, int], width: int) -> str:
    """One line of a terminal, on which the match is in sight."""
    (start, end), excerpt = span, inert(excerpt.replace("\t", " "))
    room = max(24, width - len(lead))
    before, most = excerpt[:start].lstrip(), room // 4
    before = before if len(before) <= most else f"…{before[-most:]}"
    line, start, end = cut(before + excerpt[start:], room), len(before), len(before) + end - start
    return f"{lead}{line[:start]}{click.style(line[start:end], bold=True, underline=True)}{line[end:]}"


def _index(fractions: Iterable[float]) -> None:
    """It comes after the answer, so that an interrupt costs the user nothing."""
    shown = ""
    try:
        for fraction in fractions:
            if sys.stderr.isatty() and shown != (shown := f"Indexing for the next search: {fraction:.0%}"):
                click.echo(f"\r{shown}", err=True, nl=False)
    except KeyboardInterrupt:
        pass
    if shown:
        click.echo(f"\r{' ' * (len(shown) + 2)}\r", err=True, nl=False)


def _in_one(name: str | None, query: "Query", wording: _Wording) -> Iterator[bytes]:
    from ...engine.recall.indexing import index_log
    from ...engine.recall.search import hits

    opened = follow(name)
    mention_problems(opened)
    yield from (wording.line(opened.log, hit) for hit in hits(opened.log, query))
    _index(index_log(opened.log))


def _in_all(query: "Query", wording: _Wording) -> Iterator[bytes]:
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.searching import Skipped, Unindexed, index_all, search_all

    catalog, unindexed = Catalog(load_config()), list[Unindexed]()
    summaries = catalog.logs()
    catalog.save()
    for warning in catalog.warnings:
        warn(warning)
    if not summaries:
        raise no_sessions()
    for found in search_all(summaries, query, wording.line):
        if isinstance(found, Skipped):
            warn(f"skipped {found.reason}")
        elif isinstance(found, Unindexed):
            unindexed.append(found)
        else:
            yield found
    _index(index_all(unindexed))


@click.command()
@click.argument("text")
@click.argument("session", required=False)
@click.option("--all", "everywhere", is_flag=True, help="Search every session of every host.")
@click.option("--regex", is_flag=True, help="TEXT is a regular expression.")
@click.option("--hidden", is_flag=True, help="Only what the model can no longer see.")
@json_option
def search(text: str, session: str | None, everywhere: bool, regex: bool, hidden: bool, as_json: bool) -> None:
    """Find text. A capital letter in TEXT makes case count."""
    from ...engine.recall.query import Query

    if everywhere and session:
        raise click.UsageError("Name a session or use --all, not both.")
    query, wording, found = Query(text, regex), _Wording(everywhere, hidden, as_json, terminal_width()), False
    query.check()
    for lines in filter(None, _in_all(query, wording) if everywhere else _in_one(session, query, wording)):
        found = True
        if wording.width:
            click.echo(lines.decode(), nl=False)
        else:
            write(lines)
    if not found:
        raise NotFound("no match")


COMMANDS = [search]
