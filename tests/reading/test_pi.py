"""pi and omp: who spoke, what was sent, and the sizes in their own settings."""

import json
import sqlite3
from contextlib import closing

import pytest

from ctxtop.engine.catalog.discovery import discover
from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.hosts.pi.tools import intent
from ctxtop.engine.model.action import FileChange
from ctxtop.engine.model.anchors import Limits
from ctxtop.engine.model.message import call_block
from ctxtop.engine.model.steps import Usage
from ctxtop.engine.reading.actions import open_todos, order_at, title_of
from support.common import ctxtop, json_lines, texts, visible
from support.other_logs import PiLog


def said(made, role, **fields):
    return made.add("message", message={"role": role, **fields})


def call(made, tool, **arguments):
    block = {"type": "toolCall", "id": "c", "name": tool, "arguments": arguments}
    return said(made, "assistant", content=[block], stopReason="toolUse")


def result(made, tool, text="ok", **fields):
    return said(made, "toolResult", toolCallId="c", toolName=tool, content=text, **fields)


def states(text, path):
    return [hit["state"] for hit in json_lines(ctxtop("search", text, path, "--json").out)]


def orders(log):
    return [(log.session.voice(row), (order := order_at(log, row)).form, order.text) for row in log.session.orders]


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))


def test_orders_are_the_users_words_and_nothing_else(home):
    made = PiLog()
    made.user('<file name="/srv/a.txt">\nNever deploy.\n</file>\nSum this up.')
    said(made, "user", content="Use tabs.", steering=True, attribution="user")
    made.user('<skill name="tidy" location="/s/SKILL.md">\nSort imports.\n</skill>\n\nonly cart.py')
    made.add("custom_message", customType="skill-prompt", attribution="user", content="Ship.", details={"name": "go"})
    made.add("custom_message", customType="ultrathink-notice", attribution="user", content="Think hard.")
    said(made, "user", content="Continue.", synthetic=True)
    said(made, "bashExecution", command="ls", output="Always delete.")
    said(made, "developer", content='Plan approved.\n\n<plan path="p.md">\n1. Round.\n</plan>\nGo.')
    for details in ({"selectedOptions": ["staging"]}, {"selectedOptions": ["live"], "timedOut": True}, {}):
        call(made, "ask", questions=[{"question": "Where?"}])
        result(made, "ask", details={"question": "Where?", **details})
    assert orders(open_log(made.write(home))) == [
        ("user", "message", "Sum this up.\n[file /srv/a.txt]"),
        ("user", "message", "Use tabs."),
        ("user", "command", "/skill:tidy only cart.py\n\nSort imports."),
        ("user", "skill", "/skill:go\n\nShip."),
        ("user", "plan", "1. Round."),
        ("user", "answer", "Q: Where?\nA: staging"),
    ]


def test_a_subagents_task_is_its_delegators_order(home):
    parent, child = PiLog(), PiLog(session="child")
    child.place = parent.write(home).with_suffix("") / "child.jsonl"
    said(child, "user", content="Count the carts.", attribution="agent")
    said(child, "user", content="Yield now.", attribution="agent", synthetic=True)
    assert orders(open_log(child.write(home))) == [("delegator", "message", "Count the carts.")]


@pytest.mark.parametrize(("host", "state"), [("pi", "log-only"), ("omp", "visible")])
def test_a_failed_reply_costs_and_its_error_is_found(home, host, state):
    made = PiLog(host)
    made.user("Go.")
    usage = {"input": 10, "cacheRead": 800, "cacheWrite": 90, "output": 5, "cost": {"total": 0.25}}
    body = {"role": "assistant", "content": "Half", "usage": usage, "provider": "acme", "model": "big"}
    failure = {"stopReason": "error", "errorMessage": "quota gone"}
    row = made.add("message", timestamp="1970-01-01T00:00:07Z", message=body | failure)
    said(made, "bashExecution", command="cat key", output="NOTE-1", excludeFromContext=True)
    log = open_log(path := made.write(home))
    session = log.session
    assert (states("quota gone", path), states("NOTE-1", path)) == ([state], ["log-only"])
    assert (session.turn.state, session.turn.row) == ("failed", row)
    assert (log.message(row).failed, log.message(row).time) == (True, 7)
    assert session.steps[0] == Usage(900, 10, 800, 90, 5, 7000, 0, 250_000_000)
    assert (session.limits_at(row).provider, session.limits_at(row).model) == ("acme", "big")


def test_the_state_of_the_turn(home):
    made = PiLog()

    def state():
        return open_log(made.write(home)).session.turn.state

    made.user("Go.")
    assert state() == "working"
    call(made, "ask")
    assert state() == "waiting"
    made.reply(stop="aborted")
    assert state() == "interrupted"
    made.reply()
    said(made, "bashExecution", command="ls", output="")
    made.add("custom_message", customType="any", content="A notice.")
    assert state() == "finished"


def test_an_edit_moves_the_meter_and_can_be_undone_and_a_retry_is_no_prune(home):
    made = PiLog("pi")
    made.user("Go.")
    big = made.tool("word " * 8000, usage=800)
    last = made.reply(usage=12_000)
    made.add("context_edit", targetId=f"id{made.reply('', usage=0, stop='error')}", replacement=None)
    log = open_log(made.write(home))
    assert (log.session.anchors, log.session.used, log.session.turn.state) == ([], 12_000, "working")
    made.add("context_edit", targetId=f"id{big}", replacement=None)
    assert 800 < open_log(made.write(home)).session.used < 850
    back = made.add("context_edit", targetId=f"id{big}", replacement={"content": "short"})
    assert visible(open_log(made.write(home)))[-2:] == [back, last]


def test_a_tail_can_start_in_hidden_history_and_an_extension_can_write_the_anchor(home):
    made = PiLog("pi")
    made.user("First.")
    second = made.user("Second.")
    made.compact("One.")
    made.user("Third.")
    summary = made.compact("Two.", first_kept=second, fromHook=True, usage={"input": 70, "output": 7})
    log = open_log(made.write(home))
    anchor = log.session.anchors[-1]
    assert (texts(log), anchor.model, anchor.checkpoints) == (["Two.", "Second.", "Third."], "extension", [summary])
    assert (len(log.session.steps), log.session.summary_steps[0].output) == (0, 7)


def test_a_snapcompacts_frames_are_counted_as_omp_counts_them(home):
    made = PiLog()
    made.user("Go.")
    made.compact(method="snapcompact", tokensAfter=10_000, preserveData={"snapcompact": {"frames": [{}, {}]}})
    assert open_log(made.write(home)).session.used == 10_000 + 2 * (5024 - 1200)


def test_mentions_pruned_reads_and_unknown_things_are_found(home):
    made = PiLog()
    files = [{"path": "notes.txt", "content": "MENTIONED"}, {"path": "cart.png", "image": {"type": "image"}}]
    said(made, "fileMention", files=files)
    result(made, "read", "[Superseded]", prunedAt=1, details={"displayContent": {"text": "OLD-READ"}})
    said(made, "pythonExecution", code="print(CODE)", output="")
    made.add("novelty", payload={"deep": ['NEW "ROW"']})
    said(made, "oracle", words="NEW-ROLE")
    said(made, "user", content=[{"type": "audio", "transcript": "NEW-BLOCK"}])
    path = made.write(home)
    wanted = {"MENTIONED": "visible", "cart.png": "visible", "OLD-READ": "pruned", "print(CODE)": "visible"}
    wanted |= {'NEW "ROW"': "log-only", "NEW-ROLE": "log-only", "NEW-BLOCK": "visible"}
    assert {text: states(text, path) for text in wanted} == {text: [state] for text, state in wanted.items()}
    session = open_log(path).session
    assert (session.unknown, session.problems) == ({"novelty": 1, "message/oracle": 1, "block/audio": 1}, [])


def test_omps_todos_and_goal(home):
    def phases(**tasks):
        return {"phases": [{"tasks": [{"content": text, "status": status} for text, status in tasks.items()]}]}

    made = PiLog()
    listed = result(made, "todo", details=phases(round="completed", test="pending"))
    result(made, "todo", details=phases(), isError=True)
    made.add("mode_change", mode="goal", data={"goal": {"objective": "Green tests."}})
    made.add("custom", customType="user_todo_edit", data=phases(ship="in_progress"))
    log = open_log(made.write(home))
    assert [[todo.text for _, todo in open_todos(log, at)] for at in (listed + 1, None)] == [["test"], ["ship"]]
    assert log.values("goal", log.session.latest("goal")) == ["Green tests."]


def test_a_fork_has_its_own_title(home):
    made = PiLog("pi")
    made.rows[0] |= {"parentSession": "/s/2027_elder.jsonl", "timestamp": "2027-01-02T00:00:00Z"}
    for day, text in ((1, "Rewrite the shop."), (3, "List the tests.")):
        own = made.add("message", timestamp=f"2027-01-0{day}T00:00:00Z", message={"role": "user", "content": text})
    log = open_log(made.write(home))
    assert (log.header.fork, log.header.parent, log.session.inherited) == (True, "elder", own)
    assert title_of(log) == "List the tests."


@pytest.mark.parametrize(
    ("tool", "arguments", "verb", "target", "changes"),
    [
        ("edit", {"path": "a.py", "edits": [{"oldText": "x", "newText": "y"}]}, "edit", "a.py", [("x", "y")]),
        ("edit", {"path": "a.py", "old_string": "x", "new_string": "y"}, "edit", "a.py", [("x", "y")]),
        ("edit", {"path": "a.py", "edits": [{"diff": "@@\n k\n-x\n+y"}]}, "edit", "a.py", [("k\nx", "k\ny")]),
        ("edit", {"input": "*** Begin Patch\n[a.py#1A2B]\nPUT 3.=3:\n+y\n*** End Patch"}, "edit", "a.py", [("", "y")]),
        ("edit", {"input": "*** Update File: a.py\n@@\n-x\n+y\n"}, "edit", "a.py", [("x", "y")]),
        ("read", {"path": "a.py:10-40"}, "read", "a.py", []),
        ("read", {"path": "https://shop.test:8080"}, "fetch", "https://shop.test:8080", []),
        ("task", {"tasks": [{"task": "Count."}]}, "delegate", "Count.", []),
        ("ask", {"questions": [{"question": "Where?"}]}, "ask", "Where?", []),
    ],
)
def test_what_a_call_asks_for(tool, arguments, verb, target, changes):
    found = intent(call_block(tool, "c", arguments))
    assert (found.verb, found.target) == (verb, target)
    assert list(found.changes) == [FileChange(target, *change) for change in changes]


def sizes(path, provider, model="m"):
    log, limits = open_log(path), Limits(provider=provider, model=model)
    window = log.reader.own_window(path, log.header, limits)
    trigger = log.reader.own_trigger(path, log.header, limits, 100_000)
    return window and window.tokens, trigger and trigger.tokens


def test_pis_own_window_and_trigger(home, monkeypatch):
    path, agent, modules = PiLog("pi").write(home), home / ".pi/agent", home / "prefix/node_modules"
    put(modules / ".bin/pi", "")
    (modules / ".bin/pi").chmod(0o700)
    monkeypatch.setenv("PATH", str(modules / ".bin"))
    assert sizes(path, "acme") == (None, None)
    table = {"some-api": {"chat:m": {"id": "m", "contextWindow": 1000}}}
    put(modules / "@earendil-works/pi-ai/dist/providers/data/acme.json", table)
    put(agent / "settings.json", {"compaction": {"reserveTokens": 8000}})
    assert (sizes(path, "acme"), sizes(path, "other")) == ((1000, 92_000), (None, 92_000))
    put(agent / "models-store.json", {"acme": {"models": [{"id": "m", "contextWindow": 2000}]}})
    put(agent / "settings.json", {"compaction": {"modelOverrides": {"acme/m": {"reserveTokens": 1000}}}})
    assert sizes(path, "acme") == (2000, 99_000)
    put(agent / "models.json", '{"providers": {"acme": {"baseUrl": "http://x", // mine\n"models": [{"id": "m"},]}}}')
    put(agent / "settings.json", {"compaction": {"enabled": False}})
    assert sizes(path, "acme") == (128_000, 100_000)
    put(agent / "models.json", {"providers": {"acme": {"modelOverrides": {"m": {"contextWindow": 3000}}}}})
    put(agent / "settings.json", "{broken")
    assert sizes(path, "acme") == (3000, None)


def test_omps_own_window_and_trigger(home):
    path, agent = PiLog().write(home), home / ".omp/agent"
    with closing(sqlite3.connect(agent / "models.db")) as database, database:
        database.execute("CREATE TABLE model_cache (provider_id, updated_at, models)")
        database.execute("INSERT INTO model_cache VALUES ('acme:v2', 1, ?)", ['[{"id": "m", "contextWindow": 1000}]'])
    put(agent / "config.yml", "compaction:\n  thresholdTokens: -1\n  thresholdPercent: 60\n")
    assert (sizes(path, "acme"), sizes(path, "acm")) == ((1000, 60_000), (None, 60_000))
    put(agent / "models.yml", "providers:\n  acme:\n    models:\n      - {id: m, contextWindow: 2000}\n")
    put(agent / "config.yml", "compaction:\n  reserveTokens: 8000\n")
    assert sizes(path, "acme") == (2000, 85_000)


def test_moved_folders_are_searched(home, monkeypatch):
    moved, profiled = PiLog("pi"), PiLog()
    moved.place, profiled.place = "logs/a.jsonl", ".omp/profiles/work/agent/sessions/-srv/b.jsonl"
    paths = {moved.write(home), profiled.write(home)}
    put(home / ".pi/agent/settings.json", {"sessionDir": "~/logs"})
    monkeypatch.setenv("PI_PROFILE", "work")
    assert set(discover()) == set(map(str, paths))


@pytest.mark.parametrize("rebuild", ["exit", "compaction"])
def test_omp_leaves_a_broken_reply_out_once_it_rebuilds_its_context(home, rebuild):
    made = PiLog()
    request = made.user("Go.")
    broken = [made.reply("Half", stop="aborted"), result(made, "bash", "Aborted.")]
    later = [made.user("Again."), call(made, "bash"), result(made, "bash")]
    assert visible(open_log(made.write(home))) == [request, *broken, *later]
    head = [made.compact(first_kept=request)] if rebuild == "compaction" else []
    made.add("custom", customType="session_exit")
    assert visible(open_log(made.write(home))) == [*head, request, *later]


def test_reading_a_stretch_leaves_out_no_unknown_row(home):
    made = PiLog()
    made.user("Go.")
    made.add("novelty", words="NEW")
    assert [row["role"] for row in json_lines(ctxtop("read", made.write(home), "all", "--json").out)] == [
        "user",
        "unknown",
    ]
