"""Where a window ends. Pure arithmetic, in integers."""

from collections.abc import Iterable

from msgspec import Struct

from ..model.config import Config
from ..model.errors import Refused
from ..model.memory import StrategyName
from ..model.text import short

HEADROOM = 65_536


def share(whole: int, ratio: float) -> int:
    """floor(whole * ratio), without losing a token to floating point."""
    return int(round(whole * ratio, 6))


class Budget(Struct, frozen=True):
    """Where one window ends, and what is kept of it."""

    trigger: int
    retain: int
    lead: int
    """Tokens before the trigger at which the reminder is due; 0 for none."""
    ceiling: int
    """No request may be larger."""
    why: str

    @property
    def remind_from(self) -> int:
        return max(0, self.trigger - self.lead)


def absolute_reserve(config: Config, window: int) -> int:
    return max(window * 15 // 100, 16_384) if config.reserve_tokens is None else config.reserve_tokens


def derived_lead(trigger: int) -> int:
    return min(32_000, max(8192, trigger // 8))


class BudgetRules:
    """How a strategy sets its budget, where the config does not. These are the usual rules."""

    name: StrategyName
    trigger_ratio = 0.8
    reserve = HEADROOM

    def target(self, config: Config, window: int, base: int) -> tuple[int, str]:
        """The total at which to reset, and why."""
        ratio = config.threshold_ratio or self.trigger_ratio
        return share(window, ratio), f"{ratio:.0%} of the window"

    def cap(self, config: Config, window: int) -> tuple[int, str]:
        return window, "the whole window"

    def tail(self, room: int) -> int:
        return share(room, 0.16)

    def lead(self, trigger: int) -> int:
        """Tokens before the trigger at which the model is reminded to save notes."""
        return derived_lead(trigger)


def _explicit_tail(config: Config, room: int) -> int | None:
    if config.retain_tokens is not None:
        return config.retain_tokens
    return share(room, config.retain_ratio) if config.retain_ratio else config.keep_recent_tokens


def _reserve(rules: BudgetRules, config: Config, window: int, room: int) -> tuple[int, str]:
    explicit = config.reserve_tokens if config.headroom_tokens is None else config.headroom_tokens
    if explicit is not None:
        return explicit, "configured"
    default = absolute_reserve(config, window) if config.threshold_tokens > 0 else rules.reserve
    if default and room - default <= 2 * rules.tail(room):
        return window * 15 // 100, "15%: no room for the default"
    return default, "the default"


def _lead(rules: BudgetRules, config: Config, trigger: int) -> int:
    if not (config.reminder_enabled and config.notice_enabled):
        return 0
    if config.reminder_threshold_tokens is not None:
        return max(0, config.reminder_threshold_tokens)
    return rules.lead(trigger)


def charged_from(config: Config, base: int | None) -> int:
    return (base or 0) if config.body_after_prefix else 0


def own_budget(rules: BudgetRules, config: Config, window: int, output: int, base: int | None) -> Budget:
    room = window - output
    trigger, why = rules.target(config, window, charged_from(config, base))
    if config.threshold_tokens > 0:
        trigger, why = config.threshold_tokens, "thresholdTokens"
    reserve, reserve_name = _reserve(rules, config, window, room)
    if room - reserve < trigger:
        trigger = room - reserve
        why = f"capped by {short(output)} for output" + f" and a {short(reserve)} reserve ({reserve_name})" * bool(
            reserve
        )
    if (cap := rules.cap(config, window))[0] < trigger:
        trigger, why = cap
    if trigger <= 0:
        raise Refused(f"a window of {window:,} has no room after {output:,} for output and a reserve of {reserve:,}")
    retain = _explicit_tail(config, room)
    if retain is None:
        retain = rules.tail(room)
        if retain >= trigger and config.threshold_tokens <= 0:
            retain = trigger // 4
    if retain >= trigger:
        raise Refused(f"the kept tail ({retain:,} tokens) is not below the trigger ({trigger:,}); lower retainTokens")
    return Budget(trigger, retain, _lead(rules, config, trigger), room, why)


def hosts_budget(rules: BudgetRules, config: Config, trigger: int, ceiling: int) -> Budget:
    """Of a window that the host's own compaction ends."""
    return Budget(trigger, 0, _lead(rules, config, trigger), ceiling, "the host's own trigger")


def notice_level(percent: int, base: int, trigger: int) -> int:
    """The lowest total at which this much of the budget is used."""
    return base - (base - trigger) * percent // 100


def crossed(thresholds: Iterable[int], used: int | None, base: int, trigger: int) -> list[int]:
    if used is None:
        return []
    return [percent for percent in thresholds if used >= notice_level(percent, base, trigger)]
