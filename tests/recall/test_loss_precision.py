"""The loss report lists what the work in hand needs, and not what is done with."""

import pytest
from recall.test_loss_report import EDIT, last_anchor, lost, session

from ctxtop.engine.recall.brief import brief
from support.dsh_log import bulk
from support.other_logs import ClaudeLog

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


def test_one_way_each_to_test_and_lint_is_listed_unless_the_summary_has_one(home):
    def checked():
        made = session("Total the cart.")
        made.tool("ok", file_path="/srv/shop/total.go", **EDIT)
        for command in ("go build ./...", "go test ./...", "just test", "just lint", "just test", "mkdir build-test"):
            made.tool("fine", command=command)
        made.reply()
        return made

    assert sorted(texts(checked(), home / "a", "total.go is changed.")) == ["just lint", "just test"]
    assert texts(checked(), home / "b", "total.go is changed, and go test passes.") == ["just lint"]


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
