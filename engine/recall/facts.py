"""Picking addresses, ids and paths out of what the user and the agent said."""

import re
from collections.abc import Iterator

_MOST_CHARS = 6000
_FACT = re.compile(
    r"(?P<url>https?://[^\s\"'`<>)\]*，。；）]{4,300})"
    r"|(?<![\w./\\~-])(?:"
    r"(?P<path>(?:[A-Za-z]:\\|~?/|\.\.?/)?(?:[\w.@-]{1,80}[/\\]){1,20}[\w@-]{1,80}(?:\.[A-Za-z]\w{0,7}){1,2}"
    r"|[\w-]{2,80}\.(?:py|[cm]?[jt]sx?|rs|go|java|rb|exs?|cpp|md|toml|ya?ml|json|sql|sh|csv|txt|html|css))"
    r"|(?P<id>[A-Z]{2,12}(?:-[A-Za-z0-9]{1,20}){0,3}-[0-9a-f]*\d[0-9a-f]+"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40})"
    r")(?![\w-])",
    re.ASCII,
)
_PLACEHOLDER = re.compile(
    r"(?i)abc[d1]|def456|12345|a1b2|0{6}|x{3}|deadbeef|example\.(?:com|org)|path/to|\b(?:foo|bar|baz|your|file\d?)\b|[{$]|\.\.\."
    r"|^(?:UTF|SHA|ISO|AES|RFC)-|^(?:node|next|vue)\.js$"
)


def is_ticket(fact: str) -> bool:
    return re.fullmatch(r"[A-Z]{2,12}-[\w-]+", fact) is not None


def facts_in(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each, without those that are made up for an example."""
    for found in _FACT.finditer(text[:_MOST_CHARS]):
        if not _PLACEHOLDER.search(found[0]):
            yield found.lastgroup or "", found[0].rstrip(".,;:")
