"""Reading and compacting real Codex. The proof is the model's next request."""

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.hosts.codex.rpc import Client, daemon, own_server
from ctxtop.engine.reading.actions import actions_at
from support.app import running
from support.codex import CodexRig, function
from support.common import ctxtop, ctxtop_json, until
from support.hosts import isolated_host
from support.model import Gate


@pytest.fixture
def codex(home, monkeypatch):
    rig = CodexRig(home, *isolated_host(monkeypatch, home, "CTXTOP_TEST_CODEX"))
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
            await app.until(lambda: not app.app.screen.requests.pending)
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
        await app.until(lambda: not app.app.screen.requests.pending)
    with own_server(codex.home) as client:
        client.call("thread/resume", threadId=thread)
        until(codex.say(client, thread, "Next."))
    assert "THE-SUMMARY" in codex.model.last.text and "OLD-REPLY" not in codex.model.last.text
    assert ctxtop_json("anchors", thread)[0]["trigger"] == "manual"


def test_a_queued_message_stays_queued(codex):
    with own_server(codex.home) as client:
        thread = first_turn(codex, client)
    codex.run("queue", "--thread", thread, "--message", "QUEUED-ORDER")
    before = codex.path().read_bytes()
    ran = ctxtop("compact", thread, "--yes", status=None)
    assert codex.path().read_bytes() == before
    assert ran.returncode == 1 and "queued message" in ran.err
    with own_server(codex.home) as client:
        client.call("thread/resume", threadId=thread)
        until(lambda: "QUEUED-ORDER" in codex.model.last.text)


def test_an_active_goal_stays_active_and_is_not_started(codex):
    with own_server(codex.home) as client:
        thread = first_turn(codex, client)
    with own_server(codex.home) as client:
        client.call("thread/goal/set", threadId=thread, objective="THE-GOAL", tokenBudget=1)
    ctxtop("compact", thread, "--yes")
    assert len(codex.model.seen()) == 1 and "turn_aborted" not in codex.path().read_text("utf-8")
    with own_server(codex.home) as client:
        assert client.call("thread/goal/get", threadId=thread)["goal"]["status"] == "active"
        client.call("thread/resume", threadId=thread)
        until(lambda: len(codex.model.seen()) > 1)
    assert "THE-GOAL" in codex.model.last.text and "THE-SUMMARY" in codex.model.last.text
    assert "/goal THE-GOAL" in ctxtop("handoff", thread, "--dry-run").out


@pytest.mark.parametrize("refused", [False, True])
async def test_a_turn_that_the_compaction_aborts_is_carried_on(codex, monkeypatch, refused):
    codex.start_daemon()
    codex.model.refuses_summaries = refused
    with daemon(codex.home) as user:
        thread, call, gate = first_turn(codex, user), Client.call, Gate("NEVER-SEEN")

        def lose_the_race(client, method, **params):
            if method == "thread/compact/start":
                codex.model.script.extend([gate, "CARRIED-ON"])
                codex.say(user, thread, "RACING-ORDER")
                gate.wait()
            return call(client, method, **params)

        monkeypatch.setattr(Client, "call", lose_the_race)
        async with running(codex.path()) as app:
            await app.confirm("c", "Compact window 1")
            await app.until(lambda: "CARRIED-ON" in codex.path().read_text("utf-8"))
        gate.release()
    assert "RACING-ORDER" in codex.model.last.text and ("THE-SUMMARY" in codex.model.last.text) != refused


def test_a_failed_compaction_is_told_and_listed_with_its_reason(codex):
    with own_server(codex.home) as client:
        thread = first_turn(codex, client)
    codex.model.refuses_summaries = True
    assert "NO-SUMMARY-TODAY" in ctxtop("compact", thread, "--yes", status=1).err
    (anchor,) = ctxtop_json("anchors", thread)
    assert (anchor["status"], anchor["trigger"]) == ("failed", "manual") and "NO-SUMMARY-TODAY" in anchor["error"]


def test_commands_and_steps_are_read_as_they_went(codex):
    def poll(request):
        session = request.text.partition("session ID ")[2].split()[0]
        return function("write_stdin", session_id=int(session), chars="\n", yield_time_ms=20_000)

    patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: a.txt\n+one\n*** End Patch\nE"
    codex.model.script += [
        *(function("exec_command", cmd=command, login=False) for command in (patch, "cat a.txt", "cat b.txt")),
        function("exec_command", cmd="read line; exit 3", login=False, tty=True, yield_time_ms=250),
        poll,
    ]
    with own_server(codex.home) as client:
        first_turn(codex, client)
    log = open_log(codex.path())
    actions = [action for row in log.session.surface for action in actions_at(log, row)]
    assert [(action.intent.verb, action.intent.paths, action.outcome) for action in actions[:4]] == [
        ("write", ("a.txt",), "ok"),
        ("read", ("a.txt",), "ok"),
        ("read", ("b.txt",), "failed"),
        ("run", (), "failed"),
    ]
    assert list(log.session.steps.prompts) == [request.tokens for request in codex.model.requests]
    assert not log.session.unknown
