"""The two small lists above the history: the session's windows, and the anchors that ended them."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from textual.containers import Horizontal

from ..engine.meter.snapshot import WindowView
from ..engine.model.text import plural, short, show_runs
from .cells import fit
from .rows import Rows
from .styled import Spans, clock, set_titles


class AnchorLine(NamedTuple):
    """One attempt to shrink the context."""

    label: str
    kind: str
    status: str
    trigger: str
    time: float | None
    messages: int
    runs: list[tuple[int, int]]
    before: int | None
    after: int | None
    remark: str
    alarming: bool


class AnchorList(Struct, frozen=True):
    """How many anchors there are, and the lines of those in and near view, by index."""

    count: int
    lines: dict[int, AnchorLine]


def window_line(window: WindowView, current: int, width: int) -> Spans:
    place = {1: "first", current - 1: "previous", current: "current"}.get(window.number, "")
    notices = "".join("✉" if percent in window.sent else "✓" for percent in sorted({*window.crossed, *window.sent}))
    return [
        (f"W{window.number:<{len(str(current))}} ", "accent bold" if window.number == current else "bold"),
        # The ids of some hosts begin with the time, so their ends tell them apart.
        (f"…{window.id[-8:]:<8} " if width >= 38 else "", "muted"),
        ("peak ", "muted"),
        (f"{short(window.peak):>5} ", ""),
        (f"{notices:<3} ", "warn"),
        (place if width >= 26 else "", "muted"),
    ]


def anchor_line(line: AnchorLine, width: int, label_width: int) -> Spans:
    done = line.status in ("ok", "pruned")
    style = {"ok": "summary", "failed": "bad", "open": "warn"}.get(line.status, "muted")
    spans: Spans = [
        (f"{line.label or '–':<{label_width}} ", "bold"),
        (f"{line.kind if done else line.status:<8} ", style),
        (f"{line.trigger:<8} ", "muted"),
        (f"{clock(line.time, '%b %d %H:%M'):<12} " if width >= 90 else f"{clock(line.time):<5} ", "muted"),
    ]
    if not done:
        return [*spans, (line.remark, style)]
    spans.append((f"{short(line.before):>5} → {short(line.after):<5} ", ""))
    if width < 70:
        return [*spans, (f"hid {line.messages:,}", "muted")]
    room = max(12, min(26, width - 90))
    runs = next((text for most in (6, 3, 2) if len(text := show_runs(line.runs, most)) <= room), "")
    runs = runs or show_runs(line.runs[:1]) + f" +{len(line.runs) - 1}" * (len(line.runs) > 1)
    hid = f"hid {line.messages:,}"
    return [
        *spans,
        (f"{hid:<9} ", "muted"),
        (fit(runs, room) + " ", ""),
        (line.remark, "bad" if line.alarming else "muted"),
    ]


class Ledgers(Horizontal):
    """Both lists, side by side. They take the rows that the longer needs, up to the stylesheet's limit."""

    def __init__(self) -> None:
        self.windows = Rows("windows", click_chooses=True).add_class("pane")
        self.anchors = Rows("anchors", click_chooses=True).add_class("pane")
        super().__init__(self.windows, self.anchors, id="ledgers")
        self._shown: tuple[Sequence[WindowView], AnchorList] = ((), AnchorList(0, {}))
        self._needed = 1

    def show(self, windows: Sequence[WindowView], anchors: AnchorList) -> None:
        self._shown, label_width = (windows, anchors), len(f"T{len(windows)}")
        if self._needed != (needed := min(20, max(1, len(windows), anchors.count))):
            self._needed, self.styles.height = needed, needed + 2

        def anchor(index: int, width: int) -> Spans:
            return anchor_line(anchors.lines[index], width, label_width) if index in anchors.lines else []

        count = len(windows)
        self.windows.show(
            count, lambda at, width: window_line(windows[at], count, width), self.windows.keep_to_newest(count)
        )
        self.anchors.empty = "Nothing has been compacted yet."  # not known before the log has been read
        self.anchors.show(anchors.count, anchor, self.anchors.keep_to_newest(anchors.count))
        self._describe()

    def _describe(self) -> None:
        """What a narrow line leaves out is shown for the one under the cursor."""
        windows, anchors = self._shown
        set_titles(
            self.windows, "Windows", windows[self.windows.cursor].id if windows and self.windows.has_focus else ""
        )
        line = anchors.lines.get(self.anchors.cursor) if self.anchors.has_focus else None
        details = [plural(line.messages, "message"), show_runs(line.runs, 2), line.remark] if line else []
        set_titles(self.anchors, "Anchors", " · ".join(filter(None, details)))

    on_mount = on_rows_moved = on_descendant_focus = on_descendant_blur = _describe
