"""What Codex's config.toml says of the window and of when to compact, and what Codex calls its threads."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...model.message import Json, as_object, as_text
from ...reading.reader import Setting, label_of

_USABLE_PERCENT, _TRIGGER_PERCENT = 95, 90
"""Of the configured size. The window that Codex logs is the usable part."""


@lru_cache(maxsize=16)
def _parsed(path: Path, _modified: int) -> Json:
    import tomllib

    return tomllib.loads(path.read_text("utf-8-sig"))


def read(folder: Path) -> Json:
    path = folder / "config.toml"
    try:
        return _parsed(path, path.stat().st_mtime_ns)
    except (OSError, ValueError):  # Codex does not start on a broken file, so no session ran by it
        return {}


def _in_force(home: Path | None, cwd: str) -> Json:
    """The user's file, under its chosen profile, under the file of a trusted project."""
    config = read(home) if home else {}
    projects = as_object(config.get("projects"))
    layered = config | as_object(as_object(config.get("profiles")).get(str(config.get("profile"))))
    for folder in (*reversed(Path(cwd).parents), Path(cwd)):
        if as_object(projects.get(str(folder))).get("trust_level") == "trusted":
            layered |= read(folder / ".codex")
    return layered


def stock_trigger(window: int) -> int:
    return window * _TRIGGER_PERCENT // _USABLE_PERCENT


def window(home: Path | None, cwd: str) -> Setting | None:
    size = _in_force(home, cwd).get("model_context_window")
    if not isinstance(size, int) or size < 100:
        return None
    return Setting(size * _USABLE_PERCENT // 100, "model_context_window in Codex's config.toml")


def trigger(home: Path | None, cwd: str, window: int) -> Setting | None:
    """The limit can only bring the stock trigger forward. Under another scope it is not a total."""
    config = _in_force(home, cwd)
    limit, scope = config.get("model_auto_compact_token_limit"), config.get("model_auto_compact_token_limit_scope")
    if not isinstance(limit, int) or not 0 < limit <= stock_trigger(window) or scope not in (None, "total"):
        return None
    return Setting(limit, "model_auto_compact_token_limit in Codex's config.toml")


@lru_cache(maxsize=4)
def _thread_names(path: Path, _modified: int) -> dict[str, str]:
    """A later line renames."""
    names: dict[str, str] = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, RecursionError):
            entry = as_object(json.loads(line))
            names[as_text(entry.get("id"))] = label_of(entry.get("thread_name"))
    return names


def thread_name(home: Path, thread: str) -> str:
    path = home / "session_index.jsonl"
    try:
        return _thread_names(path, path.stat().st_mtime_ns).get(thread, "")
    except OSError:
        return ""
