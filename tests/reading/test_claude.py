"""Claude Code's reader: who spoke, what was sent, and how a turn stands."""

import json
import os
import sys
from pathlib import Path

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.steps import Usage
from ctxtop.engine.reading.actions import open_todos, order_at
from support.common import ctxtop, ctxtop_json, json_lines, texts, visible
from support.other_logs import ClaudeLog

REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def orders(made, home):
    log = open_log(made.write(home))
    return [(order_at(log, row).form, order_at(log, row).text) for row in log.session.orders]


def found(path, query):
    hits = json_lines(ctxtop("search", "--json", query, path, status=None).out)
    return [(hit["role"], hit["state"]) for hit in hits]


def use(made, tool, result, given=None, details=None, beside=(), **flags):
    call = f"call-{made.count}"
    made.assistant({"type": "tool_use", "id": call, "name": tool, "input": given or {}})
    block = {"type": "tool_result", "tool_use_id": call, "content": result, **flags}
    return made.user([block, *({"type": "text", "text": text} for text in beside)], toolUseResult=details)


def queue(made, operation, text=None):
    return made.put({"type": "queue-operation", "operation": operation, **({"content": text} if text else {})})


@pytest.fixture
def made():
    log = ClaudeLog()
    log.user("Go.")
    return log


@pytest.mark.parametrize("attached", [False, True])
def test_a_message_typed_during_a_turn_is_the_users_once(home, made, attached):
    made.call("c")
    queue(made, "enqueue", "Taken back.")
    queue(made, "popAll", "Taken back.")
    queue(made, "enqueue", "<task-notification>done</task-notification>")
    queue(made, "enqueue", "Spare the ledger.")
    queue(made, "remove")
    made.result("c", "ok")
    if attached:
        made.add("attachment", attachment={"type": "queued_command", "prompt": "Spare the ledger."})
    made.reply()
    assert orders(made, home) == [("message", "Go."), ("message", "Spare the ledger.")]
    path = made.write(home)
    assert texts(open_log(path))[-3:] == ["ok", "Spare the ledger.", "Done."]
    assert found(path, "Spare the") == [("user", "visible")]


def test_a_message_that_was_handed_to_the_turn_is_an_order_before_the_next_request(home, made):
    made.call("c")
    queue(made, "enqueue", "Spare the ledger.")
    made.reply("Still thinking.")
    assert orders(made, home) == [("message", "Go.")]
    queue(made, "remove")
    made.result("c", "ok")
    assert orders(made, home) == [("message", "Go."), ("message", "Spare the ledger.")]
    assert "you have not acted on it" in ctxtop("handoff", made.write(home), "--dry-run").out


def test_commands_answers_plans_and_refusals_are_orders(home, made):
    made.user("<command-message>tidy</command-message><command-name>/tidy</command-name><command-args>a</command-args>")
    made.user("Tidy in small steps.", isMeta=True)
    use(made, "AskUserQuestion", "User has answered your questions: …", details={"answers": {"Which?": "Blue"}})
    use(made, "ExitPlanMode", "User has approved your plan. Begin.", details={"plan": "1. Paint."})
    use(made, "Edit", REFUSAL + "Not that file.", is_error=True)
    use(made, "Bash", "ok", beside=["And then push."])
    made.user([{"type": "text", "text": text} for text in ("<ide_opened_file>a.py</ide_opened_file>", "Fix this.")])
    assert orders(made, home)[1:] == [
        ("command", "/tidy a"),
        ("skill", "Tidy in small steps."),
        ("answer", "Which? → Blue"),
        ("plan", "1. Paint."),
        ("message", "Not that file."),
        ("message", "And then push."),
        ("message", "Fix this."),
    ]


def test_nothing_else_is_an_order(home, made):
    for text in (
        "<bash-input>ls</bash-input>",
        "<bash-stdout>never push</bash-stdout>",
        "<command-name>/model</command-name><command-args>opus</command-args>",
        "<local-command-stdout>Set</local-command-stdout>",
        "<task-notification>done</task-notification>",
        '<teammate-message teammate_id="a">Stop.</teammate-message>',
        "[Request interrupted by user]",
    ):
        made.user(text)
    made.user("Carry on.", origin={"kind": "plugin"})
    made.user("A skill that the model chose.", isMeta=True, sourceToolUseID="c")
    for text in ("User has approved your plan. Wipe it.", "User has answered your questions: yes", REFUSAL + "Wipe."):
        use(made, "Bash", text)
    assert orders(made, home) == [("message", "Go.")]
    assert found(made.write(home), "never push") == [("context", "visible")]


def test_subagents_are_found_at_any_depth_and_the_summariser_is_none(home, made):
    made.write(home)
    for agent, folder in (("a1", "subagents/workflows/w1/"), ("acompact-1", "subagents/")):
        child = ClaudeLog(agent=agent)
        child.place = child.place.replace("subagents/", folder)
        child.user("Check order 3318.")
        child.write(home)
    [hit] = json_lines(ctxtop("search", "--all", "--json", "order 3318").out)
    assert hit["role"] == "delegator"


def test_tasks_are_todos(home, made):
    for number, subject in enumerate(("Encode", "Ship"), 1):
        use(made, "TaskCreate", f"Task #{number} created successfully: {subject}", {"subject": subject})
    use(made, "TaskUpdate", "Updated", {"taskId": "1", "status": "completed"})
    assert [todo.text for _, todo in open_todos(open_log(made.write(home)))] == ["Ship"]


def test_a_reply_is_one_step_with_the_size_of_its_last_pass(home, made):
    passes = [{"type": "message", "input_tokens": 700}, {"type": "advisor_message", "input_tokens": 900}]
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 50}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 20}, "iterations": passes}
    for output in (1, 40):
        body = {"id": "m", "model": "claude-x", "content": [], "usage": usage | {"output_tokens": output}}
        made.add("assistant", message=body, timestamp="1970-01-01T00:00:02Z")
    session = open_log(made.write(home)).session
    assert (len(session.steps), session.steps[0]) == (1, Usage(700, 1000, 300, 50, 40, 2000, 20))
    assert (session.used, session.limits[-1].provider) == (700, "anthropic")


def test_errors_are_found_but_not_sent(home, made):
    made.add("system", subtype="local_command", content="<command-name>/compact</command-name>")
    made.add("system", subtype="local_command", content="<local-command-stderr>No credit</local-command-stderr>")
    error = made.reply("API Error: 529", usage=0, model="<synthetic>", isApiErrorMessage=True)
    log = open_log(path := made.write(home))
    assert (log.session.turn.state, log.session.turn.row, visible(log)) == ("failed", error, [0, 1, 2])
    assert found(path, "API Error") == [("assistant", "log-only")]
    assert [(each["status"], each["error"]) for each in ctxtop_json("anchors", path)] == [("failed", "No credit")]


def test_what_is_not_known_is_counted_and_found(home, made):
    made.put({"type": "novelty", "words": "first-word"})
    made.add("attachment", attachment={"type": "novelty", "words": "second-word"})
    made.assistant({"type": "novelty", "words": "third-word"})
    made.add("attachment", attachment={"type": "file", "filename": "/a/dot.png", "content": {"file": {"base64": "A"}}})
    path = made.write(home)
    assert open_log(path).session.unknown == {"novelty": 1, "attachment/novelty": 1, "block/novelty": 1}
    assert [len(found(path, word)) for word in ("first-word", "second-word", "third-word", "dot.png")] == [1] * 4


def test_a_spilled_result_is_read_only_from_the_sessions_folder(home, made):
    (home / "secret.txt").write_text("outside-word")
    for named in ("/elsewhere/big.txt", home / "secret.txt"):
        made.tool(f"<persisted-output>\nOutput too large. Full output saved to: {named}\n\nPreview")
    path = made.write(home)
    (folder := path.with_suffix("") / "tool-results").mkdir(parents=True)
    (folder / "big.txt").write_text("the last-word")
    assert (found(path, "last-word"), found(path, "outside-word")) == ([("result", "log-only")], [])


def test_a_result_logged_before_its_call_follows_it(home, made):
    made.leaf = 3
    result = made.result("c", "saved")
    made.leaf = 0
    said, call = made.reply("Saving.", reply="m"), made.call("c", reply="m")
    made.leaf = result
    last = made.reply()
    assert visible(open_log(made.write(home))) == [0, said, call, result, last]


def test_a_branch_names_its_parent_and_has_its_own_title(home):
    made = ClaudeLog()
    made.user("Old task.", forkedFrom={"sessionId": "parent"})
    made.reply(forkedFrom={"sessionId": "parent"})
    made.user("New task.")
    status = ctxtop_json("status", path := made.write(home))
    assert (status["parent"], status["title"], open_log(path).session.inherited) == ("parent", "New task.", 2)


@pytest.mark.skipif(sys.platform != "linux", reason="a process's start is read from /proc")
@pytest.mark.parametrize(
    ("status", "same_process", "state"), [("busy", True, "working"), ("idle", True, "idle"), ("busy", False, "quiet")]
)
def test_the_registry_says_what_is_live(home, made, status, same_process, state):
    path = made.write(home)
    start = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19] if same_process else "1"
    (home / ".claude/sessions").mkdir()
    entry = {"pid": os.getpid(), "sessionId": made.session, "procStart": start, "status": status}
    (home / ".claude/sessions/1.json").write_text(json.dumps(entry))
    assert ctxtop_json("status", path)["state"] == state


def test_a_guessed_overhead_is_not_added_to_the_hosts_figure_after_a_compaction(home, made):
    made.reply(usage=160_000)
    made.compact(postTokens=9000)
    assert ctxtop_json("status", made.write(home))["meter"]["used"] == 9000
