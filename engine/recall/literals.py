"""The plain text that every match of a regular expression holds. Unfamiliar syntax yields none."""

import re
from itertools import pairwise

Choices = list[list[str]]
"""A match holds every string of at least one of these lists."""

_MOST_CHOICES = 16
_TOKEN = re.compile(
    r"""
      (?P<repeat>  (?: [*+?] | \{ (?=,?\d) (?P<least>\d*) (?:,\d*)? \} ) [?+]? )
    | (?P<open>    \( (?! [?*] ) | \(\? (?: [ims]*: | P?<\w+> | > ) )
    | (?P<around>  \(\? <? [=!] )
    | (?P<flags>   \(\? [ims]+ \) )
    | (?P<close>   \) )
    | (?P<either>  \| )
    | (?P<other>   [.^$] | \\[dDwWsSbBAZntrfv] | \\[pP]\{[\w =]+\} | \[ \^?+ \]?+ (?: \\. | [^\[\]\\] )* \] )
    | \\ (?P<escaped> [^\w] )
    | (?P<plain>   [^\\\[{(] )
    """,
    re.VERBOSE | re.DOTALL,
)


def _both(left: Choices, right: Choices) -> Choices:
    return left if len(left) * len(right) > _MOST_CHOICES else [one + other for one in left for other in right]


def _group(tokens: list[re.Match[str]]) -> Choices:
    """Takes tokens from the end of the list, as far as the group's closing bracket."""
    earlier: Choices = []
    branch: Choices = [[]]
    run = ""
    while tokens and not (token := tokens.pop())["close"]:
        inner = _group(tokens) if token["open"] or token["around"] else None
        repeat = tokens.pop() if tokens and tokens[-1]["repeat"] else None
        required = not repeat or repeat[0][0] == "+" or bool((repeat["least"] or "").strip("0"))
        character = token["escaped"] or token["plain"] or ""
        run += character * required
        if repeat or not character:
            branch, run = _both(branch, [[run]]), ""
        if inner and required and token["open"]:
            branch = _both(branch, inner)
        if token["either"]:
            earlier, branch = earlier + branch, [[]]
    choices = earlier + _both(branch, [[run]])
    return choices if len(choices) <= _MOST_CHOICES else [[]]


def required_text(pattern: str) -> tuple[Choices, bool]:
    """The choices, and whether a flag in the pattern lets case differ."""
    tokens = list(_TOKEN.finditer(pattern))
    # A repeat after a flag, or after another repeat, reaches back to something that would be taken as required.
    reaches_back = any(b["repeat"] and (a["flags"] or a["repeat"]) for a, b in pairwise(tokens))
    if reaches_back or sum(len(token[0]) for token in tokens) != len(pattern):
        return [[]], False
    any_case = any(re.match(r"\(\?[ms]*i", token[0]) for token in tokens)
    return [[text for text in choice if text] for choice in _group(tokens[::-1])], any_case
