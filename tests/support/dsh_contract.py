"""DSH in the contract suite."""

import pytest

from .common import until
from .contract import HostRig
from .dsh import Rig
from .model import Reply, call


class DshContract(HostRig):
    host, window = "dsh", 200_000

    def __init__(self, home, monkeypatch, shared):
        super().__init__(home, monkeypatch, shared)
        pytest.importorskip("deepseek_harness_runtime", reason="DSH's runtime is not installed on this platform")
        self.rig = Rig(home, shared / "dsh-native")
        self.model, self.cwd, self.sessions = self.rig.model, self.rig.cwd, 0

    def shrink(self):
        self.window = self.rig.window = 30_000
        self.trigger = 24_000
        self.rig.rows = [{"id": "compaction-basic", "config": {"headroomTokens": 1000, "maxTokens": 500}}]

    def start(self, resume=False):
        self.sessions += not resume
        self.session = self.session if resume else f"session-{self.sessions}"
        self.dsh = self.rig.sdk(resume, self.session)

    def send(self, text):
        self.turn = self.dsh.send(text)

    def wait(self):
        self.dsh.wait(self.turn)
        until(lambda: not self.log().session.working)  # DSH tells of an event before it has written it

    def stop(self):
        self.dsh.close()

    def fork(self):
        self.stop()
        self.dsh = self.rig.web(True, self.session)
        self.session = self.dsh.session = self.dsh.rpc("session/fork", sessionId=self.session)["sessionId"]

    def close(self):
        self.rig.__exit__()

    def path(self):
        return self.rig.path(self.session)

    def say(self, text):
        return Reply(text)

    def shell(self, command):
        return call("bash", command=command, description="Run it")

    def tool(self, name, **arguments):
        return call(name, **arguments)
