"""What the model is told about its window."""

from collections.abc import Sequence

from ..meter.budget import Budget, charged_from, crossed
from ..model.config import Config
from ..model.record import Notice
from ..model.session import Session

_REMINDER = (
    "This context window resets in about {n_remaining} tokens. Save now what you will still need, with {notes_tool}: "
    "decisions, findings and the next step. Then carry on with the task."
)


def claim(config: Config, session: Session, trigger: int) -> list[int]:
    """The thresholds that are crossed and not yet sent."""
    window = session.windows[-1]
    if window.base is None:
        return []
    reached = crossed(config.thresholds, session.used, charged_from(config, window.base), trigger)
    return [percent for percent in reached if percent not in window.sent]


def reminder_due(session: Session, budget: Budget, total: int) -> bool:
    window = session.windows[-1]
    return bool(budget.lead) and window.base is not None and not window.reminded and total >= budget.remind_from


def _reminder(config: Config, left: int, tool: str) -> str:
    template = config.reset_reminder_template or _REMINDER
    return template.replace("{n_remaining}", str(left)).replace("{notes_tool}", tool)


def due(
    config: Config, session: Session, budget: Budget, total: int, notes_tool: str, told: Sequence[Notice] = ()
) -> tuple[str, Notice] | None:
    """One message for all that is due at this step. `told` was sent, although the log does not show it yet."""
    if not config.notice_enabled:
        return None
    windows, left = session.windows, max(0, budget.trigger - total)
    notice = Notice(
        budget.trigger,
        [
            percent
            for percent in claim(config, session, budget.trigger)
            if all(percent not in each.sent for each in told)
        ],
        not windows[-1].announced and not any(each.opening for each in told),
        reminder_due(session, budget, total) and not any(each.reminder for each in told),
        len(windows),
    )
    lines: list[str] = []
    if notice.opening or notice.sent:
        previous = f", previous {windows[-2].id}" if len(windows) > 1 else ""
        used = f"You have used {max(notice.sent)}% of its budget. " if notice.sent else ""
        lines.append(
            f"This is context window {len(windows)}. Ids: first {windows[0].id}{previous}, current {windows[-1].id}."
        )
        lines.append(f"{used}About {left} tokens are left before it resets.")
    if notice.reminder:
        lines.append(_reminder(config, left, notes_tool))
    return ("\n".join(["<context-status>", *lines, "</context-status>"]), notice) if lines else None
