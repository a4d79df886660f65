"""The loss report lists what the work in hand needs, and not what is done with."""

import pytest
from recall.test_handover import TICKET
from recall.test_loss_report import EDIT, last_anchor, lost, session

from ctxtop.engine.recall.brief import brief
from support.common import ctxtop_json
from support.dsh_log import bulk
from support.other_logs import ClaudeLog, CodexLog

SUMMARY = "The agent has been looking after a web shop, and is going through it piece by piece. " * 3


def texts(made, home, summary=""):
    return [text for _, text in lost(made, home, SUMMARY + summary)]


def test_what_finished_work_left_behind_is_not_listed(home):
    made = session("Total the cart.")
    made.tool(bulk("money"), name="read", file_path="/srv/shop/money.py")
    made.tool("stock.py:3:round_cents", name="grep", pattern="round_cents")
    made.tool("ok", file_path="/tmp/trial.py", **EDIT)
    made.tool("ok", file_path="/srv/shop/total.py", **EDIT)
    made.tool("1 passed", command="pytest tests/test_total.py")
    made.tool("[main 1f2e3d4] Total the cart", command="git commit -am x")
    for _ in range(9):
        made.tool("1.2", command="ruff --version")
    made.reply("It is in, as 9c8b7a6f.")
    assert texts(made, home) == []


def test_a_look_counts_until_an_edit_has_used_it(home):
    def looking():
        made = session()
        made.user("Go on.")
        made.tool(bulk("money"), name="read", file_path="/srv/shop/money.py")
        return made

    assert texts(looking(), home / "a") == ["money.py"]
    made = looking()
    made.tool("ok", file_path="/srv/shop/total.py", **EDIT)
    assert texts(made, home / "b", "total.py is changed.") == []


def checked(*commands):
    made = session()
    made.user("Go on.")
    made.tool("ok", file_path="/srv/shop/total.go", **EDIT)
    for command in commands:
        made.tool("fine", command=command)
    return made


def test_the_usual_checks_are_listed_only_where_there_is_no_summary(home):
    usual = ("go test ./... -v -run Total", "just lint", "mkdir build-test")
    assert texts(checked(*usual), home / "a", "total.go is changed.") == []
    assert ("work", "just lint; go test ./... -v -run Total") in lost(checked(*usual), home / "b", "")


def test_a_check_that_needs_a_setting_is_listed_unless_the_summary_has_that(home):
    command = "go vet -tags=browser ./..."
    assert texts(checked(command), home / "a", "total.go is changed, and go vet passes.") == [command]
    assert texts(checked(command), home / "b", "total.go is changed, and vets with -tags.") == []


def test_the_lines_of_the_ticket_in_hand_that_the_summary_lacks_are_listed(home):
    made = session()
    made.user("Work on shop-12.")
    made.tool(TICKET, command="tracker show shop-12")
    [line] = texts(made, home, "Work on shop-12: every invoice line is to be rounded before the total is taken.")
    assert "Norwegian" in line and "Refunds" in line and "invoice line" not in line


@pytest.mark.parametrize(
    "left", ["The Swiss rounding rule is not yet covered by any invoice test.", "瑞士的舍入规则还没有发票测试覆盖。"]
)
def test_what_a_reply_left_open_is_listed(home, left):
    made = session()
    made.user("Total the cart.")
    made.reply(f"Totals, discounts, coupons and shipping charges are summed correctly now.\n{left}")
    assert texts(made, home) == [left]


def test_a_result_counts_until_the_agent_has_done_something_with_it(home):
    def fetched():
        made = session()
        made.user("Go on.")
        made.tool("+ round_line(net_amount, tax_rate)\n" * 60, command="review patch 7")
        return made

    assert texts(fetched(), home / "a") == ["review patch 7: round_line, net_amount, tax_rate"]
    made = fetched()
    made.tool("ok", say="That patch is fine.", command="ls")
    assert texts(made, home / "b") == []


def test_instructions_that_the_host_logs_with_its_checkpoint_are_no_summary(home):
    made = CodexLog()
    made.user("Total the cart.")
    made.tool(bulk("more", 900), command="ls")
    made.reply(said := "Rounding happens twice in the invoice module, once per line and again for the whole basket.")
    made.compact()
    rules = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": SUMMARY}]}
    compacted = next(row for row in made.rows if row["type"] == "compacted")
    compacted["payload"]["replacement_history"].insert(0, rules)
    assert said in [item["text"] for item in ctxtop_json("lost", made.write(home))["items"]]


def test_a_form_that_its_program_refused_is_listed(home):
    made = session("Compare the two.")
    made.tool("unknown flag: --only", command="review diff --only a", failed=True)
    made.tool("fine", command="review diff")
    made.reply()
    assert texts(made, home) == ["review diff --only a: unknown flag: --only"]


@pytest.mark.parametrize(
    ("decision", "kept"),
    [
        ("I think a breakdown by country is too much", "The user found a breakdown by country too much."),
        ("按国家细分没必要", "用户认为没必要按国家细分。"),
    ],
)
def test_what_the_user_turned_down_is_listed(home, decision, kept):
    assert texts(session("Design the report.", decision), home / "a") == [decision]
    assert texts(session("Design the report.", decision), home / "b", kept) == []


@pytest.mark.parametrize(
    "said", ["The cause is that tax gets rounded twice per invoice line.", "原因是税额在每一行被舍入了两次。"]
)
def test_a_finding_is_listed_and_news_of_progress_is_not(home, said):
    made = session()
    made.user("Go on.")
    made.tool("ok", say=said)
    made.tool("ok", say="Formatting, linting, unit checks and benchmarks are green again.")
    assert texts(made, home) == [said]


@pytest.mark.parametrize(
    "order",
    [
        "It went wrong here:\n⏺ Committed.\n  Never mind the rest.\n  Do not stage the cache.\n  That is all.",
        "Sum up the design. Keep in mind that prices have tax in them.",
        "Only cart.py was staged.",
    ],
)
def test_pasted_words_context_and_reports_are_no_rules(home, order):
    assert [line for line in lost(session(order), home, SUMMARY) if line[0] == "orders"] == []


@pytest.mark.parametrize(
    ("rule", "lasts"),
    [
        ("Don't change anything, just check it.", False),
        ("先不要改代码。", False),
        ("Don't change anything in vendor.", True),
    ],
)
def test_an_order_to_hold_off_ends_when_a_later_one_leads_to_a_change(home, rule, lasts):
    assert rule in texts(session(rule, "What did you see in the cart module?"), home / "a")
    made = session(rule)
    made.user("Total the cart as you proposed there.")
    made.tool("ok", file_path="/srv/shop/total.py", **EDIT)
    made.reply()
    assert (rule in texts(made, home / "b")) is lasts


def test_a_plan_binds_by_what_it_forbids_and_not_by_what_it_describes(home):
    made = ClaudeLog()
    plan = (
        "Rework the web shop piece by piece. " * 30
        + "\nThe old helpers stay untouched.\n| Logs | Skip (don't copy) |\nDo not rename the tables."
    )
    made.user(plan, planContent=plan)
    made.tool(bulk("more", 900), command="ls")
    assert texts(made, home, "Rework it.") == ["Do not rename the tables."]


def test_the_brief_gives_a_decision_with_what_it_turned_down(home):
    made = session("Design the report.")
    made.reply("Shall I add a column for the margin?")
    made.user("no, leave that out for now")
    made.reply()
    made.user("Write the introduction to the report.")
    made.compact(SUMMARY)
    assert "column for the margin?" in brief(*last_anchor(made, home))
