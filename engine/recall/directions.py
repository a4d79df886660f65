"""Telling apart what a user says, in English and Chinese: rules, decisions, revocations and bare replies."""

import re

from ..model.tokens import estimate
from .prose import is_question

_BARE_TOKENS = 8
_CLAUSE = r"(?:^|[,;:(—–] ?|\b(?:and|but|so|please|just|also|then|you|let[’']?s) |- )[*_]*"
_EVER = r"(?:never|always)(?! \w+(?:[^s]s|[^e]ed)\b)"
"""Not where it only describes, as in "never matches"."""
_RULE = re.compile(
    rf"{_CLAUSE}(?:{_EVER}|do not|don[’']?t|avoid|keep(?! going| in mind)"
    r"|only(?! \w+ed\b| \S+ (?:was|were)\b)|stop \w+ing|stick to"
    r"|leave|prefer|no need)\b"
    r"|\b(?:must|make sure|be sure to|ensure|remember|from now on|going forward|in (?:the )?future|at all times"
    r"|under no circumstances|not allowed|forbidden|off.limits|unchanged|untouched"
    r"|(?:should|shall|may)(?: not|n[’']t| never| always| only)"
    r"|i(?:[’']d| would)? (?:prefer\w?|only want|don[’']?t want|do not want)|please use|whenever|every time"
    r"|(?:after|before) (?:each|every|any)|without (?:asking|my|changing|touching|breaking))\b"
    r"|^(?:use|no \w+ing|rule|important|constraint)\b"
    r"|不要|不能|不得|不许|不准|不允许|必须|务必|禁止|严禁|切勿|请勿|保持|只能|只用|只改|记住|记得|一律|始终|永远|每次|以后|今后|一定要"
    r"|统一|请用|(?<![特区分类级识性告个差辨])别(?![的人名处])",
    re.IGNORECASE,
)
_LASTING = re.compile(
    rf"{_CLAUSE}{_EVER}\b|\b(?:from now on|going forward|at all times|under no circumstances|whenever|every time"
    r"|(?:after|before) (?:each|every|any)|(?:must|should) (?:never|always))\b"
    r"|禁止|严禁|切勿|一律|始终|永远|每次|以后|今后",
    re.IGNORECASE,
)
_FIRM = re.compile(
    _CLAUSE + r"(?:do not|don[’']?t|avoid|only(?! \w+ed\b| \S+ (?:was|were)\b)|stop \w+ing|stick to)\b"
    r"|^no \w+ing\b"
    r"|\b(?:must|not allowed|forbidden|off.limits|please use|without asking|only want|remember to"
    r"|unchanged|untouched)\b"
    r"|不要|不得|不许|不准|不允许|必须|务必|请勿|保持|只能|只用|只改|记住|一定要|统一|请用|(?:^|[，。, ])别",
    re.IGNORECASE,
)
_HOLDS_OFF = re.compile(
    r"(?i)\b(?:do not|don[’']?t) (?:fix|change|edit|modify|implement|write|do|touch) any(?:thing| code| files?)"
    r"(?: yet| for now)?(?:[,.;!]|$)|(?:先|暂时)(?:不要|别)(?:修?改|动|写)(?:任何)?(?:代码|东西|文件)?(?:[，。！]|$)"
)
_RULES_OUT = re.compile(
    r"(?i)^\W*(?:no|nope|nah)\b(?! (?:problem|worries|idea))|\b(?:too? (?:much|many|big|complex|complicated|risky)"
    r"|(?:not|n[’']t) (?:\w+ )?(?:needed|necessary|feasible|worth)|overkill|out of scope|no need|for now"
    r"|(?:we|i) (?:don[’']?t|do not|won[’']t) (?:need|want)|let[’']?s (?:not|stop|skip|drop"
    r"|defer|leave))\b"
    r"|^不[，,用行]|没必要|不需要|不值得|太(?:复杂|多|麻烦)|暂时|先不|就够|去掉"
)
_SETTLES = re.compile(
    r"(?i)\b(?:let[’']?s (?!see|look|go\b|continue|move on)|i think (?:we|it should)|"
    r"we (?:\w+ )?(?:should|need to|want)"
    r"|should be|i(?:[’']d| would) (?:like|rather)|instead|(?:is|are|[’']s) (?:fine|acceptable|enough)|will suffice"
    r"|how about|go with|decided|getting rid of)|决定|采用|改成|改用|我们(?:应该|要|就)|就用|就按|不如"
)
_CALLS_OFF = re.compile(
    r"(?i)\b(?:never ?mind|(?:scratch|forget|cancel|disregard|ignore) (?:that|it))\b|算了|作废|撤回"
)
_REVERSAL = re.compile(
    r"\b(?:actually|instead|no longer|any ?more|after all|never ?mind|scratch that|changed? (?:of plan|my mind)"
    r"|forget|disregard|ignore|cancel|revoke|withdraw|lift(?:ed)?|undo|revert|(?:can|may) now|you (?:can|may)"
    r"|(?:is|are|[’']s) (?:now )?(?:fine|ok|okay|allowed))\b|^(?:no|stop|wait)\b"
    r"|算了|取消|撤销|撤回|作废|改为|改成|改用|换成|不用|不再|不必|可以了|现在可以|允许|忽略",
    re.IGNORECASE,
)
_EARLIER_RULE = re.compile(
    r"\b(?:rules?|restrictions?|constraints?|ban|earlier|i said|i told)\b|规则|限制|要求|之前|前面", re.IGNORECASE
)
_GO_ON = re.compile(
    r"\W*(?:(?:ok(?:ay)?|please|just|now)\W+)*(?:continue|go on|go ahead|carry on|keep going|proceed|resume|next)\b"
    r"|\W*(?:好的?\W*)?请?(?:继续|接着)",
    re.IGNORECASE,
)
_ASSENT = re.compile(
    r"\W*(?:(?:y|yes|yep|yeah|yup|ok|okay|sure|no|nope|agreed|lgtm|both|sounds good|looks good|do it|do that|option"
    r"|let[’']?s (?:do|go)|go (?:with|for)|i think \w\b)\b|[a-e\d](?:[.),]|$)"
    r"|好|是的|对|行|可以|嗯|同意|没问题|就这|按这|选|方案|第.个)",
    re.IGNORECASE,
)
_PICKS = re.compile(
    r"(?i:(?:yes|ok|okay|i think|let[’']?s|go with|do|option|please|好的?|就|用|选|方案)[ ,，]*){0,5}"
    r"([A-E1-9])(?=[.),，。]|$| is| it is|吧)(?!.\d)"
)
_POINTS_BACK = re.compile(r"\b(?:it|this|that|these|those|them|again|all)\b|这|那|它|刚才|上面", re.IGNORECASE)


def forbids(rule: str) -> bool:
    return re.search(r"(?i)\b(?:never|not|don[’']?t|no|avoid)\b|[不别勿禁]", rule) is not None


def is_rule(sentence: str) -> bool:
    """Whether it says how to work, and so outlasts the request that it came with."""
    return not is_question(sentence) and _RULE.search(sentence) is not None


def is_lasting(rule: str) -> bool:
    """Whether a rule says in so many words that it holds for good."""
    return _LASTING.search(rule) is not None


def is_firm(rule: str) -> bool:
    """Whether a rule forbids or requires, where others only say how to go about one job."""
    return is_lasting(rule) or _FIRM.search(rule) is not None


def is_plain_rule(rule: str) -> bool:
    """Whether a rule is firm, or is nothing but an instruction to use, keep or leave something."""
    return is_firm(rule) or re.match(r"(?i)(?:please )?(?:use|keep|leave)\b", rule) is not None


def only_describes(rule: str) -> bool:
    """Whether it merely notes that something stays as it is, as the steps of a plan do."""
    rest = re.sub(r"(?i)un(?:changed|touched)|保持", "", rule)
    return rest != rule and not is_plain_rule(rest)


def holds_off(rule: str) -> bool:
    """Whether it only asks for an answer before any change, which the next order to make one ends."""
    return _HOLDS_OFF.search(rule) is not None and not is_lasting(rule)


def rules_out(sentence: str) -> bool:
    """Whether it turns something down, or sets a limit to the job."""
    return not is_question(sentence) and _RULES_OUT.search(sentence) is not None


def settles(sentence: str) -> bool:
    """Whether it says how a thing is to be."""
    return rules_out(sentence) or (not is_question(sentence) and _SETTLES.search(sentence) is not None)


def prescribes(rule: str) -> bool:
    return re.search(r"(?i)^(?:please |always |only )*use\b|请用|只用|统一用|改用", rule) is not None


def calls_off(text: str) -> bool:
    """Whether it withdraws the order just before it."""
    return _CALLS_OFF.search(text) is not None


def reverses(text: str) -> bool:
    """Whether it may take back or replace something said earlier."""
    return _REVERSAL.search(text) is not None


def lifts(text: str) -> bool:
    """Whether it speaks of an earlier rule as such, and so may lift one without naming it."""
    return _EARLIER_RULE.search(text) is not None


def says_go_on(text: str) -> bool:
    return estimate(text) <= _BARE_TOKENS and _GO_ON.match(text) is not None


def is_assent(text: str) -> bool:
    """Whether it opens as the answer to an offer or a choice."""
    return _ASSENT.match(text) is not None


def option_picked(text: str) -> str:
    """The letter or number of the one option that a reply chooses."""
    found = _PICKS.match(text)
    # Numbered points of the user's own pick nothing.
    return found[1] if found and not re.search(r"\n[^\w\n]*[A-E1-9][.)]|^\d[.)](?: \S+){4}", text) else ""


def option(offer: str, label: str) -> str:
    """The line that offers this option. Of several lists, only one that closes the offer can be meant."""
    found = list(
        re.finditer(rf"(?m)^[#*| \t-]*((?:(?i:option|approach) |方案|选项)?{label}[.):、：](?!\d)[^|\n]*)", offer)
    )
    return found[-1][1] if found and (len(found) == 1 or len(offer) - found[-1].end() < 400) else ""


def leans_back(text: str) -> bool:
    """Whether it means little without what was said before it."""
    size = estimate(text)
    if size > 10 * _BARE_TOKENS:
        return False
    points = size <= 2 * _BARE_TOKENS and _POINTS_BACK.search(text) is not None
    return points or size <= 2 or is_assent(text) or reverses(text) or _GO_ON.match(text) is not None
