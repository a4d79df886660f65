"""The one way that text reaches the screen: as inert text in a named style, never as markup."""

import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, cast
from weakref import WeakKeyDictionary

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.filter import ANSIToTruecolor, LineFilter
from textual.strip import Strip
from textual.widget import Widget

from ..engine.model.text import inert
from .cells import fit

if TYPE_CHECKING:
    from textual.app import App

Spans = list[tuple[str, str]]
"""One line, as pieces of (text, style). A style names colours from below, and attributes such as bold."""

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
    "unlogged": ("#565d73", "#b4bac9"),
}
_GROUNDS = {"cursor": ("#2c3860", "#cfdcfa"), "resting": ("#20253a", "#e6eaf4"), "match": ("#6b5618", "#ffe38a")}
_BADGES = {
    "working": ("●", "good"),
    "idle": ("◐", "accent"),
    "waiting": ("?", "warn bold"),
    "looping": ("↻", "warn bold"),
    "failed": ("✗", "bad bold"),
}
MATCH = "match bold underline"
ROLE_COLOURS = {
    **{role: role for role in ("system", "summary", "user", "assistant")},
    **{"result": "results", "context": "injected", "notice": "injected"},
    **{"delegator": "user", "unknown": "warn", "damaged": "bad"},
}


@lru_cache(maxsize=1024)
def _style(names: str, dark: bool, base: Style) -> Style:
    for name in names.split():
        if name in _COLOURS:
            base += Style(color=_COLOURS[name][not dark])
        else:
            base += Style(bgcolor=_GROUNDS[name][not dark]) if name in _GROUNDS else Style.parse(name)
    return base


def app_of(widget: Widget) -> "App[object]":
    return cast("App[object]", widget.app)  # pyright: ignore[reportUnknownMemberType]


class StyledWidget(Widget):
    """A widget that draws only spans."""

    ALLOW_SELECT = False

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Spans have no ANSI colours to convert, and looking for them takes a tenth of a repaint."""
        return [each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)]


def width_of(spans: Spans) -> int:
    return sum(cell_len(text) for text, _ in spans)


def spread(left: Spans, right: Spans, width: int) -> Spans:
    """`right` at the far end, if there is room for it."""
    gap = width - width_of(left) - width_of(right)
    return [*left, (" " * gap, ""), *right] if gap >= 2 else left


def first_that_fits(width: int, *choices: Spans) -> Spans:
    return next((spans for spans in choices if width_of(spans) <= width), choices[-1])


class Painter(NamedTuple):
    """What a line looks like besides its spans: its width, theme and ground."""

    width: int
    dark: bool
    base: Style

    @classmethod
    def of(cls, widget: Widget, width: int) -> "Painter":
        return cls(width, app_of(widget).current_theme.dark, widget.rich_style)

    def paint(self, spans: Iterable[tuple[str, str]], ground: str = "") -> Strip:
        return _paint(tuple(spans), ground, *self)


@lru_cache(maxsize=1024)
def _paint(spans: tuple[tuple[str, str], ...], ground: str, width: int, dark: bool, base: Style) -> Strip:
    """Cached, because a tail or a scroll shows the same lines again in other places."""
    base, room = _style(ground, dark, base), width
    segments: list[Segment] = []
    for text, names in spans:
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


_titles = WeakKeyDictionary[Widget, tuple[str, str]]()


def set_titles(widget: Widget, title: str, subtitle: str = "") -> None:
    """Only on a change, because setting either repaints the whole widget."""
    if _titles.get(widget) != (title, subtitle):
        _titles[widget] = (title, subtitle)
        widget.border_title, widget.border_subtitle = plain(title), plain(subtitle)


def activity_badge(activity: str) -> tuple[str, str]:
    glyph, style = _BADGES.get(activity, ("○", "muted"))
    return f"{glyph} {activity}", style


def clock(moment: float | None, pattern: str = "%H:%M") -> str:
    """In local time. Empty if the log has none, or one that no calendar holds."""
    try:
        return time.strftime(pattern, time.localtime(moment)) if moment else ""
    except (OverflowError, OSError, ValueError):
        return ""


def heat(percent: int | None) -> str:
    return "muted" if percent is None else "good" if percent < 50 else "warn" if percent < 75 else "bad"
