"""What is particular to Claude Code's mod, on the real program with a scripted model. The rest is in the contract."""

import json
import os
import subprocess

import pytest

from ctxtop.engine.reading.locks import is_locked
from support.claude_contract import ClaudeContract
from support.common import CTXTOP, configure, ctxtop, ctxtop_json, json_lines, until
from support.model import Gate, call

PIN, LATER = "PIN-77 never run the migrations.", "PIN-78 mind the yen."


@pytest.fixture
def host(home, monkeypatch, tmp_path):
    rig = ClaudeContract(home, monkeypatch, tmp_path)
    rig.install()
    yield rig
    rig.close()


def begin(host, parts=1):
    host.start()
    host.run("The task.", *map(host.read, range(parts)))
    host.wait_until_ready()


def press(host, keys, then_shows):
    host.screen = b""
    os.write(host.terminal, keys)
    until(lambda: then_shows in host.screen)


def test_pins_follow_a_rewind_a_clear_and_a_fork_of_a_stopped_session(host):
    begin(host)
    ctxtop("pin", host.session, PIN)
    assert PIN in host.run("SECOND prompt.")[0].text
    ctxtop("pin", host.session, "TAKEN-BACK")
    host.run("THIRD prompt.")
    press(host, b"\x1b[200~/rewind\x1b[201~\r", b"(current)")
    press(host, b"\x1b[A", "❯".encode())
    press(host, b"\x1b[A", "❯".encode())
    press(host, b"\r", b"Summarize")
    press(host, b"\r", b"SECOND")
    ctxtop("pin", host.session, LATER)
    os.write(host.terminal, b"\x15")
    for request in host.run("Another way.", host.read(2)):
        assert "SECOND" not in request.text and "TAKEN-BACK" not in request.text
        assert (request.text.count(PIN), request.text.count(LATER)) == (1, 1)

    first = host.session
    host.swap("/clear")
    assert "PIN-7" not in host.run("A new task.")[0].text
    host.wait_until_ready()
    host.stop()

    ctxtop("pin", first, "WHILE-STOPPED")
    host.launch("--resume", first, "--fork-session")
    request = host.run("In the fork.")[0]
    assert all(text in request.text for text in (PIN, LATER, "WHILE-STOPPED"))
    host.stop()
    assert host.session != first and len(host.log().session.memory.held) == 3


def test_an_order_typed_in_mid_turn_survives_a_handoff_once(host):
    begin(host, 4)
    host.model.script.extend([host.read(4), gate := Gate(host.read(5)), host.read(6)])
    host.send("Go on.")
    gate.wait()
    handoff = subprocess.Popen([*CTXTOP, "handoff", host.session, "--yes"], stderr=subprocess.PIPE, text=True)
    assert "when this turn ends" in handoff.stderr.readline()
    host.type("STEER keep the yen.")
    until(lambda: b"STEER" in host.path().read_bytes())
    gate.release()
    host.wait()
    handoff.communicate(timeout=30)
    assert handoff.returncode == 0
    text = host.run("Next.")[0].text
    assert text.count("STEER keep") == 1 and "FACT-1-35" not in text
    assert text.index("FACT-5-35") < text.index("STEER keep") < text.index("FACT-6-35")
    hits = json_lines(ctxtop("search", "STEER keep", host.session, "--json").out)
    assert [(hit["role"], hit["state"]) for hit in hits] == [("user", "visible")]


def test_an_order_typed_just_before_our_automatic_checkpoint_is_kept(host):
    host.shrink()
    host.install("--strategy", "handoff")
    begin(host, 4)
    large = host.shell("cat part[4-9].txt")
    host.model.script.extend([large, gate := Gate(large)])
    host.send("Go on.")
    gate.wait()
    assert len(host.log().session.windows) == 1
    host.type("STEER keep the yen.")
    until(lambda: b"STEER" in host.path().read_bytes())
    gate.release()
    host.wait()
    text = host.model.last.text
    assert "this is window 2" in text and text.count("STEER keep") == 1


def test_a_subagent_recalls_its_own_log_and_its_parents(host):
    begin(host)
    delegate = call("Agent", description="Look", prompt="SUB-TASK look it up.")
    own, parents = {"query": "SUB-TASK"}, {"query": "FACT-0-35 ", "sessionId": host.session}
    recalls = [host.tool("context_history", **each) for each in (own, parents)]
    host.model.subagent_script.extend(recalls)
    host.run("Delegate.", delegate)
    until(lambda: len(host.model.seen("subagent")) == 3)
    _, first, second = host.model.seen("subagent")
    assert "look it up" in first.last_result and "price_35" in second.last_result


def test_a_headless_run_gets_its_pins_whole_and_the_settings_stay_as_they_were(host):
    def run(*arguments):
        command = [host.program, "-p", "Go.", "--output-format", "json", *arguments]
        ran = subprocess.run(command, cwd=host.cwd, env=host.environment, input=b"", capture_output=True, timeout=120)
        return json.loads(ran.stdout)["session_id"]

    settings, session = host.settings.read_bytes(), run()
    assert any(name.endswith("context_read") for name in host.model.last.tools)
    ctxtop("pin", session, long_pin := " ".join(f"rule{number}" for number in range(9000)))
    run("--resume", session)
    assert host.model.last.text.count(long_pin) == 1
    assert ctxtop_json("uninstall", "claude-code")["removed"]
    assert host.settings.read_bytes() == settings
    assert not list((host.home / ".claude").glob("*/ctxtop")) and not (host.home / ".claude/ctxtop").exists()


def test_a_reloaded_mod_leaves_no_mailbox_that_nobody_reads(host):
    begin(host)
    (before,) = host.python.processes()
    with next(host.home.glob(".claude/**/mod.mjs")).open("a") as mod:
        mod.write("// as after an upgrade\n")
    host.type("/reload-plugins")
    until(lambda: not before.is_running() and host.python.processes())
    (mailbox,) = host.home.glob(".claude/ctxtop/run/*")
    until(lambda: is_locked(mailbox / "helper.lock"))
    host.wait_until_ready()
    ctxtop("pin", host.session, PIN)
    assert PIN in host.run("Next.")[0].text


def test_a_second_reset_waits_while_the_first_asks_the_model(host):
    begin(host, 8)
    host.model.index = gate = Gate(host.model.index(None))
    first = subprocess.Popen([*CTXTOP, "compact", host.session, "--strategy", "index", "--yes"])
    gate.wait()
    second = subprocess.Popen([*CTXTOP, "handoff", host.session, "--yes"], stderr=subprocess.PIPE, text=True)
    assert "Queued" in second.stderr.readline()
    gate.release()
    assert "T1 landed after the preview" in second.communicate(timeout=60)[1] and first.wait(60) == 0
    assert [anchor["kind"] for anchor in ctxtop_json("anchors", host.session)] == ["index"]


@pytest.mark.parametrize("strategy", ["handoff", "summary"])
def test_the_users_own_compact_follows_the_strategy_and_keeps_the_pin(host, strategy):
    configure(f'strategy = "{strategy}"')
    begin(host, 4)
    ctxtop("pin", host.session, PIN)
    host.run("Go on.", host.read(4), host.read(5))
    host.type("/compact")
    until(lambda: b"<local-command-stdout>" in host.path().read_bytes())
    host.wait()
    for request in host.run("Next.", host.read(6)):
        assert request.text.count(PIN) == 1 and "FACT-1-35" not in request.text
    assert [(each["kind"], each["trigger"]) for each in ctxtop_json("anchors", host.session)] == [(strategy, "manual")]
    assert bool(host.model.seen("summary")) == (strategy == "summary")
