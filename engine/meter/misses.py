"""Requests that paid again for what the provider had cached, and the likely reason."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ..model.session import Session
from ..model.table import Kind
from .growth import changes_in

Cause = Literal["model", "reset", "tools", "prompt", "rewind", "prune", "idle", "shrank", "start", "unknown"]
_WORDS: dict[Cause, str] = {
    "model": "the model changed",
    "reset": "a reset replaced the history",
    "tools": "the tools changed",
    "prompt": "the system prompt changed",
    "rewind": "the conversation went back",
    "prune": "earlier messages were changed",
    "idle": "idle too long",
    "shrank": "the host dropped something without logging it",
    "start": "the system prompt or tools changed; neither is logged",
    "unknown": "the log shows no cause",
}
_LEAST_TOKENS, _LEAST_SHARE = 2048, 0.1
"""Providers cache in blocks and a little late, so less than this is no miss."""
_MINUTE = 60_000
_RECENT = 20


class Miss(Struct, frozen=True):
    """One request that missed the cache."""

    row: int
    """Of its step."""
    tokens: int
    """Those that the cache could have served and did not."""
    cause: Cause
    idle_seconds: int
    """Since the reply before; 0 if the log has no times."""

    @property
    def reason(self) -> str:
        minutes = self.idle_seconds // 60
        pause = f"{minutes} min" if minutes < 120 else f"{minutes // 60} h"
        return _WORDS[self.cause] + f" ({pause})" * (self.cause == "idle")


def _cause(session: Session, step: int, idle: int) -> Cause:
    steps, kinds = session.steps, session.table.kind
    start, stop = steps.rows[step - 1], steps.rows[step]
    before, after = session.limits_at(start), session.limits_at(stop)
    changes = [change for change in changes_in(session, start + 1, stop + 1) if change.at is None or change.removed]
    lifetime = 60 if any(steps.column("cache_write_hour")[max(0, step - _RECENT) : step]) else 5
    usage, base = steps[step], session.window_at(stop).base or 0
    signs: dict[Cause, bool] = {
        "model": (before.provider, before.model) != (after.provider, after.model),
        "reset": session.window_at(start) is not session.window_at(stop),
        "idle": idle > lifetime * _MINUTE,
        "tools": before.tools != after.tools and not after.inferred,
        "rewind": any(start < jump.row <= stop for jump in session.jumps),
        "prompt": before.system != after.system
        or any(kinds[item] == Kind.SYSTEM for change in changes for item in change.items),
        "prune": bool(changes),
        "shrank": steps.prompts[step] < steps.prompts[step - 1],
        # A provider that is paid to write its cache does not lose it early, so it broke where the request changed.
        "start": (after.inferred or not after.tools) and usage.cache_write > 0 and usage.cache_read < base,
    }
    likely: list[Cause] = [cause for cause, shown in signs.items() if shown]
    return likely[0] if likely else "unknown"


def misses(session: Session, first: int = 0, stop: int | None = None) -> Iterator[Miss]:
    """Among the steps from number `first` on. Where a provider has reported no caching, nothing is a miss."""
    steps = session.steps
    prompts, read, written, times = map(steps.column, ("prompt", "cache_read", "cache_write", "time"))
    for step in range(max(1, first), len(steps) if stop is None else stop):
        cached = min(prompts[step - 1], prompts[step])
        missed = cached - read[step]
        if missed < _LEAST_TOKENS or missed < _LEAST_SHARE * cached:
            continue
        if written[step - 1] or any(read[max(0, step - _RECENT) : step]):
            idle = max(0, times[step] - times[step - 1]) if times[step - 1] else 0
            yield Miss(steps.rows[step], missed, _cause(session, step, idle), idle // 1000)
