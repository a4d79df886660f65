"""Decoding DSH rows, formats 0 to 4, into the few facts that the translator needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ...model.message import Json, as_object, as_objects, as_text
from ...model.record import KEY
from ...model.session import Stored as Holding
from ...model.table import Kind
from ...reading.reader import Count, count_of, label_of
from ...storage.scan import Item, parse, parse_object
from . import originals
from .tokens import message_tokens, quarter, structure_tokens, system_tokens
from .tools import EDITING

APPEND = -1
"""The fact of a plain append. A reply's fact is its prompt size."""


class Usage(Struct, gc=False):
    inputTokens: Count = 0
    cacheReadTokens: Count | None = None
    cacheWriteTokens: Count | None = None

    def prompt(self) -> int:
        return self.inputTokens + (self.cacheReadTokens or 0) + (self.cacheWriteTokens or 0)


class _Body(Struct, gc=False):
    content: list[Json]


class _Data(Struct, gc=False):
    message: _Body | None = None
    usage: Usage | None = None
    name: Any = None
    texts: Any = None
    args: Any = None


class _Envelope(Struct, gc=False):
    type: str
    seq: Count | None = None
    seq0: Count | None = None
    """Of a format-0 row that packs many streamed deltas."""


class _Row(_Envelope, gc=False):
    data: _Data | None = None
    surfaceOp: str | Json | None = None


class Shown(NamedTuple):
    """A message that is more than a plain append."""

    replaces: tuple[int, int] | None
    sources: list[int]
    id: str
    record: object
    foreign: originals.Sign | None


class Attempt(NamedTuple):
    prompt: int | None
    overflow: bool


class Start(Struct):
    compactionId: str
    turn: int | None = None
    sourceCommandId: str | None = None
    ctxtop: Any = None


class Claim(Struct):
    """A `compaction/summary` or `compaction/prune`: what the next row is about to replace."""

    shadowedTokenCount: Count = 0
    compactionId: str | None = None
    model: str = ""
    llmStreamCall: bool = False


class End(Struct):
    compactionId: str
    error: Any = None


class Route(NamedTuple):
    changed: dict[str, Any]


class Stored(NamedTuple):
    records: list[object]
    revision: int | None


class Called(NamedTuple):
    tool: str
    call_id: str
    writes: bool


_rows = msgspec.json.Decoder(_Row)
_envelopes = msgspec.json.Decoder(_Envelope)
_MESSAGE_KINDS = {
    "assistant/message": Kind.ASSISTANT,
    "tool/result": Kind.RESULT,
    "user/message": Kind.USER,
    "system/message": Kind.SYSTEM,
    "developer/message": Kind.CONTEXT,
}
_PACKED = {"text-chunks": "texts", "reasoning-chunks": "texts", "tool-call-chunks": "args"}
LATEST: dict[str, Holding] = {
    "session/title": "title",
    "goal/change": "goal",
    "todo/write": "todos",
    "deliverables/presented": "files",
}
_BARE = {"turn/start", "turn/end", *LATEST}
RESET_TOOLS = ("new_context", "context_compact")
_TELLING_TOOLS = (*RESET_TOOLS, *originals.MEMO_TOOLS, *EDITING)


def body_of(row: Json) -> Json:
    data = as_object(row.get("data"))
    return data if row.get("type") == "user/message" else as_object(data.get("message"))


def text_of(content: object) -> str:
    return "\n".join(as_text(block.get("text")) or text_of(block.get("content")) for block in as_objects(content))


def _stream_chunks(data: Json) -> list[Json]:
    return [as_object(item.get("chunk")) for item in as_objects(data.get("stream"))]


def _streamed_prompt(data: Json) -> int | None:
    usage = data.get("usage") or next((c["usage"] for c in reversed(_stream_chunks(data)) if c.get("usage")), None)
    return msgspec.convert(usage, Usage).prompt() if usage else None


def _attempt(data: Json) -> Attempt:
    failures = (as_object(as_object(chunk.get("reason")).get("failure")) for chunk in _stream_chunks(data))
    return Attempt(_streamed_prompt(data), any(f.get("code") == "CONTEXT_WINDOW_EXCEEDED" for f in failures))


def _header(data: Json) -> Route:
    header = as_object(data.get("header"))
    config, tools, system = as_object(header.get("config")), header.get("tools"), as_text(header.get("system"))
    sizes = {"tools": structure_tokens(tools) if tools else 0, "system": quarter(system) + 4 if system else 0}
    return Route({"model": label_of(config.get("model")), "output": count_of(config.get("maxTokens")), **sizes})


def _stored(data: Json) -> Stored | None:
    sources = [as_object(message.get("source")) for message in as_objects(data.get("inserted"))]
    records = [source[KEY] for source in sources if KEY in source]
    revision = next(filter(None, map(originals.notebook_revision, sources)), None)
    return Stored(records, revision) if records or revision else None


def _called(data: Json) -> Called | None:
    tool = data.get("name")
    if tool not in _TELLING_TOOLS:
        return None
    return Called(as_text(tool), as_text(data.get("callId")), originals.written(data) is not None)


_FACTS: dict[str, Callable[[Json], object]] = {
    "assistant/attempt": _attempt,
    "tool/call": _called,
    "compaction/start": lambda data: msgspec.convert(data, Start),
    "compaction/summary": lambda data: msgspec.convert(data, Claim),
    "compaction/prune": lambda data: msgspec.convert(data, Claim),
    "compaction/end": lambda data: msgspec.convert(data, End),
    "request/header": _header,
    "request/context": lambda data: Route({"window": count_of(data.get("contextWindow")) or None}),
    "agent/inbox/spliced": _stored,
    "session/end-seed": lambda data: "forked" if data.get("inherited") else "resumed",
}


_TELLING = {*_MESSAGE_KINDS, *_FACTS, *_BARE, "assistant/chunk"}


def _user_kind(source: Json, replaces: bool, foreign: originals.Sign | None) -> int:
    if replaces:
        return Kind.SUMMARY
    if KEY in source or foreign:
        return Kind.NOTICE
    return Kind.USER if source.get("kind") == "user" else Kind.CONTEXT


def _message(seq: int, kind: int, row: Json) -> Item:
    body, operation = body_of(row), row.get("surfaceOp")
    content, source = as_objects(body["content"]), as_object(body.get("source"))
    tokens = system_tokens(content) if kind == Kind.SYSTEM else message_tokens(content)
    if not content and kind in (Kind.ASSISTANT, Kind.CONTEXT):
        tokens = 0
    if operation is None:
        return seq, Kind.LOG, 0, None
    replaces = None
    if operation != "append":
        first, last = ("startSeq", "endSeq") if "startSeq" in operation else ("start", "end")
        replaces = (int(operation[first]), int(operation[last]))
    foreign = None
    if kind == Kind.USER:
        foreign = originals.sign_of_message(source, text_of(content), replaces is not None)
        kind = _user_kind(source, replaces is not None, foreign)
    elif kind == Kind.RESULT:
        foreign = originals.sign_of_result(source, text_of(content))
    elif kind == Kind.ASSISTANT and not replaces:
        prompt = _streamed_prompt(row["data"])
        return seq, kind, tokens, APPEND if prompt is None else prompt
    if not (replaces or foreign or KEY in source):
        return seq, kind, tokens, APPEND
    sources = [item for item in row.get("sourceEventSeqs") or () if isinstance(item, int)]
    return seq, kind, tokens, Shown(replaces, sources, as_text(body.get("id")), source.get(KEY), foreign)


def _any_row(line: bytes) -> _Row:
    try:
        return parse(line, _rows)
    except msgspec.ValidationError:  # another plugin's event may use the same keys for other things
        envelope = parse(line, _envelopes)
        if envelope.type in _MESSAGE_KINDS:
            raise
        return _Row(envelope.type, envelope.seq)


def decode(line: bytes) -> Item | None:
    try:
        row = _rows.decode(line)
    except msgspec.DecodeError:
        row = _any_row(line)
    event, seq, data = row.type, row.seq, row.data
    if seq is None:
        if event == "session":
            return None
        if row.seq0 is None:
            raise KeyError("seq")
        return row.seq0, Kind.STREAM, len(getattr(data, _PACKED[event])), None
    if event not in _TELLING:
        return seq, Kind.LOG, 0, None
    # Replies and results are nearly all of a log, so they are taken from the first, partial decoding.
    if row.surfaceOp == "append" and data and data.message and (content := data.message.content):
        if event == "tool/result" and not originals.may_confirm(content[0]):
            return seq, Kind.RESULT, message_tokens(content), APPEND
        if event == "assistant/message" and data.usage and (prompt := data.usage.prompt()):
            return seq, Kind.ASSISTANT, message_tokens(content), prompt
    if event == "tool/call" and data and data.name not in _TELLING_TOOLS:
        return seq, Kind.LOG, 0, None
    if event in _MESSAGE_KINDS:
        return _message(seq, _MESSAGE_KINDS[event], parse_object(line))
    if event in _FACTS:
        return seq, Kind.LOG, 0, _FACTS[event](parse_object(line)["data"])
    if event == "assistant/chunk":
        return seq, Kind.STREAM, 1, None
    return seq, Kind.LOG, 0, event
