"""The brief: what a host's own summary left out, worded for the model and added after it."""

from collections.abc import Sequence

from ..model.anchors import Anchor
from ..model.quoting import inline
from ..model.tokens import estimate
from ..reading.log import Log
from .loss import LossReport, compare, lost_by

TOKENS = 1000


def _worded(log: Log, report: LossReport, tokens: int) -> str:
    lines: list[str] = []
    for loss in report.losses:
        line = f"- #{log.session.name(loss.row)} {loss.kind}: {inline(loss.text, 400)}"
        if (tokens := tokens - estimate(line)) > 0:
            lines.append(line)
    return "\n".join(["From the session log, left out of the summary. This is not a new request.", *lines]) * bool(
        lines
    )


def brief(log: Log, anchor: Anchor, tokens: int = TOKENS) -> str:
    """For an anchor that is in the log. Empty if it left nothing out."""
    return _worded(log, lost_by(log, anchor, 60), tokens)


def brief_for(log: Log, span: Sequence[int], kept: Sequence[int], summary: str, tokens: int = TOKENS) -> str:
    """For a summary that is about to replace `span`. Empty if it leaves nothing out."""
    return _worded(log, compare(log, span, kept, summary, 60), tokens)
