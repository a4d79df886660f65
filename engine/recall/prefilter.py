"""A quick test on stored bytes that never rules out a row which holds the query, however it is escaped."""

import re
from itertools import takewhile
from typing import NamedTuple

from stringzilla import find, translate  # pyright: ignore

# JSON may escape these, or they may come from our own layout of tool arguments.
_UNSTABLE = re.compile(r"""[\s"\\/:.\[\]\x00-\x1f\ud800-\udfff]+""")
_LITERAL_PREFIX = re.compile(r"\^?((?:[^\\.^$*+?{}\[\]|()](?![*?{]))*)")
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


class Prefilter(NamedTuple):
    """The words of a query that stored bytes must hold for a row to be worth decoding."""

    words: list[_Word]
    folded: bool
    always: bytes

    @classmethod
    def of(cls, query: str, regex: bool, folded: bool, always: bytes) -> "Prefilter":
        if regex:
            prefix = _LITERAL_PREFIX.match(query)
            query = prefix[1] if prefix and "|" not in query and "{" not in query and "(?" not in query else ""
        if folded:  # bytes are lowered as ASCII, so any other letter with a case cannot be relied on
            query = "".join(c if c.isascii() or c.lower() == c.upper() else " " for c in query).lower()
        words = sorted(filter(None, _UNSTABLE.split(query)), key=lambda word: -len(word.encode()))
        return cls([_word(word[:_WORD_CHARS], folded) for word in words[:4]], folded, always)

    def passes(self, data: bytes, words: int | None = None) -> bool:
        """Test only one word on bytes that may begin or end inside a row."""
        lowered = _lower(data) if self.folded else data
        if all(word.may_be_in(data, lowered) for word in self.words[:words]):
            return True
        return bool(self.always) and _find(data, self.always) >= 0
