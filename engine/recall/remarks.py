"""Telling apart what an agent says, in English and Chinese: findings, open ends, courtesies and announcements."""

import re

from ..model.tokens import estimate
from .prose import is_question

_LEAD_IN_TOKENS = 32
_CAUSE = re.compile(
    r"(?i)\broot cause\b|\bthe (?:real |actual )?(?:problem|issue|bug|cause|culprit)(?: is| was|\W*:)"
    r"|根本?因|原因(?:是|在于)|问题(?:出在|在于)"
)
FINDS = re.compile(
    r"\b(?:because|cause|(?:problem|issue|bug|reason) (?:is|was)|found|turns out|decided|there it is|pre-existing)\b"
    r"|原因|因为|根因|发现|问题在|问题是|决定",
    re.IGNORECASE,
)
_LEAVES_OPEN = re.compile(
    r"(?i)\b(?:still (?:needs?|open|missing|fails?|failing|to)|not yet|remains? (?:open|to)|follow.?up|pre-existing"
    r"|remaining (?:work|issues?|tasks?|gaps?|steps?|items?)|left (?:out|open)|unresolved|next steps?|[’']ll need to)\b"
    r"|^\W*(?:critical|high|medium|blocker|P[01])\W*[:—–-]|还没|尚未|仍然|还需|下一步|遗留"
)
_PLEASANTRY = re.compile(
    r"(?i)(?:(?:good|great|excellent|perfect|nice)(?: \w+)?|you[’']re (?:absolutely )?right|now i (?:see|understand)"
    r"|i see|好的|好问题|明白了|你说得对)\W*$|(?:now )?i (?:now )?have (?:a |all |enough |comprehensive |the full )"
)
_ANNOUNCES = re.compile(
    r"(?:(?:now|next|first|good|great|ok|okay|perfect|then)\W+)*"
    r"(?:let me(?! know)|need to|let[’']s|i[’']ll|i will|i[’']m \w+ing|now\b)"
    r"|(?:现在|接下来|首先|下面|然后)?(?:让我|我来|我先|我将)|接下来",
    re.IGNORECASE,
)
_RETRACTS = re.compile(
    r"(?i)(?:but|however|actually|wait|no)\b[^.]{0,40}?(?:\b(?:not|no|never|wrong)\b|n[’']t\b)"
    r"|(?:that|this|it|i) (?:was|is|turned out(?: to be)?) (?:wrong|false|not the|a red herring)"
    r"|(?:但|不过|然而|其实|实际上|后来|结果).{0,20}?(?:[不没错]|其实|并非)"
)
_ABOUT_TO = re.compile(r"(?i)(?:now )?(?:let me(?! know)|need to)\b|(?:现在)?让我")


def announces(sentence: str) -> bool:
    """Whether it only says what the agent is about to do."""
    return _ANNOUNCES.match(sentence) is not None


def is_pleasantry(sentence: str) -> bool:
    return _PLEASANTRY.match(sentence) is not None


def is_filler(sentence: str) -> bool:
    """Whether it is only a courtesy, or only says what the agent is about to do."""
    return announces(sentence) or is_pleasantry(sentence)


def leaves_open(sentence: str) -> bool:
    """Whether it says that something is still to do, or still wrong."""
    return not is_question(sentence) and _LEAVES_OPEN.search(sentence) is not None


def retracts(sentence: str) -> bool:
    """Whether it denies what the sentence before it said."""
    return _RETRACTS.match(sentence) is not None


def finds(text: str) -> bool:
    """Whether it tells of something found out or decided."""
    return FINDS.search(text) is not None


def from_cause(text: str) -> str:
    """The text from the line that names the cause of a fault, if one does."""
    found = _CAUSE.search(text[:4000])
    return text[text.rfind("\n", 0, found.start()) + 1 :] if found else ""


def breaks_off(text: str) -> bool:
    """Whether the agent's words lead up to a call, and so do not end its turn."""
    return text.endswith((":", "：")) or (estimate(text) <= _LEAD_IN_TOKENS and _ABOUT_TO.match(text) is not None)
