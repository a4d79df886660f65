"""What the user typed during a turn, in versions of Claude Code that log it only as it joins and leaves the queue."""

from msgspec import Struct

from .rows import Queued


class _Entry(Struct):
    row: int
    digest: int | None
    directs: bool
    attached: bool = False
    """It has a row of its own as an attachment."""


class TypingQueue(Struct):
    """`remove` hands a message to the running turn, `dequeue` starts a turn with it, and `popAll` takes it back."""

    waiting: list[_Entry] = []
    handed_over: list[_Entry] = []
    delivered: list[int | None] = []
    """The digests of those that were last put in the context from their rows in the queue."""

    def change(self, row: int, fact: Queued) -> None:
        if fact.operation == "enqueue":
            self.waiting += [_Entry(row, fact.digest, fact.directs)] if fact.typed else []
        elif fact.operation == "popAll":
            self.waiting = []
        elif entry := next((each for each in self.waiting if fact.digest in (None, each.digest)), None):
            self.waiting.remove(entry)
            self.handed_over += [entry] if fact.operation == "remove" else []

    def attached(self, digest: int) -> bool:
        """Whether the attachment is the first to show this message."""
        for entry in (*self.handed_over, *self.waiting):
            if entry.digest == digest and not entry.attached:
                entry.attached = True
                return True
        return digest not in self.delivered

    def deliver(self) -> list[int]:
        """The rows that the next request holds and that nothing else in the log shows."""
        entries, self.handed_over = self.handed_over, []
        shown = [entry for entry in entries if entry.directs and not entry.attached]
        self.delivered = [entry.digest for entry in shown]
        return [entry.row for entry in shown]
