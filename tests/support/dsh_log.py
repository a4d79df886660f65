"""Builds DSH logs row by row, and keeps its own answers, so that it shares no logic with the engine."""

import json
import uuid
from pathlib import Path

import zstandard

ROUTE = {"provider": "deepseek-official", "model": "deepseek-flash"}
pack = zstandard.ZstdCompressor(write_checksum=True, write_content_size=False).compress


def line(row, ascii_only=False):
    text = json.dumps(row, ensure_ascii=ascii_only, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


def blocks(text):
    return [{"type": "text", "text": text}]


def cost(content):
    strings = [value for block in content for key, value in block.items() if key in ("text", "name", "arguments")]
    return 4 + 4 * len(content) + sum(-(-len(text.encode("utf-16-le", "surrogatepass")) // 8) for text in strings)


class DshLog:
    def __init__(self, session="session-made", cwd="/srv/shop", window=200_000, version=4, **header):
        self.session, self.version, self.window = session, version, window
        self.folder = "--" + cwd.strip("/").replace("/", "-") + "--"
        header = {"id": session, "createdAt": 1, "cwd": cwd, "isSeeded": False, "delegationDepth": 0, **header}
        self.frames, self.rows = [[{"type": "session", "version": version, **header}]], []
        self.seq, self.turn, self.steps = 0, 0, 0
        self.surface, self.costs, self.hidden_by, self.resets = [], {}, {}, 0
        self.in_turn = self.in_step = False

    def new_id(self):
        return str(uuid.UUID(int=self.seq * 2**70 + 4242, version=4))

    def add(self, event, data, **envelope):
        self.rows.append({"type": event, "seq": self.seq, "time": 1000 + self.seq, "data": data, **envelope})
        self.seq += 1
        return self.seq - 1

    def flush(self):
        if self.rows:
            self.frames.append(self.rows)
            self.rows = []

    def show(self, event, data, **envelope):
        seq = self.add(event, data, surfaceOp="append", **envelope)
        self.surface.append(seq)
        self.costs[seq] = cost(data.get("message", data)["content"])
        return seq

    @property
    def at(self):
        return {"turn": self.turn, "step": self.steps}

    @property
    def used(self):
        return 1000 + sum(map(self.costs.get, self.surface))

    def begin_step(self):
        if not self.in_turn:
            self.turn, self.steps, self.in_turn = self.turn + 1, 0, True
            self.add("turn/start", {"turn": self.turn})
        if not self.in_step:
            self.steps, self.in_step = self.steps + 1, True
            self.add("step/start", self.at)
        if not self.surface:
            self.prompt("You are a test agent.")
            self.header()
            self.route(self.window)

    def prompt(self, text):
        message = {"id": self.new_id(), "role": "system", "content": blocks(text), "source": {"kind": "system-prompt"}}
        if self.version >= 3:
            self.show("system/message", {**self.at, "message": message})

    def header(self, tools=(), reason="initial"):
        header = {"config": {**ROUTE, "maxTokens": 2000}, **({"tools": list(tools)} if tools else {})}
        self.add("request/header", {"header": header, "reason": reason})

    def route(self, window):
        self.add("request/context", {**ROUTE, **({"contextWindow": window} if window else {})})

    def user(self, text, **source):
        self.begin_step()
        message = {"id": self.new_id(), "role": "user", "content": blocks(text), "source": {"kind": "user"} | source}
        return self.show("user/message", message)

    def stream(self, content):
        return []

    def _assistant(self, content, usage):
        self.begin_step()
        self.flush()
        usage = usage if isinstance(usage, dict) else {"inputTokens": usage or self.used, "outputTokens": 5}
        message = {"id": self.new_id(), "role": "assistant", "content": content, "source": {"kind": "model", **ROUTE}}
        return self.show(
            "assistant/message", {**self.at, "message": message, "usage": usage, "stream": self.stream(content)}
        )

    def end_step(self):
        if self.in_step:
            self.add("step/end", self.at)
        self.in_step = False
        self.flush()

    def tool(self, result, name="bash", usage=None, failed=False, say="", **arguments):
        """One step with one call. Gives the result's seq."""
        call_id, encoded = f"call_{self.seq}", json.dumps(arguments or {"command": "ls"})
        call = {"type": "tool-call", "id": call_id, "name": name, "arguments": encoded}
        self._assistant([*(blocks(say) if say else []), call], usage)
        asked = self.add("tool/call", {**self.at, "callId": call_id, "name": name, "arguments": encoded})
        self.flush()
        data = self._result(call_id, result if isinstance(result, list) else blocks(result), failed)
        seq = self.show("tool/result", data, sourceEventSeqs=[asked])
        self.last_result = (seq, call_id)
        self.end_step()
        return seq

    def _result(self, call_id, content, failed=False):
        message = {"id": self.new_id(), "source": {"kind": "tool", "callId": call_id}}
        body = {"toolCallId": call_id, "content": content, "isError": failed}
        wrapped = {"role": "user", "content": [{"type": "tool-result", **body}]}
        return {**self.at, "message": message | ({"role": "tool", **body} if self.version >= 4 else wrapped)}

    def reply(self, text="Done.", usage=None):
        """The last step of a turn."""
        seq = self._assistant(blocks(text), usage)
        self.end_step()
        self.add("turn/end", {"turn": self.turn, "reason": {"kind": "completed"}})
        self.in_turn = False
        self.flush()
        return seq

    def _claim(self, seqs):
        tokens = sum(map(self.costs.get, seqs))
        return {
            "shadowedRange": {"start": seqs[0], "end": seqs[-1]},
            "shadowedSeqs": seqs,
            "shadowedTokenCount": tokens,
        }

    def replace(self, event, data, seqs, sources=()):
        first, last = ("startSeq", "endSeq") if self.version >= 3 else ("start", "end")
        operation = {"op": "replace", first: seqs[0], last: seqs[-1]}
        seq = self.add(event, data, surfaceOp=operation, sourceEventSeqs=[*sources, *seqs])
        at = self.surface.index(seqs[0])
        self.surface[at : at + len(seqs)] = [seq]
        self.costs[seq] = cost(data.get("message", data)["content"])
        return seq

    def prune(self, text):
        """Shorten the latest result."""
        seq, call_id = self.last_result
        self.add("compaction/prune", self._claim([seq]))
        self.last_result = (self.replace("tool/result", self._result(call_id, blocks(text)), [seq]), call_id)
        return self.last_result[0]

    def start_compaction(self):
        owner = {"compactionId": self.new_id(), "turn": self.turn if self.in_turn else None}
        return owner, self.add("compaction/start", owner)

    def span(self, keep):
        return self.surface[int(self.version >= 3) : len(self.surface) - keep]

    def compact(self, summary="A summary.", keep=0, **summary_data):
        self.end_step()
        seqs, (owner, opened) = self.span(keep), self.start_compaction()
        identity = {"compactionId": owner["compactionId"]}
        noted = self.add(
            "compaction/summary", {**identity, "summary": blocks(summary), **self._claim(seqs), **ROUTE, **summary_data}
        )
        self.flush()
        source = {"kind": "compact-checkpoint"} if self.version >= 4 else {"kind": "plugin", "plugin": "compact"}
        message = {"id": self.new_id(), "role": "user", "content": blocks(summary), "source": source | identity}
        seq = self.replace("user/message", message, seqs, [opened, noted])
        self.add("compaction/end", owner)
        self.flush()
        self.resets += 1
        self.hidden_by |= dict.fromkeys(seqs, f"T{self.resets}")
        return seq

    def foreign_handoff(self, text, source):
        seqs = self.span(0)
        self.add("compaction/prune", self._claim(seqs))
        return self.replace(
            "user/message", {"id": self.new_id(), "role": "user", "content": blocks(text), "source": source}, seqs
        )

    def fail(self, error):
        self.add("compaction/end", {**self.start_compaction()[0], "error": error})

    def take(self, compressed=True, ascii_only=False):
        """The frames made since the last call."""
        self.flush()
        frames, self.frames = self.frames, []
        plain = [b"".join(line(row, ascii_only) for row in frame) for frame in frames]
        return list(map(pack, plain)) if compressed else plain

    def path_in(self, dsh_home, compressed=True):
        name = f"session{f'.v{self.version}' * bool(self.version)}.jsonl{'.zstd' * compressed}"
        path = Path(dsh_home, "sessions", self.folder, self.session, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, home, compressed=True, **options):
        """Append what is new to its place in a user's home."""
        path = self.path_in(home / ".dsh", compressed)
        with path.open("ab") as file:
            file.writelines(self.take(compressed, **options))
        return path


def bulk(label, lines=60):
    return "".join(f"{label} line {number} of some tool output\n" for number in range(lines))


def story(**options):
    """Three windows, with a prune and a failure."""
    log = DshLog(**options)
    log.request = log.user("Fix the rounding in shop/cart.py. Never touch ORDER-7431. 不要改数据库。")
    log.first = log.tool(bulk("alpha") + "ValueError: bad amount 12.345", command='cat "a b.py"')
    log.original = log.tool(bulk("beta") + "the tail of beta")
    log.copy = log.prune("beta line 0 [cut]")
    log.tool(bulk("gamma"))
    log.fail("too slow")
    log.checkpoint = log.compact("The work is on shop/cart.py.", keep=2)
    log.tool(bulk("delta"))
    log.reply()
    log.user("continue")
    log.tool(bulk("epsilon"))
    log.compact("Second summary.")
    log.tool(bulk("zeta"))
    log.tool(bulk("eta"))
    log.reply("All good.")
    return log
