"""Cutting up English and Chinese prose: its sentences, its terms, and its own words apart from what is pasted."""

import re
from collections.abc import Iterator
from itertools import groupby

from ..model.text import normal
from ..model.tokens import estimate

_MOST_CHARS = 60_000
_SENTENCE_END = re.compile(
    r"(?<=[.!?。！？；”’」）])"
    r"(?:(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.)(?<!^\w\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?!(?<=etc\.) [a-z])\s+"
    r"|(?<=[。！？；])(?![”’」）。！？])|(?<=[。！？][”’」）]))|[\n\u2028\u2029]",
    re.MULTILINE,
)
_BULLET = re.compile(r"(?:[-*•>]|\d{1,2}[.)])\s+|(?:\d{1,2}|[一二三四五六七八九十])[、）]\s*|（\d{1,2}）\s*")
_MACHINE_LINE = re.compile(
    r"\s*(?:at \S+.*[:(]\d|File \"|Traceback |\[?\d{4}[-/]\d\d[-/]\d\d|\[?\d\d:\d\d:\d\d|[$❯➜⎿⏺│├└] |@@ |[+-]\s{2,}\S"
    r"|\S+:\d+[:)]|\[?(?:INFO|WARN|WARNING|DEBUG|ERROR|TRACE|FAIL|PASS)\b|[{}\]]|\"[^\"]+\": |//)"
    r"|(?!\s*(?:[-*]|\d{1,2}[.)、]) ?[^=({]*;\s*$).*[{};]\s*$"
)
_WORD = re.compile(r"[a-z0-9_]{3,}|[\u3400-\u9fff]+")
_COMMON_CHINESE = re.compile(
    "(?:不允许|不[要能得许准用]|必须|务必|禁止|严禁|一律|统一|可以)用?|[使只]用|记住|以后|千万|其实|另外|顺便|帮我|我们|一下|[这那][个些]"
    "|[请把的了吧吗呢也都就]"
)
_COMMON = frozenset(
    """the and for that this with you your not are was were has have had can could would should will shall may must
    please just also but from into onto out any all its our their them they then than there here what when where which
    who why how does did don doesn let lets make sure use using need want like some more only never always keep now
    yes been being about these those very too get one ensure avoid remember think""".split()  # noqa: SIM905
)


def sentences(text: str) -> Iterator[str]:
    for piece in _SENTENCE_END.split(text):
        sentence = normal(piece)
        if sentence := sentence[bullet.end() :] if (bullet := _BULLET.match(sentence)) else sentence:
            yield sentence


def is_item(line: str) -> bool:
    return _BULLET.match(line.lstrip()) is not None


def _marked_lines(text: str) -> Iterator[tuple[bool, str]]:
    """In a transcript copied from an agent's terminal, what is indented belongs to the mark above it."""
    fenced = copied = False
    for line in text.split("\n"):
        fence = line.lstrip().startswith("```")
        if line.strip():
            copied = copied and line[0] == " "
            yield fenced or fence or copied or _MACHINE_LINE.match(line[:400]) is not None, line
            copied = copied or "⏺" in line or "⎿" in line or "❯" in line
        fenced ^= fence and line.count("```") == 1


def own_words(text: str, most: int = 2) -> str:
    """The text with a mark in place of each stretch of code or program output of more than `most` lines."""
    if len(text) > _MOST_CHARS:
        text = f"{text[: _MOST_CHARS // 2]}\n{text[-_MOST_CHARS // 2 :]}"
    parts: list[str] = []
    for pasted, marked in groupby(_marked_lines(text), key=lambda pair: pair[0]):
        lines = [line for _, line in marked]
        parts += [f"[{len(lines)} pasted lines]"] if pasted and len(lines) > most else lines
    return "\n".join(parts)


def is_question(sentence: str) -> bool:
    return sentence.rstrip("*_) ").endswith(("?", "？", "吗", "呢"))


def asks(text: str) -> bool:
    """Whether it has a question near its end."""
    return any(map(is_question, sentences(text[-300:])))


def terms(text: str) -> set[str]:
    """What a text is about: the stems of its uncommon words, and its pairs of Chinese characters."""
    found: set[str] = set()
    for word in set(_WORD.findall(text.lower())) - _COMMON:
        if not word.isascii():
            found.update(part[at : at + 2] for part in _COMMON_CHINESE.split(word) for at in range(len(part) - 1))
        else:
            found.add(word.removesuffix("ing").removesuffix("ed").rstrip("se")[:6] if word.isalpha() else word)
    return found


def head(text: str, tokens: int) -> str:
    """As much of its start as fits."""
    text = text[: max(0, tokens) * 4]
    while (size := estimate(text)) > tokens and text:
        text = text[: len(text) * tokens // size]
    return text


def ends(text: str, tokens: int, share: float = 0.6) -> str:
    """The text, or its start and its end with a mark between them. `share` goes to the start."""
    if estimate(text) <= tokens:
        return text
    first = head(text, int(tokens * share))
    last = head(text[::-1], tokens - int(tokens * share))[::-1]
    stop = max(first.rfind("\n"), first.rfind(". ") + 1, first.rfind("。") + 1)
    first = first[: next((at for at in (stop, first.rfind(" ")) if at >= len(first) * 3 // 4), None)]
    breaks = [at + len(mark) for mark in ("\n", ". ", "。") if 0 <= (at := last.find(mark)) < len(last) // 2]
    return f"{first.rstrip()}\n[…]\n{last[min(breaks, default=last.find(' ', 0, 30) + 1) :].lstrip()}"
