"""A fresh window that holds the checkpoint alone."""

from ..meter.budget import share
from ..model.config import Config
from .strategy import Strategy


def usable(config: Config, window: int) -> int:
    return share(window, config.effective_context_window_percent / 100)


def growth_limit(config: Config, window: int) -> int:
    return min(config.configured_limit or window, share(window, config.auto_compact_token_limit_ratio))


def growth_threshold(config: Config, window: int) -> int:
    return min(growth_limit(config, window) + int(config.fallback_buffer_tokens), usable(config, window))


class Handoff(Strategy):
    """It lets a window grow by a set amount above its base, and keeps only what the model has not read."""

    name = "handoff"
    about = "the checkpoint alone; no model call"
    reserve = 0
    keeps_tail = False
    unused_keys = ("thresholdRatio",)
    own_keys = (
        "effectiveContextWindowPercent",
        "autoCompactTokenLimitRatio",
        "configuredLimit",
        "fallbackBufferTokens",
    )

    @property
    def label(self) -> str:
        return "handoff"

    def title(self, window: int) -> str:
        return f"Hand off window {window}"

    def target(self, config: Config, window: int, base: int) -> tuple[int, str]:
        return base + growth_threshold(config, window), "growth above the window's base"

    def cap(self, config: Config, window: int) -> tuple[int, str]:
        return usable(config, window), f"capped at the usable {config.effective_context_window_percent:g}%"

    def tail(self, room: int) -> int:
        return 0

    def lead(self, trigger: int) -> int:
        return 16_000

    def notes_tool(self, config: Config) -> str:
        return config.notes_tool_name if config.notes_tool_enabled else super().notes_tool(config)
