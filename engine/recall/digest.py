"""A long text in few words: the sentences that say most, word for word and in their order."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from ..model.text import normal
from ..model.tokens import estimate
from . import directions, prose, remarks, symbols
from .wording import gist, plain

_MOST_CHARS, _MOST_SENTENCES = 24_000, 120
_SENTENCE_TOKENS = 56
_LEAST_TOKENS = 70
"""With fewer, the opening says more than a few sentences from here and there."""
_TABLE_HEAD = re.compile(r"(?m)^\|.*\n\|[-|: ]+$")
_HEADING = re.compile(r"\s*(?:(#{1,6}) |(?:\d+\. )?\*\*[^*]+\*\*:?\s*$)")
_ITEM = re.compile(r"( *)(?:[-*•+] |(\d{1,2}[.)、]) ?)")
_OPEN = re.compile(
    r"(?i)\b(?:remain\w*|still|not yet|to.?do|next steps?|follow.?up|however|skipped|left (?:out|as)|unresolved|failing"
    r"|missing|recommend\w*|risk|caveat|note|critical|high|medium|important|should|needs? to|done when|acceptance"
    r"|definition of done|requirements?|constraints?|edge cases?|goal)\b"
    r"|还没|尚未|仍然|还需|下一步|建议|注意|失败|缺少|风险|需要|目标|验收"
)
_EMPTY = re.compile(
    r"(?i)(?:here(?:[’']s| is| are)\b.{0,60}|(?:\w+ )?summary(?: of \w+)?|changes(?: made)?|overview|description"
    r"|\[\d+ pasted lines\]|总结|概述)\W*$"
)


class _Sentence(NamedTuple):
    place: int
    text: str
    worth: float
    heading: int
    """The place of the heading above it, or -1."""
    ban: int = -1
    """The place of the "Do not:" that leads into its list, or -1."""


def _worth(text: str) -> float:
    found = 2 * remarks.finds(text) + 1.2 * (_OPEN.search(text) is not None) + directions.is_firm(text)
    return found + 0.3 * min(3, len(set(symbols.NAME.findall(text)))) - 1.5 * remarks.announces(text)


def _lead(line: str, level: int) -> float:
    """The worth of a line's first sentence, which sums up its item or paragraph. `level` is that of a heading."""
    if level:
        numbered = re.match(r"[#* ]*(?:\w+ )?\d+[.:)、：]", line) is not None
        return 4.5 - 1.7 * level if numbered else 2.5 - level if len(prose.terms(line)) > 3 else -2
    if item := _ITEM.match(line):
        return 1 + bool(item[2]) - 0.5 * bool(item[1])
    return -1 if line.startswith("|") else 1


def _sentences(text: str) -> Iterator[_Sentence]:
    """A heading lends its worth to what stands under it."""
    lines = prose.own_words(_TABLE_HEAD.sub("", text[:_MOST_CHARS]), 0).split("\n")
    depths = [len(found[1] or "#" * 6) if (found := _HEADING.match(line)) else 0 for line in lines]
    levels = sorted(depth for depth in set(depths) if depth and depths.count(depth) > 1)
    place, heading, ban, lent = 0, -1, -1, 0.0
    for line, depth in zip(lines, depths, strict=True):
        words, item = plain(line.strip().strip("|")), _ITEM.match(line)
        ban = ban if item else -1
        level = depth and 1 + bisect_left(levels, depth)
        if level:
            heading, lent = -1, min(1.0, _worth(words)) - 0.7 * (level - 1)
        for nth, each in enumerate([normal(words).rstrip(":：") + ":"] if depth else prose.sentences(words)):
            if _EMPTY.match(each) or remarks.is_pleasantry(each) or len(each.encode(errors="ignore")) < 4:
                continue
            worth = _worth(each) + (0 if nth else _lead(line, level))
            if depth:
                yield _Sentence(heading := place, each, worth, -1)
            else:
                number = f"{item[2]} " if item and item[2] and not nth else ""
                worth += lent - 1.5 * each.endswith((":", "："))
                yield _Sentence(place, number + each, worth, heading, ban)
                ban = place if directions.rules_heading(each) else ban
            place += 1


def digest(text: str, tokens: int, ending: float = 1) -> str:
    """One line, with a mark for each gap. `ending` is the worth of the last sentences beside the first one's 2."""
    whole = normal(plain(text, max(2, tokens // 20)))
    if estimate(whole) <= tokens * 1.15:
        return whole
    if tokens < _LEAST_TOKENS:
        return gist(text, tokens)
    found = list(_sentences(text))
    if len(found) < 3:
        return gist(text, tokens * 2 // 3, tokens // 3)

    def rank(each: _Sentence) -> float:
        from_end = len(found) - 1 - each.place
        closing = (ending + 3 * prose.is_question(each.text)) / (1 + from_end) if from_end < 4 else 0
        return each.worth + 2 / (1 + each.place) + closing

    chosen: dict[int, str] = {}
    covered: set[str] = set()
    for each in sorted(found, key=rank, reverse=True)[:_MOST_SENTENCES]:
        terms = prose.terms(each.text)
        if tokens < 6:
            break
        if each.place in chosen or len(terms - covered) < (0.3 * len(terms) if each.heading >= 0 else 1):
            continue
        new = {each.place: gist(each.text, _SENTENCE_TOKENS)}
        new |= {at: gist(found[at].text, 16) for at in (each.heading, each.ban) if at >= 0 and at not in chosen}
        for after in found[each.place + 1 : each.place + 2]:
            if after.place not in chosen and remarks.retracts(after.text):
                new[after.place] = gist(after.text, _SENTENCE_TOKENS)
        if (cost := sum(estimate(words) + 1 for words in new.values())) <= tokens + 6:
            chosen |= new
            covered |= terms
            tokens -= cost
    if not chosen:
        return gist(text, tokens)
    line = ""
    for place in sorted(chosen):
        follows = place - 1 in chosen or not place
        joint = "" if not line or line.endswith(("…", ":")) or not follows or line[-1] in ".!?。！？；;" else ";"
        line += f"{joint} {'' if follows or line.endswith('…') else '… '}{chosen[place]}"
    line = line.replace(": …", " …")
    return line.strip() + " …" * (len(found) - 1 not in chosen and not line.endswith("…"))
