"""Giving the model the brief: what the host's own summary left out."""

from ..model.anchors import Anchor
from ..model.record import VERSION, Record
from ..model.session import Session
from ..recall.brief import TOKENS, brief
from .port import Addition
from .room import Room

_FRESH_STEPS = 2
"""Later than this the model has moved on, and the brief would only distract it."""


def brief_on(room: Room, anchor: Anchor) -> Addition | None:
    text = brief(room.opened.log, anchor, min(TOKENS, room.left // 8))
    return Addition(text, Record(VERSION, brief=anchor.number or 0)) if text else None


def awaiting_brief(session: Session) -> Anchor | None:
    """The latest anchor, if it is a summary by the host that has only just landed and has had no brief."""
    index = session.anchor_at(session.windows[-1].start)
    if index < 0 or (anchor := session.anchors[index]).kind not in ("summary", "server") or anchor.undone:
        return None
    fresh = len(session.steps) - session.steps.count(anchor.settled) < _FRESH_STEPS
    return anchor if fresh and (anchor.number or 0) > session.memory.briefed else None
