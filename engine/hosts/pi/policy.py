"""What the running pi or omp allows, and when it compacts by itself, from what the extension read off it."""

import re
from pathlib import Path

from ...meter.gauge import Reported
from ...model.anchors import Limits
from ...model.memory import StrategyName
from ...model.message import Json, as_object, as_text
from ...model.session import Header
from ...reading.reader import Reader, Setting
from ...strategies.choice import STRATEGIES
from ...strategies.strategy import Strategy
from . import settings as files

_LEAST_OMP = (18, 1, 6)
"""The first that adds a message between steps without interrupting a tool."""


def too_old(settings: Json) -> str:
    """Why the extension does nothing in this host, if so."""
    if "boundaries" in settings:
        return "" if settings["boundaries"] else "this pi is too old for the extension, which needs 0.87 or later"
    version = tuple(map(int, re.findall(r"\d{1,9}", as_text(settings.get("version")))[:3]))
    least = ".".join(map(str, _LEAST_OMP))
    return "" if version >= _LEAST_OMP else f"this omp is too old for the extension, which needs {least} or later"


def resets_mid_turn(host: str, strategy: Strategy) -> bool:
    """pi takes a checkpoint after any step. Any other compaction that we start would abort the turn."""
    return host == "pi" and not strategy.hosts_own


def reported(settings: Json, reader: Reader, path: Path, header: Header) -> Reported:
    window = settings.get("window")
    if not isinstance(window, int) or window <= 0:
        return Reported()
    limits = Limits(provider=as_text(settings.get("provider")), model=as_text(settings.get("model")))
    if "compaction" in settings:
        setting = files.pi_trigger(as_object(settings["compaction"]), limits, window)
    else:
        setting = reader.own_trigger(path, header, limits, window)
    stock = Setting(reader.default_trigger(header, window, limits) or window, f"{reader.title}'s default formula")
    early = tuple[StrategyName, ...](name for name, each in STRATEGIES.items() if resets_mid_turn(reader.name, each))
    # Holding a compaction off would print that it was cancelled, at every step.
    return Reported(window, *(setting or stock), holds=False, early=early)
