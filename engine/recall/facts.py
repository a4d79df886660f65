"""Picking instructions and literal facts out of text."""

import re
from collections.abc import Iterator

from ..model.message import Message
from ..model.tokens import estimate

_MOST_CHARS = 200_000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^a-z])|(?<=[。！？])|[\n\u2028\u2029]")
_DIRECTIVE = re.compile(
    r"\b(?:never|always|must|do not|don[’']t|keep|only|avoid|make sure|ensure|should|remember|without|unchanged)\b"
    r"|不要|不能|不得|必须|务必|禁止|切勿|保持|只能|别|记住",
    re.IGNORECASE,
)
_ERROR = re.compile(r"(?:Error|Exception)(?::|\) )|\berror(?:\[\w+\])?:|\bFAILED\b|\bfatal:|\bpanic(?:ked)?\b")
_CODE_LINE = re.compile(
    r"\s*\d+[→\t]|\s*(?:\d+\W\s*)?(?:raise|except|class|def|throw|catch|import|from|return|assert|#|//|\})"
)
_TOKEN = re.compile(
    r"(?P<url>https?://[^\s\"'`<>)\]]{4,300})"
    r"|(?<![\w./\\~-])(?:"
    r"(?P<path>(?:[A-Za-z]:\\|~?/|\.\.?/)?(?:[\w.@-]{1,80}[/\\]){1,20}[\w@-]{1,80}(?:\.[A-Za-z]\w{0,7}){1,2}"
    r"|(?:[A-Za-z]:\\|~?/)(?:[\w.@-]{1,80}[/\\]){1,20}[\w-]{1,80}"
    r"|[\w-]{1,80}\.(?:py|[cm]?[jt]sx?|rs|go|java|rb|exs?|cpp|md|toml|ya?ml|json|sql|sh|csv|txt|html|css|lock))"
    r"|(?P<id>[A-Z]{2,12}(?:-[A-Za-z0-9]{1,20}){0,3}-[0-9a-f]*\d[0-9a-f]*"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40})"
    r"|(?P<figure>[$€£¥]\d[\d,.]{0,20}\d|\d[\d,.]{0,20} ?(?:%|ms|[KMGT]i?B)|v?\d{1,6}(?:\.\d{1,12}){1,3}|\d{4,15})"
    r"|(?P<name>[A-Za-z][A-Za-z0-9]{0,40}(?:_[A-Za-z0-9]{1,40}){1,8}|[A-Za-z][a-z]{1,20}(?:[A-Z][a-z0-9]{1,20}){1,6})"
    r")(?!\w)",
    re.ASCII,
)


def normal(text: str) -> str:
    """Both sides of every comparison pass through this."""
    return " ".join(text.split())


def is_directive(sentence: str) -> bool:
    return _DIRECTIVE.search(sentence) is not None


def sentences(text: str) -> Iterator[str]:
    """Leaves out the likes of "continue" and "thanks"."""
    for sentence in map(normal, _SENTENCE_END.split(text[:_MOST_CHARS])):
        if estimate(sentence) > 3 or is_directive(sentence):
            yield sentence


def literals(text: str) -> Iterator[tuple[str, str]]:
    """(kind, text) of each fact."""
    text = text[:_MOST_CHARS]
    if "rror" in text or "xception" in text or "FAILED" in text or "fatal" in text or "panic" in text:
        for line in text.split("\n"):
            if len(line) < 300 and _ERROR.search(line) and not _CODE_LINE.match(line):
                yield "error", normal(line)
    for found in _TOKEN.finditer(text):
        yield found.lastgroup or "", found[0].rstrip(".,;:")


def facts_of(message: Message) -> Iterator[tuple[str, str]]:
    for block in message.blocks:
        command = block.arguments.get("command") or block.arguments.get("cmd")
        if isinstance(command, str) and len(command) < 300:
            yield "command", normal(command)
        if block.type == "call":  # the names of a tool's arguments are no facts
            yield from literals(re.sub(r"(?m)^[\w.\[\]]+: ", "", block.text[:_MOST_CHARS]))
        elif block.type in ("text", "reasoning"):
            yield from literals(block.text)
