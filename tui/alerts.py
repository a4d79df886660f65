"""What is worth a toast in the session on screen."""

from collections.abc import Iterator

from msgspec import Struct

from ..engine.meter.gauge import Gauge
from ..engine.model.text import plural, short

_MOST_ANCHORS = 3


class Alert(Struct, frozen=True):
    message: str
    serious: bool = False


class Announcer:
    """Once a window, merged on a jump, and nothing for what happened before the first look."""

    def __init__(self) -> None:
        self._announced: tuple[int, set[int], int] | None = None
        """The window, the thresholds told of in it, and the number of anchors."""

    def news(self, gauge: Gauge) -> Iterator[Alert]:
        session = gauge.session
        window = session.windows[-1]
        crossed, settled = set(gauge.crossed(window)), len(session.anchors)
        settled -= bool(settled and session.anchors[-1].status == "open")
        number, told, seen = self._announced or (window.number, crossed, settled)
        told = told if number == window.number else set[int]()
        self._announced = (window.number, told | crossed, settled)
        for anchor in session.anchors[seen:settled][-_MOST_ANCHORS:]:
            if anchor.label:
                hid = f"{anchor.label}: {anchor.kind} hid {plural(len(anchor.shadowed), 'message')}"
                yield Alert(f"{hid}. Press l to see what was lost.", anchor.trigger != "operator")
            elif anchor.status == "failed":
                yield Alert(f"A {anchor.kind} attempt failed: {anchor.error}")
        if percent := max(crossed - told, default=0):
            left = short(gauge.meter(session.last_row, []).left)
            yield Alert(
                f"Window {window.number} has used {percent}% of its budget; {left} to the reset.", percent >= 75
            )
