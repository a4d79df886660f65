"""What a reset took out of the model's sight. It matches literally: a paraphrase counts as a loss."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from math import log2
from typing import Literal

from msgspec import Struct

from ..model.anchors import Anchor
from ..model.errors import Refused
from ..model.session import Session
from ..model.table import Kind
from ..reading.log import Log
from .facts import facts_of, is_directive, normal, sentences

LITERAL = "Matched literally: something that was kept in other words is listed too."
_KIND_WEIGHTS = {"error": 6.0, "id": 5.0, "path": 4.5, "url": 4.5, "command": 3.5, "figure": 1.5, "name": 1.2}
_ROLE_WEIGHTS = {Kind.USER: 6.0, Kind.ASSISTANT: 2.0, Kind.SUMMARY: 2.0, Kind.RESULT: 1.0}
_OTHER_ROLES = 0.3
_EARLIER_REQUESTS = 200
_SENTENCES_A_MESSAGE = 6


Group = Literal["orders", "work", "facts"]
GROUPS: dict[Group, str] = {"orders": "Orders that still bind", "work": "Work in progress", "facts": "Facts"}
"""In the order of a report, each with its heading."""


class Loss(Struct):
    """One thing that the model can no longer see, and the row that shows it."""

    kind: str
    text: str
    row: int
    group: Group = "facts"
    mentions: int = 1
    weight: float = 0


class Redone(Struct, frozen=True):
    """Something that the agent read or ran again after an anchor had taken the first result away."""

    kind: str
    text: str
    row: int
    """The call that repeated it."""
    tokens: int


class LossReport(Struct, frozen=True):
    losses: list[Loss]
    more: bool
    at_risk: bool
    """The summary cannot be read, so these may or may not be in it."""
    checkpoint: str
    redone: list[Redone] = []
    """Only for an anchor that is in the log."""

    @property
    def verdict(self) -> str:
        return "at risk" if self.at_risk else "lost"


def _instructions(log: Log, span: Sequence[int]) -> Iterator[Loss]:
    """Those typed in the span, and earlier ones that a checkpoint or a quotation in it was carrying."""
    session, inside, last = log.session, set(span), max(span)
    carriers = [row for row in span if session.table.kind[row] in (Kind.SUMMARY, Kind.NOTICE)]
    carried = normal(" ".join(log.message(row).text for row in carriers))
    earlier = [row for row in session.orders if row < last and row not in inside] if carried else []
    typed = [row for row in span if session.table.kind[row] == Kind.USER]
    for row in dict.fromkeys([*earlier[:1], *earlier[-_EARLIER_REQUESTS:], *typed]):
        text = "\n".join(block.text for block in log.message(row).blocks if block.type == "text")
        for place, sentence in enumerate(sentences(text)):
            if row in inside or sentence in carried:
                directive = is_directive(sentence)
                # Past its first sentences, a long message is mostly pasted material.
                early = place < _SENTENCES_A_MESSAGE * (5 if directive else 1)
                yield Loss("instruction", sentence, row, "orders", weight=(2000 if directive else 1000) if early else 2)


def _facts(log: Log, span: Sequence[int]) -> list[Loss]:
    found: dict[str, Loss] = {}
    for row in map(log.session.original, span):
        role = _ROLE_WEIGHTS.get(log.session.table.kind[row], _OTHER_ROLES)
        for kind, text in dict.fromkeys(facts_of(log.message(row))):
            if kind == "path":  # a summary names files from the project's root
                text = text.removeprefix(log.header.cwd + "/").removeprefix(log.header.cwd + "\\")
            weight = _KIND_WEIGHTS[kind] * (max(role, 2) if kind == "error" else role)
            if (known := found.get(text)) is None:
                found[text] = Loss(kind, text, row, weight=weight)
                continue
            known.mentions += 1
            if weight > known.weight:
                known.row, known.weight = row, weight
    for noise in ("/dev/null", log.header.cwd, *(window.id for window in log.session.windows)):
        found.pop(noise, None)
    # The tenth fact of one kind, of one shape, or from one listing, says less than the first.
    shapes: Counter[str] = Counter()
    sources: Counter[int] = Counter()
    for loss in sorted(found.values(), key=lambda loss: -loss.weight * loss.mentions):
        shape = re.sub(r"\d+", "0", loss.text)
        shapes[shape] += 1
        sources[loss.row] += 1
        loss.weight *= (1 + log2(min(loss.mentions, 8)) / 2) / shapes[shape] / sources[loss.row] ** 0.3
    kinds: Counter[str] = Counter()
    for loss in sorted(found.values(), key=lambda loss: -loss.weight):
        kinds[loss.kind] += 1
        loss.weight /= kinds[loss.kind] ** 0.5
    return list(found.values())


def _stands_in(text: str, remaining: str) -> bool:
    """ORDER-74 is not kept by ORDER-7431."""
    at = remaining.find(text)
    while at >= 0:
        around = (remaining[at - 1 : at] + text[0], text[-1] + remaining[at + len(text) : at + len(text) + 1])
        if not any(len(pair) == 2 and pair.isascii() and pair.isalnum() for pair in around):
            return True
        at = remaining.find(text, at + 1)
    return False


def compare(
    log: Log, span: Sequence[int], kept: Sequence[int], checkpoint: str, limit: int, at_risk: bool = False
) -> LossReport:
    remaining = normal(" ".join([checkpoint, *(log.message(row).text for row in kept)]))
    candidates: dict[str, Loss] = {}
    for loss in (*_instructions(log, span), *_facts(log, span)) if span else ():
        candidates.setdefault(loss.text, loss)
    ranked = sorted(candidates.values(), key=lambda loss: -loss.weight)
    gone = (loss for loss in ranked if not _stands_in(loss.text.rstrip(".!。！") or loss.text, remaining))
    losses = list(islice(gone, limit + 1))
    shown = sorted(losses[:limit], key=lambda loss: list(GROUPS).index(loss.group))
    return LossReport(shown, len(losses) > limit, at_risk, checkpoint)


def _put_back(session: Session, anchor: Anchor) -> list[int]:
    """What the host and our pins add again before the next request, and so was never out of sight."""
    step = session.steps.count(anchor.settled)
    stop = session.steps.rows[step] if step < len(session.steps.rows) else len(session.fate)
    following = session.messages_in(range(anchor.settled + 1, stop))
    return [
        row
        for row in following
        if session.table.kind[row] in (Kind.SYSTEM, Kind.CONTEXT) or row in session.memory.messages
    ]


def lost_by(log: Log, anchor: Anchor, limit: int) -> LossReport:
    if anchor.status in ("failed", "open"):
        raise Refused(f"that attempt {'failed' if anchor.status == 'failed' else 'never finished'}, so it hid nothing")
    kept = [row for row in log.session.surface_at(anchor.settled) if row not in anchor.checkpoints]
    kept += _put_back(log.session, anchor)
    checkpoint = "\n\n".join(log.message(row).text for row in anchor.checkpoints)
    return compare(log, anchor.shadowed, kept, checkpoint, limit, anchor.opaque)


def dropped_orders(log: Log, anchor: Anchor) -> list[Loss]:
    """The orders that still bind and that this anchor took out of sight. Cheap enough to ask of every new anchor."""
    if anchor.status != "ok" or anchor.opaque:
        return []
    return [loss for loss in lost_by(log, anchor, 20).losses if loss.group == "orders" and is_directive(loss.text)]
