"""The lines of the breakdown: each group's size, its share of the window, and what is stale in it."""

import re

from ..engine.model.text import short
from ..engine.recall.breakdown import Group
from .cells import fit, fit_path
from .styled import Spans

_STALE_WORDS = ("outdated", "repeated")
_NO_PATH = re.compile(r"[ |*(^]")


def remarks(group: Group) -> Spans:
    """Its note, with the stale reads first, so that a narrow line keeps them."""
    parts = group.note.split(", ")
    stale = ", ".join(part for part in parts if part.endswith(_STALE_WORDS))
    rest = ", ".join(part for part in parts if not part.endswith(_STALE_WORDS))
    return [(stale, "warn"), (" · " * bool(stale and rest), "muted"), (rest, "bad" if rest == "failed" else "muted")]


def group_line(group: Group, total: int, largest: int, name_width: int, width: int) -> Spans:
    """The bar is measured against the largest of its neighbours, and the percentage against the whole window."""
    room = 16 if width >= 100 else 6
    filled = max(bool(group.tokens), round(room * group.tokens / max(1, largest)))
    stale = round(filled * (group.outdated + group.repeated) / max(1, group.tokens))
    name_width = min(name_width, max(12, (width - room - 15) * 3 // 5))
    name = group.name if _NO_PATH.search(group.name) else fit_path(group.name, name_width)
    return [
        (f"{short(group.tokens):>5} ", "bold"),
        (f"{group.tokens / max(1, total):>4.0%} ", "muted"),
        ("▰" * (filled - stale), "results"),
        ("▱" * stale, "warn"),
        (f"{'':<{room - filled}} {'▸' if group.children else ' '}", "muted"),
        (f" {fit(name, name_width)}  ", ""),
        *remarks(group),
    ]
