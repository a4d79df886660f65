"""What the agent read or ran again after an anchor had taken the first result away."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from ..meter.sizes import Sizes
from ..model.action import Action
from ..model.anchors import Anchor
from ..model.text import one_line
from ..reading.log import Log
from .orders import spoken
from .shell import printed
from .work import Work

_MESSAGES = 100
"""How far past the anchor a repeat is put down to it."""
_EARLIER_RESULTS = 6
_NUMBERING = "0123456789 \t→:|"


class Redone(Struct, frozen=True):
    """One file, search or command whose result the agent fetched again."""

    kind: str
    text: str
    row: int
    """The first call that repeated it."""
    tokens: int
    """Of the new results, the part that the old ones had held."""


def _lines(log: Log, result: int) -> set[str]:
    lines = (line.lstrip(_NUMBERING) for line in printed(spoken(log, log.session.original(result))).split("\n"))
    return {line for line in lines if len(line) > 3}


def _pairs(before: Work, after: Work) -> Iterator[tuple[str, str, list[Action], list[Action]]]:
    """Each thing that was done on both sides, with its actions before and after. A check after an edit is new work."""
    for kind, old, new in (("read", before.read, after.read), ("search", before.searched, after.searched)):
        for text in new.keys() & old.keys():
            edited = after.changed[text].actions[-1].row if text in after.changed else after.at + 1
            yield kind, text, old[text].actions, [action for action in new[text].actions if action.row < edited]
    next_edit = min((touch.actions[-1].row for touch in after.changed.values()), default=after.at + 1)
    for run in after.calls.values():
        if (old := before.runs.get(run.text)) and before.last_edit < old.action.row and run.action.row < next_edit:
            yield "run", run.text, [old.action], [run.action]


def redone_after(before: Work, anchor: Anchor, gone: Collection[int]) -> list[Redone]:
    """The dearest first. A result counts if at least half of its lines were in results that the anchor hid."""
    log, session = before.log, before.log.session
    stop = next((later.start for later in session.numbered() if later.start > anchor.settled), session.last_row + 1)
    following = session.messages_in(range(anchor.settled + 1, stop))[:_MESSAGES]
    if not following:
        return []
    found: list[Redone] = []
    counted, sizes = set[int](), Sizes(log)
    for kind, text, old, new in sorted(
        _pairs(before, Work(log, following[-1], anchor.settled)), key=lambda pair: pair[:2]
    ):
        hidden = [
            action.result for action in old if action.result is not None and session.newest_copy(action.result) in gone
        ]
        known = {line for result in hidden[:_EARLIER_RESULTS] for line in _lines(log, result)}
        rows, tokens = list[int](), 0
        for action in reversed(new) if known else ():
            if action.result is not None and action.result not in counted and (lines := _lines(log, action.result)):
                if (share := len(lines & known) / len(lines)) >= 0.5:
                    counted.add(action.result)
                    rows.append(action.row)
                    tokens += round(sizes.of(action.result) * share)
                known -= lines
        if rows:
            found.append(Redone(kind, one_line(text), rows[0], tokens))
    return sorted(found, key=lambda each: -each.tokens)
