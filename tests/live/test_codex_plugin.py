"""What is particular to Codex's plugin: trust, limits, a Codex without a daemon, and the handoff's two calls."""

import json
import subprocess
import sys
import tomllib

import pytest

from ctxtop.engine.catalog.registry import operator_of
from ctxtop.engine.hosts.codex import app_server
from ctxtop.engine.hosts.codex.rpc import Client
from ctxtop.engine.model.errors import Refused
from support.codex import is_idle
from support.codex_contract import CodexContract
from support.common import CTXTOP, configure, ctxtop, ctxtop_json, follow, json_lines, until
from support.model import Gate, outside_quotations

pytestmark = pytest.mark.soak

TASK, PIN = "Fix the cart rounding.", "PIN-77 never run the migrations."


@pytest.fixture
def host(home, monkeypatch, tmp_path):
    rig = CodexContract(home, monkeypatch, tmp_path)
    yield rig
    rig.python.remove()
    rig.close()


def begin(host, parts=2):
    host.start()
    host.run(TASK, *map(host.read, range(parts)))


def compact(host):
    """As /compact in Codex does."""
    windows = len(host.log().session.windows)
    host.client.call("thread/compact/start", threadId=host.session)
    until(lambda: len((session := host.log().session).windows) > windows and not session.working)
    until(lambda: is_idle(host.client, host.session))


def seq_of(host, text):
    return json_lines(ctxtop("search", text, host.session, "--json").out)[0]["seq"]


def problems():
    return [each["message"] for each in ctxtop_json("doctor", status=None)["findings"] if each["level"] == "problem"]


def test_hooks_are_left_for_the_user_to_trust_and_an_uninstall_leaves_nothing(host):
    config = host.rig.home / "config.toml"
    config.write_text(
        f'# mine\n{config.read_text()}\n[hooks.state]\n\n[hooks.state."mine:stop:0:0"]\ntrusted_hash = "sha256:0"\n'
    )
    before = config.read_text()
    assert "Hooks need review" in ctxtop("install", "codex").out
    assert list(tomllib.loads(config.read_text())["hooks"]["state"]) == ["mine:stop:0:0"]
    begin(host)
    assert ctxtop_json("status", host.session)["control"] == "hooks not trusted"
    assert "not trusted (permissionRequest, sessionStart, userPromptSubmit)" in problems()[0]
    assert "trust them" in ctxtop("pin", host.session, PIN, status=1).err
    host.stop()

    host.approve()
    assert "review" not in ctxtop("install", "codex").out and not problems()
    host.start(resume=True)
    assert ctxtop_json("status", host.session)["control"] == "plugin not seen"
    host.run("Next.")
    until(lambda: ctxtop_json("status", host.session)["control"] == "control ready")
    host.stop()

    configure("enabled = true")
    assert "ctxtop install codex" in problems()[0]
    assert "5 hooks" in ctxtop("install", "codex").out and "postToolUse" in problems()[0]
    assert ctxtop_json("status", host.session)["control"] == "hooks not trusted"
    ctxtop("uninstall", "codex")
    assert config.read_text() == before and not (host.rig.home / "ctxtop").exists()


def test_an_install_is_refused_where_codex_has_plugins_off(host):
    host.rig.configure("features.plugins = false")
    assert "codex features enable plugins" in ctxtop("install", "codex", status=1).err
    assert not (host.rig.home / "ctxtop").exists()


def test_through_the_daemon_a_pin_and_a_restore_reach_the_very_next_step(host):
    host.install()
    begin(host)
    ctxtop("compact", host.session, "--yes")
    host.model.script.extend([gate := Gate(host.read(4)), "Done."])
    host.send("A second task.")
    gate.wait()
    ctxtop("pin", host.session, PIN)
    command = [*CTXTOP, "restore", host.session, str(seq_of(host, "FACT-1-35 ")), "--yes"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as restore:
        assert "Queued" in restore.stderr.readline()
        gate.release()
    host.wait()
    text = host.model.last.text
    assert restore.returncode == 0 and "FACT-4-35" in text and text.count(PIN) == text.count("FACT-1-35 ") == 1
    assert host.run("Next.")[0].text.count(PIN) == 1 and "turn_aborted" not in host.path().read_text("utf-8")


def test_without_a_daemon_requests_wait_for_the_next_prompt_and_keep_to_the_hooks_limit(host):
    host.with_daemon = False
    host.install()
    begin(host)
    compact(host)
    host.model.script.append(gate := Gate("Done."))
    host.send("A second task.")
    gate.wait()
    assert "with your next prompt" in ctxtop("pin", host.session, PIN).err
    gate.release()
    host.wait()
    long_rule = f"LONG-RULE {'and so forth, ' * 3500}LONG-END"
    ctxtop("pin", host.session, long_rule)
    command = [*CTXTOP, "restore", host.session, str(seq_of(host, "FACT-1-35 ")), "--yes"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as restore:
        assert "Queued" in restore.stderr.readline()
        text = host.run("Next.")[0].text
    assert restore.returncode == 0 and text.count(PIN) == text.count("FACT-1-35 ") == 1
    assert "LONG-RULE" in text and "LONG-END" not in text
    assert "only a pointer" in ctxtop("status", host.session).out
    compact(host)
    text = host.run("Next.")[0].text
    assert long_rule in text and text.count(PIN) == 1


def test_parallel_calls_get_one_notice_and_the_models_notes_outlive_codexs_summary(host):
    host.shrink()
    host.install("--strategy", "notebook")
    host.start()
    notes = [host.tool("context_notes", text="NOTEBOOK 笔记"), host.tool("notes", note="A first note.")]
    text = host.run(TASK, *notes, *([host.read(at), host.read(at + 1), host.read(at + 2)] for at in (0, 3, 6)))[-1].text
    assert text.count("You have used 25%") == 1
    after = host.work_through(1)[-1]
    assert "SUMMARY" in after.text and "NOTEBOOK 笔记" in after.text and "A first note." in after.text
    assert "new_context" not in str(after.body["tools"]) and "context_compact" not in str(after.body["tools"])
    assert "cannot run" in ctxtop("strategy", host.session, "notebook", status=1).err


def test_a_recalled_page_is_never_cut_by_codex(host):
    host.install()
    begin(host, 6)
    page = host.last_result(host.run("Recall.", host.tool("context_read", window=1))[-1])
    assert "More follows" in page and "truncated" not in page and "FACT-0-69 " in page


def test_a_model_from_the_catalogue_calls_the_tools_from_a_script(host):
    config = host.rig.home / "config.toml"
    config.write_text(config.read_text().replace('"scripted"', '"gpt-6.2-sol"'))
    host.install()
    host.start()
    host.run(TASK)
    script = 'text(await tools.mcp__ctxtop__context_history({query: "cart round"}))'
    text = host.run("Recall.", {"type": "custom_tool_call", "name": "exec", "input": script, "call_id": "c"})[-1].text
    assert "Matches, oldest first" in text and text.count(TASK) == 2


def test_a_handoff_needs_no_plugin_and_refuses_an_open_thread(host):
    begin(host)
    before = host.path().read_bytes()
    refused = ctxtop("handoff", host.session, "--yes", status=1)
    assert TASK in refused.out and "open" in refused.err and host.path().read_bytes() == before
    host.stop()
    anchor = ctxtop_json("handoff", host.session, "--yes")
    assert (anchor["kind"], anchor["trigger"], anchor["taskless"]) == ("handoff", "operator", False)
    ctxtop("restore", host.session, seq_of(host, "FACT-1-35 "), "--yes")
    text = host.resumed_request().text
    assert TASK in text and "FACT-1-35" in text and "FACT-0-35" not in text and "context_read" not in text
    ctxtop("compact", host.session, "--yes")
    assert len(host.model.seen("summary")) == 1, "the override outlived the handoff"


def test_a_handoff_is_refused_where_codex_lacks_the_feature(host, monkeypatch):
    begin(host)
    host.stop()
    before, operator = host.path().read_bytes(), operator_of(follow(host.path()))
    monkeypatch.setattr(app_server, "_BARE_RESET", "no_such_feature")
    with pytest.raises(Refused, match="cannot reset a thread without a summary"):
        operator.send(operator.reset("handoff").request)
    assert host.path().read_bytes() == before


def test_a_handoff_that_is_cut_short_is_finished_by_the_hook(host, monkeypatch):
    host.install()
    begin(host)
    host.stop()
    call, operator = Client.call, operator_of(follow(host.path()))

    def die(client, method, **params):
        if method == "thread/inject_items":
            raise KeyboardInterrupt
        return call(client, method, **params)

    monkeypatch.setattr(Client, "call", die)
    with pytest.raises(KeyboardInterrupt):
        operator.send(operator.reset("handoff").request)
    text = host.resumed_request().text
    assert text.count(TASK) == 1 and "FACT-0-35" not in text
    assert ctxtop_json("anchors", host.session)[0]["kind"] == "handoff"
    assert host.resumed_request().text.count(TASK) == 1 and not list(host.rig.home.glob("ctxtop/handoff-*"))


def test_a_revert_takes_back_only_the_pins_that_came_later(host):
    host.install()
    begin(host)
    ctxtop("pin", host.session, PIN)
    host.run("A wrong turn.")
    ctxtop("pin", host.session, "LATER-PIN")
    turns = host.client.call("thread/turns/list", threadId=host.session, sortDirection="asc")["data"]
    host.client.call("thread/revert", threadId=host.session, beforeTurnId=turns[-1]["id"])
    text = host.run("Again.")[0].text
    assert text.count(PIN) == 1 and "LATER-PIN" not in text and "A wrong turn." not in text
    ctxtop("compact", host.session, "--yes")
    assert host.run("Next.")[0].text.count(PIN) == 1


def test_a_fork_that_copies_its_history_takes_the_pins_over(host):
    host.install()
    host.start()
    host.session = host.client.call("thread/start", cwd=str(host.cwd), historyMode="legacy")["thread"]["id"]
    host.run(TASK, host.read(1))
    ctxtop("pin", parent := host.session, PIN)
    ctxtop("pin", parent, seq_of(host, "FACT-1-35 "))
    host.fork()
    host.run("In the fork.")
    ctxtop("pin", parent, "LATER-PIN")
    compact(host)
    text = host.run("Next.")[0].text
    assert text.count(PIN) == text.count("FACT-1-35 ") == 1 and "LATER-PIN" not in text


def test_pins_follow_a_compaction_although_the_log_takes_too_long_to_read(host):
    host.install()
    begin(host)
    ctxtop("pin", host.session, PIN)
    ctxtop("pin", host.session, "LIFTED-PIN")
    ctxtop("unpin", host.session, "LIFTED-PIN")
    ctxtop("pin", host.session, seq_of(host, "FACT-1-35 "))
    slow = "import time, ctxtop.engine.reading.log as log; log.Log.open = lambda *_: time.sleep(60); "
    hook = [sys.executable, "-c", f"{slow}from ctxtop.engine.hosts.codex.session_start import main; main()"]
    event = json.dumps({"transcript_path": str(host.path()), "source": "compact"})
    ran = subprocess.run(
        [*hook, host.rig.home, "none.toml", "2"], input=event.encode(), capture_output=True, timeout=30
    )
    text = json.loads(ran.stdout)["hookSpecificOutput"]["additionalContext"]
    assert PIN in text and "LIFTED" not in text and "FACT-1-35" in text and "FACT" not in outside_quotations(text)
