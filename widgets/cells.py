"""Fitting text into columns, by the cells that it takes on a terminal."""

from rich.cells import cell_len, set_cell_size

from ..engine.model.text import inert


def fit(text: str, width: int) -> str:
    """Padded or cut to exactly this many cells."""
    text = inert(text)
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, max(0, width - 1)) + "…"


def fit_path(path: str, width: int) -> str:
    """At most this many cells, cut in the middle so that its last part stays."""
    path = inert(path)
    if cell_len(path) <= width:
        return path
    last = path[max(0, *(path.rstrip("/\\").rfind(slash) for slash in "/\\")) :]
    if cell_len(last) < width:
        return set_cell_size(path, width - cell_len(last) - 1) + "…" + last
    return "…" + set_cell_size(last[::-1], max(0, width - 1)).rstrip()[::-1]
