"""One line of the session list, and the order of the lines."""

import os
import time
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..model.anchors import Limits
from ..model.session import Header, TurnState
from ..recall.attention import FRESH_SECONDS, Attention, Standing
from ..storage.fingerprint import Signature
from .registry import HOSTS


@lru_cache(maxsize=1 << 15)
def path_at(location: bytes) -> Path:
    """Making a Path takes longer than looking at its file."""
    return Path(os.fsdecode(location))


class SessionSummary(Struct, frozen=True):
    """One line of the session list."""

    location: bytes
    seen: Signature
    header: Header
    live: bool = False
    measured: bool = False
    """False until the log itself has been read."""
    title: str = ""
    turn: TurnState = "finished"
    standing: Standing | None = None
    used: int | None = None
    window: int | None = None
    assumed: bool = False
    budget_percent: int | None = None
    number: int | None = None
    error: str = ""
    depth: int = 0
    unknown: dict[str, int] = {}
    """A type of row that its reader does not know -> how many there are."""
    limits: Limits = Limits()
    settings: str = ""
    """What the host's own settings said of those limits when it was measured."""

    @property
    def path(self) -> Path:
        return path_at(self.location)

    @property
    def modified(self) -> float:
        return self.seen[2] / 1e9

    @property
    def working(self) -> bool:
        return self.live and self.turn in ("working", "waiting")

    @property
    def attention(self) -> Attention | None:
        return self.standing.attention(self.modified) if self.standing and not self.error else None

    @property
    def standing_is_news(self) -> bool:
        """The session runs, or needs the operator."""
        return bool(self.standing and self.standing.row >= 0 and not self.error and (self.live or self.attention))

    @property
    def may_need_attention(self) -> bool:
        """Known before it is measured."""
        return self.live or time.time() - self.modified < FRESH_SECONDS

    @property
    def activity(self) -> str:
        if self.error:
            return "unreadable"
        return ("working" if self.working else "idle") if self.live else HOSTS[self.header.host].reader.not_live

    @property
    def percent(self) -> int | None:
        return round(100 * self.used / self.window) if self.used is not None and self.window else None


def _parent_of(summary: SessionSummary) -> tuple[str, str] | None:
    header = summary.header
    return (header.host, header.parent) if header.parent and (header.subagent or header.fork) else None


def _urgency(summary: SessionSummary) -> tuple[int, float]:
    if summary.standing and summary.attention:
        return (0 if summary.live else 1), summary.standing.since
    return (2 if summary.live else 3), -summary.modified


def by_urgency(summaries: Iterable[SessionSummary]) -> list[SessionSummary]:
    """Those that need the operator, longest waiting first; then the live; then the newest. A child lifts its parent."""
    summaries = sorted(summaries, key=_urgency)
    by_id = {(summary.header.host, summary.header.id): summary for summary in reversed(summaries)}
    placed: dict[bytes, SessionSummary] = {}
    for summary in summaries:
        while summary and summary.location not in placed:
            placed[summary.location] = summary
            summary = (parent := _parent_of(summary)) and by_id.get(parent)
    return list(placed.values())


def nest(summaries: Iterable[SessionSummary]) -> list[SessionSummary]:
    """Keep the order, but with each subagent and fork under its parent."""
    summaries = list(summaries)
    known = {(summary.header.host, summary.header.id) for summary in summaries}
    children: dict[tuple[str, str] | None, list[SessionSummary]] = {}
    for summary in summaries:
        parent = _parent_of(summary)
        children.setdefault(parent if parent in known else None, []).append(summary)
    nested: list[SessionSummary] = []
    while children:  # more than once only if parents form a circle
        stack = [(0, summary) for summary in reversed(children.pop(None if None in children else next(iter(children))))]
        while stack:
            depth, summary = stack.pop()
            nested.append(replace(summary, depth=depth))
            stack += [
                (depth + 1, child) for child in reversed(children.pop((summary.header.host, summary.header.id), []))
            ]
    return nested
