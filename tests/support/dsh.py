"""Real DSH in a throwaway home, with a clean environment and nothing switched on that could reach out."""

import http.client
import json
import re
import subprocess
import threading
import uuid
from queue import SimpleQueue

import psutil

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.control.config_file import default_path
from ctxtop.engine.control.mailbox import Mailbox
from ctxtop.engine.hosts.dsh import install

from .common import until
from .hosts import host_program
from .model import Model, call

SESSION = "session-test"
TASK = "Fix the cart rounding. 请修复舍入问题 🛒 Keep ORDER-7431 unchanged."
NETWORKED_ROWS = [
    "llm-deepseek-account",
    "plugin-package-inventory-deepseek",
    "session-log-deepseek",
    "session-telemetry-otel",
    "tool-web",
    "web-deepseek-api",
    "web-fetch-http",
    "web-search-deepseek",
]
# Before 0.2 the sdk protocol cannot ask for a resume, so this makes its first prompt one.
RESUME = """
export const inject = ['agents']
export function apply(ctx) {
  ctx.agents.create = function ({ sessionId, agentOptions }) {
    return this.resume({ resumeSessionId: sessionId, agentOptions })
  }
}
"""


def cat(number):
    return call("bash", command=f"cat part{number}.txt", description="Read a file")


class Rig:
    def __init__(self, home, native_cache):
        self.home, self.dsh_home, self.cwd = home, home / ".dsh", home / "shop"
        self.model, self.processes = Model(), []
        self.window, self.output, self.rows = 200_000, 2000, []
        self.program, self.format = None, 4
        self.models = {}
        """Other models on offer, with what to say of each."""
        self.cwd.mkdir()
        self.dsh_home.mkdir(exist_ok=True)
        for number in range(20):
            lines = (f"FACT-{number}-{line} 单价 price_{line} = round(quantity * {line}.25, 2)\n" for line in range(70))
            (self.cwd / f"part{number}.txt").write_text("".join(lines), encoding="utf-8")
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(home),
            "TMPDIR": str(home),
            "PKG_NATIVE_CACHE_PATH": str(native_cache),
            "DSH_HOME": str(self.dsh_home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DSH_PERMISSION_MODE": "danger-full-access",
            "DEEPSEEK_BASE_URL": self.model.url,
            "DEEPSEEK_API_KEY": "scripted",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self.model.close()

    def use_format(self, version):
        """The release of DSH that writes this log format."""
        self.program = None if version == 4 else [host_program(f"CTXTOP_TEST_DSH_FORMAT_{version}")]
        self.format = version

    def install(self):
        install.install(self.dsh_home, default_path())

    def launch(self, profile, *arguments):
        from deepseek_harness_runtime import bundled_runtime_path

        model = {"id": "deepseek-flash", "contextWindow": self.window}
        if self.format == 4:
            model |= {"systemPromptUpdate": "in-history", "toolUpdate": "addition-only"}
        models = [
            model | self.models.get(model["id"], {}),
            *({"id": k, **v} for k, v in self.models.items() if k != model["id"]),
        ]
        rows = [{"id": row, "disabled": True} for row in NETWORKED_ROWS]
        rows += [{"id": "llm-deepseek", "config": {"maxTokens": self.output, "models": models}}, *self.rows]
        patch = self.home / "test.patch.yml"
        patch.write_text(json.dumps(rows))
        command = [*(self.program or [bundled_runtime_path()]), "--profile", profile, "--patch", patch, *arguments]
        with (self.home / "dsh.stderr").open("ab") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.processes.append(subprocess.Popen(command, cwd=self.cwd, env=self.environment, **pipes))
        return self.processes[-1]

    def sdk(self, resume=False, session=SESSION):
        if resume and self.format < 4:
            (self.home / "resume.mjs").write_text(RESUME)
            rows, self.rows = self.rows, [*self.rows, {"insert": [{"id": "resume", "name": "./resume.mjs"}]}]
            dsh, self.rows = Sdk(self, session), rows
            return dsh
        dsh = Sdk(self, session)
        if resume:
            dsh.rpc("session/resume", sessionId=session)
        return dsh

    def web(self, resume=False, session=SESSION):
        return Web(self, resume, session)

    def path(self, session=SESSION):
        return until(lambda: max(self.dsh_home.glob(f"sessions/*/{session}/session*.jsonl.zstd"), default=None))

    def log(self, session=SESSION):
        return open_log(self.path(session))

    def mailbox(self):
        return Mailbox(until(lambda: next(self.dsh_home.glob(f"ctxtop/run/{self.processes[-1].pid}-*"), None)))

    def wait_for_plugin(self):
        until(lambda: (status := self.mailbox().status()) and not status.problem and status.sessions)

    def python_child(self):
        """The helper process of the DSH that this rig started last."""

        def find():
            children = psutil.Process(self.processes[-1].pid).children()
            try:
                return next((each for each in children if "ctxtop.engine.hosts.dsh.child" in each.cmdline()), None)
            except psutil.Error:
                return None

        return until(find)

    def assert_resumes(self, session=SESSION):
        """A new DSH loads the log and sends a request from it, which is returned."""
        dsh, before = self.sdk(resume=True, session=session), len(self.model.seen())
        self.model.script.clear()
        dsh.run("After the restart.")
        dsh.close()
        assert len(self.model.seen()) > before
        assert self.log(session).problems(live=False) == []
        return self.model.seen()[before]


class Driver:
    def run(self, text):
        self.wait(self.send(text))

    def wait(self, ended):
        until(lambda: self.turns_ended() > ended, 240)


class Sdk(Driver):
    def __init__(self, rig, session):
        self.process, self.session, self.replies, self.ended = rig.launch("sdk"), session, SimpleQueue(), 0
        threading.Thread(target=self._listen, daemon=True).start()
        self.rpc("initialize", cwd=str(rig.cwd), provider="deepseek-official", model="deepseek-flash")

    def _listen(self):
        for line in self.process.stdout:
            if not line.endswith(b"\n"):
                break
            message = json.loads(line)
            params = message.get("params", {})
            if "method" not in message:
                self.replies.put(message)
            elif params.get("sessionId") == self.session and params.get("event", {}).get("type") == "turn/end":
                self.ended += 1
        self.replies.put({"error": "DSH exited"})

    def rpc(self, method, **params):
        request = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        reply = self.replies.get(timeout=240)
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def turns_ended(self):
        return self.ended

    def send(self, text):
        ended = self.ended
        self.rpc("session/prompt", sessionId=self.session, contentBlocks=[{"type": "text", "text": text}])
        return ended

    def close(self):
        self.rpc("shutdown")
        self.process.stdin.close()
        self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Web(Driver):
    def __init__(self, rig, resume, session):
        self.session = session
        self.rig, self.process, self.cookie = rig, rig.launch("web", "--no-open", "--port", "0"), ""
        addresses = (re.search(rb"127\.0\.0\.1:(\d+)(/\?token=[\w-]+)", line) for line in self.process.stdout)
        address = next(filter(None, addresses))
        self.port = int(address[1])
        self.cookie = self._http("GET", address[2].decode()).getheader("set-cookie").partition(";")[0]
        if not resume:
            self.rpc("session/create", cwd=str(rig.cwd), sessionId=session)

    def _http(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, {"cookie": self.cookie, "content-type": "application/json"})
        return connection.getresponse()

    def rpc(self, method, **request):
        return self._call(method, {"request": request})

    def command(self, line):
        """As if typed, such as /compact."""
        return self._call("commands/execute", {"agentId": self.session, "line": line, "submittedAttachments": []})[
            "result"
        ]

    def _call(self, method, arguments):
        body = {"type": "client-request", "rpcId": "1", "method": method, "payload": {"args": arguments}}
        result = json.load(self._http("POST", f"/api/{method}", json.dumps(body)))["result"]
        assert result["ok"], result
        return result.get("value")

    def turns_ended(self):
        if not any(self.rig.dsh_home.glob(f"sessions/*/{self.session}/*.zstd")):
            return 0
        log = self.rig.log(self.session)
        return sum(b'"type":"turn/end"' in log.raw(row) for row in range(len(log.session.fate)))

    def send(self, text, mode="queue"):
        ended, content = self.turns_ended(), [{"type": "text", "text": text}]
        self.rpc("session/prompt", requestId=str(uuid.uuid4()), sessionId=self.session, mode=mode, content=content)
        return ended

    def close(self):
        self.process.terminate()
        self.process.wait(30)
