"""The orders as a checkpoint gives them: which are whole, which are short, and which are only named."""

from collections.abc import Collection, Iterator
from itertools import chain, groupby, islice

from ..model.session import Session
from ..model.text import plural
from ..model.tokens import estimate
from . import directions, prose, remarks
from .digest import digest
from .orders import DECISION_TOKENS, Orders, Told, spoken
from .wording import gist, named, plain, said, span, to_the_point

_SHORT = 70
"""Tokens up to which an earlier order is given whole."""
_REPLY, _QUESTION = 36, 30
"""Tokens of the start of a reply, and of the end of one that the next order answers."""
_LINE = 8
"""Tokens that the label of a line takes."""
_PROPOSAL = 360
"""Tokens of the proposal that the order in hand accepts, which is then the task."""
_SPENT_SKILL = 400
"""Tokens above which a skill that has been carried out is cut, although the task that it began is still in hand."""
_DECISIONS, _DECIDING = 600, 100
"""Tokens of earlier decisions, and the latest orders among which they are looked for."""
_MOST_RULES, _MOST_REPLIES, _MOST_CAUSES, _MOST_MISSES = 8, 4, 2, 10
_FORMS = {"answer": ", answering you", "plan": ", approving your plan", "skill": ", calling a skill"}


def speaker(order: Told) -> str:
    who = "the user" if order.log.session.voice(order.row) == "user" else "your delegator"
    return "an order to your parent agent" if order.inherited else who + _FORMS.get(order.form, "")


def shortened(order: Told, tokens: int) -> str:
    """Its opening words, and then its rules wherever they stand."""
    if order.tokens <= tokens * 1.4:
        return order.text
    if estimate(order.words) <= tokens:
        return order.words
    words = order.words[max(0, order.words.find("\n# ", 0, 400)) :] if order.form == "skill" else order.words
    start = "" if order.inherited else gist(words, tokens)
    rules = order.standing
    if len(rules) > _MOST_RULES:
        rules = [
            rule for place, rule in enumerate(rules) if directions.is_lasting(rule) or not 4 <= place < len(rules) - 4
        ]
    return " ".join([start, *(f"{prose.head(rule, _SHORT)} …" for rule in rules if plain(rule) not in start)]).strip()


class OrderList:
    """Chooses the text of each order. The promises come first, and `fill` spends what room there is."""

    def __init__(self, orders: Orders, kept: Collection[int], window: int, limit: int | None) -> None:
        """`limit` is the user's own, in characters, for every order; 0 is none."""
        self.orders, self.limit = orders, limit
        gone = [order.row for order in orders.told if order.row not in kept]
        # One that stays in sight is listed too if it is older than one that does not, or it would read as the later.
        self.listed = [order for order in orders.told if gone and order.row <= gone[-1]]
        self.following = [order.row for order in orders.told[len(self.listed) :]]
        self.texts: dict[int, str] = {}
        self.replies: dict[int, tuple[int, int]] = {}
        """The row of a reply -> the tokens to give of its start and of its end."""
        self._kept, self._gists = kept, dict[tuple[int, int, int], str]()
        self._causes: dict[int, str] = {}
        self._proposals = {order.prompt for order in orders.task[-3:]}
        self._rows = {order.row for order in self.listed}
        self._take_task(window // 10)
        self._take_decisions(min(self._take_rules(window // 20), _DECISIONS, window // 100))
        unanswered = (order for order in orders.unanswered if order.row in self.texts)
        self._first_open = next(unanswered, None) if len(orders.unanswered) < len(orders.told) else None

    def _whole(self, order: Told) -> str:
        return order.text[: self.limit] + "…" if self.limit and len(order.text) > self.limit else order.text

    def _brief(self, order: Told) -> str:
        if self.limit is not None and not order.inherited:
            return self._whole(order)
        if order.decides:
            return shortened(order, DECISION_TOKENS)
        return shortened(order, _SHORT // 3 if order.form == "skill" else _SHORT)

    def _take_task(self, room: int) -> None:
        own = [order for order in self.listed if not order.inherited]
        if own and own[0].log.header.subagent:
            self.texts[own[0].row] = own[0].text
        task = [order for order in self.orders.task if order.row in self._rows and order.row not in self.texts]
        # The order that set the task and the last word on it come first, the smaller ahead of the larger.
        first = sorted({order.row: order for order in task[:1] + task[-1:]}.values(), key=lambda order: order.tokens)
        for order in first:
            text = self._whole(order)
            self.texts[order.row] = text if self.limit == 0 else prose.ends(text, max(room, _SHORT))
            room -= estimate(self.texts[order.row])
        room = max(room, 4 * _SHORT)
        for order in reversed(task[1:-1]):
            text = self._whole(order)
            spent = order.form == "skill" and order not in self.orders.unanswered and order.tokens > _SPENT_SKILL
            text = text if estimate(text) <= room and not spent else self._brief(order)
            if (room := room - estimate(text) - _LINE) < -4 * _SHORT:
                break
            self.texts[order.row] = text
        for order in task[-3:]:
            self._quote(order.prompt, end=2 * _QUESTION)
        for order in task[-1:]:
            if order.reply is None and directions.is_assent(order.text) and not order.choice:
                tokens = min(_PROPOSAL, room // 4)
                self._quote(order.prompt, tokens // 3, tokens * 2 // 3)

    def _take_rules(self, room: int) -> int:
        """The first request and then the rules, newest first, until too many do not fit. Gives the room left."""
        first = islice((order for order in self.listed if not order.inherited and not order.is_bare), 1)
        misses = 0
        for order in chain(first, (order for order in reversed(self.listed) if order.standing)):
            room -= self._add(order, room)
            if (misses := misses + (order.row not in self.texts)) > _MOST_MISSES:
                break
        for order in self.orders.task[:1]:
            self._add(order, max(room, 4 * _SHORT))
        return room

    def _take_decisions(self, room: int) -> None:
        """Newest first, each with the question that it answers."""
        for order in reversed(self.listed[-_DECIDING:]):
            if room > _SHORT and order.decides:
                room -= self._add(order, room)
                room -= self._ask(order) if order.row in self.texts else 0

    def _ask(self, order: Told) -> int:
        """Give what a short answer means nothing without. Gives the tokens that this adds."""
        if order.choice:
            return _QUESTION
        return self._quote(order.prompt, end=_QUESTION) if directions.is_assent(order.text) else 0

    def _add(self, order: Told, room: int) -> int:
        """Take an order together with all that may revise it, or none of them. Gives the tokens spent."""
        group = (order, *self.orders.revisions(order))
        new = {each.row: self._brief(each) for each in group if each.row in self._rows and each.row not in self.texts}
        cost = sum(estimate(text) + _LINE for text in new.values())
        if cost > room:
            return 0
        self.texts |= new
        return cost

    def _quote(self, reply: int | None, start: int = 0, end: int = 0) -> int:
        """Give at least this much of one of the agent's replies. Gives the tokens that this adds."""
        if reply is None or reply in self._kept:
            return 0
        before = self.replies.get(reply, (0, 0))
        after = self.replies[reply] = (max(before[0], start), max(before[1], end))
        whole = estimate(spoken(self.listed[0].log, reply))
        return min(sum(after), whole) - min(sum(before), whole) + _LINE * (before == (0, 0))

    def fill(self, room: int) -> None:
        """Add earlier orders and the replies to them, newest first and with no gap, so that no later one is missing."""
        own = [order for order in reversed(self.listed) if not order.inherited and room > 0]
        # The very last reply is part of where the work stands.
        replied = [order for order in own if order.reply is not None and order is not self.orders.told[-1]]
        for order, share in zip(replied, (0.4, 0.2), strict=False):
            if order.row in self.texts or order.tokens <= _SHORT:
                self._add(order, _SHORT + _LINE)
                tokens = min(int(room * share), 350)
                room -= self._quote(order.reply, tokens * 3 // 5, tokens * 2 // 5) if tokens > _REPLY else 0
        room -= self._take_causes(replied[2 : _DECIDING // 4], room // 2)
        for order in own:
            if order.row not in self.texts:
                text = self._brief(order)
                if (room := room - estimate(text) - _LINE) < 0:
                    break
                self.texts[order.row] = text
            if room > _REPLY and order in replied[:_MOST_REPLIES]:
                room -= self._quote(order.reply, start=_REPLY)
            room -= self._ask(order)
        for order in replied[:_MOST_REPLIES]:
            if room > 4 * _REPLY and order.row in self.texts:
                room -= self._quote(order.reply, 3 * _REPLY, _REPLY)

    def _take_causes(self, replied: list[Told], room: int) -> int:
        """The last earlier replies that found the cause of a fault. Gives the tokens spent."""
        spent = 0
        for order in replied:
            if len(self._causes) == _MOST_CAUSES or room - spent < 2 * _SHORT:
                break
            if (
                order.reply is not None
                and order.reply not in self.replies
                and (cause := remarks.from_cause(spoken(order.log, order.reply)))
            ):
                spent += self._add(order, room - spent - _SHORT)
                if order.row in self.texts:
                    self._causes[order.reply] = cause
                    spent += self._quote(order.reply, start=_SHORT)
        return spent

    def _reply(self, order: Told, row: int) -> str:
        start, end = self.replies[row]
        if (text := self._gists.get((row, start, end))) is None:
            words = f"… {self._causes[row]}" if row in self._causes else to_the_point(spoken(order.log, row))
            whole = start and row not in self._causes and row not in self._proposals
            text = digest(words, start + end, 3 if end else 0) if whole else gist(words, start, end)
            self._gists[row, start, end] = text
        verb = "replied" if start or not prose.asks(spoken(order.log, row)) else "asked"
        return f"  #{order.log.session.name(row)} you {verb}: {span(text)}"

    def _entry(self, order: Told) -> Iterator[str]:
        session, text = order.log.session, self.texts[order.row]
        name, marks = session.name(order.row), [speaker(order)]
        if order.repeats:
            marks.append(f"also at {named(session, order.repeats)}")
        if order.reply is not None and order.reply not in self.replies and not order.inherited:
            marks.append("answered")
        if text != order.text:
            marks.append(f"cut; the rest is at seq {name}")
        if order.prompt is not None and order.prompt in self.replies:
            yield self._reply(order, order.prompt)
        if order is self._first_open:
            yield "Not yet answered:" if order is self.orders.told[-1] else "Since your last reply:"
        yield f"#{name} {'; '.join(marks)}:{said(text, seq=name)}"
        if order.choice:
            yield f"  your option was {span(gist(order.choice, 36))}"
        if order.reply is not None and order.reply in self.replies:
            yield self._reply(order, order.reply)

    def _lines(self, session: Session) -> Iterator[str]:
        by_row = {order.row: order for order in self.listed}
        for shown, run in groupby(sorted([*by_row, *self.orders.unread]), key=self.texts.__contains__):
            rows = list(run)
            if shown:
                yield from (line for row in rows for line in self._entry(by_row[row]))
            else:
                yield f"[{plural(len(rows), 'order')} left out, at {named(session, rows)}]"
        if self.listed and self.following:
            yield f"[later orders follow this checkpoint, at {named(session, self.following)}]"

    def lines(self, session: Session) -> list[str]:
        """A reply that is also the question before the next order is given once."""
        return [line for line, _ in groupby(self._lines(session))]
