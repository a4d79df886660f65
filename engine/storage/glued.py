"""Whole rows that share a line with a torn row or with each other, as a crash or two writers leave them."""

import re
from collections.abc import Callable, Iterator

_FORWARD = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[{}]')
_BACKWARD = re.compile(rb'"(?:[^"]++|"(?=\\))*+"?|[{}]')
"""For reversed bytes, in which a quote inside a string is followed by its backslash."""
_FIRST_KEY = re.compile(rb'\{"[^"]*"')
_BEFORE_A_VALUE = b":[,"
Span = tuple[int, int]


def _objects(data: bytes, tokens: re.Pattern[bytes], opening: bytes) -> Iterator[Span]:
    """The balanced braces that follow one another from the start of the data."""
    start = depth = 0
    for token in tokens.finditer(data):
        if not depth and (token[0] != opening or token.start() != start):
            return
        if token[0] in b"{}":
            depth += 1 if token[0] == opening else -1
            if not depth:
                yield start, (start := token.end())


def split(line: bytes, is_json: Callable[[bytes], bool], is_known_row: Callable[[bytes], bool]) -> list[Span]:
    """The pieces of a line that cannot be read as one row: whole rows at either end, and what is torn between."""
    line = line.rstrip()
    if line.find(b'{"', 1) < 0:
        return [(0, len(line))]
    leading: list[Span] = []
    for start, end in _objects(line, _FORWARD, b"{"):
        if not is_json(line[start:end]):
            break
        leading.append((start, end))
    torn_from, torn_to = leading[-1][1] if leading else 0, len(line)
    first_key = _FIRST_KEY.match(line, torn_from)
    trailing: list[Span] = []
    for _, length in _objects(line[torn_from:][::-1], _BACKWARD, b"}"):
        start = len(line) - length
        piece = line[start:torn_to]
        if not piece.startswith(b'{"') or not is_json(piece):
            break
        # It may be no row, but a part of the torn one that ended just where that was cut.
        may_be_inner = line[max(0, start - 2) : start].rstrip()[-1:] in _BEFORE_A_VALUE
        if may_be_inner and not (first_key and piece.startswith(first_key[0]) and is_known_row(piece)):
            break
        trailing.append((start, torn_to))
        torn_to = start
    torn = [(torn_from, torn_to)] if line[torn_from:torn_to].strip() else []
    return [*leading, *torn, *reversed(trailing)]
