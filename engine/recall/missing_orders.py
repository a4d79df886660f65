"""Which of the orders that still bind are not in sight."""

from collections.abc import Iterator
from itertools import islice

from ..model.text import normal
from . import directions, prose
from .missing import Loss
from .orders import TYPED_TOKENS, Orders, Told, spoken
from .sight import Sight
from .wording import gist

DECISION = "a decision"
"""How the note of one begins."""
_MOST_RULES, _DECIDING = 12, 60
_LABEL_CHARS = 8
_RULE_CHARS = 200
"""In a long order, a longer sentence describes rather than directs."""


def _binding(orders: Orders, order: Told) -> Iterator[tuple[str, str]]:
    """The sentences of one order that still direct the agent, each with the reason."""
    in_hand = order in orders.unanswered or (bool(orders.unanswered) and order is orders.set_by)
    typed = order.tokens <= TYPED_TOKENS
    if in_hand and not order.is_bare:
        apart = typed and not directions.leans_back(order.text)
        said = (
            each for each in directions.statements(order.words) if len(each) > _LABEL_CHARS or each[-1] not in ":："
        )
        for text in said if apart else [gist(order.text, TYPED_TOKENS)]:
            yield text, "in hand"
    if order.inherited:
        rules = order.standing
    elif typed:
        rules = order.rules if in_hand else filter(directions.is_plain_rule, order.rules)
    else:  # of a long order that is done with, only what says that it lasts, and the rules that close it
        closing = normal(order.words[-400:])
        short = (rule for rule in order.standing if len(rule) <= _RULE_CHARS and not rule.startswith("|"))
        short = (rule for rule in short if order.form != "plan" or not directions.only_describes(rule))
        rules = (rule for rule in short if in_hand or directions.is_lasting(rule) or rule in closing)
    binding = (rule for rule in rules if not (directions.holds_off(rule) and orders.edited_after(order)))
    yield from ((rule, "a rule") for rule in islice(binding, _MOST_RULES))


def _is_kept(sight: Sight, order: Told, text: str, why: str) -> bool:
    """A summary retells a plan or a report in its own words, and spreads them about."""
    retold = order.tokens > TYPED_TOKENS and (
        why == "in hand" or (order.form == "plan" and not (directions.is_lasting(text) or directions.forbids(text)))
    )
    return sight.says(text) or (retold and sight.covers(text))


def missing_decisions(orders: Orders, sight: Sight) -> Iterator[Loss]:
    """What the user turned down or chose when asked, newest first. The words may need those that they answer."""
    for order in reversed(orders.told[-_DECIDING:]):
        if not order.decides or order.tokens > TYPED_TOKENS or order in orders.unanswered:
            continue
        said = prose.sentences(order.words)
        limits = [each for each in said if directions.rules_out(each) and not directions.holds_off(each)]
        if order.form != "answer" and not limits:
            continue
        # The rest of a first request is a task, and done.
        text = gist(order.text if order.previous or not limits else " ".join(limits), TYPED_TOKENS)
        if not (sight.says(text) or sight.covers(text) or orders.revocation(order, text)):
            asked = "" if order.prompt is None else gist(spoken(order.log, order.prompt), 0, 25)
            yield Loss("instruction", text, order.row, "orders", 900, DECISION + f", after “{asked}”" * bool(asked))


def missing_orders(orders: Orders, sight: Sight) -> list[Loss]:
    """Oldest first. A rule that was taken back binds no more, but its revocation does while the rule is in sight."""
    found: dict[str, Loss] = {}
    for order in orders.told:
        for place, (text, why) in enumerate(dict(_binding(orders, order)).items()):
            clauses = [text] if order in orders.unanswered else directions.clauses(text)
            parts = {part: orders.revocation(order, part) for part in clauses}
            if lost := any(not (later or _is_kept(sight, order, part, why)) for part, later in parts.items()):
                weight = 1000 + 100 * directions.is_rule(text) - place / 100
                found[text] = Loss("instruction", text, order.row, "orders", weight, why)
            for part, later in parts.items():
                if (
                    later
                    and (lost or sight.says(part))
                    and not sight.says(words := gist(later.text, TYPED_TOKENS), part)
                ):
                    found[words] = Loss("instruction", words, later.row, "orders", 1000, "takes a rule back")
    return sorted(found.values(), key=lambda loss: (loss.row, loss.weight))
