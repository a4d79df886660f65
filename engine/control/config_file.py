"""The one TOML file: reading it, checking it, and following edits to it."""

import json
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from ..model.config import Config
from ..model.errors import BadInput
from ..model.memory import StrategyName
from ..storage.fingerprint import Signature, signature
from ..storage.folders import own_folder
from ..storage.private import private_dir, rewrite, write_private
from ..strategies.choice import choose

_MOST_BYTES = 1 << 20
HOSTS_OWN_KEYS = ("auto", "maxOverflowRetries", "compactionRetries", "modelPolicies")
_SETTING = rb"""(?m)^((?:\xef\xbb\xbf)?[ \t]*["']?%s["']?[ \t]*=[ \t]*)(["']*\w+["']*)"""
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,56}")
_FIXED_TOOLS = ("context_anchors", "context_read", "context_history", "context_notes", "context_compact")


def _conflict(config: Config) -> tuple[str, str] | None:
    tools = [(config.tool_enabled, config.tool_name), (config.notes_tool_enabled, config.notes_tool_name)]
    names = [*_FIXED_TOOLS, *(name for enabled, name in tools if enabled)]
    ratio = config.threshold_ratio or choose(config).strategy.trigger_ratio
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
        if key in HOSTS_OWN_KEYS:
            return key, "only the host can apply it; `ctxtop doctor` says where it goes"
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
            choices = {
                "strategy": "summary, index, notebook or handoff",
                "resetMode": "seam-region or handoff",
                "theme": "dark or light",
            }
            fault = key, f"must be {choices[key]}" if key in choices else reason.replace(" | null", "")
        else:
            fault = _conflict(config)
            if fault is None:
                return config
    raise BadInput(f"{name}: {fault[0]}: {fault[1]}")


def default_path() -> Path:
    chosen = os.environ.get("CTXTOP_CONFIG")
    return Path(chosen).absolute() if chosen else own_folder("config") / "config.toml"


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MOST_BYTES + 1)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None


class ConfigFile:
    """The config as it now stands. A bad edit leaves the last good one in force, also after a restart."""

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

    def set(self, key: Literal["strategy", "brief"], setting: StrategyName | bool) -> None:
        """Leaves every other byte of the file as it is."""
        data = _read(self.path)
        wanted = replace(parse(data, self.path), **{key: setting})
        value = json.dumps(setting).encode()
        line = re.compile(_SETTING % key.encode())
        edited, count = line.subn(rb"\1" + value, data, 1)
        if not count:
            body = data.removeprefix(b"\xef\xbb\xbf")
            newline = b"\r\n" if b"\r\n" in data else b"\n"
            edited = data[: len(data) - len(body)] + key.encode() + b" = " + value + newline + body
        if parse(edited, self.path) != wanted:
            raise BadInput(f"{self.path}: could not set {key}; edit the file by hand")
        private_dir(self.path.parent)
        rewrite(self.path, edited)
