"""The operator's control of real DSH. The proof is the model's next request, and a resume afterwards."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxtop.engine.catalog.registry import operator_of
from ctxtop.engine.hosts.dsh.demo.agent import SESSION as DEMO_SESSION
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.engine.model.errors import Refused
from support.common import CTXTOP, ctxtop, ctxtop_json, follow, json_lines, until
from support.dsh import SESSION, TASK, cat
from support.model import OVERFLOW, Gate, Reply, call

pytestmark = pytest.mark.soak


def started(rig, profile="sdk", reads=3):
    rig.install()
    dsh = getattr(rig, profile)()
    todos = [
        {"content": "Read the parts", "status": "completed"},
        {"content": "修复 rounding", "status": "in_progress"},
    ]
    rig.model.script += [call("todo_write", todos=todos), *map(cat, range(reads))]
    dsh.run(TASK)
    return dsh


def queued(rig, *arguments, session=SESSION):
    """Start a command, and return once its request waits in the mailbox."""
    command = subprocess.Popen([*CTXTOP, arguments[0], session, *arguments[1:], "--yes"], stderr=subprocess.PIPE)
    until(lambda: any(request.needs_safe_point for request in rig.mailbox().queued()))
    return command


@pytest.mark.parametrize("profile", ["sdk", "web"])
def test_handoff_and_compaction_when_idle(rig, profile):
    dsh = started(rig, profile)
    calls = len(rig.model.requests)
    anchor = ctxtop_json("handoff", SESSION, "--note", "Mind the yen.", "--yes")
    assert (anchor["label"], anchor["trigger"], anchor["model"]) == ("T1", "operator", None)
    assert len(rig.model.requests) == calls
    rig.model.script += [cat(5), cat(6)]
    dsh.run("continue")
    first = rig.model.seen()[-3].text
    assert all(part in first for part in (TASK, "Mind the yen.", "修复 rounding", anchor["id"]))
    assert "-35 单价" not in first
    assert first.count("Read the parts") == 1 and "marked as done: `Read the parts`" in first

    anchor = ctxtop_json("compact", SESSION, "--yes")
    assert (anchor["label"], anchor["kind"], anchor["trigger"]) == ("T2", "summary", "operator")
    dsh.run("continue")
    assert "<compacted-summary>" in rig.model.last.text and "SUMMARY-1" in rig.model.last.text
    assert "-35 单价" not in rig.model.last.text and "Mind the yen." in rig.model.last.text
    dsh.close()
    assert "SUMMARY-1" in rig.assert_resumes().text


@pytest.mark.parametrize("profile", ["sdk", "web", "headless"])
def test_mid_turn_resets_keep_what_the_model_has_not_read(rig, profile):
    rig.install()
    first, second = Gate(cat(3)), Gate(cat(6))
    rig.model.script += [cat(0), cat(1), cat(2), first, cat(4), cat(5), second]
    if profile == "headless":
        process = rig.launch("headless", TASK)
    else:
        dsh = getattr(rig, profile)()
        turn = dsh.send(TASK)
    for gate, action in ((first, "handoff"), (second, "compact")):
        gate.wait()
        session = rig.model.last.session
        command = queued(rig, action, session=session)
        gate.release()
        assert command.wait(30) == 0, command.stderr.read()
    if profile == "headless":
        process.communicate(timeout=30)
    else:
        dsh.wait(turn)
        dsh.close()
    after_handoff, after_compaction = rig.model.seen()[4].text, rig.model.seen()[7].text
    assert TASK in after_handoff and "FACT-3-0" in after_handoff and "FACT-1-35" not in after_handoff
    assert "SUMMARY-1" in after_compaction and "FACT-6-0" in after_compaction and "FACT-4-35" not in after_compaction
    assert "SUMMARY-1" in rig.assert_resumes(session).text


def test_a_request_made_during_the_last_reply_lands_before_headless_exits(rig):
    rig.install()
    rig.model.script += [cat(0), cat(1), cat(2), last := Gate(Reply("All done."))]
    process = rig.launch("headless", TASK)
    last.wait()
    command = queued(rig, "handoff", session=rig.model.last.session)
    last.release()
    process.communicate(timeout=30)
    assert command.wait(30) == 0
    assert "FACT-0-35" not in rig.assert_resumes(rig.model.last.session).text


def test_the_task_survives_a_third_handoff_after_continue(rig):
    dsh = started(rig)
    for number in range(3):
        rig.model.script += [cat(number), cat(number + 1)]
        dsh.run("continue")
        ctxtop("handoff", SESSION, "--yes")
    dsh.run("go")
    assert TASK in rig.model.last.text and "this is window 4" in rig.model.last.text
    assert len(re.findall(r"\bcontinue\b", rig.model.last.text)) <= 1


@pytest.mark.parametrize("strategy", ["summary", "handoff", "index", "notebook"])
def test_what_arrives_after_the_preview_is_not_shadowed(rig, strategy):
    dsh = started(rig, reads=6)
    operator = operator_of(follow(rig.path()))
    preview = operator.reset(strategy)
    rig.model.script += [cat(9)]
    dsh.run("A later request.")
    anchor = operator.send(preview.request)
    assert operator.opened.log.session.seqs(anchor.shadowed) == preview.request.span
    dsh.run("continue")
    assert "A later request." in rig.model.last.text and "FACT-9-0" in rig.model.last.text
    assert "FACT-0-35" not in rig.model.last.text
    dsh.close()
    rig.assert_resumes()


def test_a_request_is_applied_once_and_not_after_another_reset(rig):
    started(rig)
    one, other = operator_of(follow(rig.path())), operator_of(follow(rig.path()))
    first, second = one.reset("handoff").request, other.reset("handoff").request
    assert one.send(first).label == one.send(first).label == "T1"
    with pytest.raises(Refused, match="T1 landed after the preview"):
        other.send(second)
    assert len(rig.log().session.anchors) == 1


def test_a_queued_request_is_shown_cancelled_or_timed_out(rig, monkeypatch):
    dsh = started(rig)
    rig.model.script += [gate := Gate(cat(4))]
    turn = dsh.send("More.")
    gate.wait()
    operator, cancel = operator_of(follow(rig.path())), threading.Event()
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(operator.send, operator.reset("handoff").request, cancel=cancel)
        assert until(lambda: operator.channel.state(True).queued)[0][1] == "handoff"
        cancel.set()
        with pytest.raises(Refused, match="cancelled"):
            sent.result()
    monkeypatch.setattr("ctxtop.engine.control.operator.PATIENCE_SECONDS", 0)
    with pytest.raises(Refused, match="timed out"):
        operator.send(operator.reset("handoff").request)
    gate.release()
    dsh.wait(turn)
    assert "FACT-0-0" in rig.model.last.text and rig.log().session.anchors == []


def test_a_failed_summary_is_reported_and_changes_nothing(rig):
    dsh = started(rig)
    rig.model.summarise = Reply(error="no summary today")
    assert "no summary today" in ctxtop("compact", SESSION, "--yes", status=1).err
    dsh.run("continue")
    assert "FACT-0-0" in rig.model.last.text
    assert [anchor["status"] for anchor in ctxtop_json("anchors", SESSION)] == ["failed"]


def test_a_live_session_without_the_plugin_is_left_alone(rig):
    dsh = rig.sdk()
    rig.model.script += [cat(0), cat(1)]
    dsh.run(TASK)
    assert "ctxtop install" in ctxtop("handoff", SESSION, "--yes", status=1).err
    ctxtop("install")
    assert "Restart it" in ctxtop("handoff", SESSION, "--yes", status=1).err
    assert rig.log().session.anchors == []


def test_a_running_web_loads_and_drops_the_plugin(rig):
    dsh = rig.web()
    rig.model.script += [cat(0), cat(1)]
    dsh.run(TASK)
    ctxtop("install")
    rig.wait_for_plugin()
    assert ctxtop_json("doctor")["ok"]
    ctxtop("handoff", SESSION, "--yes")
    dsh.run("continue")
    assert "-35 单价" not in rig.model.last.text and "context_read" in rig.model.last.tools
    child = rig.python_child()
    ctxtop("uninstall")
    until(lambda: not child.is_running())
    dsh.run("continue")
    assert "context_read" not in rig.model.last.tools
    dsh.close()
    rig.assert_resumes()


def test_installing_adds_only_the_recall_tools(rig):
    started(rig, reads=1)
    ours = {name for name in rig.model.seen()[0].tools if "context" in name or name == "notes"}
    assert ours == {"context_anchors", "context_read", "context_history"}
    assert "context-status" not in rig.model.last.text


def test_a_stopped_session_takes_a_note_a_handoff_and_a_restore(rig):
    started(rig).close()
    ctxtop("note", SESSION, "Written while stopped.")
    ctxtop("handoff", SESSION, "--yes")
    hit = json_lines(ctxtop("search", "FACT-1-0 ", SESSION, "--json").out)[0]
    ctxtop("restore", SESSION, hit["seq"], "--yes")
    expected = ctxtop_json("status", SESSION)["meter"]["used"]
    request = rig.assert_resumes()
    assert all(part in request.text for part in (TASK, "Written while stopped.", "FACT-1-69"))
    assert "FACT-0-35" not in request.text
    assert abs(request.tokens - expected) < expected * 0.2


def test_a_crashed_session_is_refused_until_dsh_repairs_it(rig):
    dsh = started(rig)
    rig.model.script += [gate := Gate(Reply("Never sent."))]
    dsh.send("More.")
    gate.wait()
    dsh.kill()
    before = rig.path().read_bytes()
    assert "Resume it once" in ctxtop("handoff", SESSION, "--yes", status=1).err
    assert rig.path().read_bytes() == before
    rig.assert_resumes()
    ctxtop("handoff", SESSION, "--yes")
    rig.assert_resumes()


def test_the_model_reads_a_shadowed_result_back_exactly(rig):
    dsh = started(rig)
    ctxtop("handoff", SESSION, "--yes")

    def read_the_hit(request):
        assert "hidden by T1" in request.last_result
        return call("context_read", seqs=[int(re.search(r"#(\d+) result", request.last_result)[1])])

    rig.model.script += [call("context_anchors"), call("context_history", query="FACT-1-33"), read_the_hit]
    rig.model.script += [call("context_read", seqs=[8], sessionId="another-session")]
    dsh.run("What was in part 1?")
    anchors, _, read, stranger = (request.last_result for request in rig.model.seen()[-4:])
    assert "T1 handoff (operator)" in anchors
    assert (rig.cwd / "part1.txt").read_text("utf-8") in read + "\n"
    assert "only this session and its ancestors" in stranger


def test_a_lost_instruction_is_found_brought_back_and_pinned(rig):
    dsh = started(rig)

    def compact_and_go_on():
        ctxtop("compact", SESSION, "--yes")
        rig.model.script += [cat(7), cat(8)]
        dsh.run("continue")
        return rig.model.seen()[-3].text

    assert "ORDER-7431" not in compact_and_go_on()
    top = ctxtop_json("lost", SESSION, "T1")["items"][0]
    assert top["kind"] == "instruction" and "Keep ORDER-7431 unchanged." in top["text"]
    ctxtop("restore", SESSION, top["seq"], "--yes")
    dsh.run("continue")
    assert f' seq="{top["seq"]}" from="user">\n{TASK}\n' in rig.model.last.text

    ctxtop("pin", SESSION, top["seq"])
    for _ in range(3):
        assert compact_and_go_on().count(TASK) == 1
    rig.model.script += [cat(9), Reply(error=OVERFLOW), Reply("Recovered.")]
    dsh.run("continue")
    assert "SUMMARY-5" in rig.model.last.text and TASK in rig.model.last.text
    dsh.close()
    assert ctxtop_json("anchors", SESSION)[-1]["trigger"] == "overflow"
    assert TASK in rig.assert_resumes().text

    dsh = rig.sdk(resume=True)
    rig.wait_for_plugin()
    assert TASK in compact_and_go_on()
    ctxtop("unpin", SESSION, top["seq"])
    assert TASK not in compact_and_go_on()


def test_a_pin_survives_the_hosts_automatic_compaction(rig):
    rig.window, rig.rows = 20_000, [{"id": "compaction-basic", "config": {"headroomTokens": 1000, "maxTokens": 500}}]
    dsh = started(rig, reads=1)
    ctxtop("pin", SESSION, "Never touch migrations/.")
    before = len(rig.model.seen())
    rig.model.script += map(cat, range(20))
    dsh.run("continue")
    assert len(rig.model.seen("summary")) >= 2
    assert all(request.text.count("Never touch migrations/.") == 1 for request in rig.model.seen()[before:])
    meter = ctxtop_json("status", SESSION)["meter"]
    assert (meter["trigger"], meter["sources"]["trigger"]) == (16_000, "reported")


def test_real_dsh_resumes_the_demos_log(rig):
    rig.install()
    with DemoAgent(rig.dsh_home, str(rig.cwd)) as agent:
        agent.start(pace=None)
        ctxtop("note", DEMO_SESSION, "From the demo.")
    text = rig.assert_resumes(DEMO_SESSION).text
    assert "ORDER-7431" in text and "this is window 4" in text and "From the demo." in text
