"""One line of each kind of list."""

import time
from typing import NamedTuple

from ..engine.catalog.listing import SessionSummary
from ..engine.meter.snapshot import WindowView, remark
from ..engine.model.anchors import Anchor
from ..engine.model.table import State
from ..engine.model.text import age, one_line, short, show_runs
from .ink import ROLE_COLOURS, Ink, fit, heat

_STATE_SIGNS = {"visible": "●", "pruned": "cut", "abandoned": "off", "log-only": "·"}
_SHORT_ROLES = {
    "assistant": "agent",
    "result": "tool",
    "summary": "summ",
    "context": "ctx",
    "system": "sys",
    "notice": "note",
}
_SHORT_KINDS = {"instruction": "said", "command": "cmd", "figure": "num"}
_STATE_WORDS = {"visible": "in context"}


class Event(NamedTuple):
    name: str
    role: str
    state: State
    hidden_by: str | None
    tokens: int
    text: str
    match: tuple[int, int] | None = None


class Ledger(NamedTuple):
    anchor: Anchor
    runs: list[tuple[int, int]]
    after: int | None


def event_line(event: Event, marked: bool, width: int, name_width: int) -> Ink:
    hidden = event.state == "hidden"
    style = "good" if event.state == "visible" else "muted" if event.state == "log-only" else "warn"
    if width >= 72:
        state = f"{f'hidden by {event.hidden_by}' if hidden else _STATE_WORDS.get(event.state, event.state):<14}"
    else:
        state = f"{event.hidden_by if hidden else _STATE_SIGNS[event.state]:<3}"
    role = f"{event.role:<9}" if width >= 56 else f"{_SHORT_ROLES.get(event.role, event.role):<5.5}"
    ink: Ink = [
        ("✔" if marked else "", "accent bold"),
        (f"{state} ", style),
        (f"{'#' + event.name:>{name_width}} ", "muted"),
        (f"{role} ", ROLE_COLOURS.get(event.role, "muted")),
        (f"{short(event.tokens) if event.state != 'log-only' else '':>5} " if width >= 44 else "", "muted"),
    ]
    if event.match is None:
        return [*ink, (event.text, "muted" if event.state == "log-only" else "")]
    start, end = event.match
    lead = max(0, start - width // 6)
    return [
        *ink,
        ("…" * bool(lead) + event.text[lead:start], ""),
        (event.text[start:end], "match bold underline"),
        (event.text[end:], ""),
    ]


def window_line(window: WindowView, current: int, width: int) -> Ink:
    place = {1: "first", current - 1: "previous", current: "current"}.get(window.number, "")
    # The ids of some hosts begin with the time, so their ends tell them apart.
    name = window.id if width >= 66 else f"…{window.id[-8:]}" if width >= 38 else f"…{window.id[-4:]}"
    notices = "".join("✉" if percent in window.sent else "✓" for percent in sorted({*window.crossed, *window.sent}))
    return [
        (f"{window.number:>{len(str(current))}} ", "accent bold" if window.number == current else "bold"),
        (f"{name} ", "muted"),
        (f"{'peak ' * (width >= 38)}{short(window.peak):>5} ", ""),
        (f"{notices:<3} ", "warn"),
        (place if width >= 28 else {"current": "now", "previous": "prev"}.get(place, place), "muted"),
    ]


def anchor_line(entry: Ledger, width: int, label_width: int) -> Ink:
    anchor = entry.anchor
    done = anchor.status in ("ok", "pruned")
    kind_style = "summary" if anchor.status == "ok" else {"failed": "bad", "open": "warn"}.get(anchor.status, "muted")
    ink: Ink = [
        (f"{anchor.label or '–':<{label_width}} ", "bold"),
        (f"{anchor.kind if done else anchor.status:<8} ", kind_style),
        (f"{anchor.trigger:<8} ", "muted"),
    ]
    if not done:
        return [*ink, (remark(anchor), kind_style)]
    room = max(12, min(26, width - 76)) if width >= 70 else max(8, width - 34 - label_width)
    runs = next((text for most in (6, 3, 2) if len(text := show_runs(entry.runs, most)) <= room), "")
    runs = runs or show_runs(entry.runs[:1]) + f" +{len(entry.runs) - 1}" * (len(entry.runs) > 1)
    return [
        *ink,
        (fit(runs, room) + " ", ""),
        (f"{len(anchor.shadowed):>4} msgs " if width >= 70 else "", "muted"),
        (f"{short(anchor.before):>5} → {short(entry.after):<5} ", ""),
        (remark(anchor) if width >= 70 else "", "bad" if anchor.taskless else "muted"),
    ]


def loss_line(kind: str, name: str, role: str, text: str, width: int) -> Ink:
    style = {"instruction": "user bold", "error": "bad"}.get(kind, "muted")
    source: Ink = [(f"{'#' + name:>6} ", ROLE_COLOURS.get(role, "muted"))]
    return [(f"{kind:<11} " if width >= 56 else f"{_SHORT_KINDS.get(kind, kind):<5} ", style), *source, (text, "")]


def _title_width(width: int) -> int:
    return max(16, (width - 48) * 3 // 5)


def summary_heading(width: int) -> Ink:
    title = fit("title", _title_width(width - 2))
    return [(f" {'state':<10}{'host':<7}{'budget':<11}{'context':>12}{'win':>4}{'age':>4} {title} folder", "muted")]


def summary_line(summary: SessionSummary, width: int) -> Ink:
    glyph, style = {"working": ("●", "good"), "idle": ("◐", "accent")}.get(summary.activity, ("○", "muted"))
    percent = summary.budget_percent
    filled = min(5, round((percent or 0) / 20))
    size = f"{short(summary.used)}/{'~' * summary.assumed}{short(summary.window)}" if summary.window else ""
    title = (
        "  " * (summary.depth - 1)
        + "└ " * bool(summary.depth)
        + one_line(summary.error or summary.title or summary.header.id)
    )
    return [
        (f"{glyph} {summary.activity[:7]:<8}", "bad" if summary.error else style),
        (f"{summary.header.host.partition('-')[0]:<7}", "muted"),
        ("▰" * filled, heat(percent)),
        ("▱" * (5 - filled), "faint"),
        (f"{'' if percent is None else f'{percent}%':>5} ", heat(percent)),
        (f"{size:>12}{summary.number or '':>4}", ""),
        (f"{age(time.time() - summary.modified):>4} ", "muted"),
        (fit(title, _title_width(width)) + " ", "bold" if summary.live else ""),
        (summary.header.cwd, "muted"),
    ]
