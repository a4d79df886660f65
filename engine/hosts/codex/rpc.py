"""A small client for Codex's app-server protocol."""

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from ...model.errors import Refused
from ...model.message import Json, as_object, as_objects
from ...model.text import one_line
from ...storage.private import private_dir

_ANSWER_SECONDS = 60


def socket_of(home: Path) -> Path:
    return home / "app-server-control" / "app-server-control.sock"


class Client:
    """One connection. It opts in to the experimental calls, of which the one that lists the queue is needed."""

    def __init__(self, send: Callable[[str], object], lines: Iterable[str | bytes]) -> None:
        self._send, self._calls = send, 0
        self._replies: SimpleQueue[Json | None] = SimpleQueue()
        threading.Thread(target=self._listen, args=(lines,), daemon=True).start()
        self.call("initialize", clientInfo={"name": "ctxtop", "version": "1"}, capabilities={"experimentalApi": True})
        self._send(json.dumps({"method": "initialized"}))

    def _listen(self, lines: Iterable[str | bytes]) -> None:
        with suppress(Exception):  # however the link ends, the caller hears of it below
            for line in lines:
                if "method" not in (message := as_object(json.loads(line))):
                    self._replies.put(message)
        self._replies.put(None)

    def call(self, method: str, **params: object) -> Json:
        self._calls += 1
        try:
            self._send(json.dumps({"id": self._calls, "method": method, "params": params}))
            reply = self._replies.get(timeout=_ANSWER_SECONDS)
        except (OSError, Empty):
            reply = None
        if reply is None:
            raise Refused("Codex stopped answering")
        if "error" in reply:
            raise Refused(str(as_object(reply["error"]).get("message")))
        return as_object(reply.get("result"))


@contextmanager
def daemon(home: Path) -> Generator[Client | None]:
    """None if no daemon listens."""
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import unix_connect

    link = None
    if sys.platform != "win32":
        with suppress(OSError, WebSocketException):
            link = unix_connect(str(socket_of(home).resolve()), "ws://localhost/", compression=None, max_size=None)
    if link is None:
        yield None
        return
    try:
        with link:
            yield Client(link.send, link)
    except WebSocketException as error:
        raise Refused(f"Codex's daemon hung up: {error}") from None


def features(client: Client, thread: str | None = None) -> dict[str, bool]:
    """Each feature that this Codex has, and whether it is on."""
    found: dict[str, bool] = {}
    cursor = None
    while True:
        try:
            page = client.call("experimentalFeature/list", threadId=thread, cursor=cursor)
        except Refused as error:
            if "unknown variant" in str(error):
                return {}
            raise
        listed = (each for each in as_objects(page.get("data")) if each.get("stage") != "removed")
        found |= {each["name"]: each["enabled"] for each in listed}
        if not (cursor := page.get("nextCursor")):
            return found


def _program(home: Path) -> tuple[str, dict[str, str]]:
    """With the environment that makes it use this home."""
    if (program := shutil.which("codex")) is None:
        raise Refused("`codex` is not on the PATH")
    return program, os.environ | {"CODEX_HOME": str(private_dir(home))}


def run(home: Path, *arguments: str) -> None:
    """One of Codex's own commands."""
    (program, environment), name = _program(home), f"`codex {' '.join(arguments)}`"
    try:
        ran = subprocess.run(
            [program, *arguments], input=b"", capture_output=True, env=environment, cwd=home, timeout=_ANSWER_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"{name} did not finish") from None
    if ran.returncode:
        raise Refused(f"{name} failed: {one_line(ran.stderr.decode(errors='replace')[-500:], 500)}")


@contextmanager
def own_server(home: Path) -> Generator[Client]:
    (program, environment), pipe = _program(home), subprocess.PIPE
    with subprocess.Popen(
        [program, "app-server"],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        env=environment,
        cwd=home,
        bufsize=0,
    ) as server:
        stdin, stdout = server.stdin, server.stdout
        assert stdin and stdout
        try:
            yield Client(lambda line: stdin.write(line.encode() + b"\n"), stdout)
        finally:
            stdin.close()
            try:
                server.wait(20)
            except subprocess.TimeoutExpired:
                server.terminate()
