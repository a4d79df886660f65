"""Codex in the contract suite. As for its users, a daemon runs the threads, unless `with_daemon` is switched off."""

from contextlib import ExitStack

from ctxtop.engine.catalog.registry import channel_of
from ctxtop.engine.hosts.codex.reader import find_in
from ctxtop.engine.hosts.codex.rpc import daemon, own_server

from .codex import CodexRig, function
from .common import follow, until
from .contract import HostRig, write_parts
from .hosts import isolated_host
from .model import flatten


class CodexContract(HostRig):
    host, window = "codex", 95_000
    replaces_live = False
    with_daemon = True

    def __init__(self, home, monkeypatch, shared):
        programs = isolated_host(monkeypatch, home, "CTXTOP_TEST_CODEX")
        super().__init__(home, monkeypatch, shared)
        self.rig, self._link = CodexRig(home, *programs), ExitStack()
        self.model, self.cwd = self.rig.model, home / "shop"
        self.cwd.mkdir()
        write_parts(self.cwd)

    def shrink(self):
        self.trigger = 25_000
        self.rig.configure(f"model_auto_compact_token_limit = {self.trigger}")

    def approve(self):
        self.rig.approve()

    def start(self, resume=False):
        if self.with_daemon:
            self.rig.start_daemon()
        self.client = self._link.enter_context((daemon if self.with_daemon else own_server)(self.rig.home))
        if resume:
            self.client.call("thread/resume", threadId=self.session, excludeTurns=True)
        else:
            self.session = self.client.call("thread/start", cwd=str(self.cwd))["thread"]["id"]

    def send(self, text):
        self._ended = self.rig.say(self.client, self.session, text)

    def wait(self):
        until(self._ended, 90)

    def stop(self):
        self.close_host()
        until(lambda: not follow(self.path()).is_live())

    def fork(self):
        self.session = self.client.call("thread/fork", threadId=self.session)["thread"]["id"]

    def close_host(self):
        self._link.close()
        self.rig.stop_daemon()

    def close(self):
        self.close_host()
        self.rig.close()

    def path(self):
        return until(lambda: find_in(self.rig.home, self.session))

    def say(self, text):
        return text

    def shell(self, command):
        return function("exec_command", cmd=command, login=False)

    def tool(self, name, **arguments):
        return function(name, "mcp__ctxtop", **arguments)

    def last_result(self, request):
        return flatten([item for item in request.messages if item["type"] == "function_call_output"][-1])

    def wait_until_ready(self):
        """Codex never restarts a server that was killed, and ctxtop has to say so."""
        alive = any(process.status() != "zombie" for process in self.python.processes())
        channel = channel_of(follow(self.path()))
        until(lambda: channel.state(True).label == ("control ready" if alive else "helper down"))
