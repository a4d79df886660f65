"""Highlighting code with Pygments, which is slow enough to be done after the text is already on screen."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from .document import Code
from .page import Mark

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_MOST_HIGHLIGHTED = 100_000
_LONG_LINE = re.compile(r"^.{2000,}", re.MULTILINE)
"""It is left plain, because some lexers take quadratic time on it."""
_LINE_NUMBER = re.compile(r"^ {0,6}\d{1,7}(?:→|\t|: |\|)", re.MULTILINE)
_STYLES = {
    "Comment": "muted italic",
    "Keyword": "summary",
    "Operator.Word": "summary",
    "Literal.String": "user",
    "Literal.Number": "injected",
    "Name.Builtin": "results",
    "Name.Attribute": "results",
    "Name.Variable": "results",
    "Name.Function": "accent",
    "Name.Class": "accent",
    "Name.Decorator": "accent",
    "Name.Tag": "accent",
    "Generic.Heading": "accent bold",
    "Generic.Subheading": "accent bold",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
}


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    from pygments import lexers
    from pygments.util import ClassNotFound

    try:
        return lexers.get_lexer_by_name(language)  # pyright: ignore[reportUnknownMemberType]
    except ClassNotFound:
        return None


@lru_cache(maxsize=256)
def _style(token: tuple[str, ...]) -> str:
    return _STYLES.get(".".join(token[:2])) or _STYLES.get("".join(token[:1]), "")


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def highlight(text: str, parts: Iterable[Code]) -> Iterator[Mark]:
    """In order, and a little at a time, so that the caller can stop between any two."""
    for start, end, language in parts:
        lexer = _lexer(re.split(r"[./\\]", language)[-1].lower())
        if lexer is None:
            continue
        code = text[start : min(end, start + _MOST_HIGHLIGHTED)]
        code = _LONG_LINE.sub(_blank, code)
        if _LINE_NUMBER.search(code[:300]):  # a tool numbered the lines
            code = _LINE_NUMBER.sub(_blank, code)
        done = 0
        for at, token, value in lexer.get_tokens_unprocessed(code):
            if at >= done and (style := _style(token)):
                done = at + len(value)
                yield start + at, start + done, style
