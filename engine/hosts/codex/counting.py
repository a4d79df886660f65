"""Codex's token counts as steps and meter readings: one step for each reply, however often it is counted."""

from msgspec import Struct

from ...model.fold import Fold
from ...model.steps import Usage
from .facts import Answered, Counted


class Counter(Struct):
    """What is needed to tell a new count from a repeated one."""

    reply: int | None = None
    """The last row of a reply that has no step yet."""
    figures: tuple[int, int] = (0, 0)
    """The input and the total of the last count."""
    lifetime: int = 0
    unclaimed: Usage | None = None
    """Of a request that left no reply, as a summary made by the server does."""
    estimate_due: bool = False
    """Codex follows a change of the history with an estimate of its own."""
    window: int | None = None
    held: list[tuple[int, Answered]] = []
    """Steps that the fold has yet to be given, because it takes many at once much faster."""

    def flush(self, fold: Fold) -> None:
        if self.held:
            rows = [row for row, _ in self.held]
            fold.meter(rows, [fact.total for _, fact in self.held], rows, [fact.usage for _, fact in self.held])
            self.held = []

    def sized(self, fold: Fold, row: int, window: int | None) -> None:
        if window and window != self.window:
            self.window = window
            fold.limits(row, window=window)

    def answered(self, fold: Fold, row: int, fact: Answered) -> None:
        if self.reply is None:
            self.unclaimed = fact.usage
        elif fact.usage.prompt:
            self._step(fold, row, fact)

    def counted(self, fold: Fold, row: int, fact: Counted) -> None:
        self.sized(fold, row, fact.window)
        prompt, total = figures = fact.last.usage.prompt, fact.last.total
        nothing_new = self.reply is None or not prompt or 0 < fact.lifetime == self.lifetime
        self.lifetime = fact.lifetime
        if figures == self.figures and nothing_new:
            return
        if prompt:
            self._step(fold, row, fact.last)
            return
        self.flush(fold)
        session = fold.session
        if fact.lifetime == fact.window and not self.estimate_due:  # how Codex notes an overflow
            fold.reading(row, max(fact.lifetime, session.used or 0))
        else:  # its estimate leaves out the tools
            fold.reading(row, total + session.limits_at(row).tools)
        self.figures, self.estimate_due = figures, False

    def _step(self, fold: Fold, row: int, fact: Answered) -> None:
        """The step stands at its reply: results that are logged before the count were not in the request."""
        session = fold.session
        if self.held:
            last_reading = self.held[-1][0]
        else:
            last_reading = session.readings.rows[-1] if session.readings.rows else -1
            # A log that starts late, or names no model, lacks some of what was sent; that is not to be taken for tools.
            if not session.table.seq[0] and len(session.windows) == 1 and session.limits_at(row).model:
                fold.infer_overhead(row, fact.usage.prompt)
        self.held.append((self.reply if self.reply and self.reply > last_reading else row, fact))
        self.figures = fact.usage.prompt, fact.total
        self.reply, self.unclaimed, self.estimate_due = None, None, False

    def compacted(self, fold: Fold, row: int) -> None:
        if self.unclaimed:
            fold.summary_step(row, self.unclaimed)
        self.reply, self.unclaimed, self.estimate_due = None, None, True
