"""The numbers of the meter, each with where it came from."""

from typing import Literal
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from ..model.anchors import Limits, Window
from ..model.config import Config
from ..model.errors import Refused
from ..model.memory import StrategyName
from ..model.text import short
from ..reading.log import Log
from .budget import Budget, BudgetRules, charged_from, crossed, hosts_budget, notice_level, own_budget
from .evidence import Evidence, Witness, outlived, passed
from .models import listed_window
from .pressure import branch_window, last_step, pressure, uncounted, used_at
from .sizes import Sizes

Origin = Literal["reported", "estimated", "configured", "assumed"]
Figure = tuple[int, Origin, str]
"""A number of tokens, where it came from, and that in plain words."""
_RATE_STEPS = 10
_ROUND_WINDOW = 100_000
_LEAST_TRIGGER = 0.05
"""A compaction below this share of the window was forced by something else."""
_witnesses = WeakKeyDictionary[Log, Witness]()
"""A log that is followed gets a new gauge at every change, and can have a thousand compactions."""


class Scale(Struct, frozen=True):
    """A window's size and where it ends."""

    window: int
    window_origin: Origin
    trigger: int
    trigger_origin: Origin
    why: str
    fault: str = ""
    """Why the chosen strategy cannot run on this window."""
    window_why: str = ""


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
    uncounted: int = 0
    """The part of the next request that `used` leaves out."""

    @property
    def percent(self) -> int | None:
        return None if self.used is None else round(100 * self.used / self.scale.window)

    @property
    def left(self) -> int | None:
        return None if self.used is None else max(0, self.scale.trigger - self.used - self.uncounted)


class Reported(Struct, frozen=True):
    """What our plugin in a running host says of the window."""

    window: int | None = None
    trigger: int | None = None
    why: str = ""
    holds: bool = True
    """The host's compaction can be held off, so that our trigger may be the later."""
    early: tuple[StrategyName, ...] | None = None
    """The strategies that can reset before the host would, so that their trigger may be the earlier; None for all."""

    def lets_go_first(self, strategy: StrategyName) -> bool:
        return self.early is None or strategy in self.early


def _plain_trigger(size: int) -> int:
    return max(1, size * 4 // 5)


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
        self._evidence: dict[tuple[str, int | None], Evidence] = {}
        self._seen_triggers: dict[tuple[str, int | None, int, int], int | None] = {}
        """Each takes a look at every compaction."""

    def _limits(self, row: int) -> Limits:
        """Before the first reply names a model, that is the one in use."""
        limits = self.session.limits_at(row)
        return limits if limits.model or limits.window else next((x for x in self.session.limits if x.model), limits)

    def _seen(self, limits: Limits) -> Evidence:
        if (key := (limits.model, limits.window)) not in self._evidence:
            self._evidence[key] = _witnesses.setdefault(self.log, Witness()).evidence(self.session, limits)
        return self._evidence[key]

    def size(self, row: int) -> tuple[int, Origin]:
        return self._size(row)[:2]

    def _size(self, row: int) -> Figure:
        limits, sizes = self._limits(row), self.config.context_windows
        if self.override:
            return self.override, "configured", "--window"
        if self.reported and self.reported.window and row >= self.session.last_row:
            return self.reported.window, "reported", f"by the running {self.reader.title}"
        if limits.window:
            return limits.window, "reported", "in the log"
        if configured := sizes.get(limits.model) or sizes.get(self.reader.name) or self.config.context_window:
            return configured, "configured", "ctxtop's config"
        peak = self._seen(limits).peak
        setting = self.reader.own_window(self.log.path, self.log.header, limits)
        if setting and setting.tokens >= peak:
            return setting.tokens, "configured", setting.source
        return self._guess_size(limits)

    def _guess_size(self, limits: Limits) -> Figure:
        """A table gives the most that a model can take, and a host or a plan may give it less."""
        (peak, firings), listed = self._seen(limits), listed_window(limits.provider, limits.model) or 0
        usual = [size for size in self.reader.assumed_windows if size >= peak]
        for size in usual if firings else ():
            stock = self.reader.default_trigger(self.session.header, size, limits)
            if stock and size < listed and all(0.9 * stock <= firing.reached <= 1.25 * size for firing in firings):
                return size, "estimated", "from where this session was compacted"
        if listed >= max(1, peak):
            return listed, "assumed", f"genai-prices' size for {limits.model}"
        if usual and usual[0] == self.reader.assumed_windows[0]:
            return usual[0], "assumed", f"the usual size in {self.reader.title}"
        return usual[0] if usual else peak, "assumed", f"large enough for the {short(peak)} that it has held"

    def budget(self, rules: BudgetRules, size: int, output: int, base: int | None) -> Budget:
        """Our strategy's, as far as the running host lets it choose the moment."""
        own, host = own_budget(rules, self.config, size, output, base), self.reported
        if (
            not host
            or not host.trigger
            or (host.holds if own.trigger > host.trigger else host.lets_go_first(rules.name))
        ):
            return own
        hosts = hosts_budget(rules, self.config, host.trigger, own.ceiling)
        return replace(hosts, retain=min(own.retain, host.trigger // 2), why=host.why)

    def scale(self, window: Window, row: int) -> Scale:
        (size, origin, size_why), fault = self._size(row), ""
        running = self.reported is not None and window is self.session.windows[-1]
        if window.trigger and not running:
            return Scale(size, origin, window.trigger, "reported", "as the model was told", fault, size_why)
        if self.rules and (window is self.session.windows[-1] or self.session.memory.strategy is None):
            try:
                budget = self.budget(self.rules, size, self.session.limits_at(row).output, window.base)
                source = "reported" if running else "configured"
                return Scale(size, origin, budget.trigger, source, budget.why, fault, size_why)
            except Refused as error:
                fault = f"The {self.rules.name} strategy is off: {error}"
        return Scale(size, origin, *self._hosts_trigger(window, row, size), fault, size_why)

    def _hosts_trigger(self, window: Window, row: int, size: int) -> Figure:
        if self.reported and self.reported.trigger:
            return self.reported.trigger, "reported", self.reported.why
        limits, header = self._limits(row), self.session.header
        same_model = self._limits(self.session.window_rows(window.number).stop - 1).model == limits.model
        gone_past = passed(self.session, window) if same_model else 0
        setting = self.reader.own_trigger(self.log.path, header, limits, size)
        if setting and not outlived(gone_past, setting.tokens):
            return setting.tokens, "configured", setting.source
        if (key := (limits.model, limits.window, limits.output, size)) not in self._seen_triggers:
            self._seen_triggers[key] = self._seen_trigger(limits, size)
        if (seen := self._seen_triggers[key]) and not outlived(gone_past, seen):
            return seen, "estimated", "where this session was compacted"
        stock = self.reader.default_trigger(header, size, limits)
        if stock and outlived(gone_past, stock):  # a host can use more of a window that was asked for
            stock = self.reader.default_trigger(header, size, replace(limits, window=size))
        trigger = stock or _plain_trigger(size)
        if outlived(gone_past, trigger):
            return size, "assumed", f"the whole window: it went past {short(trigger)} with no compaction"
        return trigger, "assumed", f"{self.reader.title}'s default formula" if stock else "80% of the window"

    def _seen_trigger(self, limits: Limits, size: int) -> int | None:
        """A compaction only brackets the trigger, so the host's formula for a round window is taken if it fits."""
        if not (firings := [each for each in self._seen(limits).firings if each.reached >= size * _LEAST_TRIGGER]):
            return None
        last = firings[-1]
        agreeing = [firing for firing in firings if last.fits(firing.reached)] or [last]
        reached = min(size, last.reached, *(firing.reached for firing in agreeing))
        for window in (size, -(-reached // _ROUND_WINDOW) * _ROUND_WINDOW):
            stock = self.reader.default_trigger(self.session.header, min(size, window), replace(limits, window=size))
            if last._replace(reached=reached).fits(stock := stock or _plain_trigger(size)):
                return stock
        return reached // 1000 * 1000 or reached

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

    def _tokens(self, rows: list[int]) -> int:
        return sum(map(self.session.table.tokens.__getitem__, rows))

    def meter(self, row: int, surface: list[int]) -> Meter:
        session = self.session
        window, used, step = session.window_at(row), session.readings.at(row), last_step(session, row)
        scale = self.scale(window, row)
        known = used is not None and step is not None
        base = None if step is None else branch_window(session, row).base or window.base
        start = charged_from(self.config, base)
        waiting = self._tokens(uncounted(session, step, surface)) if used is not None and step is not None else 0
        used = used_at(session, row, surface)
        return Meter(
            used,
            "reported" if known else "estimated",
            0 if step is None else max(waiting, self._tokens([item for item in surface if item > step])),
            base,
            scale,
            {percent: notice_level(percent, start, scale.trigger) for percent in self.config.thresholds},
            max(0, 100 * ((used or 0) - start) // max(1, scale.trigger - start)) if known else None,
            self._steps_left(window, row, max(0, scale.trigger - (used or 0) - waiting)) if known else None,
            None if used is None else self.reader.own_percent(used, scale.window),
            waiting,
        )
