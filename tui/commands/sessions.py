"""`status` and `anchors`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ...engine.model.errors import BadInput, NotFound
from ...engine.model.text import one_line, plural, short, show_runs
from .common import (
    WholeNumber,
    follow,
    json_option,
    mention_problems,
    say,
    say_json,
    standing_json,
    table,
    window_option,
)
from .fitting import cut, labelled, terminal_width
from .status_line import FIELD_LIST, status_line

if TYPE_CHECKING:
    from ...engine.control.channel import ChannelState
    from ...engine.control.open_session import OpenSession
    from ...engine.meter.snapshot import Snapshot
    from ...engine.model.message import Json
    from ...engine.recall.attention import Standing

_LARGEST = 5
_WINDOWS_SHOWN = 12
_ROOM_FOR_SEQS = 130


def _largest(opened: "OpenSession", snapshot: "Snapshot") -> list[int]:
    return sorted(snapshot.surface, key=lambda row: opened.sizes.of(row, snapshot.row), reverse=True)[:_LARGEST]


def _detail(control: "ChannelState") -> str:
    return control.detail if control.alarming or not control.ready else ""


def _standing(opened: "OpenSession", snapshot: "Snapshot") -> "Standing | None":
    from ...engine.recall.attention import standing_of

    return standing_of(opened.log, snapshot.live) if snapshot.at is None else None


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
        **standing_json(_standing(opened, snapshot), opened.log.modified),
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


def _facts(opened: "OpenSession", snapshot: "Snapshot", control: "ChannelState") -> Iterator[tuple[str, str]]:
    meter, scale = snapshot.meter, snapshot.meter.scale
    yield "session", f"{snapshot.header.id}, {plural(snapshot.events, 'event')}"
    if (standing := _standing(opened, snapshot)) and standing.row >= 0:
        yield "needs you" if standing.attention(opened.log.modified) else "turn", str(standing)
    if snapshot.at is None and _detail(control):
        yield "control", control.detail
    used = "unknown" if meter.used is None else f"{meter.used:,} ({meter.used_origin})"
    share = "" if meter.percent is None else f", {meter.percent}%"
    own = "" if meter.host_percent is None else f" ({snapshot.host_title} shows {meter.host_percent}%)"
    size = scale.window_origin + ("" if scale.window_origin == "reported" else f": {scale.window_why}")
    yield "context", f"{used} of {scale.window:,} ({size}){share}{own}"
    yield "reset at", f"{scale.trigger:,} ({scale.trigger_origin}: {scale.why})"
    if meter.budget_percent is not None:
        waiting = f" after ≈{short(meter.uncounted)} not yet sent" * bool(meter.uncounted)
        steps = "" if meter.steps_left is None else f", about {plural(meter.steps_left, 'step')}"
        yield "budget", f"{meter.budget_percent}% used, {short(meter.left)} left{waiting}{steps}"
    if snapshot.automatic:
        yield "strategy", snapshot.automatic
    yield "made of", ", ".join(f"{part} ≈{short(size)}" for part, size in snapshot.composition.items() if size)


def _status_lines(opened: "OpenSession", snapshot: "Snapshot", control: "ChannelState") -> Iterator[str]:
    log, header, width = opened.log, snapshot.header, terminal_width()
    when = f"{snapshot.activity}, {control.label}" if snapshot.at is None else f"as at seq {snapshot.at}"
    title, about = one_line(snapshot.title), [f"{header.host} {snapshot.model}".strip(), header.cwd, when]
    if width and title:
        yield cut(title, width)
    yield " · ".join(filter(None, about if width else [title, *about]))
    yield from (labelled(label, text, width) for label, text in _facts(opened, snapshot, control))
    for place, row in enumerate(_largest(opened, snapshot)):
        role, message = log.session.role(row), log.message(row)
        item = f"#{log.session.name(row)} {role} ≈{short(opened.sizes.of(row, snapshot.row))}"
        text = one_line(log.reader.printed(message.text), 60) if role == "result" else message.preview(60)
        yield cut(f"{'' if place else 'largest':<10}{item}  {text}", width)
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
    yield from (labelled("warning", warning, width) for warning in (*snapshot.warnings, *control.warnings))
    yield from (labelled("problem", str(problem), width) for problem in snapshot.problems)


@click.command()
@click.argument("session", required=False)
@click.option("--at", type=WholeNumber(0), metavar="SEQ", help="As it was just after this event.")
@click.option("--line", is_flag=True, help="Print one line, for tmux, a prompt or a host's status line.")
@click.option("--format", "template", metavar="TEMPLATE", help=f"The line's form, with any of {FIELD_LIST}.")
@json_option
@window_option
def status(
    session: str | None, at: int | None, line: bool, template: str | None, as_json: bool, window: int | None
) -> None:
    """Show how the agent stands, and how full its window is."""
    if line or template is not None:
        if as_json or at is not None:
            raise BadInput("--line and --format go with neither --json nor --at")
        return say(status_line(session, template, window))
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
    narrow = (terminal_width() or _ROOM_FOR_SEQS) < _ROOM_FOR_SEQS
    rows = [
        [
            anchor.label or "–",
            anchor.kind if anchor.status in ("ok", "pruned") else anchor.status,
            anchor.trigger,
            str(state.table.seq[anchor.row]),
            str(len(anchor.shadowed) or ""),
            f"{short(anchor.before)} → {short(tokens_after(state, anchor))}" if anchor.shadowed else "",
            show_runs(shadowed_runs(state, anchor.shadowed), 2 if narrow else 6),
            remark(anchor),
        ]
        for anchor in state.anchors
    ]
    heads = ["", "KIND", "TRIGGER", "SEQ", "HID", "TOKENS", "HIDDEN SEQS", "MODEL, REMARKS"]
    say(table([heads, *rows]) if rows else "No anchors yet: nothing has been compacted.")


COMMANDS = [status, anchors]
