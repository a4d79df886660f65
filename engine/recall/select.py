"""From what the user typed to rows."""

import re

from ..model.anchors import Anchor
from ..model.errors import BadInput, NotFound
from ..model.session import Session
from ..model.table import Fate, Kind

_NUMBER = r"(\d{1,15})"


def find_anchor(session: Session, name: str) -> Anchor:
    """By label or id."""
    for anchor in session.anchors:
        if name.upper() == anchor.label or name == anchor.id:
            return anchor
    count = len(session.windows) - 1
    known = {0: "none", 1: "only T1"}.get(count, f"T1 to T{count}")
    raise NotFound(f"no anchor {name}; this session has {known}")


def shadowed_text(session: Session, anchor: Anchor) -> list[int]:
    """What an anchor took away, with each shortened result swapped for the full one."""
    if not anchor.shadowed:
        raise NotFound(f"{anchor.label or anchor.id} hid nothing" + (f": {anchor.error}" if anchor.error else ""))
    return [session.original(row) for row in anchor.shadowed]


def items_at(session: Session, name: str) -> list[int]:
    """The rows of one seq, or of one part of it: `126` or `126.2`."""
    found = re.fullmatch(rf"#?{_NUMBER}(?:\.{_NUMBER})?", name)
    if not found:
        raise BadInput(f"{name!r} is not a seq")
    seq = int(found[1])
    rows = [row for row in session.rows_between(seq, seq) if not found[2] or session.table.part[row] == int(found[2])]
    if not rows:
        inside = "is a streamed fragment, or is missing" if seq < session.events else "is past the end"
        raise NotFound(f"seq {name} {inside}; the log has seqs 0 to {session.events - 1}")
    return [row for row in rows if session.fate[row] != Fate.LOG_ONLY] or rows[:1]


def select(session: Session, selector: str, *, everything: bool = False) -> list[int]:
    """`T3`, `W2`, `120-200`, `402`, `all` or an anchor's id. Stretches give messages unless `everything` is set."""
    rows: range | list[int]
    if selector.lower() == "all":
        rows = range(len(session.fate))
    elif found := re.fullmatch(rf"[Ww]{_NUMBER}", selector):
        if not 1 <= int(found[1]) <= len(session.windows):
            raise NotFound(f"no window {selector}; this session has W1 to W{len(session.windows)}")
        rows = session.window_rows(int(found[1]))
    elif found := re.fullmatch(rf"#?{_NUMBER}(?:-|–|\.\.){_NUMBER}", selector):
        if int(found[1]) > int(found[2]):
            raise BadInput(f"the range {selector} runs backwards")
        rows = session.rows_between(int(found[1]), int(found[2]))
    elif re.fullmatch(rf"#?{_NUMBER}(\.{_NUMBER})?", selector):
        return items_at(session, selector)
    elif re.fullmatch(r"[Tt]\d+", selector) or any(anchor.id == selector for anchor in session.anchors):
        return shadowed_text(session, find_anchor(session, selector))
    else:
        raise BadInput(f"{selector!r} selects nothing; use T3, W2, 120-200, 402 or all")
    said = (row for row in rows if session.fate[row] != Fate.LOG_ONLY or session.table.kind[row] == Kind.UNKNOWN)
    chosen = list(rows) if everything else list(said) or list(rows)
    if not chosen:
        raise NotFound(f"nothing in {selector}; the log has seqs 0 to {session.events - 1}")
    return chosen
