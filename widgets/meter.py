"""The context meter: figures, the bar, the notices and the legend."""

from itertools import accumulate, groupby

from ..engine.meter.snapshot import Snapshot
from ..engine.model.text import plural, short
from .ink import Ink, first_that_fits, fit, heat, spread, width_of

_SHADES = {"system": "▆", "tools": "▒", "summary": "█", "user": "▚", "injected": "▞", "assistant": "▓", "results": "░"}


def _glyph(part: str, colour: bool) -> str:
    return "█" if colour else _SHADES[part]


def _figures(snapshot: Snapshot, width: int) -> Ink:
    meter, scale = snapshot.meter, snapshot.meter.scale
    used = "unknown" if meter.used is None else "≈" * (meter.used_origin == "estimated") + short(meter.used)
    size: Ink = [(used, "bold"), (f" / {short(scale.window)}", "")]
    if scale.window_origin != "reported":
        size.append((f" {scale.window_origin}", "warn"))
    if meter.percent is not None:
        size.append((f"  {meter.percent}%", "bold"))
    if meter.host_percent is not None:
        size.append((f" ({snapshot.host_title}: {meter.host_percent}%)", "muted"))
    window: Ink = [(f"   window {snapshot.windows[-1].number}: ", "muted")]
    if meter.budget_percent is None:
        budget = long = brief = [("no reply in it yet", "muted")]
    else:
        budget = [(f"{meter.budget_percent}% of budget", f"{heat(meter.budget_percent)} bold")]
        brief = [*budget, (f", {short(meter.left)} left", "")]
        long = [*budget, (f", {short(meter.left)} to reset", "")]
        if meter.steps_left is not None:
            brief.append((f", ~{plural(meter.steps_left, 'step')}", "muted"))
            long.append((f" (about {plural(meter.steps_left, 'step')})", "muted"))
    origin = "" if meter.used is None else meter.used_origin
    fresh = f", ≈{short(meter.unsent)} new since" if meter.unsent and origin else ""
    left = first_that_fits(width - len(origin) - 2, *([*size, *window, *rest] for rest in (long, brief, budget)))
    return spread(
        left, first_that_fits(width - width_of(left) - 2, [(origin + fresh, "muted")], [(origin, "muted")]), width
    )


def _bar(snapshot: Snapshot, width: int, colour: bool) -> Ink:
    meter, parts = snapshot.meter, snapshot.composition
    total = sum(parts.values()) or 1
    filled = min(1, (total if meter.used is None else meter.used) / meter.scale.window) * width
    cells: list[tuple[str, str]] = []
    for part, upto in zip(parts, accumulate(parts.values()), strict=True):
        cells += [(_glyph(part, colour), part)] * (round(filled * upto / total) - len(cells))
    cells += [("·", "faint")] * (width - len(cells))
    ticks = [(level, "┊", heat(percent)) for percent, level in meter.notices.items() if meter.base is not None]
    for level, glyph, style in (*ticks, (meter.scale.trigger, "┃", "bad")):
        at = max(0, min(width - 1, level * width // meter.scale.window))
        cells[at] = (glyph, f"{cells[at][1]} reverse" if at < round(filled) else style)
    return [("".join(glyph for glyph, _ in run), style) for style, run in groupby(cells, key=lambda cell: cell[1])]


def _notices(snapshot: Snapshot, width: int) -> Ink:
    meter, scale, window = snapshot.meter, snapshot.meter.scale, snapshot.windows[-1]
    marks: Ink = []
    for percent, level in meter.notices.items():
        if percent in window.sent or percent in window.crossed:
            marks.append((f"{percent}% {'✉ sent' if percent in window.sent else '✓'}  ", heat(percent)))
        else:
            marks.append((f"{percent}% at {short(level)}  " if meter.base is not None else f"{percent}%  ", "muted"))
    if window.reminded:
        marks.append(("✉ reminded  ", "bad"))
    reset: Ink = [("┃", "bad"), (f"reset at {short(scale.trigger)} ", "")]
    origin = (scale.trigger_origin, "warn" if scale.trigger_origin == "assumed" else "muted")
    line = [*marks, *reset, origin]
    return [*line, (f": {scale.why}", "muted")] if width - width_of(line) >= min(len(scale.why) + 2, 30) else line


def _legend(snapshot: Snapshot, width: int, colour: bool) -> Ink:
    parts = {part: size for part, size in snapshot.composition.items() if size}
    about = "" if snapshot.counted else "≈"
    while True:  # where room is short, the smallest parts go unnamed
        left = [
            piece
            for part, size in parts.items()
            for piece in (("■" if colour else _glyph(part, colour), part), (f" {part} {about}{short(size)}  ", "muted"))
        ]
        if width_of(left) <= width or len(parts) < 2:
            return spread(left, [("counted by tiktoken" if snapshot.counted else "estimated", "muted")], width)
        del parts[min(parts, key=parts.__getitem__)]


def meter_lines(snapshot: Snapshot, width: int, colour: bool) -> list[Ink]:
    return [
        _figures(snapshot, width),
        _bar(snapshot, width, colour),
        _notices(snapshot, width),
        _legend(snapshot, width, colour),
    ]


def headline(snapshot: Snapshot, control: str, control_style: str, width: int) -> Ink:
    glyph, style = {"working": ("●", "good"), "idle": ("◐", "accent")}.get(snapshot.activity, ("○", "muted"))
    strategy: Ink = [(f" · {snapshot.automatic}", "summary")] if snapshot.automatic else []
    right: Ink = [(f"{glyph} {snapshot.activity}", style), *strategy, (" · ", "muted"), (f"{control} ", control_style)]
    room = width - width_of(right) - 2
    name: Ink = [(" ctxtop  ", "accent bold")]
    title = " ".join((snapshot.title or snapshot.header.id).split())
    agent = f" · {snapshot.header.host}{' subagent' * snapshot.header.subagent} {snapshot.model}".rstrip()
    details = (f"{agent} · {snapshot.header.cwd}", agent, f" · {snapshot.header.host}")
    left = first_that_fits(room, *([*name, (title, "bold"), (detail, "muted")] for detail in details))
    if width_of(left) > room:
        left = [*name, (fit(title, max(1, room - width_of(name))), "bold")]
    return spread(left, right, width)
