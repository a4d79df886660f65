"""The context meter: figures, the bar, the notices and the legend, above the chart."""

from itertools import accumulate, groupby

from textual.containers import Vertical

from ..engine.meter.gauge import Meter
from ..engine.meter.snapshot import Snapshot
from ..engine.model.text import plural, short
from .cells import fit, fit_path
from .chart import Chart, Plot
from .lines import Lines
from .styled import Spans, activity_badge, app_of, first_that_fits, heat, set_titles, spread, width_of

_SHADES = {"system": "▆", "tools": "▒", "summary": "█", "user": "▚", "injected": "▞", "assistant": "▓", "results": "░"}


def _colour(part: str) -> str:
    return part if part in _SHADES else "unlogged"


def _glyph(part: str, colour: bool) -> str:
    return "█" if colour else _SHADES.get(part, "▏")


def _budget(meter: Meter) -> list[Spans]:
    """The leading percentage with what it means, from the fullest wording to the shortest."""
    if meter.budget_percent is None:
        return [[("No reply in this window yet", "muted")], [("No reply yet", "muted")]]
    lead = (f"{meter.budget_percent}% of budget", f"{heat(meter.budget_percent)} bold")
    left, steps = short(meter.left), plural(meter.steps_left, "step") if meter.steps_left else ""
    return [
        [lead, (f", {left} left before the reset", ""), (f" (about {steps})" * bool(steps), "muted")],
        [lead, (f", {left} left", ""), (f", ~{steps}" * bool(steps), "muted")],
        [lead, (f", {left} left", "")],
        [lead],
    ]


def _size(snapshot: Snapshot) -> list[Spans]:
    """The tokens in use against the model's limit, from the fullest wording to the shortest."""
    meter, scale = snapshot.meter, snapshot.meter.scale
    used = "?" if meter.used is None else "≈" * (meter.used_origin == "estimated") + short(meter.used)
    origin = "" if scale.window_origin == "reported" else f" {scale.window_origin}"
    limit: Spans = [(f" / {short(scale.window)}", ""), (origin, "warn" if "assumed" in origin else "muted")]
    if meter.percent is None:
        return [[(used, "bold"), *limit]]
    own = "" if meter.host_percent is None else f" ({snapshot.host_title} shows {meter.host_percent}%)"
    fresh = f" · ≈{short(meter.unsent)} more to send" * bool(meter.unsent)
    share, source = f" = {meter.percent}% of the model's limit", f" {meter.used_origin}"
    wordings = [(source, share + own + fresh), (source, share + own), (source, share), ("", share)]
    wordings += [("", f" = {meter.percent}% of limit"), ("", "")]
    return [[(used, "bold"), (source, "muted"), *limit, (words, "muted")] for source, words in wordings]


def _figures(snapshot: Snapshot, width: int) -> Spans:
    budgets, sizes = _budget(snapshot.meter), _size(snapshot)
    left = first_that_fits(width - 2 - width_of(sizes[-2:][0]), *budgets)
    return spread(left, first_that_fits(width - 2 - width_of(left), *sizes), width)


def _bar(snapshot: Snapshot, width: int, colour: bool) -> Spans:
    meter, parts = snapshot.meter, snapshot.composition
    total = sum(parts.values()) or 1
    filled = min(1, (total if meter.used is None else meter.used) / meter.scale.window) * width
    cells: list[tuple[str, str]] = []
    for part, upto in zip(parts, accumulate(parts.values()), strict=True):
        cells += [(_glyph(part, colour), _colour(part))] * (round(filled * upto / total) - len(cells))
    cells += [("·", "faint")] * (width - len(cells))
    ticks = [(level, "┊", heat(percent)) for percent, level in meter.notices.items() if meter.base is not None]
    for level, glyph, style in (*ticks, (meter.scale.trigger, "┃", "bad")):
        at = max(0, min(width - 1, level * width // meter.scale.window))
        cells[at] = (glyph, f"{cells[at][1]} reverse" if at < round(filled) else style)
    return [("".join(glyph for glyph, _ in run), style) for style, run in groupby(cells, key=lambda cell: cell[1])]


def _notices(snapshot: Snapshot, width: int) -> Spans:
    meter, scale, window = snapshot.meter, snapshot.meter.scale, snapshot.windows[-1]
    marks: Spans = []
    for percent, level in meter.notices.items():
        if percent in window.sent or percent in window.crossed:
            marks.append((f"{percent}% {'✉ sent' if percent in window.sent else '✓'}  ", heat(percent)))
        else:
            marks.append((f"{percent}% at {short(level)}  " if meter.base is not None else f"{percent}%  ", "muted"))
    if window.reminded:
        marks.append(("✉ reminded  ", "bad"))
    reset: Spans = [("┃", "bad"), (f"reset at {short(scale.trigger)} ", "")]
    origin = (scale.trigger_origin, "warn" if scale.trigger_origin == "assumed" else "muted")
    line = [*marks, *reset, origin]
    return [*line, (f": {scale.why}", "muted")] if width - width_of(line) >= min(len(scale.why) + 2, 30) else line


def _legend(snapshot: Snapshot, width: int, colour: bool) -> Spans:
    parts = {part: size for part, size in snapshot.composition.items() if size}
    about = "" if snapshot.counted else "≈"
    while True:  # where room is short, the smallest parts go unnamed
        left = [
            piece
            for part, size in parts.items()
            for piece in (
                ("■" if colour else _glyph(part, colour), _colour(part)),
                (f" {part} {about}{short(size)}  ", "muted"),
            )
        ]
        if width_of(left) <= width or len(parts) < 2:
            return spread(left, [("from reported usage" if snapshot.counted else "estimated", "muted")], width)
        del parts[min(parts, key=parts.__getitem__)]


def headline(snapshot: Snapshot, activity: str, control: tuple[str, str], width: int) -> Spans:
    """The top line: which session this is, what it is doing, and whether it can be controlled."""
    header = snapshot.header
    strategy: Spans = [(f" · {snapshot.automatic}", "summary")] if snapshot.automatic else []
    right: Spans = [activity_badge(activity), *strategy, (" · ", "muted"), control, (" ", "")]
    name: Spans = [(" ctxtop  ", "accent bold")]
    room = width - width_of(right) - width_of(name) - 2
    title = " ".join((snapshot.title or header.id).split())
    host = f" · {header.host}{' subagent' if header.subagent else ' fork' * header.fork}"
    agent = f"{host} {snapshot.model}".rstrip()
    details = (f"{agent} · {fit_path(header.cwd, 32)}" if header.cwd else agent, agent, host, "")
    detail = first_that_fits(room - min(len(title), 28), *([(each, "muted")] for each in details))
    return spread([*name, (fit(title, max(1, room - width_of(detail))).rstrip(), "bold"), *detail], right, width)


class ContextPane(Vertical):
    """How full the window is, of what, and how it got there."""

    def __init__(self) -> None:
        self._meter, self.chart = Lines(id="meter"), Chart()
        super().__init__(self._meter, self.chart, id="context", classes="pane")
        self._last_request: list[Spans] = []

    def show(self, snapshot: Snapshot, plot: Plot, cost: str) -> None:
        colour = not app_of(self).no_color
        set_titles(
            self, f"Context · window {snapshot.windows[-1].number}" + f" · cost {cost}" * bool(cost), plot.misses
        )
        self._meter.show(
            lambda width: [
                _figures(snapshot, width),
                _bar(snapshot, width, colour),
                _notices(snapshot, width),
                _legend(snapshot, width, colour),
            ]
        )
        self.chart.plot(plot)

    def show_last_request(self, tokens: int, limit: int | None) -> None:
        """All of the meter that the end of a log can tell. It stays below the progress bar."""
        share = f" / {short(limit)} = {round(100 * tokens / limit)}% of the model's limit" if limit else ""
        self._last_request = [[("The last request held ", ""), (short(tokens), "bold"), (share or " tokens", "")]]
        self.show_progress(0)

    def show_progress(self, fraction: float) -> None:
        def draw(width: int) -> list[Spans]:
            done = round(width * fraction)
            bar: Spans = [("█" * done, "accent"), ("·" * (width - done), "faint")]
            return [[(f"Reading the log… {fraction:.0%}", "bold")], bar, *self._last_request]

        set_titles(self, "Context")
        self._meter.show(draw)

    def show_failure(self, error: str) -> None:
        self._meter.show(
            lambda _: [[("This session cannot be shown. Press s for the list.", "bad bold")], [(error, "")]]
        )
