"""Opening the loss report, and leading back to it from a source."""

from functools import partial
from typing import Any

from ..engine.model.anchors import Anchor
from ..engine.model.errors import NotFound
from ..engine.model.session import Session
from ..engine.recall.loss import lost_by
from ..widgets.losses import LossLine
from .navigator import Navigator
from .requests import RequestController
from .screens.base import BaseScreen
from .screens.lost import AnchorLosses, LossActions, Lost, sifting_of

_LOSSES_SHOWN = 500


def _in_question(session: Session, index: int | None, row: int | None) -> Anchor:
    """The one that was pointed at, or that hid the message in the reader, or the last."""
    if index is not None:
        return session.anchors[index]
    hid = None if row is None else session.shadowed_by(session.newest_copy(row))
    if anchor := hid or next((anchor for anchor in reversed(session.anchors) if anchor.number), None):
        return anchor
    raise NotFound("nothing has been compacted yet; h shows what a handoff would lose")


def _neighbours(session: Session, index: int) -> dict[str, tuple[str, int]]:
    resets = [(anchor.label, at) for at, anchor in enumerate(session.anchors) if anchor.label]
    sides = {"[": [each for each in resets if each[1] < index][-1:], "]": [each for each in resets if each[1] > index]}
    return {key: side[0] for key, side in sides.items() if side}


def open_report(
    screen: BaseScreen[Any], navigator: Navigator, requests: RequestController, index: int | None, row: int | None
) -> None:
    open_copy = navigator.open_copy()

    def read() -> AnchorLosses:
        log = open_copy().log
        anchor = _in_question(log.session, index, row)
        report = lost_by(log, anchor, _LOSSES_SHOWN)
        title = f"{report.verdict.capitalize()} · {len(report.losses)}{'+' * report.more}"
        place = log.session.anchors.index(anchor)
        return AnchorLosses(
            place,
            anchor.label or "the prune",
            title,
            report.at_risk,
            report.checkpoint,
            sifting_of(log, report),
            _neighbours(log.session, place),
        )

    def show(lost: AnchorLosses) -> None:
        def go_on(chosen: LossLine | int | None) -> None:
            if isinstance(chosen, int):
                open_report(screen, navigator, requests, chosen, None)
            elif chosen:
                navigator.go_to_source(chosen.row, chosen.text, partial(show, lost))

        actions = LossActions(
            requests.pin_lines if requests.offers("pin") else None,
            requests.bring_back_lines if requests.offers("bring_back") else None,
            partial(requests.brief, lost.anchor) if requests.offers("bring_back") else None,
        )
        screen.open_dialog(Lost(lost, actions), go_on)

    screen.in_background(read, show)
