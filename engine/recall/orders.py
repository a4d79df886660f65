"""What the agent was told: each order with its rules and its reply, and which of them make up the task in hand."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile

from ..model.table import Fate, Kind
from ..model.tokens import estimate
from ..reading.actions import order_at
from ..reading.log import Log
from . import directions, prose, remarks

_NEWEST, _OLDEST = 1000, 200
"""How many orders are read, from each end of a session."""
_REACH = 40
"""Rows of the host's own that may lie between a reply and the next order."""
_REMARK_TOKENS = 40
TYPED_TOKENS = 120
"""Up to this size an order counts as typed for the occasion, and not as a document."""
DECISION_TOKENS = 200
"""Up to this size an earlier decision is given whole."""
_STALE_STEPS = 40


def spoken(log: Log, row: int) -> str:
    """What a message says, without its reasoning and its calls."""
    return "\n".join(block.text for block in log.message(row).blocks if block.type == "text").strip()


def own_start(log: Log, at: int) -> int:
    """A forked subagent starts with its parent's history, whose orders and work are not its own."""
    return log.session.inherited if log.header.subagent and at >= log.session.inherited else 0


def closing_reply(log: Log, after: int, end: int) -> int | None:
    """The agent's last row up to `end`, if it ended a turn with words."""
    session = log.session
    for row in islice(session.on_branch(session.messages, end), _REACH):
        kind = session.table.kind[row]
        if row <= after or (kind == Kind.RESULT and session.original(row) == row):
            break
        if kind == Kind.ASSISTANT and session.fate[row] != Fate.UNSENT:
            if {block.type for block in log.message(row).blocks} == {"placeholder"}:
                continue  # the host wrote it in the agent's name
            said = spoken(log, row)
            return row if said and not log.message(row).calls and not remarks.breaks_off(said) else None
    return None


@dataclass(eq=False)
class Told:
    """One order. What takes more reading is worked out when it is first asked for."""

    log: Log
    row: int
    form: str
    text: str
    end: int
    """The last row before the next order."""
    inherited: bool
    """Whether it was given to the parent of this subagent."""
    previous: "Told | None" = field(repr=False)
    repeats: list[int] = field(default_factory=list[int])
    """Earlier rows with the same words."""

    @cached_property
    def tokens(self) -> int:
        return estimate(self.text)

    @cached_property
    def words(self) -> str:
        return prose.own_words(self.text)

    @cached_property
    def rules(self) -> list[str]:
        """Those of a skill hold only while it is the task."""
        found = () if self.form == "skill" else directions.rules_in(self.words)
        return list(dict.fromkeys(found))

    @cached_property
    def standing(self) -> list[str]:
        """The rules that outlast it. In a long plan or report, most are only steps of that one job."""
        if (
            self.inherited
        ):  # what a parent was told to do is not its subagent's job, but what it must not do still holds
            return [rule for rule in self.rules if directions.is_firm(rule) and directions.forbids(rule)]
        return self.rules if self.tokens <= TYPED_TOKENS else list(filter(directions.is_firm, self.rules))

    @cached_property
    def terms(self) -> set[str]:
        return prose.terms(self.words)

    @cached_property
    def reply(self) -> int | None:
        session = self.log.session
        cut_short = self.row < session.turn.row <= self.end and session.turn.state in ("interrupted", "failed")
        return None if cut_short else closing_reply(self.log, self.row, self.end)

    @cached_property
    def prompt(self) -> int | None:
        """The agent's question or offer, where this order answers one."""
        if self.form != "message" or self.tokens > 2 * _REMARK_TOKENS or directions.says_go_on(self.text):
            return None
        row = closing_reply(self.log, self.previous.row if self.previous else -1, self.row - 1)
        if row is None or directions.is_assent(self.text):
            return row
        return row if prose.asks(spoken(self.log, row)) and not prose.is_question(self.text) else None

    @cached_property
    def choice(self) -> str:
        """The option that it picks by letter or number, as the agent had worded it."""
        label = directions.option_picked(self.text)
        return directions.option(spoken(self.log, self.prompt), label) if label and self.prompt is not None else ""

    @cached_property
    def decides(self) -> bool:
        """Whether it chooses a way to do the work, or turns one down. A bare "yes" only lets a step go ahead."""
        if self.inherited or self.form != "message" or self.tokens > 2 * DECISION_TOKENS:
            return self.form == "answer" and not self.inherited
        if any(map(directions.settles, prose.sentences(self.words))):
            return True
        return bool(directions.option_picked(self.text) and self.choice)

    @cached_property
    def lifts(self) -> bool:
        return self.tokens <= _REMARK_TOKENS and directions.lifts(self.text)

    @cached_property
    def _prescribes(self) -> bool:
        return any(map(directions.prescribes, self.standing))

    def rivals(self, other: "Told") -> bool:
        """Whether both say what to use, as "use tabs" and "use spaces" do."""
        return self._prescribes and other._prescribes

    @property
    def is_bare(self) -> bool:
        short = self.tokens <= _REMARK_TOKENS // 4
        named_only = self.form == "command" and " " not in self.text.strip()
        return (
            self.form in ("answer", "skill")
            or named_only
            or directions.says_go_on(self.text)
            or (short and directions.is_assent(self.text))
        )

    @property
    def follows_on(self) -> bool:
        """Whether it belongs to the same task as the order before it."""
        if self.previous is None or self.previous.inherited:
            return False
        steers = self.previous.reply is None
        if steers or self.form in ("answer", "plan", "skill") or self.prompt is not None:
            return True
        return directions.leans_back(self.text)


@dataclass
class Orders:
    """The orders of one branch, oldest first. One that was repeated stands in its last place."""

    told: list[Told]
    unread: list[int]
    """Rows in the middle of a session that has more orders than are read."""
    task: list[Told]
    """The task in hand: the order that set it, and all that came after."""

    @cached_property
    def unanswered(self) -> list[Told]:
        """Those given since the agent last ended a turn with a reply."""
        return list(takewhile(lambda order: order.reply is None, reversed(self.task)))[::-1]

    @cached_property
    def set_by(self) -> Told:
        """The order that says what the task in hand is, which a "yes" or a "go on" does not."""
        start = self.task.index(self.unanswered[0]) if self.unanswered else len(self.task) - 1
        return next((order for order in self.task[start::-1] if not order.is_bare), self.task[0])

    @cached_property
    def last_reply(self) -> int:
        return next((order.reply for order in reversed(self.told) if order.reply is not None), -1)

    def outdate(self, row: int) -> bool:
        """Whether the agent has ended a turn, and done much work, since this row."""
        if self.last_reply < row:
            return False
        steps = self.told[-1].log.session.steps
        return steps.count(self.told[-1].end) - steps.count(row) > _STALE_STEPS

    def edited_after(self, order: Told) -> bool:
        """Whether the agent has changed a file on a later order."""
        return next(order.log.session.on_branch(order.log.session.edits, self.told[-1].end), -1) > order.end

    @cached_property
    def _reversing(self) -> list[Told]:
        """Newest first."""
        return [order for order in reversed(self.told) if directions.reverses(order.words[:400])]

    def _reversals(self, order: Told, about: set[str]) -> Iterator[Told]:
        for later in takewhile(lambda later: later.row > order.row, self._reversing):
            if about & later.terms or later.previous is order or later.lifts:
                yield later

    def revocation(self, order: Told, sentence: str) -> Told | None:
        """The last order that plainly takes this sentence back."""
        about = prose.terms(sentence)
        for later in self._reversals(order, about):
            shared = len(about & later.terms)
            most = 2 * shared >= len(about) + directions.only_alters(later.text) and later.tokens <= TYPED_TOKENS
            on_it = shared and (later.lifts or most)
            if on_it or (later.previous is order and (later.lifts or directions.calls_off(later.text))):
                return later
        return None

    def revisions(self, order: Told) -> list[Told]:
        """The last few orders that may take this one back, so that it must not be shown without them."""
        about = prose.terms(" ".join(order.standing)) or order.terms
        closest = sorted(
            self._reversals(order, about), key=lambda later: (later.previous is not order, -len(about & later.terms))
        )
        remarks = (
            later
            for later in takewhile(lambda later: later is not order, reversed(self.told))
            if later.tokens <= _REMARK_TOKENS
        )
        alike = (
            later for later in remarks if 2 * len(about & later.terms) >= max(1, len(about)) or order.rivals(later)
        )
        return sorted({*closest[:4], *islice(alike, 2)}, key=lambda later: later.row)


def _without_repeats(told: list[Told]) -> list[Told]:
    """ "Undo that" means something new each time, and so does the order that it follows."""
    last: dict[str, Told] = {}
    kept: list[Told] = []
    needed = False
    for order in reversed(told):
        leans = directions.leans_back(order.text) and not directions.says_go_on(order.text)
        same = last.setdefault(order.text.strip(), order)
        if same is order or leans or needed or order.inherited != same.inherited:
            kept.append(order)
        else:
            same.repeats.insert(0, order.row)
        needed = leans
    return kept[::-1]


def orders_until(log: Log, at: int) -> Orders:
    session = log.session
    rows = [row for row in session.on_branch(session.orders, at) if session.fate[row] != Fate.UNSENT][::-1]
    skipped = range(_OLDEST, len(rows) - _NEWEST)
    told: list[Told] = []
    own = own_start(log, at)
    for place, row in enumerate(rows):
        if place not in skipped and (order := order_at(log, row)).text.strip():
            end = rows[place + 1] - 1 if place + 1 < len(rows) else at
            told.append(Told(log, row, order.form, order.text, end, row < own, told[-1] if told else None))
    root = told[-1] if told and not told[-1].inherited else None
    while root and root.previous and root.follows_on:
        root = root.previous
    told = _without_repeats(told)
    return Orders(told, [rows[place] for place in skipped], [each for each in told if root and each.row >= root.row])
