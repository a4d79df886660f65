"""Telling apart what a user says, in English and Chinese: rules, decisions, revocations and bare replies."""

import re
from collections.abc import Iterator

from ..model.tokens import estimate
from . import prose
from .prose import is_question

_BARE_TOKENS, _RUN_ON_TOKENS = 8, 70
_CLAUSE = r"(?:^|[,;:(—–] ?|\b(?:and|but|so|please|just|also|then|you|let[’']?s) |- )[*_]*"
_EVER = r"(?:never(?! mind)|always)(?! \w+(?:[^s]s|[^e]ed)\b)"
"""Not where it only describes, as in "never matches"."""
_IN_CHINESE = r"(?=[\u3400-\u9fff])"
"""Spares other text the time that the Chinese cues take."""
_FOR_GOOD = (
    r"禁止|严禁|切勿|一律|今后|(?<![^，、 住得外有那你请])以后"
    r"|(?:始终|永远|每次)(?![^，]{0,20}(?:报错|失败|超时|崩|卡|都会|都是|无法|没有))"
)
"""Not where it describes a fault, as in "每次都报错", nor 以后 as "after"."""
_BINDS = (
    r"(?<!要)不要(?!紧)|不得(?![不了已])|不许|不准(?!确)|不允许|不可以|必须|务必|请勿|保持(?!不住)|只用|只改|只许|记住"
    r"|一定要|请用|先问我|(?:不做|约定|规则|约束|规范|注意事项): "
    r"|(?:千万|绝对)[不别]|统一(?!一下)|只能(?:使?用|改|在|通过)"
    r"|(?<!能)不能(?:出现|引入|提交|超过|直接|[改动删碰有]|用(?![了，。]|$))"
)
_DONT = r"(?<![特区分类级识性告个差辨])别"
_BARRED = (
    r"(?:is|are) (?:banned|prohibited)|hands off|ask (?:me )?(?:first|before)|leave [^,]{1,60} alone|we use \S+, not"
)
_HEADED = r"(?:don[’']?ts|out of scope|non-goals|rules|constraints|conventions)(?=: )"
_RULE = re.compile(
    rf"{_CLAUSE}(?:{_EVER}|do not|don[’']?t|avoid|keep(?! going| in mind)"
    r"|only(?! \w+ed\b| \S+ (?:was|were)\b)|stop \w+ing|stick to"
    r"|leave|prefer|no need)\b"
    r"|\b(?:must|make sure|be sure to|ensure|remember|from now on|going forward|in (?:the )?future|at all times"
    rf"|under no circumstances|not allowed|forbidden|off.limits|unchanged|untouched|{_BARRED}"
    r"|(?:should|shall|may)(?: not|n[’']t| never| always| only)"
    r"|i(?:[’']d| would)? (?:prefer\w?|only want|don[’']?t want|do not want)|please use|whenever|every time"
    r"|(?:after|before) (?:each|every|any)|without (?:asking|my|changing|touching|breaking))\b"
    rf"|^(?:use|no \w+ing|rule|important|constraint|{_HEADED})\b"
    rf"|{_IN_CHINESE}(?:{_FOR_GOOD}|{_BINDS}|(?<!能)不能|只能|(?<!我)记得|{_DONT}(?![的人名处扭]))",
    re.IGNORECASE,
)
_LASTING = re.compile(
    rf"{_CLAUSE}{_EVER}\b|\b(?:from now on|going forward|at all times|under no circumstances|whenever|every time"
    r"|(?:after|before) (?:each|every|any)|(?:must|should) (?:never|always))\b"
    rf"|{_IN_CHINESE}(?:{_FOR_GOOD})",
    re.IGNORECASE,
)
_FIRM = re.compile(
    _CLAUSE + r"(?:do not|don[’']?t|avoid|only(?! \w+ed\b| \S+ (?:was|were)\b)|stop \w+ing|stick to)\b"
    rf"|^(?:no \w+ing|{_HEADED})\b"
    r"|\b(?:must|not allowed|forbidden|off.limits|please use|without asking|only want|remember to"
    rf"|unchanged|untouched|{_BARRED})\b"
    rf"|{_IN_CHINESE}(?:{_BINDS}|{_DONT}[动改碰删用]|(?<![^，。, 先都也就可请])别(?![的人名处扭]))",
    re.IGNORECASE,
)
_LOGGED = re.compile(r"\d\d:\d\d:\d\d.{0,40}\b(?:ERROR|WARN|WARNING|INFO|DEBUG)\b")
_HEADS_RULES = re.compile(
    r"(?i)[#* ]*((?:please |you )?(?:do not|don[’']?ts?|never|must not|avoid)(?: [\w ]{1,24})?|forbidden|not allowed"
    r"|out of scope|non-goals|rules|constraints|conventions|\w{0,4}(?:不要|不许|不能|不得|禁止|严禁|不做)\w{0,6}"
    r"|\w{0,4}(?:约定|规则|约束|规范|注意事项))(?:如下)?\**[:：]\**$"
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
    r"|^不[，,用]|没必要|(?<!需)不需要|不值得|太(?:复杂|多|麻烦)|暂时|先不|就够"
)
_SETTLES = re.compile(
    r"(?i)\b(?:let[’']?s (?!see|look|go\b|continue|move on)|i think (?:we|it should)|"
    r"we (?:\w+ )?(?:should|need to|want)"
    r"|should be|i(?:[’']d| would) (?:like|rather)|instead|(?:is|are|[’']s) (?:fine|acceptable|enough)|will suffice"
    r"|how about|go with|decided|getting rid of)|决定|采用|改成|改用|我们(?:应该|要|就)|就用|就按|不如|去掉"
)
_CALLS_OFF = re.compile(
    r"(?i)\b(?:never ?mind|(?:scratch|forget|cancel|disregard|ignore) (?:that|it))\b|(?<![计运结估预])算了|作废|撤回"
)
_REVERSAL = re.compile(
    r"\b(?:actually|instead|no longer|any ?more|after all|never ?mind|scratch that|changed? (?:of plan|my mind)"
    r"|forget|disregard|ignore|cancel|revoke|withdraw|lift(?:ed)?|undo|revert|(?:can|may) now|you (?:can|may)"
    r"|(?:is|are|[’']s) (?:now )?(?:fine|ok|okay|allowed))\b|^(?:no|stop|wait)\b"
    rf"|{_IN_CHINESE}(?:(?<![计运结估预])算了|撤销|撤回|作废|改用"
    r"|不用|不再|不必|可以了|现在可以|(?<!不)允许|也行|[也你]可以|可以\w{1,6}了|没关系|无所谓|解除)",
    re.IGNORECASE,
)
_ALTERS = re.compile("改为|改成|换成|取消|忽略")
"""Words for any change to the work, which only sometimes take an order back."""
_EARLIER_RULE = re.compile(
    r"\b(?:rules?|restrictions?|constraints?|ban|earlier|i said|i told)\b|规则|限制|要求|(?:之前|前面|刚才)我?[说提讲]",
    re.IGNORECASE,
)
_GO_ON = re.compile(
    r"\W*(?:(?:ok(?:ay)?|please|just|now)\W+)*(?:continue|go on|go ahead|carry on|keep going|proceed|resume|next)\b"
    r"|go\W*$|\W*(?:[好嗯]的?\W*)?请?(?:继续|接着|下一.\W*$)",
    re.IGNORECASE,
)
_ASSENT = re.compile(
    r"\W*(?:(?:y|yes|yep|yeah|yup|ok|okay|sure|no|nope|agreed|lgtm|both|sounds good|looks good|do it|do that|option"
    r"|let[’']?s (?:do|go)|go (?:with|for)|i think \w\b)\b|[a-e\d](?:[.),]|$)"
    r"|(?:好|是|要|对|行|可以|嗯+|同意|没问题)[啊呀吧]?(?!\w)|好[的嘞滴]|[是对]的|可以的|就这|按这)",
    re.IGNORECASE,
)
_PICKS = re.compile(
    r"(?:(?i:yes|no|ok|okay|i think|let[’']?s|go with|do|option|please"
    r"|好的?|不|那|还是|就|用|按|选择?|方案|选项|第)[ ,，]*){0,5}"
    r"([A-E1-9一二三四五]|[a-e](?![ .]\w))(?: ?[个种]|(?=方案))?(?=[.),，。]|$| is| it is| ?(?:吧|方案|来))"
    r"(?!\.\d|[,，] ?(?:[A-Eb-e1-9](?![A-Za-z])|[二三四五]))"
)
_NUMERALS = "一二三四五"
_POINTS_BACK = re.compile(r"\b(?:it|this|that|these|those|them|again|all)\b|这|那|它|刚才|上面", re.IGNORECASE)


def forbids(rule: str) -> bool:
    return re.search(r"(?i)\b(?:never|not|don[’']?t|no|avoid)\b|[不别勿禁]", rule) is not None


def is_rule(sentence: str) -> bool:
    """Whether it says how to work, and so outlasts the request that it came with."""
    return not is_question(sentence) and _RULE.search(sentence) is not None and not _LOGGED.search(sentence)


def rules_heading(line: str) -> str:
    """The words of a line such as "Do not:" or "Rules:", which gives the items after it their meaning."""
    return found[1] if line.endswith((":", "：", "*")) and (found := _HEADS_RULES.match(line)) else ""


def statements(text: str) -> Iterator[str]:
    """Its sentences, each of which can be read alone: an item under "Do not:" starts with those words."""
    heading = ""
    for line in text.split("\n"):
        if not (said := list(prose.sentences(line))):
            continue
        if heading and prose.is_item(line):
            yield f"{heading}: {' '.join(said)}"
        else:
            heading = rules_heading(said[-1])
            yield from said[:-1] if heading else said


def _rules_of(sentence: str) -> list[str]:
    """Chinese runs a whole message together with commas. Of that, a rule is its clause and those beside it."""
    if "，" not in sentence or (estimate(sentence) <= _RUN_ON_TOKENS and not is_question(sentence)):
        return [sentence] * is_rule(sentence)
    parts = sentence.split("，")
    near = (parts[max(0, at - 1) : at + 2] for at, part in enumerate(parts) if is_rule(part))
    return ["，".join(part for part in each if not is_question(part)) for each in near]


def rules_in(text: str) -> Iterator[str]:
    return (rule for sentence in statements(text) for rule in _rules_of(sentence))


def clauses(rule: str) -> list[str]:
    """The rules that one sentence runs together, each of which can be kept or taken back alone."""
    parts = [part for part in rule.split("，") if is_rule(part) and prose.terms(part)]
    return parts if sum(len(prose.terms(part)) for part in parts) > 1 else [rule]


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
    return _REVERSAL.search(text) is not None or _ALTERS.search(text) is not None


def only_alters(text: str) -> bool:
    """Whether it may be no more than the next change to make."""
    return _REVERSAL.search(text) is None


def lifts(text: str) -> bool:
    """Whether it speaks of an earlier rule as such, and so may lift one without naming it."""
    return _EARLIER_RULE.search(text) is not None


def says_go_on(text: str) -> bool:
    return estimate(text) <= _BARE_TOKENS and _GO_ON.match(text) is not None


def is_assent(text: str) -> bool:
    """Whether it opens as the answer to an offer or a choice."""
    return _ASSENT.match(text) is not None or (not text.isascii() and bool(option_picked(text)))


def option_picked(text: str) -> str:
    """The letter or number of the one option that a reply chooses."""
    found = _PICKS.match(text)
    # Numbered points of the user's own pick nothing.
    if not found or re.search(r"\n[^\w\n]*[A-E1-9][.)]|^\d[.)](?: \S+){4}", text):
        return ""
    return str(_NUMERALS.index(found[1]) + 1) if found[1] in _NUMERALS else found[1].upper()


def option(offer: str, label: str) -> str:
    """The line that offers this option. Of several lists, only one that closes the offer can be meant."""
    label = f"[{label}{_NUMERALS[int(label) - 1 :][:1] if label.isdigit() else label.lower()}]"
    named = rf"(?:(?:option|approach) |方案 ?|选项 ?)?{label}\**[.):、：）（](?!\d)"
    found = list(re.finditer(rf"(?im)^[#*| \t-]*({named}[^|\n]*)", offer))
    found = found or list(re.finditer(rf"(?<!\w)(\({label}\) [^(\n]*)", offer))
    return found[-1][1] if found and (len(found) == 1 or len(offer) - found[-1].end() < 400) else ""


def leans_back(text: str) -> bool:
    """Whether it means little without what was said before it."""
    size = estimate(text)
    if size > 10 * _BARE_TOKENS:
        return False
    points = size <= 2 * _BARE_TOKENS and _POINTS_BACK.search(text) is not None
    return points or size <= 2 or is_assent(text) or reverses(text) or _GO_ON.match(text) is not None
