"""What the messages between two requests really cost: the growth that the provider reported, divided among them."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

from ..model.anchors import Change
from ..model.session import Session
from ..model.table import ORDER_KINDS, Kind

_DENSEST, _WRAPPING = 4.5, 600
"""Text takes at most so many times our estimate, plus the host's wrapping. More is something that is not logged."""
_MOST_REPLY_ROWS = 64
_row_of = attrgetter("row")


class Growth(NamedTuple):
    """What one request added to the one before it."""

    sizes: dict[int, int]
    """Message -> its tokens. Empty if something else changed too, so that the growth does not tell."""
    reasoning: dict[int, int]
    """Message -> the tokens, besides its size, of reasoning that the log has no text for."""


def divide(total: int, weights: Sequence[int]) -> list[int]:
    """Whole shares, in proportion, that add up to the total."""
    weights = weights if any(weights) else [1] * len(weights)
    whole = sum(weights)
    edges = [0, *(total * upto // whole for upto in accumulate(weights))]
    return [high - low for low, high in pairwise(edges)]


def most_tokens(estimate: int) -> int:
    return int(_DENSEST * estimate) + _WRAPPING


def changes_in(session: Session, start: int, stop: int) -> list[Change]:
    changes = session.changes
    return changes[bisect_left(changes, start, key=_row_of) : bisect_left(changes, stop, key=_row_of)]


def reply_start(session: Session, step: int) -> int:
    """The first row that a step's request did not hold. A reply can have several rows, and its usage be on any."""
    rows, kinds, appended = session.steps.rows, session.table.kind, session.appended
    start, floor = rows[step], rows[step - 1] if step else -1
    at = bisect_left(appended, start)
    for item in reversed(appended[max(0, at - _MOST_REPLY_ROWS) : at]):
        if item > floor and kinds[item] == Kind.ASSISTANT:
            start = item
        elif item <= floor or kinds[start] == Kind.ASSISTANT or kinds[item] != Kind.RESULT:
            break
    return start


def growth_at(session: Session, step: int) -> Growth:
    if step < 1:
        return Growth({}, {})
    steps, kinds, tokens, appended = session.steps, session.table.kind, session.table.tokens, session.appended
    start, stop = reply_start(session, step - 1), reply_start(session, step)
    changes = changes_in(session, start, stop)
    added = appended[bisect_left(appended, start) : bisect_left(appended, stop)].tolist()
    added += (item for change in changes if change.at is not None and not change.removed for item in change.items)
    reply = [item for item in added if kinds[item] == Kind.ASSISTANT]
    others = [item for item in added if kinds[item] != Kind.ASSISTANT]
    written, given = sum(tokens[item] for item in reply), sum(tokens[item] for item in others)
    output, grown = steps.column("output")[step - 1], steps.prompts[step] - steps.prompts[step - 1]
    unwritten = output - written * 3 // 2 if reply and output > 2 * written else 0

    before, after = session.limits_at(steps.rows[step - 1]), session.limits_at(steps.rows[step])
    tools_changed = before.tools != after.tools and not after.inferred
    if (
        any(change.at is None or change.removed for change in changes)
        or tools_changed
        or (before.model, before.system) != (after.model, after.system)
        or not 0 < grown <= most_tokens(written + given) + unwritten
        # Hosts drop the reasoning of a turn when the next one begins.
        or (grown < (written + given) // 2 and any(kinds[item] in ORDER_KINDS for item in others))
    ):
        return Growth({}, {reply[0]: unwritten} if unwritten else {})

    # Some hosts log the output of only the start of a reply, and some do not send reasoning back.
    if not (reply and written * 0.7 <= output <= grown - given // 2):
        return Growth(dict(zip(added, divide(grown, [tokens[item] for item in added]), strict=True)), {})
    spoken = (output if others else grown) - unwritten
    sizes = dict(zip(reply, divide(spoken, [tokens[item] for item in reply]), strict=True))
    sizes.update(zip(others, divide(grown - output, [tokens[item] for item in others]), strict=True))
    return Growth(sizes, {reply[0]: unwritten} if unwritten else {})
