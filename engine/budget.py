"""Where a window ends. Pure arithmetic, in integers."""

from collections.abc import Iterable

from msgspec import Struct

from .config import Config
from .errors import Refused
from .text import short

_HEADROOM = 65_536


def share(whole: int, ratio: float) -> int:
    """floor(whole * ratio), without losing a token to floating point."""
    return int(round(whole * ratio, 6))


class HostPolicy(Struct, frozen=True, rename="camel"):
    """DSH's own compaction settings, with its defaults."""

    threshold_ratio: float = 0.8
    headroom_tokens: int = _HEADROOM
    retain_ratio: float | None = None
    retain_tokens: int | None = None
    auto: bool = True

    def retain(self, window: int, output: int) -> int:
        return share(window - output, self.retain_ratio or 0.16) if self.retain_tokens is None else self.retain_tokens

    def trigger(self, window: int, output: int) -> int | None:
        """None where the settings leave no room, and DSH compacts only on an overflow."""
        trigger = min(share(window, self.threshold_ratio), window - output - self.headroom_tokens)
        return trigger if self.auto and trigger > max(0, self.retain(window, output)) else None


class Budget(Struct, frozen=True):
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


def usable(config: Config, window: int) -> int:
    return share(window, config.effective_context_window_percent / 100)


def growth_limit(config: Config, window: int) -> int:
    return min(config.configured_limit or window, share(window, config.auto_compact_token_limit_ratio))


def growth_threshold(config: Config, window: int) -> int:
    return min(growth_limit(config, window) + int(config.fallback_buffer_tokens), usable(config, window))


def absolute_reserve(config: Config, window: int) -> int:
    return max(window * 15 // 100, 16_384) if config.reserve_tokens is None else config.reserve_tokens


def derived_lead(trigger: int) -> int:
    return min(32_000, max(8192, trigger // 8))


def _target(config: Config, window: int, base: int) -> tuple[int, str]:
    if config.threshold_tokens > 0:
        return config.threshold_tokens, "thresholdTokens"
    if config.chosen == "handoff":
        return base + growth_threshold(config, window), "growth above the window's base"
    ratio = config.threshold_ratio or (0.5 if config.chosen == "index" else 0.8)
    return share(window, ratio), f"{ratio:.0%} of the window"


def _default_tail(config: Config, room: int) -> int:
    return {"handoff": 0, "notebook": 20_000}.get(config.chosen, share(room, 0.16))


def _explicit_tail(config: Config, room: int) -> int | None:
    if config.retain_tokens is not None:
        return config.retain_tokens
    return share(room, config.retain_ratio) if config.retain_ratio else config.keep_recent_tokens


def _reserve(config: Config, window: int, room: int) -> tuple[int, str]:
    explicit = config.reserve_tokens if config.headroom_tokens is None else config.headroom_tokens
    if explicit is not None:
        return explicit, "configured"
    default = 0 if config.chosen == "handoff" else _HEADROOM
    default = absolute_reserve(config, window) if config.threshold_tokens > 0 else default
    if default and room - default <= 2 * _default_tail(config, room):
        return window * 15 // 100, "15%: no room for the default"
    return default, "the default"


def _lead(config: Config, trigger: int) -> int:
    if not (config.reminder_enabled and config.notice_enabled):
        return 0
    if config.reminder_threshold_tokens is not None:
        return max(0, config.reminder_threshold_tokens)
    return 16_000 if config.chosen == "handoff" else derived_lead(trigger)


def charged_from(config: Config, base: int | None) -> int:
    return (base or 0) if config.body_after_prefix else 0


def own_budget(config: Config, window: int, output: int, base: int | None) -> Budget:
    room = window - output
    trigger, why = _target(config, window, charged_from(config, base))
    reserve, reserve_name = _reserve(config, window, room)
    if room - reserve < trigger:
        trigger = room - reserve
        why = f"capped by {short(output)} for output" + f" and a {short(reserve)} reserve ({reserve_name})" * bool(
            reserve
        )
    if config.chosen == "handoff" and usable(config, window) < trigger:
        trigger, why = usable(config, window), f"capped at the usable {config.effective_context_window_percent:g}%"
    if trigger <= 0:
        raise Refused(f"a window of {window:,} has no room after {output:,} for output and a reserve of {reserve:,}")
    retain = _explicit_tail(config, room)
    if retain is None:
        retain = _default_tail(config, room)
        if retain >= trigger and config.threshold_tokens <= 0:
            retain = trigger // 4
    if retain >= trigger:
        raise Refused(f"the kept tail ({retain:,} tokens) is not below the trigger ({trigger:,}); lower retainTokens")
    return Budget(trigger, retain, _lead(config, trigger), room, why)


def notice_level(percent: int, base: int, trigger: int) -> int:
    """The lowest total at which this much of the budget is used."""
    return base - (base - trigger) * percent // 100


def crossed(thresholds: Iterable[int], used: int | None, base: int, trigger: int) -> list[int]:
    if used is None:
        return []
    return [percent for percent in thresholds if used >= notice_level(percent, base, trigger)]
