"""Automatic windows on real DSH, with its stock compaction settings."""

import json
import re
import signal
from itertools import count, pairwise

import pytest

from ctxtop.engine.catalog.registry import operator_of
from ctxtop.engine.strategies.index import PROMPT
from support.common import configure, ctxtop, ctxtop_json, follow, until
from support.dsh import SESSION, TASK, cat
from support.model import OVERFLOW, Gate, Reply, call, flatten

pytestmark = pytest.mark.soak

WINDOW_NUMBER = re.compile(r"This is context window (\d+)\.")


def window_of(request):
    return max(map(int, WINDOW_NUMBER.findall(request.text)), default=0)


def start(rig, config, window=40_000):
    configure(config)
    rig.window, rig.model.limit = window, window - rig.output
    rig.install()
    return rig.sdk()


def work_until(rig, dsh, window, prompt="continue"):
    """One turn of reading files, three at a step, that ends once this window has opened."""
    numbers = count()

    def step(request):
        done = window_of(request) >= window or (number := next(numbers)) > 600
        return Reply("Done.") if done else Reply(calls=[cat(1 + (number * 3 + n) % 19).calls[0] for n in range(3)])

    rig.model.default = step
    dsh.run(prompt)
    rig.model.default = Reply("Done.")


def without_cache_marks(value):
    return json.dumps(value).replace(', "cache_control": {"type": "ephemeral"}', "")


@pytest.mark.parametrize("strategy", ["index", "notebook", "handoff"])
def test_thirty_windows_with_a_restart(rig, strategy):
    dsh, model = start(rig, f'strategy = "{strategy}"'), rig.model
    model.script += [cat(0), call("context_notes", text="NOTEBOOK 笔记"), call("notes", note="A first note.")]
    work_until(rig, dsh, 15, TASK)
    dsh.close()
    dsh = rig.sdk(resume=True)
    work_until(rig, dsh, 31)
    model.script += [
        call("context_history", query="FACT-0-42"),
        lambda request: call("context_read", seqs=[int(re.search(r"#(\d+) result", request.last_result)[1])]),
    ]
    dsh.run("What was fact 42 of part 0?")
    dsh.close()

    assert "FACT-0-42 单价 price_42 = round(quantity * 42.25, 2)" in model.last.last_result
    assert all(TASK in request.text for request in model.seen())
    assert all("NOTEBOOK 笔记" in r.text and "A first note." in r.text for r in model.seen() if window_of(r) > 1)
    assert max(request.tokens for request in model.requests) <= rig.window - rig.output
    status = ctxtop_json("status", SESSION)
    anchors, windows = status["anchors"], status["windows"]
    assert len(anchors) >= 30 and {(a["status"], a["kind"]) for a in anchors} == {("ok", strategy)}
    assert sorted({window_of(request) for request in model.seen()}) == list(range(1, len(windows) + 1))
    assert all(window["reminded"] and window["sent"] for window in windows[:-1])
    assert not model.seen("summary")
    assert len(model.seen("index")) == (len(anchors) if strategy == "index" else 0)
    if strategy == "index":
        check_index(model)
    rig.assert_resumes()


def check_index(model):
    for before, request in pairwise(r for r in model.requests if r.kind != "title"):
        if request.kind == "index":
            assert (request.body["system"], request.body["tools"]) == (before.body["system"], before.body["tools"])
            prefix = request.messages[: len(before.messages)]
            assert without_cache_marks(prefix) == without_cache_marks(before.messages)
            assert flatten(request.messages[-1]).endswith(PROMPT)
    entries = {}
    for request in model.seen():
        for entry in re.findall(r"^### T\d+ .*(?:\n- .*){3}", request.text, re.MULTILINE):
            assert entries.setdefault(entry.split()[1], entry) == entry
    assert len(entries) >= 30 and model.last.text.count("\n### T") == 24
    assert re.search(r"T1 to T\d+: archived", model.last.text)


def test_our_trigger_wins_where_the_hosts_is_lower(rig):
    dsh = start(rig, 'strategy = "handoff"', window=100_000)  # DSH's own trigger is 32,464 here
    work_until(rig, dsh, 2, TASK)
    assert not rig.model.seen("summary")
    assert 85_000 < max(request.tokens for request in rig.model.requests) <= 98_000
    meter = ctxtop_json("status", SESSION)["meter"]
    assert (meter["trigger"], meter["sources"]["trigger"]) == (95_000, "reported")


def test_notices_come_once_each_and_cost_no_call(rig):
    dsh = start(rig, 'strategy = "handoff"', window=60_000)
    rig.model.script += [cat(number % 20) for number in range(38)]
    dsh.run(TASK)
    assert len(rig.model.seen()) == 39
    assert "This is context window 1. Ids: first" in rig.model.seen()[0].text
    fullest = max(rig.model.seen(), key=lambda request: request.tokens).text
    assert re.findall(r"You have used (\d+)%", fullest) == ["25", "50", "75"]
    assert fullest.count("This context window resets in about") == 1
    assert ctxtop_json("status", SESSION)["windows"][0]["sent"] == [25, 50, 75]


def test_summary_can_run_on_our_trigger(rig):
    dsh = start(rig, "enabled = true")
    work_until(rig, dsh, 3, TASK)
    assert "<compacted-summary>" in rig.model.last.text
    assert [(a["kind"], a["trigger"]) for a in ctxtop_json("anchors", SESSION)] == [("summary", "auto")] * 2


@pytest.mark.parametrize("strategy", ["handoff", "index"])
def test_the_model_asks_for_resets(rig, strategy):
    dsh = start(rig, f'strategy = "{strategy}"', window=200_000)
    rig.model.script += [*map(cat, range(6)), call("context_compact", reason="tidying"), cat(7), call("new_context")]
    dsh.run(TASK)
    compacted, fresh = rig.model.seen()[7].text, rig.model.last.text
    assert "FACT-0-35" not in compacted and "FACT-5-0" in compacted
    assert "-35 单价" not in fresh and TASK in fresh
    anchors = ctxtop_json("anchors", SESSION)
    assert [(anchor["trigger"], anchor["reason"]) for anchor in anchors] == [("model", "tidying"), ("model", None)]


def test_a_failed_or_useless_index_reply_still_gives_a_true_entry(rig):
    dsh = start(rig, 'strategy = "index"')
    replies = iter([Reply(error="down"), Reply("<think>TITLE: secret"), call("bash", command="true", description="x")])
    rig.model.index = lambda request: next(replies)
    rig.model.script += [call("write", file_path="made.txt", content="x")]
    work_until(rig, dsh, 4, TASK)
    text = rig.model.last.text
    assert re.findall(r"### (T\d) Fix the cart rounding", text) == ["T1", "T2", "T3"]
    assert "secret" not in text and "Deliverables: `made.txt`" in text
    dsh.close()
    rig.assert_resumes()


@pytest.mark.parametrize("strategy", ["handoff", "index", "notebook"])
def test_overflow_recovery(rig, strategy):
    dsh = start(rig, f'strategy = "{strategy}"', window=200_000)
    rig.model.script += [*map(cat, range(4)), Reply(error=OVERFLOW), Reply("Recovered.")]
    dsh.run(TASK)
    assert TASK in rig.model.last.text and "FACT-0-35" not in rig.model.last.text and "FACT-3-0" in rig.model.last.text
    assert [anchor["trigger"] for anchor in ctxtop_json("anchors", SESSION)] == ["overflow"]
    dsh.close()
    rig.assert_resumes()


def test_an_unread_step_that_cannot_fit_is_shortened_with_a_pointer(rig):
    dsh = start(rig, 'strategy = "handoff"', window=24_000)
    rig.model.script += [Reply(calls=[cat(number).calls[0] for number in range(20)]), Reply("Done.")]
    dsh.run(TASK)
    assert max(request.tokens for request in rig.model.requests) <= 22_000
    seq = re.search(r"The whole result is at seq (\d+)", rig.model.last.text)[1]
    dsh.close()
    assert "-69 " in ctxtop("read", SESSION, seq).out
    rig.assert_resumes()


def test_a_sessions_own_strategy_notebook_and_note_survive_a_restart(rig):
    dsh = start(rig, "")
    dsh.run(TASK)
    operator = operator_of(follow(rig.path()))
    operator.send(operator.choose("notebook"))
    operator.send(operator.write_notebook("Edited by hand."))
    ctxtop("note", SESSION, "Before the crash.")
    dsh.kill()
    dsh = rig.sdk(resume=True)
    work_until(rig, dsh, 2)
    for request in rig.model.seen()[1:]:
        assert request.text.count("Edited by hand.") == request.text.count("Before the crash.") == 1
    assert "context_notes" in rig.model.last.tools and ctxtop_json("anchors", SESSION)[0]["kind"] == "notebook"


def test_a_config_edit_applies_at_the_next_step_and_a_bad_one_does_not(rig):
    dsh = start(rig, 'strategy = "handoff"', window=200_000)
    rig.model.script += map(cat, range(8))
    dsh.run(TASK)
    configure('strategy = "handoff"\nthresholdTokens = 14000\nreminderEnabled = false')
    dsh.run("continue")
    assert window_of(rig.model.last) == 2
    configure('strategy = "handoff"\nthresholdTokens = "lots"')
    work_until(rig, dsh, 3)
    assert max(request.tokens for request in rig.model.seen()[10:]) < 15_000
    assert "thresholdTokens" in ctxtop("doctor", status=1).out


def test_a_subagent_has_its_own_windows_and_can_read_its_parent(rig):
    dsh = start(rig, 'strategy = "handoff"', window=24_000)
    steps = count()

    def play(request):
        if request.session == SESSION:
            return Reply("Waiting.")
        if window_of(request) < 3:
            return cat(1 + next(steps) % 19)
        if "PARENT-ONLY" not in request.text:
            return call("context_history", query="only fact", sessionId=SESSION)
        return Reply("Child finished.")

    rig.model.default = play
    rig.model.script += [call("subagent", description="Check", prompt="CHILD-TASK: check the tax table")]
    dsh.run(TASK + " PARENT-ONLY fact.")
    until(lambda: any("Child finished." in r.text for r in rig.model.seen() if r.session == SESSION))
    child = [request for request in rig.model.seen() if request.session != SESSION]
    assert all("CHILD-TASK" in request.text and "Your parent agent id" in request.text for request in child)
    assert len(ctxtop_json("status", child[0].session)["windows"]) >= 3
    assert ctxtop_json("status", SESSION)["anchors"] == []


RIVAL = """
export const inject = ['tools']
const tool = name => ({ name, description: 'theirs', parameters: { type: 'object', properties: {} },
  output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
  execute: async () => 'THEIRS' })
export function apply(ctx) {
  ctx.tools.register(tool('context_read'))
  ctx.on('agent/created', ({ agent }) => { agent.ctx.tools.register(tool('notes')) })
}
"""


def test_another_plugins_tools_of_the_same_name(rig):
    (rig.home / "rival.mjs").write_text(RIVAL)
    rig.rows = [{"insert": [{"id": "rival", "name": "./rival.mjs"}]}]
    dsh = start(rig, 'strategy = "handoff"')
    rig.model.script += [call("context_read"), call("notes"), call("ctxtop_notes", note="ours")]
    work_until(rig, dsh, 2, TASK)
    results = [request.last_result for request in rig.model.seen()[1:4]]
    assert results == ["THEIRS", "THEIRS", "Saved (1/8)."]
    assert "ctxtop_context_read gives it" in rig.model.last.text
    assert "tool called notes; ours is ctxtop_notes" in ctxtop("doctor").out


@pytest.mark.parametrize("fault", ["killed", "hung", "missing"])
def test_the_agent_finishes_its_turn_without_python(rig, fault):
    configure('strategy = "handoff"')
    rig.window = 86_000  # DSH's own trigger is 18,464
    rig.install()
    python = rig.home / "python"
    patch = rig.dsh_home / "cordis.patch.yml"
    real = json.loads(re.search(r'"python": (".*?")', patch.read_text())[1])
    python.write_text(f'#!/bin/sh\nexec "{real}" "$@"\n')
    python.chmod(0o700)
    patch.write_text(patch.read_text().replace(real, str(python)))
    dsh = rig.sdk()
    rig.model.script += [cat(0), gate := Gate(cat(1)), call("context_anchors"), *map(cat, range(2, 16))]
    turn = dsh.send(TASK)
    gate.wait()
    if fault == "missing":
        python.unlink()
    rig.python_child().send_signal(signal.SIGSTOP if fault == "hung" else signal.SIGKILL)
    gate.release()
    dsh.wait(turn)
    assert not rig.model.script
    if fault == "missing":
        assert rig.model.seen("summary")
        assert ctxtop_json("status", SESSION)["control"] == "helper down"
        assert "could not be started" in ctxtop("doctor", status=1).out
    else:
        rig.wait_for_plugin()
    dsh.close()
    rig.assert_resumes()


def test_dsh_starts_when_python_was_never_there(rig):
    rig.install()
    patch = rig.dsh_home / "cordis.patch.yml"
    patch.write_text(re.sub(r'"python": ".*?"', '"python": "/nowhere/python"', patch.read_text()))
    rig.model.script += [cat(0)]
    process = rig.launch("headless", TASK)
    process.communicate(timeout=30)
    assert process.returncode == 0 and "FACT-0-0" in rig.model.last.text


@pytest.mark.parametrize("victim", ["child", "dsh"])
def test_a_death_during_the_index_call_leaves_a_loadable_log(rig, victim):
    dsh = start(rig, 'strategy = "index"\nreminderEnabled = false')
    entry, rig.model.index = rig.model.index, (gate := Gate(Reply("TITLE: late")))
    rig.model.script += map(cat, range(14))
    turn = dsh.send(TASK)
    gate.wait()
    rig.model.index = entry
    (dsh if victim == "dsh" else rig.python_child()).kill()
    gate.release()
    if victim == "child":
        dsh.wait(turn)
        dsh.close()
    assert TASK in rig.assert_resumes().text
    assert ctxtop_json("anchors", SESSION)[0]["status"] == ("open" if victim == "dsh" else "failed")


def test_the_next_child_outlives_a_call_that_its_predecessor_began(rig):
    dsh = start(rig, 'strategy = "index"\nreminderEnabled = false')
    entry, rig.model.index = rig.model.index, (gate := Gate(Reply("TITLE: late")))
    rig.model.script += map(cat, range(14))
    turn = dsh.send(TASK)
    gate.wait()
    rig.model.index, first = entry, rig.python_child()
    first.kill()
    until(lambda: not first.is_running())
    second = rig.python_child()
    rig.wait_for_plugin()
    gate.release()
    dsh.wait(turn)
    assert second.is_running() and ctxtop_json("anchors", SESSION)[0]["status"] == "failed"
