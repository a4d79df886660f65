"""Compacting real Codex from the app. The proof is the model's next request."""

import os
import shutil

import pytest

from ctxtop.engine.hosts.codex.rpc import daemon, own_server
from support.app import running
from support.codex import CodexRig
from support.common import ctxtop, ctxtop_json, until
from support.model import Gate


@pytest.fixture
def codex(home):
    if not shutil.which("codex"):
        assert not os.environ.get("NEED_CODEX"), "NEED_CODEX is set, so this may not be skipped"
        pytest.skip("Codex is not installed (npm install -g @openai/codex)")
    rig = CodexRig(home)
    yield rig
    rig.close()


def first_turn(codex, client):
    thread = client.call("thread/start", cwd=str(codex.home))["thread"]["id"]
    codex.model.script.append("OLD-REPLY")
    until(codex.say(client, thread, "The first request."))
    return thread


async def test_a_live_thread_is_compacted_once_its_turn_is_over(codex):
    codex.start_daemon()
    with daemon(codex.home) as client:
        thread = first_turn(codex, client)
        async with running(codex.path()) as app:
            codex.model.script.append(gate := Gate("SLOW-REPLY"))
            turn = codex.say(client, thread, "A slow turn.")
            await app.until(gate.reached.is_set)
            await app.confirm("c", "Compact window 1")
            await app.sees("Queued: compaction", "working")
            assert not codex.model.seen("summary")
            gate.release()
            await app.until(turn)
            await app.sees("T1 summary")
            await app.until(lambda: not app.app.screen.pending)
        assert "SLOW-REPLY" in codex.model.seen("summary")[0].text and "turn_aborted" not in codex.path().read_text(
            "utf-8"
        )
        until(lambda: client.call("thread/read", threadId=thread)["thread"]["status"]["type"] == "idle")
        until(codex.say(client, thread, "Next."))
    assert "THE-SUMMARY" in codex.model.last.text and "OLD-REPLY" not in codex.model.last.text


async def test_a_stopped_thread_is_compacted_and_a_held_one_is_refused(codex):
    with own_server(codex.home) as client:
        thread = first_turn(codex, client)
        assert "Type /compact in Codex" in ctxtop("compact", thread, "--yes", status=1).err
        assert ctxtop_json("status", thread)["state"] == "idle"
    assert ctxtop_json("status", thread)["state"] == "quiet"
    async with running(codex.path()) as app:
        await app.confirm("c", "Compact window 1")
        await app.sees("T1 summary")
        await app.until(lambda: not app.app.screen.pending)
    with own_server(codex.home) as client:
        client.call("thread/resume", threadId=thread)
        until(codex.say(client, thread, "Next."))
    assert "THE-SUMMARY" in codex.model.last.text and "OLD-REPLY" not in codex.model.last.text
    assert ctxtop_json("anchors", thread)[0]["trigger"] == "manual"
