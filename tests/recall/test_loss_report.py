"""The loss report and the brief."""

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.tokens import estimate
from ctxtop.engine.recall.brief import brief
from ctxtop.engine.recall.loss import dropped_orders
from support.common import ctxtop, ctxtop_json
from support.dsh_log import DshLog, bulk

EDIT = {"name": "edit", "old_string": "pass", "new_string": "def cart_total(items):\n    pass"}


def session(*orders):
    made = DshLog()
    for order in orders:
        made.user(order)
        made.reply()
    return made


def lost(made, home, summary):
    made.compact(summary)
    return [(item["group"], item["text"]) for item in ctxtop_json("lost", made.write(home))["items"]]


def last_anchor(made, home):
    log = open_log(made.write(home))
    return log, log.session.numbered()[-1]


def test_chatter_questions_pasted_logs_source_and_placeholders_are_left_out(home):
    pasted = "".join(f"2026-01-01 10:00:0{n} ERROR you must not call lib/x{n}.py\n" for n in range(5))
    made = session("Why does it never finish?", "thanks, that works", f"I don't see it:\n{pasted}", "Rename the cart.")
    made.user("Go on.")
    made.tool('raise ValueError("bad")\nKeyError: in a docstring', command="cat -n", say="Say abc1234 in path/to/x.py.")
    assert lost(made, home, "The cart is being renamed.") == []
    assert "No order, work in progress or fact" in ctxtop("lost", made.session).out


@pytest.mark.parametrize(
    ("rule", "kept", "not_kept"),
    [
        ("Never touch the billing schema.", "The billing schema must not be changed.", "I edited the billing schema."),
        ("Always deploy to port 8080.", "Deploys always go to port 8080.", "Deploys always go to port 9090."),
        ("不要修改数据库结构。", "用户要求数据库结构不能改动。", "已经修改了数据库结构。"),
    ],
)
def test_a_rule_that_is_kept_in_other_words_is_not_lost(home, rule, kept, not_kept):
    made = session(rule)
    assert lost(made, home, kept) == [] and dropped_orders(*last_anchor(made, home)) == []
    assert lost(made, home, not_kept) == [("orders", rule)]
    assert [loss.text for loss in dropped_orders(*last_anchor(made, home))] == [rule]


def test_a_revoked_rule_is_not_lost_but_its_revocation_can_be(home):
    orders = ("Never push to the release branch.", "Actually, go ahead with pushing the release branch tonight.")
    assert lost(session(*orders), home / "a", "Nothing.") == []
    assert lost(session(*orders), home / "b", orders[0]) == [("orders", orders[1])]


def work(made):
    made.user("Go on.")
    made.tool("[main 1f2e3d4c5b] Total the cart", command="git commit -am x")
    made.tool("ok", file_path="/srv/shop/cart/total.py", **EDIT)
    made.tool(bulk("money"), name="read", file_path="/srv/shop/cart/money.py")
    made.tool("TypeError: amounts are strings", command="pytest -q", failed=True)
    return made


def test_the_report_is_grouped_and_a_short_hash_or_path_is_enough(home):
    assert lost(work(session("Never force-push.")), home / "a", "Nothing.") == [
        ("orders", "Never force-push."),
        ("work", "TypeError: amounts are strings"),
        ("work", "cart/total.py: cart_total"),
        ("work", "pytest -q"),
        ("work", "cart/money.py"),
        ("facts", "1f2e3d4c5b Total the cart"),
    ]
    summary = "cart_total in total.py is in 1f2e3d4. pytest has a TypeError, as money.py gives amounts as strings."
    assert lost(work(session()), home / "b", summary) == []


def test_what_was_read_again_is_listed_with_its_tokens(home):
    made = work(session())
    made.compact()
    made.tool(bulk("another part"), name="read", file_path="/srv/shop/cart/money.py")
    made.tool(bulk("money"), name="read", file_path="/srv/shop/cart/new.py")
    again = made.tool(bulk("money"), name="read", file_path="/srv/shop/cart/money.py")
    made.tool("ok", file_path="/srv/shop/cart/total.py", **EDIT)
    made.tool("TypeError: amounts are strings", command="pytest -q", failed=True)
    redone = ctxtop_json("lost", made.write(home))["redone"]
    assert redone == [{"kind": "read", "text": "cart/money.py", "seq": again - 2, "tokens": made.costs[again]}]
    shown = ctxtop("lost", made.session).out
    assert "Work in progress" in shown and f"again afterwards, for ≈{made.costs[again]} tokens" in shown


def test_the_brief_holds_only_what_was_left_out(home):
    made, summary = work(session("Never force-push.", "Always sign commits.")), "Commits are always signed. pytest."
    made.compact(summary)
    text = brief(*last_anchor(made, home))
    assert "the user: `Never force-push.`" in text and "cart/total.py" in text and "sign" not in text


def test_the_brief_is_empty_when_nothing_is_missing_and_bounded_when_much_is(home):
    made = session("Never force-push.")
    made.compact("Never force-push.")
    assert brief(*last_anchor(made, home)) == ""
    for number in range(150):
        made.user(f"Never change the setting numbered {number} in the shop.")
        made.reply()
    made.compact("Nothing.")
    made.tool("ok")
    made.compact("Nothing again.")
    text = brief(*last_anchor(made, home))
    assert "numbered 149" in text and estimate(text) <= 1000


def test_the_brief_never_leaves_an_overridden_rule_as_the_last_word(home):
    made = session("Use tabs.", "Use spaces.")
    made.compact("Use spaces.")
    text = brief(*last_anchor(made, home))
    assert text.index("Use tabs.") < text.index("Use spaces.")
