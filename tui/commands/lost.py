"""`lost`, and how a loss report is printed."""

from typing import TYPE_CHECKING

import click

from ...engine.model.errors import NotFound
from ...engine.model.text import one_line, plural, short
from .common import WholeNumber, follow, json_option, mention_problems, say, say_json, table

if TYPE_CHECKING:
    from ...engine.model.message import Json
    from ...engine.reading.log import Log
    from ...engine.recall.loss import LossReport

_REDONE_SHOWN = 10


def losses_json(log: "Log", report: "LossReport") -> "list[Json]":
    session = log.session
    return [
        {"kind": loss.kind, "text": loss.text, "seq": session.table.seq[loss.row], "role": session.role(loss.row)}
        | {"group": loss.group, "note": loss.note}
        for loss in report.losses
    ]


def losses_table(log: "Log", report: "LossReport", most: int | None = None) -> str:
    """Under a heading for each group."""
    from ...engine.recall.loss import GROUPS

    losses = report.losses[:most]
    rows = [[f"  #{log.session.name(loss.row)}", loss.kind, one_line(loss.text, 300)] for loss in losses]
    lines: list[str] = []
    for loss, line in zip(losses, table(rows).split("\n") if rows else (), strict=True):
        lines += [] if GROUPS[loss.group] in lines else [GROUPS[loss.group]]
        lines.append(f"{line}  ({one_line(loss.note)})" if loss.note else line)
    return "\n".join(lines)


def _redone_table(log: "Log", report: "LossReport") -> str:
    redone, total = report.redone, sum(each.tokens for each in report.redone)
    rows = [[f"  #{log.session.name(each.row)}", each.kind, f"≈{short(each.tokens)}", each.text] for each in redone]
    more = f"\n  and {len(rows) - _REDONE_SHOWN} more" if len(rows) > _REDONE_SHOWN else ""
    return f"Read or run again afterwards, for ≈{short(total)} tokens\n{table(rows[:_REDONE_SHOWN])}{more}"


@click.command()
@click.argument("session", required=False)
@click.argument("anchor", required=False)
@click.option("--limit", type=WholeNumber(1, 10**9), default=40, show_default=True, help="The most lines to give.")
@json_option
def lost(session: str | None, anchor: str | None, limit: int, as_json: bool) -> None:
    """Show what an anchor took out of the model's sight. By default, the last one."""
    import re

    from ...engine.recall.loss import MATCHING, lost_by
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
        about = {"session": log.header.id, "anchor": label, "verdict": report.verdict, "matching": "words"}
        redone = [
            {"kind": each.kind, "text": each.text, "seq": log.session.table.seq[each.row], "tokens": each.tokens}
            for each in report.redone
        ]
        listed = {"items": losses_json(log, report), "more": report.more, "redone": redone}
        say_json(about | listed | {"checkpoint": report.checkpoint})
        return
    caveat = "Its summary cannot be read, so these are at risk rather than lost." if report.at_risk else MATCHING
    say(
        f"{label} took {plural(len(found.shadowed), 'message')} out of sight. {caveat if report.losses else ''}".strip()
    )
    say("\n" + (losses_table(log, report) or "No order, work in progress or fact was found to be missing."))
    if report.more:
        say("… more with --limit")
    if report.redone:
        say(f"\n{_redone_table(log, report)}")
    where = f"The checkpoint is #{log.session.name(found.checkpoints[-1])}. " if report.checkpoint else ""
    say(f"\n{where}`ctxtop read` shows a message, and `ctxtop restore` brings it back.")


COMMANDS = [lost]
