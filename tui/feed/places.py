"""Where a key leads in the history. These read the session, so they run as jobs of the feed."""

import re

from ...engine.model.action import Action
from ...engine.model.errors import NotFound
from ...engine.model.session import Session
from ...engine.model.table import Fate
from ...engine.reading.actions import action_behind, actions_at
from ...engine.reading.log import Log
from ...engine.recall.select import find_anchor, items_at
from .view import Place, Scope


def anchor_behind(session: Session, row: int) -> int | None:
    """The index of the anchor that this row is a checkpoint of."""
    index = session.anchor_at(session.row_at(session.table.seq[row]))
    return index if index >= 0 and row in session.anchors[index].checkpoints and session.anchors[index].number else None


def replacement(session: Session, row: int) -> int | None:
    anchor = session.shadowed_by(row)
    return anchor.checkpoints[-1] if anchor and anchor.checkpoints else None


def delegations(log: Log, row: int) -> list[Action]:
    """The calls to a subagent that this row makes or answers."""
    calls = log.message(row).calls
    if calls and not any(log.reader.intent(call).verb == "delegate" for call in calls):
        return []
    actions = actions_at(log, row) if calls else [action_behind(log, row)]
    return [action for action in actions if action and action.intent.verb == "delegate"]


def of_row(session: Session, row: int, highlight: str = "") -> Place:
    return Place(Scope(everything=session.fate[row] == Fate.LOG_ONLY, highlight=highlight), row)


def of_anchor(session: Session, index: int) -> Place:
    anchor = session.anchors[index]
    return Place(Scope(anchor=index)) if anchor.shadowed else of_row(session, anchor.row)


def of_name(session: Session, name: str) -> Place:
    """A seq, an anchor such as T3, or a window such as W2."""
    if re.fullmatch(r"[Ww]\d{1,9}", name):
        if not 1 <= int(name[1:]) <= len(session.windows):
            raise NotFound(f"no window {name}")
        return Place(Scope(window=int(name[1:])))
    if name[0] in "Tt":
        return Place(Scope(anchor=session.anchors.index(find_anchor(session, name))))
    return of_row(session, items_at(session, name)[0])


def of_replacement(session: Session, row: int) -> Place:
    if (found := replacement(session, row)) is None:
        raise NotFound("nothing has replaced this")
    return of_row(session, found)


def beneath(log: Log, row: int) -> Place | list[Action]:
    """What a checkpoint hid, or the full result behind a shortened one; else the row's delegations, if any."""
    session = log.session
    if (anchor := anchor_behind(session, row)) is not None:
        return Place(Scope(anchor=anchor))
    return of_row(session, session.original(row)) if session.original(row) != row else delegations(log, row)


def step_from(session: Session, at: int | None, by: int) -> int | None:
    """The last row of a neighbouring request, or None past the newest."""
    rows = session.steps.rows
    index = (len(rows) if at is None else session.steps.count(at)) + by
    return rows[max(0, index)] - 1 if rows and index < len(rows) else None
