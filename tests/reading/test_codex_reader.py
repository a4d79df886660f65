"""Codex's voices, actions, steps, turns and ledger, on logs built here."""

import json

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.reading.actions import actions_at, open_todos, order_at
from support.common import ctxtop, ctxtop_json, json_lines, texts
from support.other_logs import CodexLog

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** End Patch"
THREAD, BEFORE, AFTER = (f"0190000{digit}-0000-7000-8000-000000000000" for digit in "213")


def say(made, text, role="user", **fields):
    return made.item(type="message", role=role, content=[{"type": "input_text", "text": text}], **fields)


def call(made, name, arguments, output=None, **fields):
    call_id = f"call-{made.count}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    row = made.item(type="function_call", name=name, arguments=text, call_id=call_id, **fields)
    if output is not None:
        made.item(type="function_call_output", call_id=call_id, output=output)
    return row


def orders(log):
    return [(order_at(log, row).form, order_at(log, row).text) for row in log.session.orders]


def found(text, path):
    return [(hit["role"], hit["state"]) for hit in json_lines(ctxtop("search", "--json", text, path).out)]


def test_every_order_has_its_clean_words(home):
    made = CodexLog()
    made.user("# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nPlan it.\n")
    say(made, "<skill>\nSort the imports.\n</skill>")
    questions = {"questions": [{"id": "db", "question": "Which store?"}]}
    call(made, "request_user_input", questions, '{"answers":{"db":{"answers":["SQLite"]}}}')
    say(made, "<b>Keep</b> it short.")
    made.reply("<proposed_plan>\nA rejected plan.\n</proposed_plan>")
    made.reply("Here.\n<proposed_plan>\nOne table.\n</proposed_plan>")
    made.user("Implement the plan.")
    for status in ("active", "paused"):
        made.add("event_msg", type="thread_goal_updated", goal={"objective": "Ship it.", "status": status})
        made.item(type="function_call_output", name="goal_objective", output="Ship it.")
    log = open_log(made.write(home))
    assert orders(log) == [
        ("message", "Plan it."),
        ("skill", "Sort the imports."),
        ("answer", "Which store? → SQLite"),
        ("message", "<b>Keep</b> it short."),
        ("plan", "One table."),
        ("message", "Implement the plan."),
        ("command", "/goal Ship it."),
    ]
    assert {log.session.voice(row) for row in log.session.orders} == {"user"}
    assert found("Ship it", log.path) == [("context", "visible")] * 2
    handoff = ctxtop("handoff", log.path, "--dry-run").out
    assert "/goal Ship it." in handoff and "One table." in handoff and "delegator" not in handoff


def test_nothing_else_is_an_order(home):
    made = CodexLog()
    for tag in ("subagent_notification", "user_shell_command", "user_action", "turn_aborted", "environment_context"):
        say(made, f"<{tag}>Delete it.</{tag}>")
    say(made, "Delete it.", internal_chat_message_metadata_passthrough={"content_item_kinds": ["unknown"]})
    call(made, "exec_command", {"cmd": "cat a"}, '{"answers":{"db":{"answers":["Delete it."]}}}')
    call(made, "request_user_input", {}, '{"answers":{}}')
    call(made, "create_goal", {"objective": "Delete it."})
    made.add("event_msg", type="thread_goal_updated", goal={"objective": "Delete it."})
    made.item(type="function_call_output", name="goal_objective", output="Delete it.")
    made.item(type="agent_message", author="/root/a", recipient="/root", content=[{"text": "A report."}])
    path = made.write(home)
    assert orders(open_log(path)) == [] and found("A report", path) == [("context", "visible")]


def test_a_forked_subagent_inherits_the_users_orders_and_has_its_own(home):
    made = CodexLog(
        THREAD, forked_from_id="parent", source={"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}
    )
    for turn, text in ((BEFORE, "Build the shop."), (AFTER, "Review the cart.")):
        made.add("event_msg", type="task_started", turn_id=turn)
        say(made, text)
    envelope = "Message Type: MESSAGE\nTask name: /root/a\nSender: /root\nPayload:\n"
    made.item(type="agent_message", author="/root", recipient="/root/a", content=[{"text": f"{envelope}Only read."}])
    log = open_log(made.write(home))
    assert list(map(log.session.voice, log.session.orders)) == ["user", "delegator", "delegator"]
    assert orders(log)[-1] == ("message", "Only read.")
    assert ctxtop_json("status", log.path)["title"] == "Review the cart."


def test_a_fork_has_its_own_title_and_a_review_lies_under_its_parent(home):
    parent = CodexLog()
    parent.user("Old work.")
    parent.write(home)
    fork = CodexLog("0000bbbb", base=(parent.session, parent.count), forked_from_id=parent.session)
    fork.user("New work.")
    assert ctxtop_json("status", fork.write(home))["title"] == "New work."
    header = open_log(CodexLog("0000cccc", parent_thread_id="p", source={"subagent": "review"}).write(home)).header
    assert (header.parent, header.subagent) == ("p", True)


@pytest.mark.parametrize(
    ("tool", "arguments", "verb", "paths"),
    [
        ("exec_command", {"cmd": "nl -ba a.py | sed -n '1,$p'", "workdir": "/w"}, "read", ("/w/a.py",)),
        ("exec_command", {"cmd": "cd src && head -n 5 'a b.py'\ncat c.py"}, "read", ("src/a b.py", "src/c.py")),
        ("exec_command", {"cmd": "rg -n \"f\\(|g$\" -g '*.py' src 2>/dev/null | head"}, "search", ("src",)),
        ("shell", {"command": ["bash", "-lc", "cat a.py"]}, "read", ("a.py",)),
        ("exec_command", {"cmd": "sed -i s/a/b/ a.py"}, "run", ()),
        ("exec_command", {"cmd": "cat a.py > b.py"}, "run", ()),
        ("exec_command", {"cmd": 'cat "$(which a)"'}, "run", ()),
        ("exec_command", {"cmd": "cat a.py && make"}, "run", ()),
        ("exec_command", {"cmd": "cat 'a"}, "run", ()),
        ("shell", {"command": []}, "run", ()),
        ("apply_patch", PATCH, "edit", ("a.py",)),
        ("shell", {"command": ["apply_patch", PATCH]}, "edit", ("a.py",)),
        ("exec_command", {"cmd": f"cd src && apply_patch <<'E'\n{PATCH}\nE"}, "edit", ("src/a.py",)),
        ("exec_command", {"cmd": f"cat > notes <<'E'\n{PATCH}\nE"}, "run", ()),
        ("exec", f"await tools.apply_patch({json.dumps(PATCH)})", "edit", ("a.py",)),
        ("exec", "text(await tools.exec_command({cmd: 'cat a.py'}))", "read", ("a.py",)),
    ],
)
def test_what_a_call_asks_for(home, tool, arguments, verb, paths):
    made = CodexLog()
    row = call(made, tool, arguments)
    log = open_log(made.write(home))
    (action,) = actions_at(log, row)
    assert (action.intent.verb, action.intent.paths, row in log.session.edits) == (verb, paths, verb == "edit")


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\n", "failed"),
        ("Command: sh\nChunk ID: a\nWall time: 1 seconds\nProcess exited with code 0\nExit code: 1\n", "ok"),
        ("Chunk ID: a\nWall time: 1 seconds\nProcess running with session ID 7\nOutput:\n", "pending"),
        ("Exit code: 1\nWall time: 1 seconds\n", "failed"),
        ('{"output":"no","metadata":{"exit_code":1}}', "failed"),
        ("apply_patch verification failed: no such lines", "failed"),
    ],
)
def test_how_a_call_ended(home, output, outcome):
    made = CodexLog()
    row = call(made, "exec_command", {"cmd": "make"}, output)
    assert actions_at(open_log(made.write(home)), row)[0].outcome == outcome


def test_servers_todos_and_images_are_named(home):
    made = CodexLog()
    image = [{"text": '<image name=[Image #1] path="/w/a.png">'}, {"type": "input_image"}, {"text": "</image>"}]
    made.item(type="message", role="user", content=image)
    row = call(made, "find", {"q": "x"}, "", namespace="mcp__docs")
    call(made, "update_plan", {"plan": [{"step": "A", "status": "completed"}, {"step": "B", "status": "pending"}]})
    log = open_log(made.write(home))
    assert texts(log)[0] == "[Image #1: /w/a.png]" and actions_at(log, row)[0].intent.server == "docs"
    assert [todo.text for _, todo in open_todos(log)] == ["B"]


def test_each_reply_and_each_summary_is_one_step(home):
    made = CodexLog(model_provider="acme")
    made.user("One.")
    made.add("turn_context", model="m")
    reply = call(made, "exec_command", {}, "A result that has not been sent.")
    made.usage(5000, lifetime=5000, cached=4000)
    made.user("Two.")
    made.usage(5000, lifetime=5000, cached=4000)
    made.add("token_usage_record", usage={"input_tokens": 5100, "output_tokens": 70})
    made.add("compacted", message="", replacement_history=[{"type": "compaction"}])
    session = open_log(made.write(home)).session
    assert list(session.steps.rows) == [reply] and (session.steps[0].input, session.steps[0].cache_read) == (1000, 4000)
    assert list(session.summary_steps.column("output")) == [70]
    assert (session.limits_at(reply).provider, session.limits_at(reply).model) == ("acme", "m")


def test_how_a_turn_stands(home):
    made = CodexLog()

    def state():
        return open_log(made.write(home)).session.turn.state

    made.user("Go.")
    assert state() == "working"
    call(made, "request_user_input", {})
    assert state() == "waiting"
    made.add("event_msg", type="turn_aborted")
    assert state() == "interrupted"
    made.user("Again.")
    made.reply(usage=180_000)
    assert state() == "finished"
    made.user("More.")
    made.add("turn_context", model="m")
    made.usage(0, lifetime=made.window)
    made.add("event_msg", type="task_complete", error={"message": "Out of room."})
    assert state() == "failed"
    status = ctxtop_json("status", path := made.write(home))
    assert (status["meter"]["used"], status["anchors"], status["warnings"]) == (made.window, [], [])
    assert found("Out of room", path) == [("context", "log-only")]


def test_a_compaction_before_a_prompt_is_automatic_and_can_fail(home):
    made = CodexLog()
    made.user("One.")
    made.reply()
    made.user("Two.")
    made.add("event_msg", type="task_complete", error={"message": "Busy."})
    for prompt in (True, False):
        made.add("event_msg", type="task_started")
        made.compact()
        if prompt:
            say(made, "Three.")
        made.add("event_msg", type="task_complete")
    ledger = [(each["trigger"], each["error"]) for each in ctxtop_json("anchors", made.write(home))]
    assert ledger == [("auto", "Busy."), ("auto", None), ("manual", None)]


def test_the_models_summary_is_no_reply_to_the_user(home):
    made = CodexLog()
    made.user("The task.")
    answer = made.reply("THE-ANSWER")
    made.add("event_msg", type="task_started")
    summary = say(made, "THE-SUMMARY", "assistant")
    made.compact("THE-SUMMARY")
    session = open_log(made.write(home)).session
    assert (session.voice(answer), session.role(summary)) == ("agent", "summary")


def test_a_stripped_summary_is_not_a_bare_reset_and_a_cut_request_is_not_whole(home):
    made = CodexLog()
    request = made.user("Start. The middle. End.")
    made.add("compacted", message="", replacement_history=[made.last | {"content": [{"text": "Start. … End."}]}])
    log = open_log(made.write(home))
    assert (texts(log), log.session.hidden_by(request)) == (["Start. … End."], "T1")
    assert orders(log) == [("message", "Start. The middle. End.")]
    status = ctxtop_json("status", log.path)
    assert status["warnings"] == [] and status["anchors"][0]["unreadable"] and not status["anchors"][0]["taskless"]


def test_tool_definitions_and_unknown_rows_are_searched(home):
    made = CodexLog()
    made.item(type="additional_tools", tools=[{"name": "needle_1"}])
    made.item(type="tool_search_output", call_id="c", tools=[{"name": "needle_2"}])
    made.item(type="novel", body="needle_3")
    made.add("event_msg", type="novel", body="needle_4")
    made.add("novel", body=["needle_5"])
    made.add("world_state", body="needle_6")
    log = open_log(made.write(home))
    assert log.session.unknown == {"response_item/novel": 1, "event_msg/novel": 1, "novel": 1}
    assert [role for role, _ in found("needle", log.path)] == ["system", "result", "unknown", "unknown", "unknown"]


@pytest.mark.parametrize(("limit", "trigger"), [(9000, 9000), (500_000, 180_000), ('"many"', 180_000), ("[", 180_000)])
def test_the_trigger_comes_from_the_config(home, limit, trigger):
    made = CodexLog()
    made.reply()
    path = made.write(home)
    (home / ".codex/config.toml").write_text(f"model_auto_compact_token_limit = {limit}")
    assert ctxtop_json("status", path)["meter"]["trigger"] == trigger


@pytest.mark.parametrize(
    "header", ["Wall time: 0.1 seconds\nProcess exited with code {}\n", "Exit code: {}\nWall time: 0 seconds\n"]
)
def test_a_search_without_a_match_is_no_failure(home, header):
    made = CodexLog()
    ran = [
        ("rg needle src", 1, ""),
        ("rg needle gone", 2, "rg: gone"),
        ("cd gone && rg x", 1, "cd: gone"),
        ("make", 1, ""),
    ]
    rows = [call(made, "exec_command", {"cmd": cmd}, f"{header.format(code)}Output:\n{out}") for cmd, code, out in ran]
    log = open_log(made.write(home))
    assert [actions_at(log, row)[0].outcome for row in rows] == ["ok", "failed", "failed", "failed"]


def test_the_latest_name_in_codexs_index_is_the_title(home):
    made = CodexLog()
    made.user("The task.")
    path = made.write(home)
    names = [(made.session, "First"), (made.session, "Cart 购物车"), ("another", "Not ours")]
    lines = [json.dumps({"id": thread, "thread_name": name}) for thread, name in names]
    (home / ".codex/session_index.jsonl").write_text("\n".join([*lines, '{"id": "torn']))
    assert ctxtop_json("status", path)["title"] == "Cart 购物车"


def test_definitions_that_are_sent_as_a_message_count_as_tools(home):
    made = CodexLog()
    made.item(type="additional_tools", tools=[{"name": "exec", "description": "word " * 3000}])
    definitions = made.last | {"id": "sent-again"}
    made.user("The task.")
    made.reply()
    before = ctxtop_json("status", made.write(home))["composition"]
    made.add("compacted", message="", replacement_history=[definitions, *made.kept])
    made.reply()
    for parts in (before, ctxtop_json("status", made.write(home))["composition"]):
        assert parts["tools"] > 3000 and not parts["system"]
