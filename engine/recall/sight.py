"""What a model can still see after a reset, and whether that holds a thing, in the same words or in others."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

from ..model.table import Kind
from ..model.text import normal
from ..model.tokens import estimate
from ..reading.log import Log
from . import directions, prose
from .work import split_path

_PROSE_CHARS = 80_000
_SAME = 0.6
"""The share of a sentence's terms that one passage must hold to count as saying it."""
_WORDED = (Kind.USER, Kind.DELEGATOR, Kind.ASSISTANT, Kind.SUMMARY, Kind.NOTICE)
_HASH = re.compile(r"[0-9a-f]{7,}(?:-[0-9a-f]+)*")
_ASIDE = re.compile(r" \([^()]*\)|（[^（）]*）|,? because .*|[，,]因为.*")
_DENIAL = re.compile(
    r"(?i)\b(?:no|not|never|without|avoid\w*|stop\w*|forbid\w*|prohibit\w*|un(?:changed|touched)|alone|banned|instead|rather|off.limits)\b"
    r"|n[’']t\b|\bdont\b|[不别勿禁无没]"
)


class Sight:
    """A summary, and the rows that stay beside it. Tool output can repeat a thing, but not put it in other words."""

    def __init__(self, log: Log, summary: str, rows: Iterable[int]) -> None:
        self._summary, self._rows = summary, sorted(rows)
        texts = [log.message(row).text for row in self._rows]
        worded = (text for row, text in zip(self._rows, texts, strict=True) if log.session.table.kind[row] in _WORDED)
        self._worded = "\n".join([summary, *worded])
        spaced = [normal(text) + " " for text in (*texts, summary)]
        self._text, self._starts = "".join(spaced), [0, *accumulate(map(len, spaced))]

    @property
    def has_summary(self) -> bool:
        """Whether there is more of one than a label or a placeholder."""
        return estimate(self._summary[:400]) > 50

    def holds(self, text: str, since: int = 0) -> bool:
        """Word for word, in the summary or from row `since` on. ORDER-74 is not kept by ORDER-7431."""
        whole = self._text
        at = whole.find(text, self._starts[bisect_left(self._rows, since)]) if text else -1
        while at >= 0:
            around = (whole[at - 1 : at] + text[0], text[-1] + whole[at + len(text) : at + len(text) + 1])
            if not any(len(pair) == 2 and pair.isascii() and pair.replace("_", "a").isalnum() for pair in around):
                return True
            at = whole.find(text, at + 1)
        return False

    def holds_path(self, path: str, since: int = 0) -> bool:
        """Its name is enough to find it by."""
        return self.holds(split_path(path.rstrip("/\\"))[1] or path, since)

    def holds_id(self, text: str) -> bool:
        return text[:7] in self._text if _HASH.fullmatch(text) else self.holds(text)

    @cached_property
    def _passages(self) -> list[tuple[set[str], str]]:
        """Each sentence, with the terms of the one before it too."""
        said = list(directions.statements(self._worded[:_PROSE_CHARS]))
        terms = [set[str](), *map(prose.terms, said)]
        return [(terms[at] | terms[at + 1], " ".join(said[max(0, at - 1) : at + 1])) for at in range(len(said))]

    @cached_property
    def _terms(self) -> set[str]:
        return prose.terms(self._summary[:_PROSE_CHARS])

    def says(self, sentence: str, apart_from: str = "") -> bool:
        """A ban is kept only by a passage that also denies something, and a number only by that number.

        `apart_from` is a rule that the sentence takes back, whose words do not show that the sentence was kept.
        """
        if self.holds(sentence.rstrip(".!。！") or sentence):
            return True
        core = _ASIDE.sub("", sentence) or sentence
        about, denies = prose.terms(core) - prose.terms(apart_from), _DENIAL.search(core)
        numbers = {term for term in about if term.isdigit()}
        needed = len(about) * (_SAME if sentence.isascii() else _SAME * 2 / 3)  # pairs of characters straddle words
        return bool(about) and any(
            len(about & terms) >= needed and numbers <= terms and (not denies or _DENIAL.search(passage))
            for terms, passage in self._passages
        )

    def covers(self, text: str) -> bool:
        """Whether most of what a longer text speaks of comes up anywhere in the summary."""
        about = prose.terms(_ASIDE.sub("", text) or text)
        return len(about & self._terms) >= len(about) * _SAME
