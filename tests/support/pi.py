"""Real pi and omp in a throwaway home, driven over their RPC mode, with a scripted model on loopback."""

import json
import os
import subprocess
import threading
from pathlib import Path
from queue import SimpleQueue

from .common import until
from .contract import HostRig, write_parts
from .hosts import isolated_host
from .model import Model, Reply, call, flatten


class PiModel(Model):
    def kind_of(self, body):
        if "five lines" in flatten(body["messages"][-1]):
            return "index"
        return "agent" if body.get("tools") else "summary"


class PiRig(HostRig):
    host, window, trigger = "pi", 200_000, 192_000
    variables = ("CTXTOP_TEST_PI", "CTXTOP_TEST_NODE")
    files, flags = ("models.json", "settings.json"), ("--offline",)

    def __init__(self, home, monkeypatch, shared):
        super().__init__(home, monkeypatch, shared)
        script, runtime = isolated_host(monkeypatch, home, *self.variables)
        self.program, self.agent, self.cwd = [runtime, script], home / f".{self.host}/agent", home / "shop"
        self.model, self.process, self.file = PiModel(), None, None
        self.settings = {
            "enableInstallTelemetry": False,
            "compaction": {"keepRecentTokens": 1000, "reserveTokens": 8000},
        }
        self.agent.mkdir(parents=True)
        self.cwd.mkdir()
        write_parts(self.cwd)

    def shrink(self):
        self.window, self.trigger = 36_000, 28_000

    def command(self, *arguments):
        model = {
            "id": "scripted",
            "name": "scripted",
            "contextWindow": self.window,
            "maxTokens": 2000,
            "input": ["text"],
        }
        provider = {"baseUrl": self.model.url, "apiKey": "unused", "api": "openai-completions", "models": [model]}
        for name, data in zip(self.files, ({"providers": {"local": provider}}, self.settings), strict=True):
            (self.agent / name).write_text(json.dumps(data))  # JSON is YAML too
        prompt = ("--system-prompt", "You are a coding agent.", "--no-skills")
        return [*self.program, "--model", "local/scripted", *prompt, *self.flags, *arguments]

    def start(self, resume=False, arguments=()):
        command = self.command("--mode", "rpc", *(("--session", self.file) if resume else ()), *arguments)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=self.cwd, env=os.environ, **pipes)
        self.replies, self.events = SimpleQueue(), []
        threading.Thread(target=self._listen, args=(self.process, self.replies, self.events), daemon=True).start()
        self.note_session()

    def note_session(self):
        state = self.rpc("get_state")
        self.session, self.file = state["sessionId"], Path(state["sessionFile"])

    @staticmethod
    def _listen(process, replies, events):
        for message in map(json.loads, process.stdout):
            (replies.put if message["type"] == "response" else events.append)(message)
        replies.put({"error": "the host exited"})

    def rpc(self, kind, **fields):
        self.process.stdin.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
        self.process.stdin.flush()
        reply = self.replies.get(timeout=120)
        assert reply.get("success"), reply
        return reply.get("data")

    def count(self, kind):
        return sum(event["type"] == kind for event in self.events)

    def send(self, text):
        self.ended = self.count("agent_end")
        self.rpc("prompt", message=text)

    def wait(self):
        def is_idle():
            state = self.rpc("get_state")
            return not state["isStreaming"] and not state["isCompacting"]

        until(lambda: self.count("agent_end") > self.ended and is_idle(), 240)
        assert not [event for event in self.events if event["type"] == "extension_error"]

    def stop(self):
        self.process.stdin.close()
        self.process.wait(30)

    def fork(self):
        self.stop()
        self.start(arguments=("--fork", self.file))

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.model.close()

    def path(self):
        return self.file

    def say(self, text):
        return Reply(text)

    def shell(self, command):
        return call("bash", command=command)

    def tool(self, name, **arguments):
        return call(name, **arguments)


class OmpRig(PiRig):
    host, trigger = "omp", 170_000
    variables = ("CTXTOP_TEST_OMP", "CTXTOP_TEST_BUN")
    files, flags = ("models.yml", "config.yml"), ("--no-lsp", "--no-title", "--tools", "bash,read")
    resets_mid_turn = False

    def __init__(self, home, monkeypatch, shared):
        super().__init__(home, monkeypatch, shared)
        self.settings = {
            "compaction": self.settings["compaction"] | {"methodOrder": ["soft"]},
            "startup": {"checkUpdate": False},
            "marketplace": {"autoUpdate": "off"},
            "dev": {"autoqa": False},
            "disabledProviders": ["ollama", "lm-studio", "llama.cpp"],
        }
