"""The plugin's MCP server, on stdio. Its arguments are Codex's home and our config.

Codex gives a server only a moment to answer, so the rest of ctxtop is imported only after the greeting and the
list of tools.
"""

import json
import os
import signal
import sys
import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .layout import PLUGIN, tools_file

if TYPE_CHECKING:
    from .server import Server

_GREETING: dict[str, object] = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": PLUGIN, "version": "1"},
}
_NO_SUCH_METHOD = -32601


class Connection:
    """Answers each call in a thread of its own, so that a long search holds up no hook."""

    def __init__(self) -> None:
        self._writing = threading.Lock()

    @cached_property
    def server(self) -> "Server":
        from .server import Server

        return Server(Path(sys.argv[1]), Path(sys.argv[2]))

    def _reply(self, request: dict[str, Any], **reply: object) -> None:
        with self._writing:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)

    def _call(self, server: "Server", request: dict[str, Any]) -> None:
        text, failed = server.call(request["params"])
        self._reply(request, result={"content": [{"type": "text", "text": text}], "isError": failed})
        server.save()

    def _list(self, request: dict[str, Any]) -> None:
        """The noted list will do unless the config has changed since."""
        noted, config = tools_file(Path(sys.argv[1])), Path(sys.argv[2])
        if noted.exists() and not (config.exists() and config.stat().st_mtime >= noted.stat().st_mtime):
            self._reply(request, result={"tools": json.loads(noted.read_bytes())})
            self.server.tools()  # which an upgrade may have changed
        else:
            self._reply(request, result={"tools": self.server.tools()})

    def receive(self, request: dict[str, Any]) -> None:
        match request["method"]:
            case "initialize":
                self._reply(request, result=_GREETING)
            case "ping":
                self._reply(request, result={})
            case "tools/list":
                self._list(request)
            case "tools/call":
                threading.Thread(target=self._call, args=(self.server, request), daemon=True).start()
            case other:
                self._reply(request, error={"code": _NO_SUCH_METHOD, "message": f"no method {other}"})

    def end(self, *_signal: object) -> None:
        """Codex has closed the thread: wait for no call, however stuck."""
        if "server" in vars(self):
            self.server.mailbox.close()
        os._exit(0)


if __name__ == "__main__":
    connection = Connection()
    signal.signal(signal.SIGTERM, connection.end)
    for line in sys.stdin.buffer:
        if {"id", "method"} <= (message := json.loads(line)).keys():
            connection.receive(message)
    connection.end()
