"""What the screen and the command line show of a session at one moment."""

from bisect import bisect_left
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from ..model.anchors import Anchor, Window
from ..model.memory import StrategyName
from ..model.message import Json
from ..model.session import Header, Problem, Session
from ..model.table import ORDER_KINDS, Kind
from ..model.text import runs, short
from ..reading.actions import title_of
from .gauge import Gauge, Meter
from .sizes import Sizes

_CROWDED = 0.7


class WindowView(Struct, frozen=True):
    """One window, as the ledger and the JSON show it."""

    number: int
    id: str
    previous_id: str | None
    alias: str
    first_seq: int | None
    base: int | None
    peak: int | None
    crossed: list[int]
    sent: list[int]
    reminded: bool


class Snapshot(Struct, frozen=True):
    """All that is shown of a session at one row, frozen."""

    header: Header
    host_title: str
    path: Path
    title: str
    model: str
    events: int
    row: int
    at: int | None
    """The seq that was travelled to, or None for the present."""
    live: bool
    activity: str
    automatic: StrategyName | None
    """The strategy by which ctxtop resets this session's windows, if it does."""
    meter: Meter
    surface: list[int]
    composition: dict[str, int]
    """Adds up to `meter.used`. `unlogged` is what the requests hold and the log lacks."""
    counted: bool
    """Whether the sizes follow from reported usage, and are not only estimated."""
    windows: list[WindowView]
    anchors: list[Anchor]
    problems: list[Problem]
    warnings: list[str]


def window_view(gauge: Gauge, window: Window, row: int) -> WindowView:
    session, peak = gauge.session, gauge.peak(window, row)
    crossed = gauge.crossed(window, row)
    whole = row >= session.window_rows(window.number).stop - 1
    return WindowView(
        window.number,
        window.id,
        session.windows[window.number - 2].id if window.number > 1 else None,
        window.alias,
        session.table.seq[window.start] if window.start <= session.last_row else None,
        window.base if peak is not None else None,
        peak,
        crossed,
        [percent for percent in window.sent if whole or percent in crossed],
        window.reminded and whole,
    )


def _is_fixed(session: Session, meter: Meter, tokens: int) -> bool:
    """Tools that the log does not show were inferred from its first request, which may have held earlier history."""
    steps = session.steps
    if not steps.rows or session.limits_at(steps.rows[0] - 1).tools or not any(each.tools for each in session.limits):
        return True
    return len(session.windows) > 1 and (meter.base or 0) >= tokens * _CROWDED and meter.base != steps.prompts[0]


def _warnings(session: Session, meter: Meter, row: int, surface: list[int], anchors: list[Anchor]) -> list[str]:
    found = [meter.scale.fault] if meter.scale.fault else []
    limits, kinds = session.limits_at(row), session.table.kind
    prompt = sum(session.table.tokens[item] for item in surface if kinds[item] == Kind.SYSTEM)
    fixed = limits.system + limits.tools + prompt
    if fixed >= _CROWDED * meter.scale.trigger and _is_fixed(session, meter, fixed):
        found.append(
            f"The system prompt and tools alone take ≈{short(fixed)} of the {short(meter.scale.trigger)} "
            "before a reset, and no reset shrinks them"
        )
    last = next((anchor for anchor in reversed(anchors) if anchor.number), None)
    if last and last.taskless and not last.undone and not any(kinds[item] in ORDER_KINDS for item in surface):
        found.append(f"{last.label} carried no summary, notes or request: the model was left with no task")
    return found


def take(
    gauge: Gauge, sizes: Sizes, live: bool, row: int | None = None, closed: list[WindowView] | None = None
) -> Snapshot:
    """`row` travels in time. `closed` is the caller's memory of windows that can no longer change."""
    log, session = sizes.log, gauge.session
    at = None if row is None else session.table.seq[row] if row >= 0 else 0
    surface = session.surface.copy() if row is None else session.surface_at(row)
    row = session.last_row if row is None else row
    current, closed = session.window_at(row), [] if closed is None else closed
    settled = max(0, current.number - 2)  # the id of the one before the current window can still arrive
    closed += [window_view(gauge, window, session.last_row) for window in session.windows[len(closed) : settled]]
    recent = [window_view(gauge, window, row) for window in session.windows[settled : current.number]]
    anchors = session.anchors.copy() if at is None else [anchor for anchor in session.anchors if anchor.row <= row]
    meter, composition = gauge.meter(row, surface), sizes.composition(surface, row)
    return Snapshot(
        session.header,
        log.reader.title,
        log.path,
        title_of(log),
        session.limits_at(row).model,
        session.events,
        row,
        at,
        live,
        log.activity(live),
        gauge.rules.name if gauge.rules else None,
        meter,
        surface,
        composition,
        meter.used_origin == "reported",
        closed[:settled] + recent,
        anchors,
        log.problems(live),
        _warnings(session, meter, row, surface, anchors),
    )


def tokens_after(session: Session, anchor: Anchor) -> int | None:
    """The meter straight after an anchor or, where the host has no figure then, its next reported one."""
    if anchor.after is None and anchor.number and anchor.number < len(session.windows):
        return session.windows[anchor.number].base
    return anchor.after


def shadowed_runs(session: Session, rows: Iterable[int]) -> list[tuple[int, int]]:
    """Runs of shadowed seqs. Bookkeeping rows do not break a run; a message that was not shadowed does."""
    messages, seqs = session.messages, session.table.seq
    ranks = runs(bisect_left(messages, row) for row in rows)
    return [(seqs[messages[first]], seqs[messages[last]]) for first, last in ranks]


def anchor_json(session: Session, anchor: Anchor) -> Json:
    return {
        "label": anchor.label,
        "id": anchor.id,
        "status": anchor.status,
        "kind": anchor.kind,
        "trigger": anchor.trigger,
        "seq": session.table.seq[anchor.row],
        "shadowed": session.seqs(anchor.shadowed),
        "checkpoints": session.seqs(anchor.checkpoints),
        "tokens": anchor.tokens,
        "before": anchor.before,
        "after": tokens_after(session, anchor),
        "model": anchor.model or None,
        "error": anchor.error or None,
        "reason": anchor.reason or None,
        "unreadable": anchor.opaque,
        "taskless": anchor.taskless,
        "undone": anchor.undone,
    }


def remark(anchor: Anchor) -> str:
    """The last column of the ledger."""
    if anchor.status != "ok":
        return anchor.error or ("not finished" if anchor.status == "open" else "")
    flags = {"left the model with no task": anchor.taskless, "summary unreadable": anchor.opaque}
    flags["on an abandoned branch"] = anchor.undone
    return "; ".join(filter(None, [anchor.model or "no model call", *filter(flags.get, flags), anchor.reason]))
