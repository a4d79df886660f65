"""The settings and model tables of pi and omp, for the sizes that their logs do not hold."""

import json
import re
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from ...model.anchors import Limits
from ...model.message import Json, as_object, as_objects, as_text
from ...reading.reader import Setting
from ...storage.fingerprint import Signature, signature
from ...storage.limits import MIB

RESERVE = 16_384
_PI_CUSTOM_WINDOW = 128_000
_MOST_BYTES = 32 * MIB
_STRING = r'("(?:[^"\\]|\\.)*+"?)'


def _json(path: Path) -> object:
    """pi allows comments and trailing commas in the file of models."""
    text = path.read_text("utf-8-sig")
    with suppress(ValueError):
        return json.loads(text)
    for extra in (r"//[^\n]*", r",(?=\s*[}\]])"):
        text = re.sub(f"{_STRING}|{extra}", r"\1", text)
    return json.loads(text)


def _yaml(path: Path) -> object:
    import yaml

    with suppress(yaml.YAMLError):
        return yaml.safe_load(path.read_bytes())


@lru_cache(maxsize=32)
def _loaded(path: Path, seen: Signature) -> Json:
    with suppress(ValueError, RecursionError):
        return as_object((_json if path.suffix == ".json" else _yaml)(path))
    return {}


def read(path: Path) -> Json:
    """Empty if it is missing or broken: the host reports that, and we fall back on the next source."""
    with suppress(OSError, ValueError):
        if path.is_file() and (seen := signature(path))[1] <= _MOST_BYTES:
            return _loaded(path, seen)
    return {}


def _under(value: object, *keys: str) -> Json:
    for key in keys:
        value = as_object(value).get(key)
    return as_object(value)


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e10 else None


def _entry(models: Iterable[Json], limits: Limits) -> Json:
    return next((model for model in models if model.get("id") == limits.model), Json())


def _window(model: Json, source: str) -> Setting | None:
    size = int(_number(model.get("contextWindow")) or 0)
    return Setting(size, source) if size else None


def _users_window(file: Path, limits: Limits, source: str, default: int | None = None) -> Setting | None:
    provider = _under(read(file), "providers", limits.provider)
    listed = _entry(as_objects(provider.get("models")), limits)
    model = (listed and {"contextWindow": default} | listed) | _under(provider, "modelOverrides", limits.model)
    return _window(model, source)


def _bundled_model(limits: Limits) -> Json:
    """From the table that came with the installed pi, which has a small file for each provider."""
    import shutil

    program = shutil.which("pi") if re.fullmatch(r"[\w-]+", limits.provider) else None
    for folder in Path(program).resolve().parents if program else ():
        if table := read(folder / f"node_modules/@earendil-works/pi-ai/dist/providers/data/{limits.provider}.json"):
            return _entry((as_object(model) for api in table.values() for model in as_object(api).values()), limits)
    return {}


def pi_window(agent: Path, limits: Limits) -> Setting | None:
    if window := _users_window(agent / "models.json", limits, "pi's models.json", _PI_CUSTOM_WINDOW):
        return window
    stored = as_objects(_under(read(agent / "models-store.json"), limits.provider).get("models"))
    return _window(_entry(stored, limits) or _bundled_model(limits), "pi's table of models")


@lru_cache(maxsize=32)
def _cached_models(database: Path, provider: str, seen: Signature) -> list[Json]:
    import sqlite3

    query = "SELECT models FROM model_cache WHERE provider_id = ?1 OR instr(provider_id, ?1 || ':') = 1"
    # Where there is no journal to read, even a read-only connection would make one beside omp's file.
    journalled = all(Path(f"{database}-{suffix}").exists() for suffix in ("wal", "shm"))
    address = f"{database.absolute().as_uri()}?{'mode=ro' if journalled else 'immutable=1'}"
    with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(address, uri=True)) as connection:
        rows = connection.execute(f"{query} ORDER BY updated_at DESC", (provider,))
        return [model for (models,) in rows for model in as_objects(json.loads(as_text(models)))]
    return []


def omp_window(agent: Path, databases: Iterable[Path], limits: Limits) -> Setting | None:
    for name in ("models.yml", "models.yaml"):
        if window := _users_window(agent / name, limits, f"omp's {name}"):
            return window
    for database in databases:
        with suppress(OSError):
            models = _cached_models(database, limits.provider, signature(database))
            if window := _window(_entry(models, limits), "omp's table of models"):
                return window
    return None


def compaction(files: Iterable[Path]) -> Json:
    """A later file overrides an earlier one."""
    return {key: value for file in files for key, value in _under(read(file), "compaction").items()}


def pi_trigger(given: Json, limits: Limits, window: int) -> Setting | None:
    if given.get("enabled") is False:
        return Setting(window, "pi's automatic compaction is off")
    given = given | _under(given, "modelOverrides", f"{limits.provider}/{limits.model}")
    reserve = _number(given.get("reserveTokens"))
    return None if reserve is None or reserve >= window else Setting(window - int(reserve), "pi's reserveTokens")


def omp_reserve(window: int, configured: int | None = None) -> int:
    share = max(1, window * 15 // 100)
    reserve = max(share, RESERVE if configured is None else configured)
    return share if reserve >= window - share * (configured is None) else reserve


def omp_trigger(files: Iterable[Path], window: int) -> Setting | None:
    given = compaction(files)
    if given.get("enabled") is False or given.get("strategy") == "off":
        return Setting(window, "omp's automatic compaction is off")
    if tokens := _number(given.get("thresholdTokens")):
        return Setting(max(1, min(window - 1, int(tokens))), "omp's thresholdTokens")
    if percent := _number(given.get("thresholdPercent")):
        return Setting(max(1, int(window * min(99, max(1, percent)) / 100)), "omp's thresholdPercent")
    reserve = _number(given.get("reserveTokens"))
    return (
        None if reserve is None else Setting(max(1, window - omp_reserve(window, int(reserve))), "omp's reserveTokens")
    )
