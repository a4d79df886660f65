"""Fitting a command's lines to a terminal. A pipe gets them whole."""

import os
import re
import sys
from itertools import pairwise

_SHORT_ID = re.compile(r"[a-z]+-.{4}|.{0,8}", re.DOTALL)


def terminal_width() -> int | None:
    """None where the output goes elsewhere."""
    if not sys.stdout.isatty():
        return None
    import shutil

    return shutil.get_terminal_size().columns


def cut(line: str, width: int | None) -> str:
    if width is None:
        return line
    from ...widgets.cells import fit

    return fit(line, width).rstrip()


def labelled(label: str, text: str, width: int | None) -> str:
    """The text runs on below itself, so that the labels stay easy to find."""
    lead = f"{label:<10}"
    if width is None:
        return lead + text
    from textwrap import fill

    room = max(40, width)
    return fill(text, room, initial_indent=lead, subsequent_indent=" " * len(lead), break_on_hyphens=False)


def short_host(name: str) -> str:
    return name.partition("-")[0]


def short_ids(ids: set[str]) -> dict[str, str]:
    """Each id's first few characters, and as many more as it takes to name only that session."""
    sizes = {each: max(8, len(found[0])) for each in ids if (found := _SHORT_ID.match(each))}
    for pair in pairwise(sorted(ids)):
        for each in pair:
            sizes[each] = max(sizes[each], len(os.path.commonprefix(pair)) + 1)  # noqa: RUF071
    return {each: each[:size] for each, size in sizes.items()}
