"""Building the reader's text with its styles: Markdown, code and diffs. Styles never enter the text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .page import Mark

_MOST_STYLED = 200_000
"""Characters of one piece of text. The rest is shown plain."""
_MOST_DIFFED_LINES = 1500
_FENCE = re.compile(r" {0,8}(`{3,}|~{3,}) ?([\w+#-]*)")
_HEADING = re.compile(r"#{1,6} +")
_BULLET = re.compile(r" *(?:[-*+]|\d{1,3}[.)]) ")
_INLINE = re.compile(r"`([^`]{1,400})`|(?<![\w*/])\*\*(?![\s*/])([^*]{1,400})\*\*(?![\w/])")


class Code(NamedTuple):
    """A part of the text that is to be highlighted."""

    start: int
    end: int
    language: str
    """Its name, or the name of a file in it."""


def _diff_style(line: str) -> str:
    return {"+": "good", "-": "bad", "@": "accent"}.get(line[:1], "muted")


class Document:
    """Text that grows at its end."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self.size = 0
        self.marks: list[Mark] = []
        self.code: list[Code] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def add(self, text: str, style: str = "") -> None:
        if text:
            if style:
                self.marks.append((self.size, self.size + len(text), style))
            self._parts.append(text)
            self.size += len(text)

    def paragraph(self) -> None:
        """Leave one empty line before what comes next."""
        end = "".join(part[-2:] for part in self._parts[-2:])[-2:]
        self.add("\n" * (2 - len(end) + len(end.rstrip("\n"))) if end else "")

    def add_code(self, text: str, language: str) -> None:
        if language:
            self.code.append(Code(self.size, self.size + len(text), language))
        self.add(text)

    def add_patch(self, text: str) -> None:
        """A diff that is already written out."""
        for line in text[:_MOST_STYLED].splitlines(keepends=True):
            self.add(line, _diff_style(line))
        self.add(text[_MOST_STYLED:])

    def add_change(self, before: str, after: str) -> None:
        self.add_patch("".join(f"{line}\n" for line in _diff(before.splitlines(), after.splitlines())))

    def add_markdown(self, text: str, style: str = "") -> None:
        lines = iter(text[:_MOST_STYLED].splitlines(keepends=True))
        for line in lines:
            if fence := _FENCE.match(line):
                self.add(line, "faint")
                self._add_fenced(lines, fence[1], fence[2])
            elif heading := _HEADING.match(line):
                self._add_inline(line[heading.end() :], f"{style} {'' if style else 'accent'} bold")
            else:
                bullet = _BULLET.match(line)
                self.add(bullet[0] if bullet else "", style or "accent")
                self._add_inline(line[bullet.end() if bullet else 0 :], "muted" if line[0] == ">" else style)
        self.add(text[_MOST_STYLED:], style)

    def _add_fenced(self, lines: Iterator[str], fence: str, language: str) -> None:
        body, closing = list[str](), ""
        for line in lines:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                closing = line
                break
            body.append(line)
        self.add_code("".join(body), language)
        self.add(closing, "faint")

    def _add_inline(self, line: str, style: str) -> None:
        at = 0
        for found in _INLINE.finditer(line):
            self.add(line[at : found.start()], style)
            if found[1]:
                self.add(found[1], f"{style} results")
            else:
                self._add_inline(found[2], f"{style} bold")
            at = found.end()
        self.add(line[at:], style)


def _diff(before: list[str], after: list[str]) -> Iterator[str]:
    from difflib import SequenceMatcher

    if len(before) + len(after) > _MOST_DIFFED_LINES:  # matching lines up takes quadratic time
        steps = [("replace", 0, len(before), 0, len(after))]
    else:
        steps = SequenceMatcher(None, before, after).get_opcodes()
    for step, start, end, new_start, new_end in steps:
        if step == "equal":
            yield from (f"  {line}" for line in before[start:end])
        else:
            yield from (f"- {line}" for line in before[start:end])
            yield from (f"+ {line}" for line in after[new_start:new_end])
