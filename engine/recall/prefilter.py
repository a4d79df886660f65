"""A quick test on stored bytes that never rules out a row which holds the query, however it is escaped."""

import re
from itertools import takewhile
from typing import NamedTuple

from stringzilla import find, translate  # pyright: ignore

from .query import Query

# JSON may escape these, or they may come from our own layout of tool arguments.
_UNSTABLE = re.compile(r"""[\s"\\/:.\[\]\x00-\x1f\ud800-\udfff]+""")
_LOWER = bytes(range(256)).lower()
_WORD_CHARS = 24
OVERLAP = _WORD_CHARS * 4
"""Bytes to test across the joint of two pieces."""


def _find(data: bytes, needle: bytes) -> int:
    return find(data, needle)  # pyright: ignore


def _lower(data: bytes) -> bytes:
    return translate(data, _LOWER)  # pyright: ignore


class _Word(NamedTuple):
    stored: bytes
    escape_start: bytes
    escapes: re.Pattern[bytes]
    """The \\uXXXX form of any of its characters."""

    def may_be_in(self, data: bytes, lowered: bytes) -> bool:
        if _find(lowered, self.stored) >= 0:
            return True
        at = _find(data, self.escape_start)
        return at >= 0 and self.escapes.search(data, at) is not None


def _word(text: str, folded: bool) -> _Word:
    characters = {*text, *(text.upper() if folded else "")}
    codes = {character.encode("utf-16-be")[:2].hex() for character in characters}
    codes |= {code.upper() for code in codes}
    start = "".join(digits[0] for digits in takewhile(lambda digits: len(set(digits)) == 1, zip(*codes, strict=True)))
    return _Word(text.encode(), f"\\u{start}".encode(), re.compile(rf"\\u(?:{'|'.join(codes)})".encode()))


def _words(texts: list[str], folded: bool) -> list[_Word]:
    text = " ".join(texts)
    if folded:  # bytes are lowered as ASCII, so any other letter with a case cannot be relied on
        text = "".join(c if c.isascii() or c.lower() == c.upper() else " " for c in text).lower()
    words = sorted(filter(None, _UNSTABLE.split(text)), key=lambda word: -len(word.encode()))
    return [_word(word[:_WORD_CHARS], folded) for word in words[:4]]


class Prefilter(NamedTuple):
    """The words of a query that stored bytes must hold for a row to be worth decoding: all of any one list."""

    choices: list[list[_Word]]
    folded: bool
    always: bytes

    @classmethod
    def of(cls, query: Query, always: bytes) -> "Prefilter":
        choices, folded = query.required()
        return cls([_words(texts, folded) for texts in choices], folded, always)

    def passes(self, data: bytes, words: int | None = None) -> bool:
        """Test only one word on bytes that may begin or end inside a row."""
        lowered = _lower(data) if self.folded else data
        for choice in self.choices:
            for word in choice[:words]:
                if not word.may_be_in(data, lowered):
                    break
            else:
                return True
        return bool(self.always) and _find(data, self.always) >= 0
