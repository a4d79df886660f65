"""Small pieces shared by the texts that a model is sent: quotations, gists and lists that fit."""

import re
from collections.abc import Iterable
from itertools import islice

from ..model.quoting import inline, quote
from ..model.session import Session
from ..model.text import inert, normal
from ..model.tokens import estimate
from . import prose, remarks

_MOST_NAMED, _FILLER_TOKENS = 12, 16
_MARKUP = re.compile(r"\*\*|`|^#+ |^[-|: ]{3,}$|(?<=\])\( ?[^()\s]{1,400} ?\)", re.MULTILINE)
_FULL_STOP = re.compile(r"(?<![:：。.] \d)\.(?= )|[。！？；]")
"""Not that after the number of an item."""


def said(text: str, **labels: object) -> str:
    """Word for word, to follow a colon: on the same line if it is one plain line."""
    one_line = len(text) <= 600 and inert(normal(text)) == text.strip()
    return f" {span(text.strip())}" if one_line else f"\n{quote(text, **labels)}"


def span(text: str) -> str:
    """A code span around text that has been cut to size already."""
    return inline(text, len(text))


def named(session: Session, rows: list[int]) -> str:
    if len(rows) > _MOST_NAMED:
        return f"seqs {session.name(rows[0])} to {session.name(rows[-1])}"
    return f"seq{'s' * (len(rows) > 1)} {', '.join(map(session.name, rows))}"


def plain(text: str, code_lines: int = 2) -> str:
    """Prose without its Markdown marks, its links' targets and its longer stretches of code."""
    return _MARKUP.sub("", prose.own_words(text, code_lines))


def to_the_point(text: str) -> str:
    """The agent's words from the first sentence that says something."""
    for sentence in islice(prose.sentences(text[:600]), 4):
        rest = text.partition(sentence)[2].lstrip()
        if not rest or not remarks.is_filler(sentence) or estimate(sentence) > _FILLER_TOKENS:
            break
        text = rest
    return text


def gist(text: str, start: int, end: int = 0) -> str:
    """One line: this many tokens of its start and of its end, cut between sentences where that loses little."""
    line = normal(plain(text, max(2, (start + end) // 20)))
    if estimate(line) <= (start + end) * 1.15:
        return line
    first, last = prose.head(line, start), prose.head(line[::-1], end)[::-1]
    stop = max((found.end() for found in _FULL_STOP.finditer(first)), default=0)
    stop = stop if stop > len(first) * 0.6 else max(first.rfind(" "), first.rfind("，"))
    breaks = [at + 1 for mark in (". ", "。") if 0 <= (at := last.find(mark)) < len(last) * 0.4]
    begin = min(breaks, default=last.find(" ", 0, 30) + 1)
    return f"{first[:stop] if stop > len(first) * 0.6 else first} … {last[begin:].lstrip()}".strip()


def size(lines: Iterable[str]) -> int:
    return sum(estimate(line) + 1 for line in lines)


def fitting(lines: Iterable[str], room: float) -> list[str]:
    """The first lines, as many as fit in this many tokens."""
    taken: list[str] = []
    for line in lines:
        if (room := room - estimate(line) - 1) < 0:
            break
        taken.append(line)
    return taken


def section(title: str, lines: Iterable[str]) -> str:
    text = "\n".join(lines)
    return text and f"## {title}\n{text}"
