"""Real Codex in a throwaway home, with a scripted model on loopback and every networked feature off."""

import json
import os
import signal
import subprocess
from contextlib import suppress

from ctxtop.engine.hosts.codex.rpc import daemon, own_server, socket_of

from .common import until
from .hosts import clean_environment
from .model import Loopback, Request, flatten

COMPACT_PROMPT = "Scripted request for a summary."
FEATURES_OFF = [
    "api_key_model_discovery",
    "apps",
    "daemon_auto_start",
    "daemon_updates",
    "enable_request_compression",
    "image_generation",
    "remote_plugin",
    "shell_snapshot",
    "tool_suggest",
]


def function(name, namespace=None, **arguments):
    """A reply that calls a tool."""
    call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments), "call_id": os.urandom(6).hex()}
    return call | ({"namespace": namespace} if namespace else {})


def is_idle(client, thread):
    """The log shows the end of a turn a moment before Codex would start another."""
    return client.call("thread/read", threadId=thread)["thread"]["status"]["type"] != "active"


class CodexModel(Loopback):
    """Speaks the Responses stream. `script` holds texts, whole items or lists of items, or functions that give one."""

    refuses_summaries = False

    def answer(self, body, headers):
        kind = "summary" if flatten(body["input"][-1]) == COMPACT_PROMPT else "agent"
        self.requests.append(request := Request(kind, "", body, len(str(body)) // 4))
        if kind == "summary" and self.refuses_summaries:
            return 400, [{"error": {"message": "NO-SUMMARY-TODAY"}}]
        reply = "THE-SUMMARY" if kind == "summary" else self.script.popleft() if self.script else "Done."
        reply = reply(request) if callable(reply) else reply
        number, usage = (
            next(self.ids),
            {"input_tokens": request.tokens, "output_tokens": 5, "total_tokens": request.tokens + 5},
        )
        if isinstance(reply, str):
            reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        items = reply if isinstance(reply, list) else [reply]
        return 200, [
            {"type": "response.created", "response": {"id": f"resp_{number}"}},
            *(
                {"type": "response.output_item.done", "item": item | {"id": f"msg_{number}_{at}"}}
                for at, item in enumerate(items)
            ),
            {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
        ]


class CodexRig:
    """Use it after `isolated_host`, which gives the program."""

    def __init__(self, home, program):
        self.home, self.program, self.model, self.server = home / ".codex", program, CodexModel(), None
        self.home.mkdir()
        settings = [
            'model = "scripted"',
            'model_provider = "loopback"',
            "model_context_window = 100000",
            f'compact_prompt = "{COMPACT_PROMPT}"',
            'approval_policy = "never"',
            'sandbox_mode = "danger-full-access"',
            'web_search = "disabled"',
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "feedback.enabled = false",
            "skills.bundled.enabled = false",
            'model_providers.loopback.name = "loopback"',
            'model_providers.loopback.wire_api = "responses"',
            f'model_providers.loopback.base_url = "{self.model.url}/v1"',
            *(f"features.{feature} = false" for feature in FEATURES_OFF),
        ]
        (self.home / "config.toml").write_text("\n".join(settings) + "\n")
        self.environment = clean_environment(home, program)

    def start_daemon(self):
        command = [self.program, "app-server", "--listen", "unix://"]
        self.server = subprocess.Popen(command, env=self.environment, cwd=self.home, start_new_session=True)

        def listens():
            with daemon(self.home) as client:
                return client is not None

        until(listens)

    def configure(self, line):
        path = self.home / "config.toml"
        path.write_text(f"{line}\n{path.read_text()}")

    def approve(self):
        """What the user's answer to Codex's review of new hooks writes."""
        with own_server(self.home) as client:
            hooks = client.call("hooks/list", cwds=[str(self.home)])["data"][0]["hooks"]
            answers = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
            client.call(
                "config/batchWrite", edits=[{"keyPath": "hooks.state", "value": answers, "mergeStrategy": "upsert"}]
            )

    def run(self, *arguments):
        subprocess.run([self.program, *arguments], env=self.environment, cwd=self.home, check=True, timeout=60)

    def stop_daemon(self):
        if self.server:
            with suppress(ProcessLookupError):
                os.killpg(self.server.pid, signal.SIGKILL)
            self.server.wait()
            socket_of(self.home).unlink(missing_ok=True)
            self.server = None

    def close(self):
        self.stop_daemon()
        self.model.close()

    def path(self):
        return until(lambda: next(self.home.glob("sessions/*/*/*/rollout-*"), None))

    def say(self, client, thread, text):
        """Start a turn. Gives a condition that holds once it has ended."""

        def ended():
            return sum(
                path.read_text("utf-8").count('"task_complete"') for path in self.home.glob("sessions/*/*/*/rollout-*")
            )

        before = ended()
        client.call("turn/start", threadId=thread, input=[{"type": "text", "text": text}])
        return lambda: ended() > before and is_idle(client, thread)
