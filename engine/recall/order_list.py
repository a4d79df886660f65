"""The orders as a checkpoint gives them: which are whole, which are short, and which are only named."""

from collections.abc import Collection, Iterable
from itertools import groupby

from ..model.quoting import inline, quote
from ..model.session import Session
from ..model.text import inert, plural
from ..model.tokens import estimate
from . import prose
from .orders import Orders, Told, spoken

_SHORT = 70
"""Tokens up to which an earlier order is given whole."""
_REPLY, _QUESTION = 45, 70
_LINE = 12
"""Tokens that an order's label takes."""
_MOST_RULES = 8
_MOST_NAMED = 12
_FORMS = {"answer": ", answering you", "plan": ", approving your plan", "skill": ", calling a skill"}


def said(text: str, **labels: object) -> str:
    """Word for word, to follow a colon: on the same line if it is one plain line."""
    plain = len(text) <= 600 and inert(prose.normal(text)) == text
    return f" {inline(text, len(text))}" if plain else f"\n{quote(text, **labels)}"


def named(session: Session, rows: list[int]) -> str:
    if len(rows) > _MOST_NAMED:
        return f"seqs {session.name(rows[0])} to {session.name(rows[-1])}"
    return f"seq{'s' * (len(rows) > 1)} {', '.join(map(session.name, rows))}"


def speaker(order: Told) -> str:
    who = "the user" if order.log.session.voice(order.row) == "user" else "your delegator"
    return "an order to your parent agent" if order.inherited else who + _FORMS.get(order.form, "")


def gist(text: str, tokens: int) -> str:
    """The start of a text as one line, without its markup, ending with a sentence where it can."""
    line = prose.normal(prose.own_words(text[: tokens * 40]).replace("**", "").replace("`", ""))
    start = prose.head(line, tokens)
    if start == line:
        return line
    stop = max(start.rfind(". "), start.rfind("。")) + 1
    return f"{start[: stop if stop > len(start) * 0.6 else None].rstrip()} …"


def shortened(order: Told, tokens: int) -> str:
    """Its opening words, and then its rules wherever they stand."""
    if order.tokens <= tokens:
        return order.text
    if estimate(order.words) <= tokens:
        return order.words
    start = "" if order.inherited else gist(order.words, tokens)
    rules = order.rules if len(order.rules) <= _MOST_RULES else [*order.rules[:4], *order.rules[-4:]]
    return " ".join([start, *(f"{prose.head(rule, _SHORT)} …" for rule in rules if rule not in start)]).strip()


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
        self.notes: dict[int, str] = {}
        self._rows = {order.row for order in self.listed}
        self._take_task(window // 10)
        self._take_rules(window // 20)

    def _whole(self, order: Told) -> str:
        return order.text[: self.limit] + "…" if self.limit and len(order.text) > self.limit else order.text

    def _brief(self, order: Told) -> str:
        return shortened(order, _SHORT) if self.limit is None or order.inherited else self._whole(order)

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
            text = text if estimate(text) <= room else shortened(order, _SHORT)
            if (room := room - estimate(text) - _LINE) < -4 * _SHORT:
                break
            self.texts[order.row] = text
        for order in task[-3:]:
            self._ask(order, _QUESTION)

    def _take_rules(self, room: int) -> None:
        own = [order for order in self.listed if not order.inherited]
        for order in (*own[:1], *(order for order in reversed(self.listed) if order.rules)):
            if room > 0:
                room -= self._add(order, room)
        for order in self.orders.task[:1]:
            self._add(order, max(room, 4 * _SHORT))

    def _add(self, order: Told, room: int) -> int:
        """Take an order together with all that may revise it, or none of them. Gives the tokens spent."""
        group = (order, *self.orders.revisions(order))
        new = {each.row: self._brief(each) for each in group if each.row in self._rows and each.row not in self.texts}
        cost = sum(estimate(text) + _LINE for text in new.values())
        if cost > room:
            return 0
        self.texts |= new
        return cost

    def _ask(self, order: Told, tokens: int) -> int:
        if order.prompt is None or order.row in self.notes:
            return 0
        asked = prose.normal(spoken(order.log, order.prompt).replace("**", "").replace("`", ""))
        end = prose.head(asked[::-1], tokens)[::-1]
        end = end if end == asked else f"… {end.partition(' ')[2] if ' ' in end[:20] else end}"
        self.notes[order.row] = f" (to your {inline(end, len(end))})"
        return estimate(self.notes[order.row])

    def fill(self, room: int) -> None:
        """Add earlier orders, newest first and with no gap, so that none is shown without a later one."""
        for order in reversed(self.listed):
            if order.inherited:
                break
            if order.row not in self.texts:
                text = self._brief(order)
                if (room := room - estimate(text) - _LINE) < 0:
                    break
                self.texts[order.row] = text
            room -= self._ask(order, _QUESTION // 2)

    def _entry(self, order: Told) -> str:
        session, text = order.log.session, self.texts[order.row]
        name = session.name(order.row)
        marks = [speaker(order)]
        if order.repeats:
            marks.append(f"also at {named(session, order.repeats)}")
        if order.reply is not None and not order.inherited:
            marks.append(f"you replied at #{session.name(order.reply)}")
        if text != order.text:
            marks.append(f"cut; the rest is at seq {name}")
        return f"#{name} {'; '.join(marks)}{self.notes.get(order.row, '')}:{said(text, seq=name)}"

    def lines(self, session: Session) -> Iterable[str]:
        by_row = {order.row: order for order in self.listed}
        for shown, run in groupby(sorted([*by_row, *self.orders.unread]), key=self.texts.__contains__):
            rows = list(run)
            if shown:
                yield from (self._entry(by_row[row]) for row in rows)
            else:
                yield f"[{plural(len(rows), 'order')} left out, at {named(session, rows)}]"
        if self.listed and self.following:
            yield f"[later orders follow this checkpoint, at {named(session, self.following)}]"
