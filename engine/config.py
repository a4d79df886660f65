"""The one TOML file. Keys keep the names that the original DSH plugins gave them; see docs/config.md."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from .errors import BadInput
from .private import private_dir, rewrite, write_private
from .session import Strategy
from .storage.seal import Signature, signature

Ratio = Annotated[float, Meta(gt=0, le=1)]
Natural = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]

_MOST_BYTES = 1 << 20
_DSH_ONLY = ("auto", "maxOverflowRetries", "compactionRetries", "modelPolicies")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,56}")
_FIXED_TOOLS = ("context_anchors", "context_read", "context_history", "context_notes", "context_compact")


class Config(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    strategy: Strategy | None = None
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
    max_handoff_todos: Natural = 12
    max_handoff_request_chars: Natural = 2000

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
    bell: bool = False
    theme: Literal["dark", "light"] = "dark"

    @property
    def chosen(self) -> Strategy:
        return self.strategy or ("handoff" if self.reset_mode == "handoff" else "summary")

    @property
    def active(self) -> bool:
        """Whether our automatic resets and the model's side are on."""
        return self.chosen != "summary" if self.enabled is None else self.enabled

    @property
    def thresholds(self) -> list[int]:
        return sorted(set(self.notice_thresholds))

    def choosing(self, strategy: Strategy | None) -> "Config":
        """With one session's own choice on top."""
        if strategy is None:
            return self
        enabled = self.enabled if strategy == self.chosen == "summary" else None
        return replace(self, strategy=strategy, enabled=enabled)


def _conflict(config: Config) -> tuple[str, str] | None:
    tools = [(config.tool_enabled, config.tool_name), (config.notes_tool_enabled, config.notes_tool_name)]
    names = [*_FIXED_TOOLS, *(name for enabled, name in tools if enabled)]
    ratio = config.threshold_ratio or (0.5 if config.chosen == "index" else 0.8)
    checks = [
        ("retainTokens", None not in (config.retain_tokens, config.retain_ratio), "cannot be set with retainRatio"),
        ("retainRatio", (config.retain_ratio or 0) >= ratio, f"must be below thresholdRatio ({ratio})"),
        ("fallbackBufferTokens", not math.isfinite(config.fallback_buffer_tokens), "must be finite"),
        (
            "summarizationModel",
            bool(config.summarization_model) != bool(config.summarization_provider),
            "and summarizationProvider are set together or not at all",
        ),
        (
            "resetReminderTemplate",
            config.reset_reminder_template is not None and "{n_remaining}" not in config.reset_reminder_template,
            "must contain {n_remaining}",
        ),
        *(
            (key, enabled and (not _TOOL_NAME.fullmatch(name) or names.count(name) > 1), "must be an unused tool name")
            for key, (enabled, name) in zip(("toolName", "notesToolName"), tools, strict=True)
        ),
    ]
    return next(((key, reason) for key, broken, reason in checks if broken), None)


def _unknown(table: dict[str, Any]) -> tuple[str, str] | None:
    known = Config.__struct_encode_fields__
    for key in table:
        if key in _DSH_ONLY:
            return key, "only DSH can apply it; set it on the row compaction-basic in DSH's cordis.patch.yml"
        if key not in known:
            from difflib import get_close_matches

            close = get_close_matches(key, known, 1)
            return key, "unknown key" + (f"; did you mean {close[0]}?" if close else "")
    return None


def parse(data: bytes, name: object) -> Config:
    if not data:
        return Config()
    import tomllib

    if len(data) > _MOST_BYTES:
        raise BadInput(f"{name}: larger than the limit of 1 MiB")
    try:
        table = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeError:
        raise BadInput(f"{name}: not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{name}: not valid TOML: {error}") from None
    fault = _unknown(table)
    if fault is None:
        try:
            config = msgspec.convert(table, Config)
        except msgspec.ValidationError as error:
            reason, _, place = str(error).partition(" - at `$.")
            key = re.split(r"[`\[]", place)[0]
            choices = {"strategy": "summary, index, notebook or handoff", "resetMode": "seam-region or handoff"}
            fault = key, f"must be {choices[key]}" if key in choices else reason.replace(" | null", "")
        else:
            fault = _conflict(config)
            if fault is None:
                return config
    raise BadInput(f"{name}: {fault[0]}: {fault[1]}")


def default_path() -> Path:
    import platformdirs

    chosen = os.environ.get("CTXTOP_CONFIG")
    return Path(chosen).absolute() if chosen else platformdirs.user_config_path("ctxtop", False) / "config.toml"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MOST_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


class ConfigFile:
    """Follows edits. A bad one leaves the last good config in force, also for a process that starts later."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or default_path()
        self.error = ""
        self._last_good = self.path.with_name(f".{self.path.name}.last-good")
        self._seen: Signature | bool = False
        self.latest = Config()
        """As of the last call of `current`; reading it touches no file."""

    def current(self) -> Config:
        try:
            now = signature(self.path)
        except OSError:
            now = True
        if now != self._seen:
            self._load()
            self._seen = now
        return self.latest

    def _load(self) -> None:
        try:
            data = _read(self.path)
            self.latest, self.error = parse(data, self.path), ""
            with suppress(OSError, BadInput):
                if data != _read(self._last_good):
                    write_private(self._last_good, data)
        except BadInput as error:
            self.error = str(error)
            if self._seen is False:
                with suppress(BadInput):
                    self.latest = parse(_read(self._last_good), self._last_good)

    def choose(self, strategy: Strategy) -> None:
        """Set `strategy`, leaving every other byte of the file as it is."""
        data = _read(self.path)
        wanted = replace(parse(data, self.path), strategy=strategy)
        value = f'"{strategy}"'.encode()
        line = re.compile(rb"""(?m)^((?:\xef\xbb\xbf)?[ \t]*["']?strategy["']?[ \t]*=[ \t]*)(["']+\w+["']+)""")
        edited, count = line.subn(rb"\1" + value, data, 1)
        if not count:
            body = data.removeprefix(b"\xef\xbb\xbf")
            newline = b"\r\n" if b"\r\n" in data else b"\n"
            edited = data[: len(data) - len(body)] + b"strategy = " + value + newline + body
        if parse(edited, self.path) != wanted:
            raise BadInput(f"{self.path}: could not set the strategy; edit the file by hand")
        private_dir(self.path.parent)
        rewrite(self.path, edited)
