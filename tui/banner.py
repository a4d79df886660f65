"""The lines above the meter: all that the operator should know before reading on."""

from collections.abc import Iterator, Sequence

from ..engine.catalog.summary import SessionSummary
from ..engine.model.text import one_line, plural
from ..widgets.styled import Spans, activity_badge
from .feed.update import Update


def _others(needy: Sequence[SessionSummary]) -> Spans:
    first = needy[0]
    who = "Another session needs you" if len(needy) == 1 else f"{len(needy)} other sessions need you"
    about = f"“{one_line(first.title or first.header.id, 24)}” {first.standing}"
    return [(f" {who}", "warn bold"), (" (s)", "accent bold"), (f": {about}", "muted")]


def banner_lines(
    update: Update, waiting: Sequence[tuple[str, bool]], needy: Sequence[SessionSummary]
) -> Iterator[Spans]:
    """`waiting` is what to say of each request on its way, and whether it can be cancelled."""
    standing = update.standing
    # A failure says why even an old session ended, but one that has long been still waits for nobody.
    if standing.phase == "failed" or (standing.need and (update.live or standing.attention(standing.since))):
        said = str(standing)
        yield [(f" {said[0].upper()}{said[1:]}", activity_badge(standing.phase)[1])]
    if needy:
        yield _others(needy)
    if (at := update.snapshot.at) is not None:
        yield [(f" As it was at #{at}; rows show what became of them.", "warn bold"), (" [ ] step · esc now", "muted")]
    for text, queued in waiting:
        yield [(f" {text}", "accent bold"), (" u cancels" * queued, "muted")]
    if problems := update.problems:
        more = f"{plural(len(problems), 'problem')}, ! lists them: " if len(problems) > 1 else "! "
        yield [(f" {more}", "bad bold"), (problems[0], "bad")]
