"""Which of the orders that still bind are not in sight."""

from collections.abc import Iterator
from itertools import islice

from . import prose
from .missing import Loss
from .orders import TYPED_TOKENS, Orders, Told
from .sight import Sight
from .wording import gist

_MOST_RULES = 12
_RULE_CHARS = 200
"""In a long order, a longer sentence describes rather than directs."""


def _binding(orders: Orders, order: Told) -> Iterator[tuple[str, str]]:
    """The sentences of one order that still direct the agent, each with the reason."""
    in_hand = order in orders.unanswered or (bool(orders.unanswered) and order is orders.set_by)
    typed = order.tokens <= TYPED_TOKENS
    if in_hand and not order.is_bare:
        apart = typed and not prose.leans_back(order.text)
        for text in prose.sentences(order.words) if apart else [gist(order.text, TYPED_TOKENS)]:
            yield text, "in hand"
    if order.inherited:
        rules = order.standing
    elif typed:
        rules = order.rules if in_hand else filter(prose.is_plain_rule, order.rules)
    else:  # of a long order that is done with, only what says that it lasts, and the rules that close it
        closing = prose.normal(order.words[-400:])
        short = (rule for rule in order.standing if len(rule) <= _RULE_CHARS)
        rules = (rule for rule in short if in_hand or prose.is_lasting(rule) or rule in closing)
    yield from ((rule, "a rule") for rule in islice(rules, _MOST_RULES))


def missing_orders(orders: Orders, sight: Sight) -> list[Loss]:
    """Oldest first. A rule that was taken back binds no more, but its revocation does while the rule is in sight."""
    found: dict[str, Loss] = {}
    for order in orders.told:
        for place, (text, why) in enumerate(dict(_binding(orders, order)).items()):
            if (revocation := orders.revocation(order, text)) is None:
                if not (sight.says(text) or (why == "in hand" and order.tokens > TYPED_TOKENS and sight.covers(text))):
                    weight = 1000 + 100 * prose.is_rule(text) - place / 100
                    found[text] = Loss("instruction", text, order.row, "orders", weight, why)
            elif sight.says(text) and not sight.says(words := gist(revocation.text, TYPED_TOKENS)):
                found[words] = Loss("instruction", words, revocation.row, "orders", 1000, "takes a rule back")
    return sorted(found.values(), key=lambda loss: (loss.row, loss.weight))
