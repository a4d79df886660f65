"""The demo's stand-in for DSH and its plugin. Requests reach it through the real mailbox and controller."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ....control.config_file import ConfigFile
from ....control.controller import Incoming, WindowController
from ....control.mailbox import PROTOCOL, Loaded, Mailbox, PluginStatus, plugin_folder
from ....control.open_session import OpenSession
from ....control.operator import Operator
from ....control.request import new_id
from ....model.errors import Refused
from ....model.memory import StrategyName
from ....model.message import Json
from ....model.record import VERSION, Record
from ....model.tokens import estimate
from ....reading.log import Log
from ....storage.private import create_private, private_dir, write_private
from .. import layout
from ..host import Dsh
from ..writer import FilePort, append_rows, owning, text_content, user_message
from . import story

SESSION = "demo-scripted-agent"
_ROUTE = {"provider": "demo", "model": "scripted-agent"}
_WINDOW, _OUTPUT = 64_000, 4000
_PROMPT_OVERHEAD = 2600
_MAIL_SECONDS = 0.05


class _ScriptedPort(FilePort):
    turns = 0
    failing = False

    def called(self) -> Json:
        return {**_ROUTE, "llmStreamCall": True, "rawOutput": []}

    def ask_model(self, prompt: str, options: Json) -> str:
        return story.index_entry(self.turns)

    def can_compact(self, usual: bool) -> bool:
        return True

    def compact(self, seqs: list[int]) -> None:
        self.begin(new_id(), Record(VERSION))
        if self.failing:
            self.failing = False
            self.abort_openly("the scripted summary timed out")
            raise Refused("the scripted summary timed out")
        self.commit(seqs, story.summary(self.turns), Record(VERSION), "", "")

    def abort_openly(self, error: str) -> None:
        self.add("compaction/end", {**self.owner, "turn": self.turn, "error": error})
        self.flush()


class DemoAgent:
    """Use it as a context manager. `advance` takes one step; `start` takes them in the background."""

    def __init__(self, home: Path, cwd: str = "/srv/shop") -> None:
        folder = home / "sessions" / layout.project_folder(cwd) / SESSION
        self.path = private_dir(folder) / "session.v4.jsonl.zstd"
        create_private(self.path).close()
        header = {
            "id": SESSION,
            "createdAt": time.time_ns() // 10**6,
            "cwd": cwd,
            "isSeeded": False,
            "delegationDepth": 0,
        }
        append_rows(self.path, [{"type": "session", "version": 4, **header}])
        write_private(home / "ctxtop.toml", b"enabled = true\nheadroomTokens = 8000\n")
        self.config_path = home / "ctxtop.toml"
        self._opened = OpenSession(Log.open(self.path, [Dsh.reader]), Dsh.abilities, ConfigFile(self.config_path))
        self._port = _ScriptedPort(self._opened)
        self._controller = WindowController(self._opened, self._port)
        self._mailbox = Mailbox(private_dir(plugin_folder(home) / "run" / str(os.getpid())))
        self._steps = self._work()
        self._stop = threading.Event()
        self._cleanup = ExitStack()

    def __enter__(self) -> "DemoAgent":
        if sys.platform != "win32":
            self._cleanup.enter_context(owning(self.path))
        self._mailbox.publish(PluginStatus(PROTOCOL, sessions={SESSION: Loaded(str(self.path))}))
        self._cleanup.callback((self._mailbox.folder / "plugin.json").unlink)
        self._cleanup.callback(self._end_turn, {"kind": "interrupted"})
        self._live_through_the_past()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._cleanup.close()

    def advance(self) -> None:
        next(self._steps)

    def start(self, pace: float | None) -> None:
        """One step each `pace` seconds. With None it only answers requests."""
        thread = threading.Thread(target=self._run, args=(pace,), name="demo agent", daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)

    def _run(self, pace: float | None) -> None:
        due = time.monotonic() + (pace or 0)
        while not self._stop.wait(_MAIL_SECONDS):
            self._mailbox.serve(SESSION, self._controller.carry_out, safe=True)
            if pace is not None and time.monotonic() >= due:
                self.advance()
                due = time.monotonic() + pace

    def _live_through_the_past(self) -> None:
        self._port.failing = True
        while len(self._opened.log.session.windows) < 2:
            self.advance()
        self._reset_after(22, "index")
        self._reset_after(18, "handoff")
        for _ in range(3):
            self.advance()

    def _reset_after(self, steps: int, strategy: StrategyName) -> None:
        for _ in range(steps):
            self.advance()
        self._controller.carry_out(Operator(self._opened, Dsh()).preview_reset(strategy).request)

    def _work(self) -> Iterator[None]:
        port = self._port
        for port.turns, turn in enumerate(story.turns(), 1):
            port.turn = port.turns
            port.add("turn/start", {"turn": port.turn})
            port.flush()
            for number, step in enumerate(turn.steps, 1):
                self._step({"turn": port.turn, "step": number}, step, turn.request if number == 1 else "")
                if not step.tool:
                    self._end_turn({"kind": "completed"})
                yield

    def _end_turn(self, reason: Json) -> None:
        if self._port.turn is not None:
            self._port.add("turn/end", {"turn": self._port.turn, "reason": reason})
            self._port.flush()
            self._port.turn = None

    def _introduce(self, at: Json) -> None:
        add = self._port.add
        system = {
            "id": new_id(),
            "role": "system",
            "content": text_content(story.SYSTEM),
            "source": {"kind": "system-prompt"},
        }
        add("system/message", {**at, "message": system}, surfaceOp="append")
        schema = {"type": "object", "properties": Json()}
        tools = [{"name": name, "description": about, "parameters": schema} for name, about in story.TOOLS.items()]
        header = {"config": {**_ROUTE, "maxTokens": _OUTPUT}, "tools": tools}
        add("request/header", {"header": header, "reason": "initial"})
        add("request/context", {**_ROUTE, "contextWindow": _WINDOW})
        now = time.time_ns() // 10**6
        goal = {"id": f"goal-{new_id()}", "revision": 1, "objective": story.GOAL, "phase": "active", "maxGoalRounds": 1}
        change = {"kind": "goal/change", "version": 1, "operation": "create", "goal": goal}
        add("goal/change", {**change, "roundsStarted": 0, "createdAt": now, "updatedAt": now})

    def _step(self, at: Json, step: story.Step, request: str) -> None:
        port, incoming, first = self._port, Incoming(request, _WINDOW, _OUTPUT), at == {"turn": 1, "step": 1}
        self._controller.before_step(incoming)
        additions = self._controller.additions(incoming)
        port.add("step/start", at)
        if first:
            self._introduce(at)
        for addition in additions:
            port.append(*addition)
        if request:
            seq = port.add("user/message", user_message(request, {"kind": "user"}), surfaceOp="append")
            if first:
                port.add("session/title", {"title": story.TITLE, "messageSeqs": [seq], "source": {"kind": "fallback"}})
            port.flush()
        self._reply(at, step)
        port.add("step/end", at)
        port.flush()

    def _reply(self, at: Json, step: story.Step) -> None:
        add, session = self._port.add, self._opened.log.session
        call_id, arguments = f"call_{session.events}", json.dumps(step.arguments, ensure_ascii=False)
        call = [{"type": "tool-call", "id": call_id, "name": step.tool, "arguments": arguments}] if step.tool else []
        content = [{"type": "reasoning", "text": step.thought}, *text_content(step.say), *call]
        prompt = _PROMPT_OVERHEAD + sum(session.table.tokens[row] for row in session.surface)
        usage = {"inputTokens": prompt, "outputTokens": estimate(step.thought + step.say + arguments)}
        message = {"id": new_id(), "role": "assistant", "content": content, "source": {"kind": "model", **_ROUTE}}
        add("assistant/message", {**at, "message": message, "usage": usage, "stream": []}, surfaceOp="append")
        if not step.tool:
            return
        asked = add("tool/call", {**at, "callId": call_id, "name": step.tool, "arguments": arguments})
        if step.tool == "todo_write" and step.arguments:
            add("todo/write", step.arguments)
        source = {"kind": "tool", "callId": call_id}
        result = {"id": new_id(), "role": "tool", "source": source, "toolCallId": call_id, "isError": False}
        data = {**at, "message": {**result, "content": text_content(step.result)}}
        add("tool/result", data, surfaceOp="append", sourceEventSeqs=[asked])
