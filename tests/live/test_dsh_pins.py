"""A pin is in every request until it is removed, and never makes one overflow."""

import base64
import signal
import sys
import time
from random import Random

import pytest

from ctxtop.engine.control.request import Request
from support.common import configure, ctxtop, ctxtop_json, json_lines, until
from support.dsh import SESSION, TASK, cat
from support.dsh_log import DshLog
from support.model import Reply, call

pytestmark = pytest.mark.soak

PIN = "PIN-77 never run the migrations."


def seq_of(text, role):
    return next(hit["seq"] for hit in json_lines(ctxtop("search", text, SESSION, "--json").out) if hit["role"] == role)


def started(rig, profile="sdk"):
    rig.install()
    dsh = getattr(rig, profile)()
    rig.model.script += map(cat, range(3))
    dsh.run(TASK)
    return dsh


def test_the_model_is_told_once_when_a_pin_is_lifted(rig):
    dsh = started(rig)
    ctxtop("pin", SESSION, PIN)
    ctxtop("handoff", SESSION, "--yes")
    dsh.run("Go on.")
    ctxtop("unpin", SESSION, PIN)
    for _ in range(2):
        dsh.run("Next.")
        assert rig.model.last.text.count("no longer apply") == 1
        assert rig.model.last.text.rindex("no longer apply") > rig.model.last.text.index("still apply")


def test_a_pin_on_a_long_stopped_log_is_in_the_first_request(rig):
    rig.window, random = 1_000_000, Random(1)
    rig.install()
    made = DshLog(SESSION, str(rig.cwd), rig.window)
    made.user(TASK)
    for number in range(600):
        made.tool(base64.b64encode(random.randbytes(30_000)).decode())
        if number % 10 == 9:
            made.compact()
    made.reply()
    made.write(rig.home)
    ctxtop("pin", SESSION, PIN)
    assert rig.assert_resumes().text.count(PIN) == 1


def break_python(rig):
    """Gives a function that kills the child for good."""
    python, patch = rig.home / "python", rig.dsh_home / "cordis.patch.yml"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o700)
    patch.write_text(patch.read_text().replace(sys.executable, str(python)))
    return lambda: (python.unlink(), rig.python_child().send_signal(signal.SIGKILL))


def test_without_python_the_pipe_repeats_the_pin_or_the_operator_is_told(rig):
    rig.window, rig.rows = 20_000, [{"id": "compaction-basic", "config": {"headroomTokens": 1000, "maxTokens": 500}}]
    rig.install()
    kill = break_python(rig)
    dsh = rig.sdk()
    dsh.run(TASK)
    ctxtop("pin", SESSION, PIN)
    # The pipe gets the pin's text with the answer that follows. It starts no other conversation until then.
    (mailbox := rig.mailbox()).post(flush := Request("flush", "flush", session=SESSION, deadline=time.time() + 60))
    until(lambda: mailbox.stage(flush.id) == "done")
    kill()
    rig.model.script += map(cat, range(20))
    dsh.run("continue")
    assert len(rig.model.seen("summary")) >= 2 and {r.text.count(PIN) for r in rig.model.seen()[1:]} == {1}
    assert not any("not in force" in warning for warning in ctxtop_json("status", SESSION)["warnings"])
    dsh.close()

    dsh = rig.sdk(resume=True)
    rig.model.script += map(cat, range(12))
    dsh.run("continue")
    assert not rig.model.script and PIN not in rig.model.last.text
    assert "not in force" in ctxtop("status", SESSION).out


def test_a_fork_and_a_forked_subagent_inherit_what_was_pinned_while_idle(rig):
    dsh = started(rig, "web")
    ctxtop("pin", SESSION, "PIN-76 was taken back.")
    dsh.run("More.")
    ctxtop("unpin", SESSION, "PIN-76 was taken back.")
    ctxtop("pin", SESSION, PIN)
    ctxtop("note", SESSION, "NOTE-78")
    fork = dsh.rpc("session/fork", sessionId=SESSION)["sessionId"]
    ctxtop("pin", SESSION, "PIN-79 came after the fork.")
    dsh.session = fork
    dsh.run("In the fork.")
    assert PIN in rig.model.last.text and "NOTE-78" in rig.model.last.text and "PIN-79" not in rig.model.last.text
    assert [memo["text"] for memo in ctxtop_json("note", fork)] == [PIN, "NOTE-78"]

    dsh.session = SESSION
    rig.model.script += [call("subagent_fork", description="x", prompt="CHILD-TASK")]
    dsh.run("Delegate.")
    child = until(lambda: next((r for r in rig.model.seen() if r.session not in (SESSION, fork)), None))
    assert PIN in child.text and "PIN-79" in child.text
    until(lambda: not rig.log(child.session).session.working)
    dsh.close()
    assert PIN in rig.assert_resumes(fork).text


@pytest.mark.parametrize(("strategy", "reset_first"), [("summary", False), ("summary", True), ("handoff", True)])
def test_pins_that_a_smaller_model_cannot_hold_become_pointers(rig, strategy, reset_first):
    configure(f'strategy = "{strategy}"')
    rig.window, rig.models = 1_000_000, {"small": {"contextWindow": 64_000}}
    rig.rows = [{"id": "compaction-basic", "config": {"headroomTokens": 1000}}]
    for number in range(8):
        lines = (f"BIG-{number}-{line} some ordinary line of a specification document\n" for line in range(780))
        (rig.cwd / f"big{number}.txt").write_text("".join(lines))
    rig.install()
    dsh = rig.web()
    rig.model.script += [call("bash", command=f"cat big{number}.txt", description="x") for number in range(8)]
    dsh.run(TASK)
    ctxtop("pin", SESSION, PIN)
    seqs = [seq_of(f"BIG-{number}-5 ", "result") for number in range(5)]
    for seq in seqs:
        ctxtop("pin", SESSION, seq)
    if reset_first:
        ctxtop("handoff", SESSION, "--yes")
        dsh.run("Go on.")
        assert all(f"BIG-{number}-779 " in rig.model.last.text for number in range(5))
    dsh.rpc("session/selectModel", sessionId=SESSION, provider="deepseek-official", model="small")
    rig.model.limit, before = 62_000, len(rig.model.seen())
    for turn in range(2):
        rig.model.script += [cat(1), Reply(f"ANSWER-{turn}")]
        dsh.run(f"Turn {turn} on the small model.")
        assert not rig.model.script
    answered = [request for request in rig.model.seen()[before:] if request.tokens <= 62_000]
    assert len(answered) == 4 and all(PIN in r.text and f"seq {seqs[-1]}" in r.text for r in answered)
    assert not reset_first or len(rig.model.seen()) == before + 4
    assert "too large for this window" in ctxtop("status", SESSION).out
    dsh.close()
