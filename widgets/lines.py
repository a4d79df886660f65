"""Widgets of a few fixed lines."""

from collections.abc import Callable, Sequence

from textual import events
from textual.geometry import Region
from textual.strip import Strip

from .styled import Painter, Spans, StyledWidget, app_of, width_of

_KEY_NAMES = {
    **{"/": "slash", "?": "question_mark", "!": "exclamation_mark", "esc": "escape", "$": "dollar_sign"},
    **{"[": "left_square_bracket", "]": "right_square_bracket"},
}


def key_name(shown: str) -> str:
    """Textual's name for a key."""
    return _KEY_NAMES.get(shown, shown)


class Lines(StyledWidget):
    """Shows what `draw(width)` gives, and repaints only the lines that differ from last time."""

    def __init__(self, draw: Callable[[int], list[Spans]] = lambda _: [], id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._drawn: list[Spans] = []

    def show(self, draw: Callable[[int], list[Spans]]) -> None:
        self._draw, before = draw, self._drawn
        self._drawn = draw(self.size.width) if self.size.width else []
        for y in range(max(len(before), len(self._drawn))):
            if before[y : y + 1] != self._drawn[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def on_resize(self) -> None:
        self.show(self._draw)

    def render_line(self, y: int) -> Strip:
        return Painter.of(self, self.size.width).paint(self._drawn[y] if y < len(self._drawn) else [])


class KeyBar(Lines):
    """Clickable keys. Where room is short, those just before the last two go first."""

    def __init__(self, keys: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__(self._layout_keys)
        self._keys, self._fitting = keys, list(keys)

    def offer(self, keys: Sequence[tuple[str, str]]) -> None:
        self._keys = keys
        self.show(self._layout_keys)

    def spans(self, keys: Sequence[tuple[str, str]]) -> Spans:
        return [part for key, label in keys for part in ((f" {key}", "accent bold"), (f" {label} ", "muted"))]

    def _layout_keys(self, width: int) -> list[Spans]:
        self._fitting = list(self._keys)
        while len(self._fitting) > 3 and width_of(self.spans(self._fitting)) > width:
            del self._fitting[-3]
        return [self.spans(self._fitting)]

    def on_click(self, event: events.Click) -> None:
        for count, (key, _) in enumerate(self._fitting, 1):
            if event.x < width_of(self.spans(self._fitting[:count])):
                app_of(self).simulate_key(key_name(key))
                return


class Banner(Lines):
    """Takes as many rows as it has lines, which is usually none."""

    def __init__(self) -> None:
        super().__init__()
        self._height = 0

    def say(self, lines: list[Spans]) -> None:
        if len(lines) != self._height:
            self.display, self.styles.height, self._height = bool(lines), len(lines), len(lines)
        self.show(lambda _: lines)
