"""Requests that paid again for what the provider had cached, and the likely reason."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ..model.session import Session
from ..model.table import Kind
from .growth import changes_in

Cause = Literal[
    "model", "reset", "tools", "prompt", "rewind", "prune", "idle", "fork", "turn", "copied", "shrank", "start",
    "provider", "unknown",
]  # fmt: skip
_WORDS: dict[Cause, str] = {
    "model": "the model changed",
    "reset": "a reset replaced the history",
    "tools": "the tools changed",
    "prompt": "the system prompt changed",
    "rewind": "the conversation went back",
    "prune": "earlier messages were changed",
    "idle": "idle too long",
    "fork": "the first request of a fork",
    "turn": "the last turn's reasoning was dropped",
    "copied": "a fork's copy; the parent has the cause",
    "shrank": "the host dropped something unlogged",
    "start": "the unlogged prompt or tools changed",
    "provider": "lost by the provider; history unchanged",
    "unknown": "the log shows no cause",
}
_LEAST_TOKENS, _LEAST_SHARE = 2048, 0.1
"""Providers cache in blocks and a little late, so less than this is no miss."""
_MINUTE = 60_000
_RECENT = 20
_BLOCK = 512
"""The cache ends within this many tokens of where two requests part."""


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


def _broke_at_last_turn(session: Session, step: int, order: int) -> bool:
    """Whether the cache ends at the first reply of the turn before this order, and the request lost something."""
    steps, orders = session.steps, session.orders
    earlier = orders[: bisect_left(orders, steps.rows[step - 1])][-_RECENT:]
    floor = session.window_at(order).start
    firsts = {steps.count(max(row, floor)) for row in earlier or [floor]}
    usage, before = steps[step], steps[step - 1]
    lost = usage.prompt < before.prompt + before.output + session.table.tokens[order]
    return lost and any(first < step and abs(steps.prompts[first] - usage.cache_read) <= _BLOCK for first in firsts)


def _was_unchanged(session: Session, step: int) -> bool:
    """For a request that the log shows only to have grown: whether its unlogged start can be ruled out too."""
    steps, limits = session.steps, session.limits_at(session.steps.rows[step])
    read = steps.column("cache_read")
    start = limits.system + limits.tools if limits.tools else session.window_at(steps.rows[step]).base or 0
    # The next request was served from the one before this: it got what this one missed, and none of what it added.
    furthest = min(steps.prompts[step - 1] + _BLOCK, steps.prompts[step] - _BLOCK)
    served_again = step + 1 < len(steps) and read[step] + _LEAST_TOKENS <= read[step + 1] < furthest
    return read[step] >= start or served_again


def _cause(session: Session, step: int, idle: int) -> Cause:
    steps, kinds = session.steps, session.table.kind
    start, stop = steps.rows[step - 1], steps.rows[step]
    before, after = session.limits_at(start), session.limits_at(stop)
    changes = [change for change in changes_in(session, start + 1, stop + 1) if change.at is None or change.removed]
    lifetime = 60 if any(steps.column("cache_write_hour")[max(0, step - _RECENT) : step]) else 5
    usage, base = steps[step], session.window_at(stop).base or 0
    order = next((row for row in session.orders[bisect_left(session.orders, start) :][:1] if row < stop), None)
    paid_for = any(steps.column("cache_write")[max(0, step - _RECENT) : step + 1])
    signs: dict[Cause, bool] = {
        "model": (before.provider, before.model) != (after.provider, after.model),
        "reset": session.window_at(start) is not session.window_at(stop),
        "idle": idle > lifetime * _MINUTE,
        "tools": before.tools != after.tools and not after.inferred,
        "rewind": any(start < jump.row <= stop for jump in session.jumps),
        "prompt": before.system != after.system
        or any(kinds[item] == Kind.SYSTEM for change in changes for item in change.items),
        "prune": bool(changes),
        "fork": start < session.inherited <= stop,
        "turn": order is not None and _broke_at_last_turn(session, step, order),
        # A fork's copies can all bear the time of the fork, which hides any pause before an order.
        "copied": order is not None and stop < session.inherited and idle < 1000,
        "shrank": steps.prompts[step] < steps.prompts[step - 1],
        # A provider that is paid to write its cache does not lose it early, so it broke where the request changed.
        "start": (after.inferred or not after.tools) and usage.cache_write > 0 and usage.cache_read < base,
        "provider": not paid_for and _was_unchanged(session, step),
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
