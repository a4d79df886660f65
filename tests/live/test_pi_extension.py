"""What is particular to the extension for pi and omp, on the real programs with a scripted model."""

import os
import subprocess

import pytest

from ctxtop.engine.catalog.registry import channel_of
from support.common import CTXTOP, configure, ctxtop, ctxtop_json, follow, json_lines, until
from support.model import Gate, Reply
from support.pi import OmpRig, PiRig

TASK, PIN = "Fix the cart rounding.", "PIN-77 never run the migrations."
on_both = pytest.mark.parametrize("host", [PiRig, OmpRig], ids=["pi", "omp"], indirect=True)
on_pi = pytest.mark.parametrize("host", [PiRig], ids=["pi"], indirect=True)
on_omp = pytest.mark.parametrize("host", [OmpRig], ids=["omp"], indirect=True)


@pytest.fixture
def host(request, home, monkeypatch):
    rig = request.param(home, monkeypatch, None)
    rig.install()
    yield rig
    rig.python.remove()
    rig.close()


def begin(host, reads=4):
    host.start()
    host.run(TASK, *map(host.read, range(reads)))
    host.wait_until_ready()


def seq_of(host, text):
    hits = json_lines(ctxtop("search", text, host.session, "--json").out)
    return next(hit["seq"] for hit in hits if hit["role"] == "result")


def add_extension(host, source):
    (host.agent / "extensions/another.js").write_text(f"export default api => {{ {source} }}")


@on_both
def test_a_compaction_waits_for_the_end_of_the_turn_and_a_queued_message_is_kept(host):
    begin(host)
    before, gate = len(host.model.seen()), Gate(host.read(4))
    host.model.script += [gate, host.read(5), host.read(6)]
    host.send("A second task.")
    gate.wait()
    assert "at the end of the turn" in ctxtop("compact", host.session, "--dry-run").out
    command = subprocess.Popen([*CTXTOP, "compact", host.session, "--yes"])
    until(lambda: channel_of(follow(host.path())).state(True).queued)
    ctxtop("pin", host.session, PIN)
    host.rpc("follow_up", message="QUEUED for afterwards.")
    gate.release()
    assert command.wait(60) == 0
    requests = host.model.seen()[before:]
    assert len(requests) == 5 and "QUEUED" in requests[-1].text and "SUMMARY" not in requests[-1].text
    assert [request.text.count(PIN) for request in requests] == [0, 1, 1, 1, 1]
    assert [(each["kind"], each["trigger"]) for each in ctxtop_json("anchors", host.session)] == [
        ("summary", "operator")
    ]


@on_both
def test_a_short_or_stopped_session_is_refused_with_the_reason(host):
    host.settings["compaction"]["keepRecentTokens"] = 20_000
    begin(host)
    for command in ("handoff", "compact"):
        assert "keepRecentTokens" in ctxtop(command, host.session, "--yes", status=1).err
    assert "FACT-0-35" in host.run("continue")[0].text and not host.model.seen("summary")
    host.stop()
    before = host.path().read_bytes()
    assert "Resume it" in ctxtop("pin", host.session, PIN, status=1).err
    assert TASK in ctxtop("handoff", host.session, "--yes", status=1).out and host.path().read_bytes() == before


@on_both
@pytest.mark.parametrize("strategy", ["summary", "handoff"])
def test_a_pin_is_in_the_retry_after_an_overflow_and_after_the_users_own_compact(host, strategy):
    configure(f'strategy = "{strategy}"')
    begin(host)
    ctxtop("pin", host.session, PIN)
    host.model.script += [
        *map(host.read, range(4, 8)),
        Reply(error="prompt is too long"),
        host.read(8),
        Reply("THE-END"),
    ]
    before = len(host.model.seen())
    host.send("continue")
    until(lambda: any(event["type"] == "agent_end" and "THE-END" in str(event) for event in host.events))
    host.wait()
    retry = host.model.seen()[before + 5].text
    assert retry.count(PIN) == 1 and "FACT-1-35" not in retry
    host.run("More.", *map(host.read, range(9, 13)))
    host.rpc("compact")
    text = host.run("continue")[0].text
    assert text.count(PIN) == 1 and "FACT-9-35" not in text
    assert [each["kind"] for each in ctxtop_json("anchors", host.session) if each["label"]] == [strategy] * 2


@on_both
def test_a_pin_that_a_branch_no_longer_shows_is_sent_again_and_a_new_session_has_none(host):
    add_extension(
        host, "api.registerCommand('back', { handler: (id, ctx) => ctx.navigateTree(id, { summarize: false }) })"
    )
    begin(host)
    ctxtop("pin", host.session, PIN)
    stored = json_lines(host.path().read_text())[-1]["id"]
    host.run("ABANDONED prompt.", host.read(4))
    host.rpc("prompt", message=f"/back {stored}")
    until(lambda: "ABANDONED" not in str(host.rpc("get_messages")))
    for request in host.run("On the branch.", host.read(5)):
        assert request.text.count(PIN) == 1 and "ABANDONED" not in request.text
    first = host.session
    host.rpc("new_session")
    host.note_session()
    assert PIN not in host.run("A new task.")[0].text
    host.wait_until_ready()
    assert ctxtop_json("status", first)["control"] == "read-only"


@on_omp
@pytest.mark.parametrize(
    "steps", ["await wake(); await make(options)", "await make(options); await wake()"], ids=["before", "after"]
)
def test_nothing_meant_for_a_session_lands_in_the_one_that_is_taking_its_place(host, steps):
    """omp tells of a switch some time after it. Here our wait for the end of the turn wakes in between."""
    add_extension(
        host,
        f"""api.on('session_start', (_, {{ sessionManager: log }}) => {{
          const [make, later, asleep] = [log.newSession.bind(log), setTimeout, []]
          globalThis.setTimeout = (work, ms, ...more) => ms === 25 ? asleep.push(work) : later(work, ms, ...more)
          const wake = async () => {{
            globalThis.setTimeout = later
            for (const work of asleep) work()
            await Bun.sleep(0)
          }}
          log.newSession = async options => {{ {steps} }}
        }})""",
    )
    begin(host, 1)
    gate = Gate(host.read(4))
    host.model.script += [gate]
    host.send("A second task.")
    gate.wait()
    ctxtop("pin", host.session, PIN)
    gate.release()
    host.wait()
    assert PIN in host.model.seen()[-1].text
    host.rpc("new_session")
    host.note_session()
    assert PIN not in host.run("A new task.")[0].text and PIN not in host.path().read_text()


@on_pi
def test_a_pinned_message_is_still_the_same_one_in_a_fork_that_numbers_its_rows_anew(host):
    add_extension(
        host, "api.registerCommand('back', { handler: (id, ctx) => ctx.navigateTree(id, { summarize: false }) })"
    )
    begin(host, 1)
    leaf = json_lines(host.path().read_text())[-1]["id"]
    host.run("ABANDONED prompt.", host.read(1), host.read(2))
    host.rpc("prompt", message=f"/back {leaf}")
    until(lambda: "ABANDONED" not in str(host.rpc("get_messages")))
    host.run("On the branch.", *map(host.read, range(3, 8)))
    seq = seq_of(host, "FACT-3-35 ")
    ctxtop("pin", host.session, seq)
    host.rpc("clone")
    host.note_session()
    host.run("In the fork.")
    assert [memo["seq"] for memo in ctxtop_json("note", host.session)] == [seq_of(host, "FACT-3-35 ")] != [seq]


@on_pi
def test_a_reset_never_parts_a_dropped_result_from_its_call(host):
    begin(host, 8)
    ctxtop("drop", host.session, *(seq_of(host, f"FACT-{number}-35 ") for number in (4, 5, 6)), "--yes")
    host.run("continue")
    ctxtop("compact", host.session, "--strategy", "notebook", "--yes")
    messages = host.run("continue")[0].messages
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert calls and calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]


@on_both
def test_tools_step_aside_for_another_extensions_and_go_when_they_are_switched_off(host):
    configure('strategy = "handoff"')
    theirs = "name: 'notes', label: 'n', description: 'THEIRS', loadMode: 'essential', "
    theirs += "parameters: { type: 'object', properties: {} }"
    add_extension(host, f"api.registerTool({{ {theirs}, execute: async () => ({{ content: [] }}) }})")
    begin(host, 1)
    _, saved = host.run("Note it.", host.tool("ctxtop_notes", note="A note."))
    assert "Saved" in saved.last_result and "THEIRS" in str(saved.tools["notes"])
    configure("")
    assert {"bash", "read", "notes", "context_anchors", "context_read", "context_history"} <= (
        offered := set(host.run("continue", host.read(1))[-1].tools)
    )
    assert not offered & {"ctxtop_notes", "context_notes"}


@on_both
def test_a_one_shot_run_has_the_pin_and_leaves_nothing_running(host):
    begin(host, 1)
    ctxtop("pin", host.session, PIN)
    host.stop()
    command = host.command("--session", host.file, "-p", "Once.")
    subprocess.run(command, cwd=host.cwd, env=os.environ, stdin=subprocess.DEVNULL, check=True, timeout=60)
    assert host.model.last.text.count(PIN) == 1
    until(lambda: not any(each.status() != "zombie" for each in host.python.processes()))
    assert not list((host.agent / "ctxtop/run").iterdir())


@on_omp
def test_installing_leaves_omp_its_background_summaries(host):
    host.shrink()
    begin(host)
    host.work_through(1)
    kinds = [request.kind for request in host.model.requests]
    after_summary = host.model.requests[kinds.index("summary") :]
    assert "SUMMARY" not in next(request for request in after_summary if request.kind == "agent").text


@on_pi
def test_a_drop_that_is_cancelled_during_its_first_request_is_taken_back(host):
    """pi logs an edit only at the end of the step, so until then it still counts as waiting."""
    begin(host)
    ctxtop("drop", host.session, seq_of(host, "FACT-1-35 "), "--yes")
    host.model.script += [gate := Gate(host.read(5))]
    host.send("continue")
    gate.wait()
    assert "Cancelled the drop of 1 result" in ctxtop("drop", host.session, "--cancel").out
    gate.release()
    host.wait()
    assert "FACT-1-35" in host.model.last.text and ctxtop_json("anchors", host.session) == []
