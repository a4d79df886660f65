"""`lost`, and how a loss report is printed."""

from typing import TYPE_CHECKING

import click

from ...engine.model.errors import NotFound
from ...engine.model.text import one_line, plural
from .common import follow, json_option, mention_problems, say, say_json, table

if TYPE_CHECKING:
    from ...engine.model.message import Json
    from ...engine.reading.log import Log
    from ...engine.recall.loss import LossReport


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
@click.argument("session", required=False)
@click.argument("anchor", required=False)
@click.option("--limit", type=click.IntRange(1, 10**9), default=40, show_default=True, help="The most lines to give.")
@json_option
def lost(session: str | None, anchor: str | None, limit: int, as_json: bool) -> None:
    """Show what an anchor took out of the model's sight. By default, the last one."""
    import re

    from ...engine.recall.loss import LITERAL, lost_by
    from ...engine.recall.select import find_anchor

    only_anchor = anchor is None and re.fullmatch(r"[Tt]\d+", session or "")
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


COMMANDS = [lost]
