"""A wait for approval on each real host, with a scripted model. The test answers in the user's place."""

import json
from contextlib import closing

import pytest

from ctxtop.engine.hosts.codex import rpc
from support.codex import function
from support.codex_contract import CodexContract
from support.common import ctxtop_json, until
from support.model import Gate, Reply, call
from support.pi import OmpRig, PiRig

pytestmark = pytest.mark.soak

COMMAND = "touch begun; until [ -e enough ]; do sleep 0.05; done"
PI_GUARD = """
export default pi => pi.on('tool_call', async (_, ctx) => ({ block: !await ctx.ui.confirm('Run it?', '') }))
"""
DSH_USER = """
import { existsSync } from 'node:fs'
export function apply(ctx) {
  ctx.on('approval/request', async () => {
    while (!existsSync(`${process.env.HOME}/allowed`)) await new Promise(resolve => setTimeout(resolve, 20))
    return 'allowed-once'
  }, { prepend: true })
}
"""


def standing(path):
    shown = ctxtop_json("status", path)
    return shown["attention"], shown["turn"]["state"], shown["turn"]["detail"]


def assert_waits_until_allowed(path, cwd, allow):
    until(lambda: standing(path) == ("waiting", "waiting", f"approval to run {COMMAND}"))
    assert [each["attention"] for each in ctxtop_json("list")] == ["waiting"] and not (cwd / "begun").exists()
    allow()
    until((cwd / "begun").exists)
    until(lambda: standing(path) == (None, "working", None), 25)  # before Codex would stop waiting for the command
    (cwd / "enough").touch()


@pytest.mark.parametrize("with_daemon", [True, False], ids=["daemon", "alone"])
def test_codex(home, monkeypatch, tmp_path, with_daemon):
    asked, listen = [], rpc.Client._listen

    def noting(lines):
        for line in lines:
            if (message := json.loads(line)).get("method", "").endswith("/requestApproval"):
                asked.append(message["id"])
            yield line

    monkeypatch.setattr(rpc.Client, "_listen", lambda client, lines: listen(client, noting(lines)))
    with closing(CodexContract(home, monkeypatch, tmp_path)) as host:
        config, host.with_daemon = host.rig.home / "config.toml", with_daemon
        config.write_text(config.read_text().replace("never", "on-request").replace("danger-full-access", "read-only"))
        host.install()
        host.start()
        host.run("Hello.")
        host.wait_until_ready()
        escalated = {"sandbox_permissions": "require_escalated", "justification": "It writes.", "login": False}
        host.model.script += [
            function("exec_command", cmd=COMMAND, yield_time_ms=30_000, **escalated),
            gate := Gate("Done."),
        ]
        host.send("Go.")
        answer = json.dumps({"id": until(lambda: asked)[0], "result": {"decision": "accept"}})
        assert_waits_until_allowed(host.path(), host.cwd, lambda: host.client._send(answer))
        gate.release()
        host.wait()


@pytest.mark.parametrize("make", [PiRig, OmpRig], ids=["pi", "omp"])
def test_pi_and_omp(home, monkeypatch, tmp_path, make):
    with closing(make(home, monkeypatch, tmp_path)) as host:
        host.install()
        if make is PiRig:  # it asks nothing itself
            (host.agent / "extensions/guard.js").write_text(PI_GUARD)
        else:
            host.settings["tools"] = {"approvalMode": "always-ask"}
        host.start()
        host.model.script += [host.shell(COMMAND), gate := Gate(host.say("Done."))]
        host.send("Go.")
        asked = until(lambda: [each for each in host.events if each.get("method") in ("confirm", "select")])[0]
        answer = {"type": "extension_ui_response", "id": asked["id"], "confirmed": True, "value": "Approve"}

        def allow():
            host.process.stdin.write(json.dumps(answer).encode() + b"\n")
            host.process.stdin.flush()

        until(host.path().exists)
        assert_waits_until_allowed(host.path(), host.cwd, allow)
        gate.release()
        host.wait()


def test_dsh(rig):
    (rig.home / "user.mjs").write_text(DSH_USER)
    rig.rows.append({"insert": [{"id": "user", "name": "./user.mjs"}]})
    rig.environment["DSH_PERMISSION_MODE"] = "workspace-write"
    escalated = {"sandbox_permissions": "danger-full-access", "justification": "It writes.", "description": "Wait"}
    rig.model.script += [call("bash", command=COMMAND, **escalated), gate := Gate(Reply("Done."))]
    dsh = rig.sdk()
    turn = dsh.send("Go.")
    assert_waits_until_allowed(rig.path(), rig.cwd, (rig.home / "allowed").touch)
    gate.release()
    dsh.wait(turn)
