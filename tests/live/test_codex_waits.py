"""How long real Codex waits for a Python that hangs. A busy machine can only lengthen a wait, so none is timed."""

import json
import signal
import subprocess
from contextlib import closing
from functools import partial

import pytest

from ctxtop.engine.hosts.codex import layout, pulse, rpc
from support.codex_contract import CodexContract
from support.common import ctxtop, until

pytestmark = pytest.mark.soak

PIN = "PIN-77 never run the migrations."


def test_the_hooks_of_a_prompt_after_a_compaction_share_two_seconds(home, monkeypatch, tmp_path):
    runs, listen = [], rpc.Client._listen

    def noting(lines):
        for line in lines:
            if (message := json.loads(line)).get("method") == "hook/completed":
                runs.append(message["params"]["run"])
            yield line

    monkeypatch.setattr(rpc.Client, "_listen", lambda client, lines: listen(client, noting(lines)))
    with closing(CodexContract(home, monkeypatch, tmp_path)) as host:
        host.install()
        host.start()
        host.run("Go.", host.read(0))
        host.wait_until_ready()
        ctxtop("pin", host.session, PIN)
        ctxtop("compact", host.session, "--yes")
        listed = host.client.call("hooks/list", cwds=[str(host.cwd)])["data"][0]["hooks"]
        (longer,) = (hook for hook in listed if hook["timeoutSec"] > 1)
        stalled = partial(pulse.has_stalled, layout.run_folder(host.rig.home), host.session)
        until(lambda: not stalled())
        host.python.hang()
        runs.clear()
        try:
            host.run("Next.")
            until(lambda: len(runs) == 2)
            until(stalled)
            # The one hook that Codex would give longer ends by itself.
            ended = subprocess.run(["sh", "-c", f"exec {longer['command']}"], capture_output=True, timeout=60)
        finally:
            host.python.remove()
        assert (longer["matcher"], longer["timeoutSec"], ended.returncode) == ("compact", 2, -signal.SIGALRM)
        assert [(run["eventName"], run["status"]) for run in runs] == [
            ("sessionStart", "failed"),
            ("userPromptSubmit", "failed"),
        ]
        until(lambda: not stalled())
        host.python.mend()
        host.stop()
        assert PIN in host.resumed_request().text
