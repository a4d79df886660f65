"""What Claude Code's settings and variables say of its window."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ...model.anchors import Limits
from ...model.message import Json, as_object
from ...reading.reader import Setting
from ...storage.scan import BAD_ROW, parse_object
from .layout import MOD_ID

STANDARD_WINDOW, LONG_WINDOW = 200_000, 1_000_000
_FOR_SUMMARY, _BUFFER = 20_000, 13_000
_LEAST_COMPACTION_WINDOW = 100_000
_USUAL_COMPACTION_WINDOW = 400_000
_GENERATION = re.compile(r"claude-[a-z]+-(\d)-(\d)\b")
_OPTIONALLY_LONG = ("4", "6")
"""The generation that can take the long window but is given it only as `NAME[1m]`."""


def stock_trigger(window: int) -> int | None:
    return window - _FOR_SUMMARY - _BUFFER if window > 2 * (_FOR_SUMMARY + _BUFFER) else None


def lowered_trigger(stock: int, percent: float) -> int:
    return min(stock, int((stock + _BUFFER) * percent // 100))


def usual_trigger(window: int, limits: Limits) -> int | None:
    """Unless the long window was asked for by name, Claude Code compacts its own models well before the end of it."""
    early = "claude" in limits.model and not limits.window
    return stock_trigger(min(window, _USUAL_COMPACTION_WINDOW) if early else window)


def unextended_window(model: str) -> Setting | None:
    found = _GENERATION.search(model)
    if found and found.groups() == _OPTIONALLY_LONG:
        return Setting(STANDARD_WINDOW, "what Claude Code gives this model without [1m]")
    return None


class Settings:
    """The user's settings, then the project's, over the variables that ctxtop itself was started with."""

    def __init__(self, home: Path, cwd: str) -> None:
        # As text, because a list of sessions looks these up for every project.
        project = [os.path.join(cwd, ".claude", name) for name in ("settings.json", "settings.local.json") if cwd]
        self._keys: Json = {}
        self._variables: Json = {}
        for file in filter(os.path.isfile, (os.path.join(home, "settings.json"), *project)):
            with suppress(OSError, *BAD_ROW):
                keys = parse_object(Path(file).read_text(encoding="utf-8-sig").encode())
                self._keys |= keys
                self._variables |= as_object(keys.get("env"))

    def _text(self, name: str) -> str:
        return str(self._variables.get(name) or self._keys.get(name) or os.environ.get(name, "")).strip().lower()

    def _is_on(self, name: str) -> bool:
        return self._text(name) in ("1", "true", "yes", "on")

    def _number(self, name: str) -> Setting | None:
        with suppress(ValueError, OverflowError):
            if (number := int(float(self._text(name)))) > 0:
                return Setting(number, f"Claude Code's {name}")
        return None

    def stops_mods(self) -> str:
        """The setting that keeps Claude Code from running ctxtop's mod, if there is one."""
        if self._keys.get("disableAllHooks") is True:
            return "disableAllHooks"
        return "enabledPlugins" if as_object(self._keys.get("enabledPlugins")).get(MOD_ID) is False else ""

    def window(self, model: str) -> Setting | None:
        stated = self._number("CLAUDE_CODE_MAX_CONTEXT_TOKENS")
        if stated and ("claude" not in model or self._is_on("DISABLE_COMPACT")):
            return stated
        if self._is_on("CLAUDE_CODE_DISABLE_1M_CONTEXT"):
            return Setting(STANDARD_WINDOW, "Claude Code's CLAUDE_CODE_DISABLE_1M_CONTEXT")
        chosen = self._text("ANTHROPIC_MODEL") or self._text("model")
        if chosen.endswith("[1m]") and chosen.removesuffix("[1m]") in model:
            return Setting(LONG_WINDOW, f"the model {chosen} in Claude Code's settings")
        return None

    def trigger(self, window: int) -> Setting | None:
        off = self._is_on("DISABLE_COMPACT") or self._is_on("DISABLE_AUTO_COMPACT")
        if off or self._keys.get("autoCompactEnabled") is False:
            return Setting(window, "automatic compaction is off in Claude Code's settings")
        size = self._number("CLAUDE_CODE_AUTO_COMPACT_WINDOW") or self._number("autoCompactWindow")
        window = min(window, max(size.tokens, _LEAST_COMPACTION_WINDOW)) if size else window
        if (stock := stock_trigger(window)) is None:
            return None
        percent = self._number("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")
        if percent and (lowered := lowered_trigger(stock, percent.tokens)) < stock:
            return Setting(lowered, percent.source)
        return size and Setting(stock, size.source)
