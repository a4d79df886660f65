"""The long-lived Python child of the plugin. It speaks JSON lines on stdio, and exits when DSH does.

Each event starts a conversation: we ask for primitives, get their outcomes, and end with `done`.
"""

import json
import os
import sys
import threading
import traceback
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import msgspec

from ...control.config_file import ConfigFile
from ...control.controller import Incoming, WindowController
from ...control.mailbox import PROTOCOL, Mailbox
from ...control.open_session import OpenSession
from ...control.tools import Tools, definitions
from ...model.errors import CtxtopError, Refused
from ...model.message import Json
from ...model.record import Record
from ...reading.log import Log
from ...strategies.choice import choose
from .layout import ABILITIES
from .lineage import Lineage
from .policy import reported
from .reader import DshReader

_INSTANT_BYTES = 1 << 20
_writing = threading.Lock()


def _send(message: Json) -> None:
    line = json.dumps(msgspec.to_builtins(message, str_keys=True)).encode() + b"\n"
    with _writing:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


class PluginPort:
    def __init__(self, event: Json) -> None:
        self._id, self._idle = event["id"], event.get("turn") is None
        self.tool_names: dict[str, str] = event.get("toolNames", {})
        self.outcomes: SimpleQueue[Json] = SimpleQueue()

    def _do(self, op: str, **arguments: object) -> Any:
        _send({"id": self._id, "action": {"op": op, **arguments}})
        outcome = self.outcomes.get()
        if "error" in outcome:
            raise Refused(outcome["error"])
        return outcome.get("value")

    def begin(self, anchor_id: str, record: Record) -> None:
        self._do("begin", compactionId=anchor_id, record=record)

    def commit(self, seqs: list[int], text: str, record: Record, provider: str, model: str) -> None:
        self._do("commit", seqs=seqs, text=text, record=record, provider=provider, model=model)

    def abort(self, error: str) -> None:
        self._do("close", error=error)

    def ask_model(self, prompt: str, options: Json) -> str:
        return self._do("askModel", prompt=prompt, options=options)

    def summarise(self, seqs: list[int]) -> str:
        return self._do("summarise", seqs=seqs)

    def can_compact(self, usual: bool) -> bool:
        return usual or not self._idle

    def compact(self, seqs: list[int]) -> None:
        self._do("compact", seqs=seqs)

    def shorten(self, seq: int, text: str) -> None:
        self._do("shorten", seq=seq, text=text)

    def append(self, text: str, record: Record) -> None:
        self._do("append", text=text, record=record)

    def store(self, record: Record) -> None:
        self._do("store", record=record)


class _Agent:
    """One session. A long log is read in the background, so that no step waits for it."""

    def __init__(self, path: Path, config_file: ConfigFile) -> None:
        self.opened: OpenSession | None = None
        self.error = ""
        self.lineage = Lineage(path)
        self.loader = threading.Thread(target=self._load, args=(path, config_file), daemon=True)
        self.loader.start()
        if path.stat().st_size < _INSTANT_BYTES:
            self.loader.join(0.5)

    def _load(self, path: Path, config_file: ConfigFile) -> None:
        try:
            self.opened = OpenSession(Log.open(path, [DshReader()]), ABILITIES, config_file)
        except CtxtopError as error:
            self.error = str(error)


class Child:
    def __init__(self, mailbox: Mailbox, config_file: ConfigFile) -> None:
        self.mailbox, self.config_file = mailbox, config_file
        self.agents: dict[str, _Agent] = {}
        self.ports: dict[str, PluginPort] = {}

    def receive(self, event: Json) -> None:
        if event["event"] == "outcome":
            self.ports[event["id"]].outcomes.put(event)
        else:
            self.ports[event["id"]] = port = PluginPort(event)
            threading.Thread(target=self._converse, args=(event, port), daemon=True).start()

    def _converse(self, event: Json, port: PluginPort) -> None:
        try:
            done = self._agent_event(event, port) if "session" in event else self._plugin_event(event)
        except CtxtopError as error:
            done = {"error": str(error)}
        except Exception as error:  # a fault of ours must not stop the agent
            traceback.print_exc()
            done = {"error": f"ctxtop failed: {error!r}"}
        del self.ports[event["id"]]
        _send({"id": event["id"], "done": done})

    def _plugin_event(self, event: Json) -> Json:
        if event["event"] == "hello":
            self.mailbox.abandon_taken()
            threading.Thread(target=self.mailbox.sweep_neighbours, daemon=True).start()
            return {"protocol": PROTOCOL}
        if event["event"] == "gone":
            agent = self.agents.pop(event["gone"], None)
            if agent and agent.opened:
                agent.opened.log.save()
        queued = self.mailbox.queued()
        return {
            "safe": [request.session for request in queued if request.needs_safe_point],
            "now": [request.session for request in queued if not request.needs_safe_point],
        }

    def _agent(self, event: Json) -> _Agent | None:
        name, path = event["session"], Path(event.get("log") or "")
        if name not in self.agents and path.is_file():
            self.agents[name] = _Agent(path, self.config_file)
        return self.agents.get(name)

    def _agent_event(self, event: Json, port: PluginPort) -> Json:
        agent, kind = self._agent(event), event["event"]
        if agent and kind == "tool":
            agent.loader.join()
        if agent is None or agent.opened is None:
            config, loading = self.config_file.current(), agent is not None and not agent.error
            if agent and agent.error:
                del self.agents[event["session"]]
            tools = {"tools": definitions(config, choose(config).automatic)} if kind == "agent" else {}
            return {
                "hold": loading and choose(config).automatic,
                "error": agent.error if agent else "no log yet",
                **tools,
            }
        opened = agent.opened
        opened.refresh(relocate=False)
        opened.reported = reported(event["policy"], opened.log.session)
        controller, incoming, done = WindowController(opened, port), Incoming(**event.get("incoming", {})), Json()
        # A record that lands after a subagent's last turn would make its run read as aborted.
        finished = opened.log.header.subagent and not opened.log.session.working
        if kind in ("step", "safe", "now") and not finished:
            self.mailbox.serve(event["session"], controller.carry_out, safe=kind != "now")
        if kind == "tool":
            return {"text": Tools(controller, agent.lineage.open).call(event["tool"], event.get("args"))}
        if kind == "error":
            return {"retry": event.get("code") == "CONTEXT_WINDOW_EXCEEDED" and controller.after_overflow()}
        if kind == "step":
            done["hold"] = controller.before_step(incoming)
        if kind in ("step", "compacted"):
            done["add"] = [addition._asdict() for addition in controller.additions(incoming)]
        if kind == "retry":
            for addition in controller.additions(incoming):
                port.append(*addition)
        return done | {"tools": definitions(opened.config, opened.choice.automatic)}


def main() -> None:
    child = Child(Mailbox(Path(sys.argv[1])), ConfigFile(Path(sys.argv[2])))
    for line in sys.stdin.buffer:
        child.receive(json.loads(line))
    os._exit(0)  # DSH has gone: wait for no thread, however stuck


if __name__ == "__main__":
    main()
