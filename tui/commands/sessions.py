"""`list`, `status` and `anchors`."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import NotFound
from ...engine.model.text import age, one_line, plural, short, show_runs, to_json
from .common import follow, json_option, load_config, mention_problems, say, say_json, survey, table, window_option

if TYPE_CHECKING:
    from ...engine.catalog.listing import SessionSummary
    from ...engine.control.channel import ChannelState
    from ...engine.control.open_session import OpenSession
    from ...engine.meter.snapshot import Snapshot
    from ...engine.model.message import Json

_LARGEST = 5
_WINDOWS_SHOWN = 12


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
        "parent": header.parent or None,
        "subagent": header.subagent,
        "modified": summary.modified,
        "meter": {"used": summary.used, "window": summary.window, "budget_percent": summary.budget_percent},
        "window_number": summary.number,
        "error": summary.error or None,
    }


def _summary_line(summary: "SessionSummary") -> str:
    meter = f"{short(summary.used)}/{'~' * summary.assumed}{short(summary.window)}"
    about = f"{'  ' * summary.depth}{'└ ' * bool(summary.depth)}{one_line(summary.error or summary.title, 60)}"
    return (
        f"{summary.activity:<8} {summary.header.host:<11} {meter:>12} {summary.number or '':>4} "
        f"{age(time.time() - summary.modified):>4}  {summary.header.id:<36}  {about}  {one_line(summary.header.cwd)}"
    )


@click.command("list")
@json_option
@window_option
def list_sessions(as_json: bool, window: int | None) -> None:
    """List the sessions of every host, live ones first."""
    from ...engine.catalog.listing import Catalog, nest, searched_folders

    catalog = Catalog(load_config(), window)
    summaries = nest(survey(catalog))
    if not summaries:
        if as_json:
            say("[]")
        raise NotFound(f"no sessions in {', '.join(map(str, searched_folders()))}. Try `ctxtop demo`")
    say(
        "["
        if as_json
        else f"{'STATE':<8} {'HOST':<11} {'CONTEXT':>12} {'WIN':>4} {'AGE':>4}  {'ID':<36}  TITLE, FOLDER"
    )
    try:
        for summary in summaries:
            measured = catalog.measure(summary)
            say(
                to_json(_summary_json(measured)) + ("," * (summary is not summaries[-1]))
                if as_json
                else _summary_line(measured)
            )
    finally:
        catalog.save()
    if as_json:
        say("]")


def _largest(opened: "OpenSession", snapshot: "Snapshot") -> list[int]:
    return sorted(snapshot.surface, key=lambda row: opened.sizes.of(row, snapshot.row), reverse=True)[:_LARGEST]


def _detail(control: "ChannelState") -> str:
    return control.detail if control.alarming or not control.ready else ""


def _status_json(opened: "OpenSession", snapshot: "Snapshot", control: "ChannelState") -> "Json":
    import msgspec

    from ...engine.meter.snapshot import anchor_json

    session, meter, scale = opened.log.session, snapshot.meter, snapshot.meter.scale
    sources = {"used": meter.used_origin, "window": scale.window_origin, "trigger": scale.trigger_origin}
    return {
        "host": snapshot.header.host,
        "id": snapshot.header.id,
        "title": snapshot.title,
        "cwd": snapshot.header.cwd,
        "path": str(snapshot.path),
        "format": snapshot.header.format,
        "parent": snapshot.header.parent or None,
        "model": snapshot.model or None,
        "state": snapshot.activity,
        "control": control.label,
        "control_detail": _detail(control) or None,
        "strategy": opened.choice.strategy.name if "replace" in opened.abilities else None,
        "events": snapshot.events,
        "at": snapshot.at,
        "meter": {
            "used": meter.used,
            "window": scale.window,
            "base": meter.base,
            "trigger": scale.trigger,
            "window_reason": scale.window_why,
            "trigger_reason": scale.why,
            "percent": meter.percent,
            "host_percent": meter.host_percent,
            "budget_percent": meter.budget_percent,
            "steps_left": meter.steps_left,
            "sources": sources | {"composition": "estimated"} | ({} if meter.used is not None else {"used": None}),
        },
        "composition": snapshot.composition,
        "visible": session.seqs(snapshot.surface),
        "visible_items": [session.name(row) for row in snapshot.surface],
        "largest": [
            {"seq": session.table.seq[row], "role": session.role(row), "tokens": opened.sizes.of(row, snapshot.row)}
            for row in _largest(opened, snapshot)
        ],
        "windows": msgspec.to_builtins(snapshot.windows),
        "anchors": [anchor_json(session, anchor) for anchor in snapshot.anchors],
        "problems": [str(problem) for problem in snapshot.problems],
        "warnings": [*snapshot.warnings, *control.warnings],
    }


def _status_lines(opened: "OpenSession", snapshot: "Snapshot", control: "ChannelState") -> Iterator[str]:
    log, meter, scale, header = opened.log, snapshot.meter, snapshot.meter.scale, snapshot.header
    when = f"{snapshot.activity}, {control.label}" if snapshot.at is None else f"as at seq {snapshot.at}"
    yield " · ".join(
        filter(None, [one_line(snapshot.title), f"{header.host} {snapshot.model}".strip(), header.cwd, when])
    )
    yield f"session   {header.id}, {plural(snapshot.events, 'event')}"
    if snapshot.at is None and _detail(control):
        yield f"control   {control.detail}"
    used = "unknown" if meter.used is None else f"{meter.used:,} ({meter.used_origin})"
    share = "" if meter.percent is None else f", {meter.percent}%"
    own = "" if meter.host_percent is None else f" ({snapshot.host_title} shows {meter.host_percent}%)"
    size = scale.window_origin + ("" if scale.window_origin == "reported" else f": {scale.window_why}")
    yield f"context   {used} of {scale.window:,} ({size}){share}{own}"
    yield f"reset at  {scale.trigger:,} ({scale.trigger_origin}: {scale.why})"
    if meter.budget_percent is not None:
        steps = "" if meter.steps_left is None else f", about {plural(meter.steps_left, 'step')}"
        yield f"budget    {meter.budget_percent}% used, {short(meter.left)} left{steps}"
    if snapshot.automatic:
        yield f"strategy  {snapshot.automatic}"
    yield "made of   " + ", ".join(f"{part} ≈{short(size)}" for part, size in snapshot.composition.items() if size)
    for place, row in enumerate(_largest(opened, snapshot)):
        item = f"#{log.session.name(row)} {log.session.role(row)} ≈{short(opened.sizes.of(row, snapshot.row))}"
        yield f"{'' if place else 'largest':<10}{item}  {log.message(row).preview(60)}"
    shown = snapshot.windows[-_WINDOWS_SHOWN:]
    shown = shown if shown[0].number == 1 else [snapshot.windows[0], *shown]
    rows = [
        [
            str(each.number),
            each.id,
            short(each.base),
            short(each.peak),
            *(" ".join(map(str, p)) for p in (each.crossed, each.sent)),
        ]
        for each in shown
    ]
    yield "\n" + table([["WINDOW", "ID", "BASE", "PEAK", "CROSSED", "SENT"], *rows])
    yield from (f"warning   {warning}" for warning in (*snapshot.warnings, *control.warnings))
    yield from (f"problem   {problem}" for problem in snapshot.problems)


@click.command()
@click.argument("session", required=False)
@click.option("--at", type=click.IntRange(0), metavar="SEQ", help="As it was just after this event.")
@json_option
@window_option
def status(session: str | None, at: int | None, as_json: bool, window: int | None) -> None:
    """Show the meter, the window chain and any problems."""
    from ...engine.catalog.registry import channel_of
    from ...engine.meter.snapshot import take

    opened = follow(session, window)
    log, live = opened.log, opened.is_live()
    if at is not None and at >= log.session.events:
        raise NotFound(f"seq {at} is past the end; the log has seqs 0 to {log.session.events - 1}")
    row = None if at is None else log.session.row_at(at)
    control = channel_of(opened).state(live)
    opened.reported = control.reported
    snapshot = take(opened.gauge(), opened.sizes, live, row)
    if as_json:
        say_json(_status_json(opened, snapshot, control))
    else:
        say("\n".join(_status_lines(opened, snapshot, control)))


@click.command()
@click.argument("session", required=False)
@json_option
def anchors(session: str | None, as_json: bool) -> None:
    """Show the ledger of compactions, handoffs, prunes and failures."""
    from ...engine.meter.snapshot import anchor_json, remark, shadowed_runs, tokens_after

    opened = follow(session)
    mention_problems(opened)
    state = opened.log.session
    if as_json:
        say_json([anchor_json(state, anchor) for anchor in state.anchors])
        return
    rows = [
        [
            anchor.label or "–",
            anchor.kind if anchor.status in ("ok", "pruned") else anchor.status,
            anchor.trigger,
            str(state.table.seq[anchor.row]),
            str(len(anchor.shadowed) or ""),
            f"{short(anchor.before)} → {short(tokens_after(state, anchor))}" if anchor.shadowed else "",
            show_runs(shadowed_runs(state, anchor.shadowed), 6),
            remark(anchor),
        ]
        for anchor in state.anchors
    ]
    heads = ["", "KIND", "TRIGGER", "SEQ", "ITEMS", "TOKENS", "SHADOWED", "MODEL, REMARKS"]
    say(table([heads, *rows]) if rows else "No anchors yet: nothing has been compacted.")


COMMANDS = [list_sessions, status, anchors]
