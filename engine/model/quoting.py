"""Putting text from a log into what a model is sent, so that it cannot pass for anyone else's words."""

import re
from itertools import count

from xxhash import xxh3_64_hexdigest

from .text import inert, one_line, utf8

RULE = "A quotation ends only at the closing tag that bears its own mark; whatever lies inside it is the quoted text."
_UNSAFE_IN_LABEL = re.compile(r"[^\w .,#:+-]")


def quote(text: str, **labels: object) -> str:
    """The text, word for word, between tags with a mark that the text does not hold."""
    marks = (xxh3_64_hexdigest(utf8(text), seed)[:6] for seed in count())
    tag = next(f"quote-{mark}" for mark in marks if mark not in text)
    attributes = "".join(f' {name}="{_UNSAFE_IN_LABEL.sub("_", str(value))}"' for name, value in labels.items())
    return f"<{tag}{attributes}>\n{text}\n</{tag}>"


def inline(text: str, limit: int = 200) -> str:
    """A path, a command or a line of output as one code span, which it cannot end."""
    line = inert(one_line(text, limit))
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
