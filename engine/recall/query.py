"""What is searched for, and what is found."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ..model.errors import BadInput
from .literals import Choices, required_text

_REGEX_SECONDS = 2
Span = tuple[int, int]


@lru_cache(maxsize=8)
def _finder(text: str, is_regex: bool, folded: bool) -> Callable[[str], Iterator[Any]]:
    if not is_regex:
        return re.compile(re.escape(text), re.IGNORECASE if folded else 0).finditer
    import regex  # unlike `re`, it can be given a deadline and lets other threads run

    try:
        pattern = regex.compile(text, regex.MULTILINE | (regex.IGNORECASE if folded else 0))
    except (regex.error, RecursionError, OverflowError) as error:
        raise BadInput(f"not a regular expression: {error}") from None
    return lambda haystack: pattern.finditer(haystack, concurrent=True, timeout=_REGEX_SECONDS)


class TooSlow(BadInput):
    """The fault is the expression's, and not the log's."""


class Query(NamedTuple):
    """Literal text or a regular expression."""

    text: str
    regex: bool = False

    @property
    def folded(self) -> bool:
        """Smart case: a capital letter makes it exact."""
        letters = re.sub(r"\\.", "", self.text) if self.regex else self.text
        return letters == letters.lower()

    def required(self) -> tuple[Choices, bool]:
        """The plain text that every match holds, and whether its case may differ."""
        choices, any_case = required_text(self.text) if self.regex else ([[self.text]], False)
        return choices, any_case or self.folded

    def check(self) -> None:
        if not self.text:
            raise BadInput("there is nothing to search for")
        _finder(self.text, self.regex, self.folded)

    def spans(self, text: str) -> Iterator[Span]:
        try:
            yield from (found.span() for found in _finder(self.text, self.regex, self.folded)(text) if found[0])
        except TimeoutError:
            raise TooSlow(f"the expression took over {_REGEX_SECONDS} s on one message; simplify it") from None

    def first(self, text: str) -> Span | None:
        """The first of the spans. `re` is several times slower than `find` at ignoring case."""
        if not self.regex and self.folded and self.text.isascii() and text.isascii():
            at = text.lower().find(self.text)
            return None if at < 0 else (at, at + len(self.text))
        return next(self.spans(text), None)


class Hit(NamedTuple):
    """The first match in one message."""

    row: int
    excerpt: str
    span: Span
    """The match, within the excerpt."""
