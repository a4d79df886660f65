"""What ctxtop stores in a log, under one versioned key. docs/architecture.md describes it.

Released logs hold these fields for good: add to them, and never change what one means.
"""

from msgspec import Struct

from .fold import Fold
from .session import Anchor, Author, Memo, MemoKind, Strategy, Wish

KEY = "ctxtop"
VERSION = 1
FOREIGN = "foreign"
"""The key in `Message.values` of a note, notebook or index entry that another program wrote."""


class StoredMemo(Struct, omit_defaults=True, frozen=True):
    key: str
    kind: MemoKind
    author: Author
    text: str
    seq: int | None = None


class Cause(Struct, omit_defaults=True, frozen=True):
    kind: str
    trigger: str
    reason: str = ""

    def describe(self, anchor: Anchor) -> None:
        anchor.kind, anchor.trigger, anchor.reason = self.kind, self.trigger, self.reason


class Notice(Struct, omit_defaults=True, frozen=True):
    trigger: int
    sent: list[int] = []
    opening: bool = False
    reminder: bool = False


class Record(Struct, omit_defaults=True, frozen=True):
    v: int
    request: str = ""
    memos: list[StoredMemo] = []
    forget: list[str] = []
    strategy: Strategy | None = None
    wish: Wish | None = None
    cause: Cause | None = None
    notice: Notice | None = None
    carries: list[str] = []
    entries: dict[int, str] = {}
    quotes: list[int] = []

    def values(self) -> dict[str, list[str]]:
        entries = {entry_key(number): [text] for number, text in self.entries.items()}
        return {memo.key: [memo.text] for memo in self.memos} | entries

    def apply(self, fold: Fold, row: int) -> None:
        session = fold.session
        for memo in self.memos:
            revision = (session.notebooks[-1].revision if session.notebooks else 0) + 1
            fold.remember(Memo(memo.key, memo.kind, memo.author, row, memo.seq, revision * (memo.kind == "notebook")))
        if self.forget:
            fold.forget(self.forget)
        if self.request:
            fold.receipt(row, self.request)
        session.strategy = self.strategy or session.strategy
        session.wish = self.wish or session.wish
        session.carriers.update(dict.fromkeys(self.carries, row))
        if self.carries:
            session.memo_messages.add(row)
        session.entries.update(dict.fromkeys(self.entries, row))
        if self.notice:
            window = session.windows[-1]
            window.trigger = self.notice.trigger
            window.sent = sorted({*window.sent, *self.notice.sent})
            window.announced |= self.notice.opening
            window.reminded |= self.notice.reminder


def entry_key(number: int) -> str:
    return f"entry-{number}"
