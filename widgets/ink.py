"""The one way that text reaches the screen: as inert text in a named style, never as markup."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple, cast

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.filter import ANSIToTruecolor, LineFilter
from textual.strip import Strip
from textual.widget import Widget

from ..engine.model.text import inert

if TYPE_CHECKING:
    from textual.app import App

Ink = list[tuple[str, str]]
"""(text, style). A style is colour names from below and attributes such as bold, separated by spaces."""

_COLOURS = {  # name: (on dark, on light)
    "muted": ("#949cb0", "#5c6478"),
    "faint": ("#4a5166", "#aab1c2"),
    "accent": ("#7aa2f7", "#2952b8"),
    "good": ("#8fd18b", "#1f7a34"),
    "warn": ("#ecc06c", "#8f5d00"),
    "bad": ("#f7768e", "#bd2340"),
    "system": ("#8d99b8", "#5f6b8a"),
    "tools": ("#5f7196", "#8e9cba"),
    "summary": ("#c39bf5", "#7a3fc4"),
    "user": ("#8fd18b", "#1f7a34"),
    "injected": ("#e0a370", "#a3591a"),
    "assistant": ("#7aa2f7", "#2952b8"),
    "results": ("#5cc4cf", "#0b7480"),
}
_GROUNDS = {"cursor": ("#2c3860", "#cfdcfa"), "resting": ("#20253a", "#e6eaf4"), "match": ("#6b5618", "#ffe38a")}
ROLE_COLOURS = {"result": "results", "context": "injected", "notice": "injected", "damaged": "bad"} | {
    role: role for role in ("system", "summary", "user", "assistant")
}


@cache
def _style(names: str, dark: bool, base: Style) -> Style:
    for name in names.split():
        if name in _COLOURS:
            base += Style(color=_COLOURS[name][not dark])
        else:
            base += Style(bgcolor=_GROUNDS[name][not dark]) if name in _GROUNDS else Style.parse(name)
    return base


def app_of(widget: Widget) -> "App[object]":
    return cast("App[object]", widget.app)  # pyright: ignore[reportUnknownMemberType]


class Inked(Widget):
    """A widget that is drawn with ink alone."""

    ALLOW_SELECT = False

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Ink has no ANSI colours to convert, and looking for them takes a tenth of a repaint."""
        return [each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)]


def width_of(ink: Ink) -> int:
    return sum(cell_len(text) for text, _ in ink)


def fit(text: str, width: int) -> str:
    """Padded or cut to exactly this many cells."""
    text = inert(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, max(0, width - 1)) + "…"


def spread(left: Ink, right: Ink, width: int) -> Ink:
    """`right` at the far end, if there is room for it."""
    gap = width - width_of(left) - width_of(right)
    return [*left, (" " * gap, ""), *right] if gap >= 2 else left


def first_that_fits(width: int, *choices: Ink) -> Ink:
    return next((ink for ink in choices if width_of(ink) <= width), choices[-1])


class Brush(NamedTuple):
    """What a line looks like besides its ink."""

    width: int
    dark: bool
    base: Style

    @classmethod
    def of(cls, widget: Widget, width: int) -> "Brush":
        return cls(width, app_of(widget).current_theme.dark, widget.rich_style)

    def paint(self, ink: Iterable[tuple[str, str]], ground: str = "") -> Strip:
        return _paint(tuple(ink), ground, *self)


@lru_cache(maxsize=1024)
def _paint(ink: tuple[tuple[str, str], ...], ground: str, width: int, dark: bool, base: Style) -> Strip:
    """Cached, because a tail or a scroll shows the same lines again in other places."""
    base, room = _style(ground, dark, base), width
    segments: list[Segment] = []
    for text, names in ink:
        text = inert(text[: room * 4 + 1]).replace("\n", "⏎").replace("\t", "    ")
        size = cell_len(text)
        if size > room:
            text, size = fit(text, room), room
        if size:
            segments.append(Segment(text, _style(names, dark, base)))
        room -= size
        if not room:
            break
    return Strip([*segments, Segment(" " * room, base)], width)


def plain(text: str) -> Content:
    """For Textual's own labels and titles, which would read a str as markup."""
    return Content(inert(text))


def set_titles(widget: Widget, title: str, subtitle: str = "") -> None:
    """Only on a change, because setting either repaints the whole widget."""
    if getattr(widget, "shown_titles", None) != (title, subtitle):
        setattr(widget, "shown_titles", (title, subtitle))  # noqa: B010
        widget.border_title, widget.border_subtitle = plain(title), plain(subtitle)


def heat(percent: int | None) -> str:
    return "muted" if percent is None else "good" if percent < 50 else "warn" if percent < 75 else "bad"
