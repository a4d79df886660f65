"""What is worth a notice in the session on screen."""

from collections.abc import Iterator

from ...engine.control.open_session import OpenSession
from ...engine.model.anchors import Anchor
from ...engine.model.text import one_line, plural, short
from ..notices import Notice

_MOST_ANCHORS = 3


class Announcer:
    """Tells of resets and crossed thresholds: once each, merged on a jump, and none from before the first look."""

    def __init__(self, opened: OpenSession) -> None:
        self._opened = opened
        self._announced: tuple[int, set[int], int] | None = None
        """The window, the thresholds told of in it, and the number of anchors."""
        self._unexamined: Anchor | None = None

    def news(self) -> Iterator[Notice]:
        gauge = self._opened.gauge()
        session = gauge.session
        window = session.windows[-1]
        crossed, settled = set(gauge.crossed(window)), len(session.anchors)
        settled -= bool(settled and session.anchors[-1].status == "open")
        number, told, seen = self._announced or (window.number, crossed, settled)
        told = told if number == window.number else set[int]()
        self._announced = (window.number, told | crossed, settled)
        for anchor in session.anchors[seen:settled][-_MOST_ANCHORS:]:
            yield from self._of_anchor(anchor)
        if percent := max(crossed - told, default=0):
            left = short(gauge.meter(session.last_row, []).left)
            text = f"Window {window.number} has used {percent}% of its budget; {left} to the reset."
            yield Notice(text, "warning" if percent >= 75 else "information")

    def dropped_orders(self) -> Notice | None:
        """Of the newest reset, once its checkpoint is in the log. It reads the old window, so it follows the update."""
        anchor = self._unexamined
        if anchor is None or not anchor.checkpoints:
            return None
        from ...engine.recall import loss, memory

        log, self._unexamined = self._opened.log, None
        held = [memo.text for memo in memory.stored(log, log.session.memory.held)]
        orders = [each.text for each in loss.dropped_orders(log, anchor) if not any(each.text in text for text in held)]
        if not orders:
            return None
        which = "an order that still binds" if len(orders) == 1 else f"{len(orders)} orders that still bind, such as"
        return Notice(f"{anchor.label} dropped {which}: “{one_line(orders[0], 160)}” Press l.", "warning")

    def _of_anchor(self, anchor: Anchor) -> Iterator[Notice]:
        if anchor.label:
            self._unexamined = anchor
            hid = plural(len(anchor.shadowed), "message")
            text = f"{anchor.label}: {anchor.kind} hid {hid}. Press l to see what was lost."
            yield Notice(text, "information" if anchor.trigger == "operator" else "warning")
        elif anchor.status == "failed":
            yield Notice(f"A {anchor.kind} attempt failed: {anchor.error}")
