"""Builds logs of Codex, omp, pi and Claude Code from the notes on their formats, behind one interface."""

import uuid
from pathlib import Path

from .dsh_log import line


class _Log:
    def __init__(self):
        self.rows, self.count = [], 0

    def put(self, row):
        self.rows.append(row)
        self.count += 1
        return self.count - 1

    def write(self, home, ascii_only=False):
        path = Path(home, self.place)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.writelines(line(row, ascii_only) for row in self.rows)
        self.rows = []
        return path


class CodexLog(_Log):
    def __init__(self, session="0000aaaa-0000", ids=True, suffix="", base=None, window=190_000, **meta):
        super().__init__()
        self.session, self.ids, self.window, self.kept, self.resets = session, ids, window, [], 0
        self.place = f".codex/sessions/2027/01/02/rollout-2027-01-02T00-00-00-{session}{suffix}.jsonl"
        if base:
            self.count = base[1]
            meta["history_base"] = {"thread_id": base[0], "end_ordinal_exclusive": base[1]}
        self.add(
            "session_meta",
            id=session,
            cwd="/srv/shop",
            **({"context_window": {"window_id": "w0"}} if ids else {}),
            **meta,
        )

    def add(self, kind, **payload):
        return self.put(
            {"timestamp": "t", **({"ordinal": self.count} if self.ids else {}), "type": kind, "payload": payload}
        )

    def item(self, **payload):
        self.last = payload | ({"id": f"item-{self.count}"} if self.ids else {})
        return self.add("response_item", **self.last)

    def usage(self, tokens, lifetime=0, cached=0):
        last = {"input_tokens": tokens, "cached_input_tokens": cached, "total_tokens": tokens}
        info = {"total_token_usage": {"total_tokens": lifetime}, "last_token_usage": last}
        self.add("event_msg", type="token_count", info=info | {"model_context_window": self.window})

    def user(self, text):
        self.add("event_msg", type="task_started")
        seq = self.item(type="message", role="user", content=[{"type": "input_text", "text": text}])
        self.kept = [*self.kept[-20:], self.last]
        self.add("event_msg", type="user_message", message=text)
        return seq

    def tool(self, result, usage=5000, **arguments):
        call_id = f"call-{self.count}"
        self.item(
            type="function_call", name="exec_command", arguments=line(arguments).decode().strip(), call_id=call_id
        )
        seq = self.item(type="function_call_output", call_id=call_id, output=result)
        self.usage(usage)
        return seq

    def reply(self, text="Done.", usage=5000):
        seq = self.item(type="message", role="assistant", content=[{"type": "output_text", "text": text}])
        self.usage(usage)
        self.add("event_msg", type="task_complete")
        return seq

    def compact(self, summary="A summary.", history=True):
        self.resets += 1
        ids = {"window_id": f"w{self.resets}", "previous_window_id": f"w{self.resets - 1}"} if self.ids else {}
        message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": summary}]}
        replacement = {"replacement_history": [*self.kept, message] if summary else []} if history else {}
        return self.add("compacted", message=summary, **replacement, **ids)


class PiLog(_Log):
    def __init__(self, host="omp", session="pi-session", version=3):
        super().__init__()
        self.session, self.version, self.leaf = session, version, None
        self.place = f".{host}/agent/sessions/-srv-shop/2027-01-02_{session}.jsonl"
        if host == "omp":
            self.put({"type": "title", "title": ""})
        self.put({"type": "session", "version": version, "id": session, "cwd": "/srv/shop"})

    def add(self, kind, **fields):
        tree = {"id": f"id{self.count}", "parentId": None if self.leaf is None else f"id{self.leaf}"}
        self.leaf = self.put({"type": kind, **(tree if self.version > 1 else {}), **fields})
        return self.leaf

    def user(self, text):
        return self.add("message", message={"role": "user", "content": text})

    def _assistant(self, content, usage, stop, model="model-a"):
        usage = {"input": usage, "cacheRead": 0, "cacheWrite": 0, "output": 0, "totalTokens": usage}
        message = {"role": "assistant", "content": content, "usage": usage, "stopReason": stop, "model": model}
        return self.add("message", message=message)

    def tool(self, result, usage=5000, **arguments):
        call_id = f"call-{self.count}"
        self._assistant([{"type": "toolCall", "id": call_id, "name": "bash", "arguments": arguments}], usage, "toolUse")
        content = result if isinstance(result, list) else [{"type": "text", "text": result}]
        return self.add("message", message={"role": "toolResult", "toolCallId": call_id, "content": content})

    def reply(self, text="Done.", usage=5000, stop="stop", model="model-a"):
        return self._assistant([{"type": "text", "text": text}], usage, stop, model)

    def compact(self, summary="A summary.", first_kept=None, **fields):
        first_kept = self.count if first_kept is None else first_kept
        kept = {"firstKeptEntryId": f"id{first_kept}"} if self.version > 1 else {"firstKeptEntryIndex": first_kept}
        return self.add("compaction", summary=summary, **kept, **fields)


class ClaudeLog(_Log):
    def __init__(self, session="11111111-2222-4333-8444-555555555555", agent=None):
        super().__init__()
        self.session, self.agent, self.leaf = session, agent, None
        self.place = f".claude/projects/-srv-shop/{session}" + (
            f"/subagents/agent-{agent}.jsonl" if agent else ".jsonl"
        )

    @staticmethod
    def uuid(seq):
        return None if seq is None else str(uuid.UUID(int=seq + 1))

    def add(self, kind, **fields):
        tree = {"parentUuid": self.uuid(self.leaf), "uuid": self.uuid(self.count), "isSidechain": bool(self.agent)}
        self.leaf = self.put({**tree, "cwd": "/srv/shop", "sessionId": self.session, "type": kind, **fields})
        return self.leaf

    def user(self, text, **fields):
        return self.add("user", message={"role": "user", "content": text}, **fields)

    def assistant(self, block, usage=5000, reply=None, model="model-a", cached=0, **fields):
        usage = {"input_tokens": usage, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0}
        message = {"id": reply or f"msg{self.count}", "model": model, "content": [block], "usage": usage}
        return self.add("assistant", message=message, **fields)

    def call(self, call_id, arguments=None, **options):
        return self.assistant({"type": "tool_use", "id": call_id, "name": "Bash", "input": arguments or {}}, **options)

    def result(self, call_id, result):
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": result}], toolUseResult=result)

    def tool(self, result, usage=5000, **arguments):
        call_id = f"call-{self.count}"
        self.call(call_id, arguments, usage=usage)
        self.add("progress", data={})
        return self.result(call_id, result)

    def reply(self, text="Done.", usage=5000, **options):
        return self.assistant({"type": "text", "text": text}, usage, **options)

    def compact(self, summary="A summary.", **metadata):
        self.leaf = None
        self.add("system", subtype="compact_boundary", compactMetadata={"trigger": "auto", **metadata})
        return self.user(summary, isCompactSummary=True)
