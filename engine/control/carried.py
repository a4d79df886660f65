"""Keeping pins and notes before the model: which are out of its sight, which fit, and which were taken back."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..meter.tokenizer import tokenizer
from ..model.memory import Memo
from ..model.message import Json
from ..model.record import VERSION, Record, StoredMemo
from ..model.table import Fate
from ..model.text import plural
from ..model.tokens import IMAGE_TOKENS
from ..reading.log import Log
from ..recall import memory
from .port import Addition
from .room import Room

_POINTER_TOKENS = 60
"""A memo that is no larger than its pointer is always given whole."""


class Fitted(NamedTuple):
    """Memos, parted by whether they can be shown whole."""

    whole: list[StoredMemo]
    pointers: list[StoredMemo]


def media_of(log: Log, memo: StoredMemo) -> tuple[Json, ...]:
    row = memory.source_row(log, memo)
    blocks = [] if row is None else log.message(row).blocks
    return tuple(
        block.arguments for block in blocks if block.type == "media" and block.arguments and block.text in memo.text
    )


@lru_cache(maxsize=256)
def _count(text: str, _exact: bool) -> int:
    """The same memos are weighed at every step."""
    return tokenizer.count(text)


def tokens_of(log: Log, memo: StoredMemo) -> int:
    return _count(memo.text, tokenizer.ready) + IMAGE_TOKENS * len(media_of(log, memo))


def fit(room: Room, memos: Sequence[StoredMemo], free: int | None = None) -> Fitted:
    """The smallest first, so that a rule is never crowded out by a file. `free` bounds them all together."""
    sizes = {memo.key: tokens_of(room.opened.log, memo) for memo in memos}
    left = {"operator": room.memory, "model": room.memory}
    free, whole = sum(left.values()) if free is None else free, set[str]()
    for memo in sorted(memos, key=lambda memo: sizes[memo.key]):
        pool = "model" if memo.kind == "notebook" else memo.author
        if sizes[memo.key] <= max(_POINTER_TOKENS, min(left[pool], free)) and left[pool] >= 0:
            whole.add(memo.key)
            left[pool], free = left[pool] - sizes[memo.key], free - sizes[memo.key]
    return Fitted([each for each in memos if each.key in whole], [each for each in memos if each.key not in whole])


class Carried:
    """The memory of one session as it stands against a set of visible rows, by default the surface."""

    def __init__(self, room: Room, visible: Collection[int] | None = None) -> None:
        self.room, self.log, self.session, self._visible = room, room.opened.log, room.session, visible
        self.memory = self.session.memory

    def _any_visible(self, rows: Iterable[int]) -> bool:
        if self._visible is None:
            return any(self.session.fate[row] == Fate.VISIBLE for row in rows)
        return any(row in self._visible for row in rows)

    def _sources(self, memo: Memo | StoredMemo) -> Sequence[int]:
        return () if memo.seq is None else self.session.rows_between(memo.seq, memo.seq)

    def shows(self, memo: Memo | StoredMemo) -> bool:
        if any(memo.key in record.carries for record in self.room.incoming.unlogged):
            return True
        return self._any_visible((*self.memory.carriers.get(memo.key, ()), *self._sources(memo)))

    def points_to(self, memo: Memo | StoredMemo) -> bool:
        if any(memo.key in record.pointers for record in self.room.incoming.unlogged):
            return True
        return self._any_visible(self.memory.pointers.get(memo.key, ()))

    def _owed(self) -> list[Memo]:
        """The model still has its own notes of this window, in the calls that wrote them."""
        start, guided = self.session.windows[-1].start, self.room.opened.guided
        return [memo for memo in self.memory.current if memo.author == "operator" or (guided and memo.row < start)]

    def _lifted(self) -> list[StoredMemo]:
        """Removed, but still standing in a visible message, or perhaps in a summary that a model wrote of one."""
        index = self.session.anchor_at(self.session.last_row)
        summarised = self.session.anchors[index].row if index >= 0 and self.session.anchors[index].model else -1

        def is_due(memo: Memo) -> bool:
            if any(memo.key in record.lifts for record in self.room.incoming.unlogged):
                return False
            shown = [*self.memory.carriers.get(memo.key, ()), *self.memory.pointers.get(memo.key, ())]
            told = max(self.session.on_branch(self.memory.lift_notices.get(memo.key, ())), default=-1)
            return max(shown, default=-1) > told and (self._any_visible(shown) or max(shown) < summarised)

        return memory.stored(self.log, filter(is_due, self.memory.lifted))

    def _addition(self, fitted: Fitted, lifted: Sequence[StoredMemo] = ()) -> Addition:
        parts = [memory.lifted_section(lifted)] if lifted else []
        parts += memory.sections(self.log, self.room.opened.config, *fitted)
        carries, pointers, lifts = ([memo.key for memo in memos] for memos in (*fitted, lifted))
        return Addition(
            "\n".join(["<context-memory>", *parts, "</context-memory>"]),
            Record(VERSION, carries=carries, pointers=pointers, lifts=lifts),
            tuple(each for memo in fitted.whole for each in media_of(self.log, memo)),
        )

    def _fitted(self) -> Fitted:
        """A pin whose own message is still in sight costs nothing."""
        owed = memory.stored(self.log, self._owed())
        return fit(self.room, [memo for memo in owed if not self._any_visible(self._sources(memo))])

    def due(self) -> Addition | None:
        """What the model should have before it and does not."""
        lifted = self._lifted()
        if not lifted and all(map(self.shows, self._owed())):
            return None
        allowed, too_large = self._fitted()
        free, most = self.room.safe - self.room.used, self.room.incoming.most
        unseen = [memo for memo in allowed if not self.shows(memo)]
        whole, no_room = fit(self.room, unseen, free if most is None else min(free, most))
        pointers = [memo for memo in (*too_large, *no_room) if not self.shows(memo) and not self.points_to(memo)]
        return self._addition(Fitted(whole, pointers), lifted) if whole or pointers or lifted else None

    def standing(self) -> list[tuple[Addition, int | None]]:
        """For a pipe to repeat while Python is away: a message for each memo, and the seq that makes it needless."""
        whole, pointers = fit(
            self.room, memory.stored(self.log, (each for each in self._owed() if each.author == "operator"))
        )
        return [
            *((self._addition(Fitted([], []), [memo]), None) for memo in self._lifted()),
            *((self._addition(Fitted([memo], [])), memo.seq) for memo in whole),
            *((self._addition(Fitted([], [memo])), memo.seq) for memo in pointers),
        ]

    def overfills(self) -> bool:
        """Whether our own messages hold more than this window allows, as they can after a switch of model."""
        shown = [memo for memo in (*self.memory.held, *self.memory.lifted) if memo.author == "operator"]
        shown = [memo for memo in shown if self._any_visible(self.memory.carriers.get(memo.key, ()))]
        sizes = (tokens_of(self.log, memo) for memo in memory.stored(self.log, shown))
        return sum(size for size in sizes if size > _POINTER_TOKENS) > self.room.memory

    def warnings(self, unattended: bool) -> Iterator[str]:
        """`unattended` says that the agent runs and nothing of ours can add to its requests."""
        on_branch = {memo.key for memo in (*self.memory.held, *self.memory.lifted)}
        made_here = (each for each in self.memory.history if each.row > self.session.windows[-1].start)
        own = [
            each.key
            for each in made_here
            if isinstance(each, Memo) and each.author == "operator" and each.kind != "notebook"
        ]
        if rewound := [key for key in own if key not in on_branch]:
            yield f"{_named(rewound)} not in force: the conversation was taken back to before it"
        held = [memo for memo in self.memory.held if memo.author == "operator" and not self.shows(memo)]
        if pointed := [memo.key for memo in held if self.points_to(memo)]:
            yield f"{_named(pointed)} too large for this window, so the model has only a pointer"
        steps = self.session.steps
        reply = steps.rows[-1] if len(steps) > steps.count(self.session.windows[-1].start) else -1
        before = steps.rows[-2] if reply >= 0 and len(steps) > 1 else -1  # a memo stored since may have come too late
        absent = [memo for memo in held if not self.points_to(memo)]
        if absent and reply >= 0:
            then = Carried(self.room, set(self.session.surface_at(reply)))
            absent = [memo for memo in absent if not then.shows(memo) and not then.points_to(memo)]
        if missed := [memo.key for memo in absent if memo.row < before or unattended]:
            yield f"{_named(missed)} not in force: nothing could add it to the request. See `ctxtop doctor`"


def _named(keys: list[str]) -> str:
    return f"{keys[0]} is" if len(keys) == 1 else f"{keys[0]} and {plural(len(keys) - 1, 'other')} are"
