"""Real Claude Code in a throwaway home, with a scripted model on loopback."""

import json
import os
import pty
import subprocess
import threading
import uuid
from collections import deque
from contextlib import suppress

from .common import until
from .contract import HostRig, write_parts
from .hosts import isolated_host
from .model import Model, Reply, Request, call, flatten

KEY = "dummy-key-for-a-scripted-model"
PROMPT = "❯".encode()


class ClaudeModel(Model):
    """The Messages stream as Claude Code reads it."""

    def __init__(self):
        super().__init__()
        self.subagent_script = deque()

    def answer(self, body, headers):
        last = flatten([each for each in body["messages"] if each["role"] == "user"][-1])
        kind = "summary" if "<summary> block" in last else "index" if "five lines" in last else "agent"
        kind = "subagent" if headers["x-claude-code-agent-id"] else kind if body.get("tools") else "aside"
        tools = [tool for tool in body.get("tools", []) if not tool.get("defer_loading")]
        size = len(json.dumps([body.get("system"), tools, body["messages"]], ensure_ascii=False).encode())
        self.requests.append(request := Request(kind, headers["x-claude-code-session-id"], body, size * 10 // 36))
        if kind in ("agent", "subagent"):
            script = self.script if kind == "agent" else self.subagent_script
            reply = script.popleft() if script else self.default
        else:
            reply = {"summary": self.summarise, "index": self.index, "aside": Reply("An aside")}[kind]
        reply = reply(request) if callable(reply) else reply
        if reply.error:
            return 400, [{"type": "error", "error": {"type": "invalid_request_error", "message": reply.error}}]
        events = list(self._stream(reply, request.tokens))
        events[0]["message"] |= {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "model": body["model"]}
        # Each event's name goes on the line before its data, so the first `data:` is left empty.
        return 200, [f'{{"type": "ping"}}\n\nevent: {each["type"]}\ndata: {json.dumps(each)}' for each in events]


class ClaudeContract(HostRig):
    """Its own interface, in a terminal."""

    host, window, resets_mid_turn = "claude-code", 1_000_000, False

    def __init__(self, home, monkeypatch, shared):
        [self.program] = isolated_host(monkeypatch, home, "CTXTOP_TEST_CLAUDE")
        super().__init__(home, monkeypatch, shared)
        self.model, self.cwd, self.process = ClaudeModel(), home / "shop", None
        self.cwd.mkdir()
        (home / "tmp").mkdir(mode=0o700)
        write_parts(self.cwd)
        self.environment = {
            **os.environ,
            **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"), str(home / "tmp")),
            "SHELL": "/bin/sh",
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        self.settings = home / ".claude" / "settings.json"
        self.settings.parent.mkdir()
        self.settings.write_text(json.dumps({"permissions": {"defaultMode": "default", "allow": ["Bash", "Agent"]}}))
        answered = dict.fromkeys(
            ("hasCompletedOnboarding", "hasSeenAutoDefaultNudge", "hasResetAutoModeOptInForDefaultOffer"), True
        )
        trusted = {str(self.cwd): {"hasTrustDialogAccepted": True}}
        state = {**answered, "theme": "dark", "customApiKeyResponses": {"approved": [KEY[-20:]]}, "projects": trusted}
        (home / ".claude.json").write_text(json.dumps(state))

    def shrink(self):
        self.environment |= {"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "100000", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}
        self.trigger = 40_000

    def _status(self):
        with suppress(OSError, ValueError):
            return json.loads((self.home / ".claude" / "sessions" / f"{self.process.pid}.json").read_text())
        return {}

    def _read_screen(self, terminal):
        with suppress(OSError):
            while data := os.read(terminal, 65536):
                self.screen += data
        os.close(terminal)

    def launch(self, *arguments):
        self.terminal, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(
            [self.program, *arguments], cwd=self.cwd, env=self.environment, start_new_session=True, **streams
        )
        os.close(theirs)
        self.screen = b""
        threading.Thread(target=self._read_screen, args=(self.terminal,), daemon=True).start()
        until(lambda: PROMPT in self.screen and self._status().get("status") == "idle", 60)
        self.session = self._status()["sessionId"]

    def start(self, resume=False):
        self.launch(*(["--resume", self.session] if resume else []))

    def type(self, text):
        """As a paste, which ends where the terminal says and not after a pause."""
        os.write(self.terminal, f"\x1b[200~{text}\x1b[201~\r".encode())

    def _turns(self):
        rows = path.read_bytes().split(b"\n") if (path := self.path()) else []
        return sum(b'"subtype":"turn_duration"' in row and b'"copyOf"' not in row for row in rows)

    def send(self, text):
        self._before = self._turns(), len(self.model.seen())
        self.type(text)

    def wait(self):
        turns, requests = self._before
        until(lambda: len(self.model.seen()) > requests and self._turns() > turns, 120)
        until(lambda: self._status().get("status") == "idle", 120)

    def swap(self, command):
        """Type a command that moves Claude Code to another session."""
        self.type(command)
        until(lambda: self._status().get("sessionId", self.session) != self.session)
        self.session = until(self._status)["sessionId"]

    def stop(self):
        self.type("/exit")
        self.process.wait(30)

    def fork(self):
        self.swap("/branch")
        until(self.path)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.model.close()

    def path(self):
        return next(self.home.glob(f".claude/projects/*/{self.session}.jsonl"), None)

    def say(self, text):
        return Reply(text)

    def shell(self, command):
        return call("Bash", command=command)

    def tool(self, name, **arguments):
        return call(f"mcp__ctxtop__{name}", **arguments)
