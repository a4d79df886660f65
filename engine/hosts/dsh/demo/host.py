"""A stand-in for DSH and its plugin. It writes a real log, and reports its steps to the real dispatcher."""

import json
import time
from itertools import takewhile
from pathlib import Path

from ....control.config_file import ConfigFile
from ....control.dispatcher import Dispatcher, Event
from ....control.lineage import Lineage
from ....control.mailbox import Mailbox
from ....control.open_session import OpenSession
from ....control.port import Checkpoint
from ....control.request import new_id
from ....control.room import Incoming
from ....model.errors import Refused
from ....model.message import Json
from ....model.record import VERSION, Record
from ....model.tokens import estimate
from ....reading.log import Log
from ....storage.private import create_private, private_dir
from .. import layout
from ..reader import DshReader
from ..writer import FilePort, append_rows, text_content, user_message
from . import story

_ROUTE = {"provider": "demo", "model": "scripted-agent"}
WINDOW, OUTPUT = 64_000, 4000
_PROMPT_OVERHEAD = 2600


def create_log(home: Path, session_id: str, cwd: str, **header: object) -> Path:
    path = private_dir(home / "sessions" / layout.project_folder(cwd) / session_id) / "session.v4.jsonl.zstd"
    create_private(path).close()
    start = {
        "id": session_id,
        "createdAt": time.time_ns() // 10**6,
        "cwd": cwd,
        "isSeeded": False,
        "delegationDepth": 0,
    }
    append_rows(path, [{"type": "session", "version": 4, **start, **header}])
    return path


def _result(at: Json, call_id: str, text: str) -> Json:
    source = {"kind": "tool", "callId": call_id}
    result = {"id": new_id(), "role": "tool", "source": source, "toolCallId": call_id, "isError": False}
    return {**at, "message": {**result, "content": text_content(text)}}


class ScriptedPort(FilePort):
    """Its model calls are answered from the story."""

    turns = 0
    failing = False

    def __init__(self, opened: OpenSession) -> None:
        super().__init__(opened)
        self.places: dict[str, Json] = {}
        """The turn and step of each call."""

    def called(self) -> Json:
        return {**_ROUTE, "llmStreamCall": True, "rawOutput": []}

    def ask_model(self, prompt: str, options: Json) -> str:
        return story.index_entry(self.turns)

    def summarise(self, seqs: list[int]) -> str:
        return story.summary(self.turns)

    def compact(self, seqs: list[int], record: Record, usual: bool) -> bool:
        self.store(record)
        self.begin(new_id(), Record(VERSION))
        if self.failing:
            self.failing = False
            self.abort_openly("the scripted summary timed out")
            raise Refused("the scripted summary timed out")
        self.commit(seqs, Checkpoint(story.summary(self.turns), Record(VERSION)))
        return True

    def edit(self, seq: int, text: str) -> None:
        log = self.opened.log
        answers = log.message(log.session.row_at(seq)).answers[0]
        self.event("compaction/prune", self._claim([seq]))
        data = _result(self.places[answers], answers, text)
        self.event(
            "tool/result", data, surfaceOp={"op": "replace", "startSeq": seq, "endSeq": seq}, sourceEventSeqs=[seq]
        )
        self.flush()

    def put_back(self, seq: int, earlier: int, text: str) -> None:
        self.edit(seq, text)

    def abort_openly(self, error: str) -> None:
        self.event("compaction/end", {**self.owner, "turn": self.turn, "error": error})
        self.flush()


class ScriptedHost:
    """Runs one session, a step at a time."""

    def __init__(self, path: Path, config_file: ConfigFile, mailbox: Mailbox, title: str = story.TITLE) -> None:
        self._title, self._cached = title, list[int]()
        self.opened = OpenSession(Log.open(path, [DshReader()]), layout.ABILITIES, config_file)
        self.port, self.window, self._steps = ScriptedPort(self.opened), WINDOW, 0
        lineage = Lineage(self.opened.log, lambda session_id: layout.find(path, session_id))
        self._dispatcher = Dispatcher(self.opened, lineage, mailbox)

    def serve_requests(self) -> None:
        self._dispatcher.handle(Event("safe"), self.port)

    def start_turn(self) -> None:
        port = self.port
        port.turns = port.turn = port.turns + 1
        self._steps = 0
        port.event("turn/start", {"turn": port.turn})
        port.flush()

    def end_turn(self, reason: str, **details: object) -> None:
        if self.port.turn is not None:
            self.port.event("turn/end", {"turn": self.port.turn, "reason": {"kind": reason, **details}})
            self.port.flush()
            self.port.turn = None

    def step(self, step: story.Step, prompt: str = "", source: Json | None = None) -> list[int]:
        """Gives the rows that the request held."""
        port, session, self._steps = self.port, self.opened.log.session, self._steps + 1
        at, first = {"turn": port.turn, "step": self._steps}, not session.surface
        additions = self._dispatcher.handle(Event("step", Incoming(prompt, self.window, OUTPUT)), port).add or []
        port.event("step/start", at)
        if first:
            self._introduce(at)
        if session.limits_at(session.last_row).window != self.window:
            port.event("request/context", {**_ROUTE, "contextWindow": self.window})
        for addition in additions:
            port.add(addition)
        if prompt:
            seq = port.event("user/message", user_message(prompt, source or {"kind": "user"}), surfaceOp="append")
            if first:
                port.event(
                    "session/title", {"title": self._title, "messageSeqs": [seq], "source": {"kind": "fallback"}}
                )
            port.flush()
        request = session.surface.copy()
        self._reply(at, step)
        port.event("step/end", at)
        port.flush()
        if not step.tool:
            self.end_turn("completed")
        return request

    def _introduce(self, at: Json) -> None:
        add = self.port.event
        system = {
            "id": new_id(),
            "role": "system",
            "content": text_content(story.SYSTEM),
            "source": {"kind": "system-prompt"},
        }
        add("system/message", {**at, "message": system}, surfaceOp="append")
        schema = {"type": "object", "properties": Json()}
        tools = [{"name": name, "description": about, "parameters": schema} for name, about in story.TOOLS.items()]
        header = {"config": {**_ROUTE, "maxTokens": OUTPUT}, "tools": tools}
        add("request/header", {"header": header, "reason": "initial"})
        now = time.time_ns() // 10**6
        goal = {"id": f"goal-{new_id()}", "revision": 1, "objective": story.GOAL, "phase": "active", "maxGoalRounds": 1}
        change = {"kind": "goal/change", "version": 1, "operation": "create", "goal": goal}
        add("goal/change", {**change, "roundsStarted": 0, "createdAt": now, "updatedAt": now})

    def _prompt_usage(self) -> dict[str, int]:
        """As a provider does, it serves from its cache what this request and the last begin with."""
        session, before = self.opened.log.session, self._cached
        self._cached, tokens = session.surface.copy(), session.table.tokens
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(before, session.surface, strict=False))
        read = _PROMPT_OVERHEAD * bool(before) + sum(tokens[row] for row, _ in shared)
        prompt = _PROMPT_OVERHEAD + sum(tokens[row] for row in session.surface)
        return {"inputTokens": 0, "cacheReadTokens": read, "cacheWriteTokens": prompt - read}

    def _reply(self, at: Json, step: story.Step) -> None:
        add, session = self.port.event, self.opened.log.session
        call_id, arguments = f"call_{session.events}", json.dumps(step.arguments, ensure_ascii=False)
        call = [{"type": "tool-call", "id": call_id, "name": step.tool, "arguments": arguments}] if step.tool else []
        content = [{"type": "reasoning", "text": step.thought}, *text_content(step.say), *call]
        usage = self._prompt_usage() | {"outputTokens": estimate(step.thought + step.say + arguments)}
        message = {"id": new_id(), "role": "assistant", "content": content, "source": {"kind": "model", **_ROUTE}}
        add("assistant/message", {**at, "message": message, "usage": usage, "stream": []}, surfaceOp="append")
        if not step.tool:
            return
        asked = add("tool/call", {**at, "callId": call_id, "name": step.tool, "arguments": arguments})
        if step.tool == "todo_write" and step.arguments:
            add("todo/write", step.arguments)
        self.port.places[call_id] = at
        add("tool/result", _result(at, call_id, step.result), surfaceOp="append", sourceEventSeqs=[asked])
