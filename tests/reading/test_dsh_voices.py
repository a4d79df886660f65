"""Who spoke in a DSH log, what was called, and how a turn stands."""

import json

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.steps import Usage
from ctxtop.engine.reading.actions import actions_at, open_todos, order_at
from support.common import SHARED, ctxtop, ctxtop_json, json_lines, needs_recordings
from support.dsh_log import DshLog, blocks, bulk

QUESTIONS = [{"id": "db", "question": "Which database?"}]
ANSWERS = json.dumps({"answers": [{"id": "db", "selected": ["Postgres"], "custom": "and keep SQLite for tests"}]})


def orders(made, home):
    log = open_log(made.write(home))
    return [(log.session.voice(row), order_at(log, row).form, order_at(log, row).text) for row in log.session.orders]


def hits(text, path):
    return json_lines(ctxtop("search", text, path, "--json").out)


@pytest.mark.parametrize("version", [3, 4])
def test_every_way_that_an_order_arrives_is_carried(home, version):
    made = DshLog(version=version)
    made.user("Go.")
    made.tool(ANSWERS, name="ask_user_question", questions=QUESTIONS)
    made.tool(ANSWERS, command="cat answers.json")
    made.tool(
        "Error: The user chose to keep planning; their feedback: no new tables",
        "exit_plan_mode",
        failed=True,
        plan="# Old",
    )
    made.tool("Plan approved — plan mode exited.", name="exit_plan_mode", plan="# Move to Postgres")
    made.user(
        json.dumps({"questions": QUESTIONS, "answers": [{"id": "db", "selected": ["MySQL"]}]}),
        kind="user-question-reply",
    )
    made.user("Never push tags.", kind="skill-invocation", name="release")
    made.user('[SCHEDULE REMINDER]\nreminder_prompt_json: "Check the nightly build."', kind="schedule")
    made.user("A child reports.", kind="agent-message", senderSessionId="child")
    made.user("The time is 3.", kind="time-context")
    made.tool(bulk("a", 400))
    assert orders(made, home) == [
        ("user", "message", "Go."),
        ("user", "answer", "Q: Which database?\nA: Postgres; and keep SQLite for tests"),
        ("user", "message", "no new tables"),
        ("user", "plan", "# Move to Postgres"),
        ("user", "answer", "Q: Which database?\nA: MySQL"),
        ("user", "skill", "Never push tags."),
        ("delegator", "message", "Check the nightly build."),
    ]
    made.reply()
    text = ctxtop_json("handoff", made.write(home), "--dry-run")["text"]
    assert all(part in text for part in ("keep SQLite", "Move to Postgres", "MySQL", "Never push tags.", "nightly"))


def test_a_subagent_takes_orders_from_its_parent_alone(home):
    made = DshLog(origin="subagent", parentSession="parent")
    made.user("Delete the rows.")
    for sender in ("parent", "sibling"):
        made.user(f"From the {sender}.", kind="agent-message", senderSessionId=sender)
    assert orders(made, home) == [
        ("delegator", "message", "Delete the rows."),
        ("delegator", "message", "From the parent."),
    ]


def test_calls_made_from_code_are_actions(home):
    made = DshLog()
    made.user("Go.")
    for name, failed in (("made.py", False), ("denied.py", True)):
        call = {"subCallId": name, "name": "write", "arguments": {"file_path": name, "content": "x"}}
        made.add("tool/ptc-dispatch", {**call, "isError": failed, "content": blocks(f"RESULT of {name}")})
    log = open_log(path := made.write(home))
    found = [(action.intent.paths, action.outcome) for row in log.session.edits for action in actions_at(log, row)]
    assert found == [(("made.py",), "ok"), (("denied.py",), "failed")] and not log.session.problems
    assert [hit["state"] for hit in hits("RESULT of made", path)] == ["log-only"]


def test_an_upload_has_its_name_and_path(home):
    made, digest = DshLog(), "ab" * 32
    upload = {"type": "file", "attachment": {"attachmentId": f"sha256:{digest}", "name": "spec.pdf", "bytes": 9}}
    made.begin_step()
    made.show("user/message", {"id": "1", "role": "user", "content": [upload], "source": {"kind": "user"}})
    [hit] = hits("spec.pdf", path := made.write(home))
    assert f"{home}/.dsh/attachments/v1/files/ab/{digest}/spec.pdf" in ctxtop("read", path, hit["seq"]).out


def test_todos_end_with_their_turn_and_a_rewind_takes_orders_and_memos_back(home):
    made = DshLog()
    made.user("Keep this.")
    made.add("todo/write", {"todos": [{"content": "Old todo", "status": "pending"}]})
    made.reply()
    assert len(open_todos(open_log(made.write(home)))) == 1
    wrong = made.user("WITHDRAWN request.")
    pin = {"v": 1, "memos": [{"key": "pin-1", "kind": "pin", "author": "operator", "text": "Pinned late."}]}
    made.add("agent/inbox/spliced", {"inserted": [{"content": [], "source": {"kind": "plugin:ctxtop", "ctxtop": pin}}]})
    reply = made.reply()
    marker = {"id": "r", "role": "user", "content": blocks("(empty message)"), "source": {"kind": "dsh-rewind"}}
    made.replace("user/message", marker, [wrong, reply])
    made.user("Do this.")
    made.tool(bulk("a", 300))
    made.reply()
    status, text = ctxtop_json("status", path := made.write(home)), ctxtop_json("handoff", path, "--dry-run")["text"]
    assert len(status["windows"]) == 1 and hits("WITHDRAWN", path)[0]["state"] == "abandoned"
    assert "Keep this." in text and not any(gone in text for gone in ("WITHDRAWN", "Old todo", "Pinned late."))
    assert "pin-1 is not in force" in status["warnings"][0]


def test_steps_turns_and_rows_that_are_not_known(home):
    made = DshLog()
    made.user("Go.")
    made.tool("out\n[exit code: 2]", usage={"inputTokens": 10, "cacheReadTokens": 900, "outputTokens": 7})
    made.compact(usage={"inputTokens": 950, "outputTokens": 40})
    made.add("approval/asked", {})
    made.add("future/thing", {"note": 'it says "NEW-TEXT"'})
    log = open_log(made.write(home))
    session, reply = log.session, log.session.steps.rows[0]
    assert session.steps[0] == Usage(910, 10, 900, 0, 7, 1000 + reply) and session.summary_steps[0].output == 40
    assert (actions_at(log, reply)[0].outcome, session.turn.state, session.unknown) == (
        "failed",
        "waiting",
        {"future/thing": 1},
    )
    made.add("turn/end", {"turn": 1, "reason": {"kind": "error", "error": {"message": "Insufficient balance"}}})
    path = made.write(home)
    assert (
        open_log(path).session.turn.state == "failed"
        and hits("Insufficient balance", path)
        and hits('"NEW-TEXT"', path)
    )


@needs_recordings
def test_the_small_logs_that_were_read_wrongly():
    def status(number):
        return ctxtop_json("status", next(SHARED.glob(f"faults/reading/{number}-*")))

    assert len(status(14)["windows"]) == 1 and status(17)["title"] == "List the cart tests."
    assert status(19)["meter"]["used"] == 1014
    assert status(21)["problems"] == [] and status(21)["meter"]["used"] >= 4100
