"""The loss report, with the checkpoint beside it."""

from typing import ClassVar

from textual.binding import Binding, BindingType

from ...engine.model.session import Session
from ...engine.recall.loss import LITERAL, Loss, LossReport
from ...widgets.entries import loss_line
from ...widgets.ink import Ink, set_titles
from ...widgets.rows import Rows
from .browser import Browser


def show_losses(rows: Rows, session: Session, report: LossReport) -> None:
    def draw(index: int, width: int) -> Ink:
        loss = report.losses[index]
        return loss_line(loss.kind, session.name(loss.row), session.role(loss.row), loss.text, width)

    rows.empty = "Every instruction and fact is still in sight."
    rows.show(len(report.losses), draw)


class Lost(Browser[tuple[str, Loss]]):
    """Gives what to do with a loss: "source", "restore" or "pin"."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "pick('restore')"),
        Binding("p", "pick('pin')"),
        Binding("q,l", "cancel"),
    ]

    def __init__(self, session: Session, label: str, report: LossReport) -> None:
        unreadable = "The summary cannot be read, so these may or may not be in it." if report.at_risk else LITERAL
        keys = [("enter", "source"), ("b", "bring back"), ("p", "pin")]
        super().__init__(f"What {label} took out of sight", unreadable, keys)
        self._session, self._report = session, report

    def on_mount(self) -> None:
        report = self._report
        show_losses(self.rows, self._session, report)
        set_titles(self.rows, f"{report.verdict.capitalize()} · {len(report.losses)}{'+' * report.more}")
        set_titles(self.reader, "The checkpoint")

    def text(self) -> str:
        return self._report.checkpoint or "There is none."

    def on_rows_chosen(self) -> None:
        self.action_pick("source")

    def action_pick(self, action: str) -> None:
        if self._report.losses:
            self.dismiss((action, self._report.losses[self.rows.cursor]))
