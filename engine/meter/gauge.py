"""The numbers of the meter, each with where it came from."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from ..model.anchors import Window
from ..model.config import Config
from ..model.errors import Refused
from ..reading.log import Log
from .budget import BudgetRules, charged_from, crossed, notice_level, own_budget
from .pressure import pressure
from .sizes import Sizes

Origin = Literal["reported", "estimated", "configured", "assumed"]
_RATE_STEPS = 10


class Scale(Struct, frozen=True):
    """A window's size and where it ends."""

    window: int
    window_origin: Origin
    trigger: int
    trigger_origin: Origin
    why: str
    fault: str = ""
    """Why the chosen strategy cannot run on this window."""


class Meter(Struct, frozen=True):
    """How full the window is at one row."""

    used: int | None
    used_origin: Origin
    unsent: int
    """Our estimate of what has arrived since the last reported usage."""
    base: int | None
    scale: Scale
    notices: dict[int, int]
    """Percentage of the budget -> the total at which it is crossed."""
    budget_percent: int | None
    steps_left: int | None
    host_percent: int | None

    @property
    def percent(self) -> int | None:
        return None if self.used is None else round(100 * self.used / self.scale.window)

    @property
    def left(self) -> int | None:
        return None if self.used is None else max(0, self.scale.trigger - self.used)


class Reported(Struct, frozen=True):
    """What our plugin in a running host says of the window."""

    window: int | None = None
    trigger: int | None = None
    why: str = ""


class Gauge:
    """Reads the meter of one log. `rules` are those of our strategy, where it resets windows automatically."""

    def __init__(
        self,
        log: Log,
        config: Config,
        rules: BudgetRules | None = None,
        reported: Reported | None = None,
        override: int | None = None,
    ) -> None:
        self.log, self.session, self.reader, self.config = log, log.session, log.reader, config
        self.rules, self.reported, self.override = rules, reported, override

    def size(self, row: int) -> tuple[int, Origin]:
        limits, sizes = self.session.limits_at(row), self.config.context_windows
        if self.override:
            return self.override, "configured"
        if self.reported and self.reported.window and row >= self.session.last_row:
            return self.reported.window, "reported"
        if limits.window:
            return limits.window, "reported"
        if configured := sizes.get(limits.model) or sizes.get(self.reader.name) or self.config.context_window:
            return configured, "configured"
        peak = self._peaks.get(limits.model, 0)
        return next((size for size in self.reader.assumed_windows if size >= peak), peak), "assumed"

    @cached_property
    def _peaks(self) -> dict[str, int]:
        """The fullest that a window has been under each model."""
        peaks: dict[str, int] = {}
        for window in self.session.windows:
            model = self.session.limits_at(self.session.window_rows(window.number).stop - 1).model
            peaks[model] = max(peaks.get(model, 0), window.peak or 0)
        return peaks

    def scale(self, window: Window, row: int) -> Scale:
        size, limits, fault = self.size(row), self.session.limits_at(row), ""
        running = self.reported is not None and window is self.session.windows[-1]
        if window.trigger and not running:
            return Scale(*size, window.trigger, "reported", "as the model was told")
        if self.rules and (window is self.session.windows[-1] or self.session.memory.strategy is None):
            try:
                budget = own_budget(self.rules, self.config, size[0], limits.output, window.base)
                return Scale(*size, budget.trigger, "reported" if running else "configured", budget.why)
            except Refused as error:
                fault = f"The {self.rules.name} strategy is off: {error}"
        if self.reported and self.reported.trigger:
            return Scale(*size, self.reported.trigger, "reported", self.reported.why, fault)
        if setting := self.reader.own_trigger(self.log.path, self.log.header, limits, size[0]):
            return Scale(*size, setting.tokens, "configured", setting.source, fault)
        if trigger := self.reader.default_trigger(self.session.header, size[0], limits):
            return Scale(*size, trigger, "assumed", f"{self.reader.title}'s default formula", fault)
        return Scale(*size, max(1, size[0] * 4 // 5), "assumed", "80% of the window", fault)

    def peak(self, window: Window, row: int) -> int | None:
        session = self.session
        if row >= session.window_rows(window.number).stop - 1:
            return window.peak
        first_step = session.steps.count(window.start)
        if session.steps.count(row) <= first_step:
            return None
        readings = session.readings
        return max(readings.values[readings.count(session.steps.rows[first_step] - 1) : readings.count(row)])

    def crossed(self, window: Window, row: int | None = None) -> list[int]:
        last = self.session.window_rows(window.number).stop - 1
        row = last if row is None else min(row, last)
        base = charged_from(self.config, window.base)
        return crossed(self.config.thresholds, self.peak(window, row), base, self.scale(window, row).trigger)

    def pressure(self, sizes: Sizes) -> int:
        """The best figure for the size of the next request, on any host."""
        return pressure(self.session, self.session.last_row, self.session.surface, sizes.total)

    def _steps_left(self, window: Window, row: int, left: int) -> int | None:
        steps = self.session.steps
        last = steps.count(row) - 1
        first = max(steps.count(window.start), last - _RATE_STEPS)
        growth = steps.prompts[last] - steps.prompts[first] if last > first else 0
        return round(left * (last - first) / growth) if growth > 0 else None

    def meter(self, row: int, surface: list[int]) -> Meter:
        session = self.session
        window, used, steps = session.window_at(row), session.readings.at(row), session.steps.count(row)
        scale = self.scale(window, row)
        measured = steps > session.steps.count(window.start)
        base = window.base if measured else None
        start = charged_from(self.config, base)
        since = session.steps.rows[steps - 1] if measured else row
        known = used is not None and measured
        return Meter(
            used,
            "reported" if measured else "estimated",
            sum(session.table.tokens[item] for item in surface if item > since),
            base,
            scale,
            {percent: notice_level(percent, start, scale.trigger) for percent in self.config.thresholds},
            max(0, 100 * ((used or 0) - start) // max(1, scale.trigger - start)) if known else None,
            self._steps_left(window, row, max(0, scale.trigger - (used or 0))) if known else None,
            None if used is None else self.reader.own_percent(used, scale.window),
        )
