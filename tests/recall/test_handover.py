"""What a colleague would hand over: decisions, findings, plans, open failures and the mode."""

import pytest
from recall.test_checkpoint import chatter, checkpoint, in_order, turn

from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog

TICKET = """Round each invoice line before the total is taken.

## Done when
- Norwegian prices keep their two decimal places through every currency conversion.
- Refunds mirror the original rounding, so that cancelled orders balance exactly.
"""


def under_way(order="Get the tax right for every country."):
    made = DshLog()
    made.user(order)
    made.tool(bulk("more", 2500), command="ls")
    return made


def edit(made, before, after, path="/srv/shop/tax.py"):
    made.tool("ok", name="edit", file_path=path, old_string=before, new_string=after)


@pytest.mark.parametrize(
    ("offer", "decision"),
    [
        ("Shall I switch the nightly sweep off?", "no, we can live with it"),
        ("Here is the layout.", "I think a row for each file is too much"),
        ("要不要加上缓存？", "不用，没必要"),
        ("设计如下。", "我们就用队列来做"),
    ],
)
def test_an_old_decision_outlasts_later_chatter(home, offer, decision):
    made = DshLog()
    chatter(made, 1)
    turn(made, "Find out what slows the shop down at night.", offer)
    turn(made, decision)
    for number in range(80):
        turn(made, f"Summarise what the report numbered {number} says about the quarter.")
    text = checkpoint(made, home)
    assert decision in text and "numbered 3 " not in text
    assert offer in text or not offer.startswith("Shall")


def test_an_option_is_read_from_a_table_and_a_numbered_remark_picks_none(home):
    made = DshLog()
    turn(made, "Speed up the export.", "| **A. Cache the rows** | quick |\n| **B. Stream it** | lean |\n\nWhich?")
    turn(made, "B.", "Then:\n1. Drop the index\n2. Keep it\nWhich?")
    made.user("1. this also happened on the other server")
    text = checkpoint(made, home)
    assert "your option was `B. Stream it`" in text and text.count("your option") == 1


def test_the_proposal_that_a_yes_accepts_keeps_its_steps(home):
    made, steps = DshLog(), "\n".join(f"Stage {number}: move part {number}" for number in range(6))
    turn(made, "Can it be split?", "It can. " + "There is a reason. " * 300 + f"\n```\n{steps}\n```\nShall I?")
    made.user("yes")
    assert "Stage 0: move part 0 Stage 1" in checkpoint(made, home, room=0)


@pytest.mark.parametrize("cause", ["The root cause is a stale lock file.", "根本原因是锁文件过期。"])
def test_the_cause_that_an_earlier_reply_found_is_given(home, cause):
    made = DshLog()
    turn(made, "Why does the import hang?", "I went through the logs. " * 30 + f"\n{cause}")
    chatter(made, 12)
    assert cause in checkpoint(made, home)


def test_an_analysis_outlasts_the_edits_that_carry_it_out(home):
    made = under_way()
    made.tool("ok", say=" ".join(f"Point {number} of the review holds, and needs a change." for number in range(8)))
    for number in range(30):
        made.tool("ok", command=f"touch part{number}", say=f"Now let me update part {number} of the module:")
    text = checkpoint(made, home)
    assert all(f"Point {number} " in text for number in range(8)) and "update part 3 " not in text


def test_the_reasoning_behind_the_last_steps_is_given_until_the_turn_ends(home):
    made, thought = ClaudeLog(), "Great. " + "The fast path skips the check, so the test passes anyway. " * 6
    made.user("Why does the test pass?")
    made.tool(bulk("more", 2500), command="ls")
    made.assistant({"type": "thinking", "thinking": thought})
    made.tool("ok", command="ls src")
    assert "thought `The fast path skips" in checkpoint(made, home)
    made.reply("It is explained.")
    assert "fast path" not in checkpoint(made, home)


def test_a_failure_keeps_its_errors_until_the_command_is_run_again(home):
    made, files = under_way(), ("tax.py", "cart.py", "stock.py")
    output = "".join(f"Auto-merging {name}\nCONFLICT (content): Merge conflict in {name}\n" for name in files)
    made.tool(output + "Automatic merge failed.", command="git merge main", failed=True)
    for number in range(7):
        edit(made, "a = 0", f"a = {number}")
    assert all(f"conflict in {name}" in checkpoint(made, home) for name in files)


def test_only_names_that_an_edit_adds_or_alters_are_called_touched(home):
    made = under_way()
    edit(made, "def next_one():", "def new_one():\n    pass\n\n# Its comment.\ndef next_one():")
    edit(made, "def altered_one():\n    return 1", "def altered_one():\n    return 2\n\ndef brief_one():\n    pass")
    edit(made, "def brief_one():\n    pass\n\ndef old_one():\n    pass", "")
    assert "(`altered_one, new_one`)" in checkpoint(made, home)


def test_an_edit_with_no_result_is_told_with_what_it_puts_in(home):
    made = ClaudeLog()
    made.user("Test the tax.")
    made.tool(bulk("more", 2500), command="ls")
    change = {"file_path": "/srv/shop/test_tax.py", "old_string": "x", "new_string": "def test_rate(): pass"}
    made.assistant({"type": "tool_use", "id": "last", "name": "Edit", "input": change})
    assert "putting in `def test_rate(): pass` (no result logged; look at the file" in checkpoint(made, home)


def test_files_changed_since_the_last_commit_are_named_and_old_scratch_files_are_not(home):
    made = under_way()
    edit(made, "a", "b", "/tmp/trial.py")
    edit(made, "a", "b", "/srv/shop/cart.py")
    made.tool("[main 1f2e3d4] Total the cart", command="git commit -am x")
    edit(made, "a", "b")
    for _ in range(25):
        made.tool("ok", command="make")
    text = checkpoint(made, home)
    assert "): `tax.py`.\n" in text.partition("Changed since your last commit")[2] and "`cart.py`" in text
    assert "trial.py" not in text.partition("## Working set")[2]


def test_the_ticket_that_was_last_shown_is_quoted(home):
    made = under_way()
    made.tool("Round each line.\nDone when Norway is covered.", command="tracker show 12")
    for number in range(20):
        made.tool("ok", command=f"touch part{number}")
    assert "Done when Norway is covered." in checkpoint(made, home)


def test_plan_mode_is_told_until_it_ends(home):
    made = ClaudeLog()
    made.user("How would you test the tax?", permissionMode="plan")
    made.tool(bulk("more", 900), command="ls")
    assert "Plan mode was on" in checkpoint(made, home, room=0)
    made.user("Implement the following plan: test it.", planContent="Test it.", permissionMode="plan")
    assert "Plan mode" not in checkpoint(made, home)


def test_a_reply_that_the_host_made_up_is_not_the_agents_answer(home):
    made = ClaudeLog()
    turn(made, "Describe the change for the release notes.", "Exports now stream.")
    made.reply("No response requested.", model="<synthetic>")
    made.user("Now rebase the branch onto the main one.")
    text = checkpoint(made, home)
    assert in_order(text, "Exports now stream.", "Not yet answered") and "No response" not in text


def test_an_order_that_was_cut_off_by_another_is_not_called_the_one_in_hand(home):
    made = under_way("Correct the totals in the last export.")
    made.user("I have made a new export by hand, so please count its rows.")
    text = checkpoint(made, home)
    assert "Not yet answered" not in text and "may add to or replace" in text


def test_a_remark_from_many_steps_ago_is_not_called_the_order_in_hand(home):
    made = under_way("Correct the totals in the last export.")
    remark = made.user("We are on a branch already, so check which one is its parent.")
    for number in range(12):
        made.tool("ok", command=f"make part{number}")
    text = checkpoint(made, home)
    assert "The order in hand is" not in text and f"12 steps or more since the last (#{remark})" in text


@pytest.mark.parametrize(
    ("order", "then"), [("Work on shop-12.", "ls"), ("Take the next one.", "tracker claim shop-12")]
)
def test_the_ticket_that_is_the_task_is_whole_until_its_work_is_committed(home, order, then):
    made, ticket = under_way(order), TICKET + "".join(f"- Country {number} is covered.\n" for number in range(80))
    made.tool(ticket, command="tracker show shop-12")
    made.tool("ok", command=then)
    assert ticket.strip() in checkpoint(made, home)
    assert "Country 40 " not in checkpoint(made, home, window=32_000)
    made.tool("[main 1f2e3d4] Round", command="git commit -am Round")
    assert "looked up for this task" not in checkpoint(made, home)


def test_a_plan_that_the_turn_ended_with_is_given_in_outline(home):
    made, titles = under_way(), ["1. Move the rates", "2. Round each line", "3. Mirror refunds"]
    plan = "".join(f"## {title}\n{bulk('detail', 100)}\n" for title in titles)
    made.tool("ok", name="write", file_path="/srv/shop/plan.md", content=plan)
    made.reply("The plan is saved.")
    assert in_order(checkpoint(made, home), *titles)


def test_an_edit_that_only_deletes_says_what_went(home):
    made = under_way()
    edit(made, "import rates\ndef old_rate(country):\n    return 19", "import rates")
    edit(made, "rate = 1", "rate = 2")
    assert "taking out `def old_rate(country): return 19`" in checkpoint(made, home)


def test_a_failure_gives_its_assertions_and_not_the_logging_between_them(home):
    logged = "    hooks.go:15: 2026/01/01 10:00:00 INFO started\n" * 30
    output = "".join(f"--- FAIL: Test{name}\n{logged}    tax_test.go:7: {name} is off\n" for name in ("Oslo", "Bern"))
    made = under_way()
    made.tool(output, command="go test ./...", failed=True)
    text = checkpoint(made, home)
    assert "Oslo is off" in text and "Bern is off" in text and "hooks.go" not in text


def test_a_file_read_long_ago_is_still_named_unless_the_read_failed(home):
    made = under_way()
    made.tool("rates", name="read", file_path="/srv/shop/rates.py")
    made.tool("no such file", name="read", file_path="/srv/shop/guess.py", failed=True)
    for _ in range(220):
        made.tool("ok", command="pwd")
    text = checkpoint(made, home)
    assert "rates.py" in text and "guess.py" not in text


def test_of_tickets_that_were_shown_together_only_the_one_that_is_open_and_taken_up_is_given(home):
    made = under_way()
    shown = "".join(f"* shop-{number} is for {city}\n{TICKET}" for number, city in enumerate(("Oslo", "Bern", "Graz")))
    made.tool(shown, command="tracker show shop-0 && tracker show shop-1 && tracker show shop-2")
    made.tool("[main 1f2e3d4] Round", command="git commit -am Round")
    made.tool("ok", command="tracker close shop-0")
    assert "looked up for this task" not in checkpoint(made, home)
    made.tool("ok", command="tracker claim shop-1")
    text = checkpoint(made, home)
    assert "Bern" in text and "Oslo" not in text and "Graz" not in text


def test_a_command_whose_output_is_captured_keeps_its_program(home):
    made = under_way()
    made.tool("ok", command='rate=$(ratectl fetch "$(cat country)" |\n  tail -1)')
    assert "`ratectl fetch" in checkpoint(made, home)
