"""`list`."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from math import inf
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import NotFound
from ...engine.model.text import age, one_line, plural, short, to_json
from .common import json_option, load_config, no_sessions, say, standing_json, survey, tell, window_option
from .fitting import short_host, short_ids, terminal_width
from .progress import ProgressLine

if TYPE_CHECKING:
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.summary import SessionSummary
    from ...engine.model.message import Json

_WIDE = 110
_TITLE = 60
_LONGEST_ID = 20
_PATIENCE_SECONDS = 0.15
"""How long the first rows on a terminal wait to be put in order."""
_SOON_READ = 32 << 20
"""Bytes of logs that they wait for all the same."""
_OPENING = 128 << 10
"""Opening a log, however short, takes about as long as reading this many bytes."""


def _summary_json(summary: "SessionSummary") -> "Json":
    header = summary.header
    return {
        "host": header.host,
        "id": header.id,
        "title": summary.title,
        "cwd": header.cwd,
        "path": str(summary.path),
        "live": summary.live,
        "state": summary.activity,
        **standing_json(None if summary.error else summary.standing, summary.modified),
        "parent": header.parent or None,
        "subagent": header.subagent,
        "modified": summary.modified,
        "meter": {"used": summary.used, "window": summary.window, "budget_percent": summary.budget_percent},
        "window_number": summary.number,
        "error": summary.error or None,
    }


def _title(summary: "SessionSummary") -> str:
    return f"{'  ' * (summary.depth - 1)}{'└ ' * bool(summary.depth)}{one_line(summary.error or summary.title, _TITLE)}"


def _context(summary: "SessionSummary") -> str:
    return f"{short(summary.used)}/{'~' * summary.assumed}{short(summary.window)}"


def _standing(summary: "SessionSummary") -> str:
    return str(summary.standing) if summary.standing_is_news else ""


class _Whole:
    """For a pipe: one line for each session, with its whole id and folder."""

    heading = f"{'STATE':<10} {'HOST':<11} {'CONTEXT':>12} {'WIN':>4} {'AGE':>4}  {'ID':<36}  TITLE, FOLDER, TURN"

    def lines(self, summary: "SessionSummary") -> Iterator[str]:
        header = summary.header
        yield (
            f"{summary.attention or summary.activity:<10} {header.host:<11} {_context(summary):>12} "
            f"{summary.number or '':>4} {age(time.time() - summary.modified):>4}  {header.id:<36}  "
            f"{_title(summary)}  {one_line(header.cwd)}  {_standing(summary)}"
        ).rstrip()


class _Fitted:
    """For a terminal: columns that fit its width, and how the turn stands on a line below."""

    def __init__(self, width: int, shown: "list[SessionSummary]", ids: set[str]) -> None:
        self._width, self._ids, self._home = width, short_ids(ids), os.path.expanduser("~")
        self._state = 10 if any(summary.error for summary in shown) else 7
        self._id = min(_LONGEST_ID, max(2, *(len(self._ids[summary.header.id]) for summary in shown)))
        self.heading = self._row("STATE", "HOST", ("USED", "CONTEXT", "WIN"), "AGE", "ID", "TITLE", "FOLDER")

    def _row(self, state: str, host: str, meter: tuple[str, ...], old: str, name: str, title: str, folder: str) -> str:
        from ...widgets.cells import fit, fit_path

        figures = f"{meter[0]:>5}" + f"  {meter[1]:>12}  {meter[2]:>3}" * (self._width >= _WIDE)
        left = f"{state:<{self._state}}  {host:<6} {figures} {old:>4}  {name:<{self._id}}  "
        room = max(12, self._width - len(left) - 2)
        titles = min(_TITLE + 1, room - room * 2 // 5)
        return f"{left}{fit(title, titles)}  {fit_path(folder, room - titles)}".rstrip()

    def lines(self, summary: "SessionSummary") -> Iterator[str]:
        from ...widgets.cells import fit

        header, home = summary.header, self._home
        used = "?" if summary.percent is None else f"{'~' * summary.assumed}{summary.percent}%"
        at_home = f"{header.cwd}{os.sep}".startswith(home + os.sep)
        yield self._row(
            summary.attention or summary.activity,
            short_host(header.host),
            (used, _context(summary), str(summary.number or "")),
            age(time.time() - summary.modified),
            self._ids[header.id],
            _title(summary),
            one_line(f"~{header.cwd.removeprefix(home)}" if at_home else header.cwd, 1000),
        )
        if standing := _standing(summary):
            yield fit(f"  ↳ {standing}", self._width).rstrip()


def _with_recent_read(
    catalog: "Catalog", summaries: "list[SessionSummary]", progress: ProgressLine, patience: float
) -> "list[SessionSummary]":
    """Only a live or recent one can come first. The live ones are all read, the others for `patience` seconds."""
    recent = [each for each in summaries if each.may_need_attention and not each.measured]
    read, live, deadline = dict[bytes, "SessionSummary"](), sum(each.live for each in recent), time.time() + patience
    left = sum(each.seen[1] + _OPENING for each in recent)
    with closing(catalog.measure_all(recent)) as results:
        for measured in results:
            read[measured.location] = measured
            progress.reading(len(read), len(summaries))
            left -= measured.seen[1] + _OPENING
            if len(read) >= live and left > _SOON_READ and time.time() > deadline:
                break
    return [read.get(each.location, each) for each in summaries]


@click.command("list")
@click.option("--live", is_flag=True, help="Only the sessions that are running.")
@json_option
@window_option
def list_sessions(live: bool, as_json: bool, window: int | None) -> None:
    """List the sessions of every host. Those that need you come first, then the live, then the newest."""
    from ...engine.catalog.listing import Catalog
    from ...engine.catalog.summary import by_urgency, nest

    catalog = Catalog(load_config(), window)
    everything = survey(catalog)
    chosen = [summary for summary in everything if summary.live or not live]
    if not chosen:
        if as_json:
            say("[]")
        raise NotFound("no session is running") if everything else no_sessions()
    width = None if as_json else terminal_width()
    with ProgressLine() as progress, ExitStack() as stack:
        stack.callback(catalog.save)
        shown = nest(by_urgency(_with_recent_read(catalog, chosen, progress, _PATIENCE_SECONDS if width else inf)))
        layout, late = _Whole(), 0
        if width:
            layout = _Fitted(width, shown, {each.header.id for each in everything})
        progress.clear()
        say("[" if as_json else layout.heading)
        results = stack.enter_context(closing(catalog.measure_all(shown)))
        for done, (summary, measured) in enumerate(zip(shown, results, strict=True), 1):
            progress.clear()
            if as_json:
                say(to_json(_summary_json(measured)) + "," * (summary is not shown[-1]))
            else:
                say("\n".join(layout.lines(measured)))
            if not summary.measured:
                late += bool(measured.attention)
                progress.reading(done, len(shown))
    if late:
        tell(f"{plural(late, 'session')} that may need you could not be listed first in time. List again for that.")
    if as_json:
        say("]")


COMMANDS = [list_sessions]
