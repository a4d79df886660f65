"""The keys of the config. They keep the names that the original plugins gave them; see docs/config.md."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from .memory import StrategyName

Ratio = Annotated[float, Meta(gt=0, le=1)]
Natural = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(ge=0, le=1e6)]


class Price(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """US dollars for a million tokens. Cached tokens with no price of their own cost as much as any input."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_hour: Dollars | None = None


class Config(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """The user's settings, each with its default."""

    strategy: StrategyName | None = None
    enabled: bool | None = None
    reset_mode: Literal["seam-region", "handoff"] | None = None

    threshold_ratio: Ratio | None = None
    threshold_tokens: Annotated[int, Meta(ge=-1)] = -1
    headroom_tokens: Natural | None = None
    reserve_tokens: Natural | None = None
    retain_ratio: Ratio | None = None
    retain_tokens: Natural | None = None
    keep_recent_tokens: Positive | None = None
    effective_context_window_percent: Annotated[float, Meta(gt=0, le=100)] = 95
    auto_compact_token_limit_ratio: Ratio = 0.9
    configured_limit: Positive | None = None
    fallback_buffer_tokens: Annotated[float, Meta(ge=0)] = 8000
    body_after_prefix: bool = True

    max_tokens: Positive | None = None
    summarization_provider: str = ""
    summarization_model: str = ""
    static_provider: str = "ctxtop"
    static_model: str = ""
    rollover_text: str | None = None
    brief: bool = False
    max_handoff_todos: Natural = 12
    max_handoff_request_chars: Natural | None = None

    notice_enabled: bool = True
    notice_thresholds: tuple[Annotated[int, Meta(ge=1, le=100)], ...] = (25, 50, 75)
    reminder_enabled: bool = True
    reminder_threshold_tokens: int | None = None
    reset_reminder_template: str | None = None

    tool_enabled: bool = True
    tool_name: str = "new_context"
    notes_tool_enabled: bool = True
    notes_tool_name: str = "notes"
    max_notes: Natural = 8
    max_note_chars: Positive = 500
    max_recovered_note_chars: Natural = 2000
    max_notebook_bytes: Positive = 16_384
    notebook_summary_max_chars: Natural | None = None

    history_default_limit: Positive = 200
    max_history_entries: Positive = 500
    max_history_bytes: Positive = 51_200
    history_summary_max_chars: Positive = 200
    summary_truncation_marker: str = "…"
    history_boundary_marker: str = "[ROLLOVER BOUNDARY]"

    context_window: Positive | None = None
    context_windows: dict[str, Positive] = {}
    prices: dict[str, Price] = {}
    bell: bool = False
    theme: Literal["dark", "light"] = "dark"

    @property
    def thresholds(self) -> list[int]:
        return sorted(set(self.notice_thresholds))
