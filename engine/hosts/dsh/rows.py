"""Decoding DSH rows, formats 0 to 4, into the few facts that the translator needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from ...model.message import Json, as_object, as_objects, as_text
from ...model.record import KEY
from ...model.session import TurnState
from ...model.steps import Usage
from ...model.table import Kind
from ...model.tokens import estimate
from ...reading.reader import Count, UnknownRow, count_of, label_of, time_of
from ...reading.vocabulary import tokens_by_server
from ...storage.scan import Item, parse, parse_object
from . import orders, originals
from .events import (
    BOOKKEEPING,
    HOLDING,
    MESSAGE_KINDS,
    NESTED_CALLS,
    PUT_BACK,
    RELAYED,
    REWIND,
    SKILL,
    SOURCE_KINDS,
    body_of,
    call_id_of,
    source_name,
)
from .tokens import message_tokens, quarter, structure_tokens, system_tokens
from .tools import EDITING

APPEND = -1
"""The fact of a plain append. A reply's fact is its usage."""


class _Usage(Struct, gc=False):
    inputTokens: Count = 0
    outputTokens: Count = 0
    cacheReadTokens: Count | None = None
    cacheWriteTokens: Count | None = None

    def at(self, time: object) -> Usage:
        read, written = self.cacheReadTokens or 0, self.cacheWriteTokens or 0
        return Usage(
            self.inputTokens + read + written, self.inputTokens, read, written, self.outputTokens, time_of(time)
        )


class _Body(Struct, gc=False):
    content: list[Json]


class _Data(Struct, gc=False):
    message: _Body | None = None
    usage: _Usage | None = None
    reason: Any = None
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
    time: Any = None


class Shown(NamedTuple):
    """A message that is more than a plain append."""

    replaces: tuple[int, int] | None
    sources: list[int]
    id: str
    record: object
    foreign: originals.Sign | None
    origin: str
    """The name of its source, or `answer`, where that matters."""
    party: str
    """The session that sent it, or the call that it answers."""


class Nested(NamedTuple):
    """A call that was made from code, with its result."""

    edits: bool
    holds_order: bool


class Ended(NamedTuple):
    """The end of a turn."""

    state: TurnState


class Attempt(NamedTuple):
    """A request that gave no message."""

    usage: Usage | None
    overflow: bool


class Start(Struct):
    """A `compaction/start`."""

    compactionId: str
    turn: int | None = None
    sourceCommandId: str | None = None
    ctxtop: Any = None


class Claim(Struct):
    """A `compaction/summary` or `compaction/prune`: what the next row is about to replace."""

    tokens: int
    model: str
    called: bool
    usage: Usage | None


class End(Struct):
    """A `compaction/end`."""

    compactionId: str
    error: Any = None


class Route(NamedTuple):
    """A change of model, window, tools or prompt."""

    changed: dict[str, Any]


class Stored(NamedTuple):
    """What passed through the inbox."""

    records: list[object]
    revision: int | None


class Called(NamedTuple):
    """A call of a tool that tells the translator something."""

    tool: str
    call_id: str
    writes: bool


_rows = msgspec.json.Decoder(_Row)
_envelopes = msgspec.json.Decoder(_Envelope)
_PACKED = {"text-chunks": "texts", "reasoning-chunks": "texts", "tool-call-chunks": "args"}
_BARE = {"turn/start", "approval/asked", "approval/decided", *HOLDING}
RESET_TOOLS = ("new_context", "context_compact")
_TELLING_TOOLS = (*RESET_TOOLS, *originals.MEMO_TOOLS, *EDITING, *orders.ASKING)
_TURN_ENDS: dict[object, TurnState] = {"aborted": "interrupted", "interrupted": "interrupted", "error": "failed"}


def text_of(content: object) -> str:
    return "\n".join(as_text(block.get("text")) or text_of(block.get("content")) for block in as_objects(content))


def _stream_chunks(data: Json) -> list[Json]:
    return [as_object(item.get("chunk")) for item in as_objects(data.get("stream"))]


def _usage(row: Json) -> Usage | None:
    data = row["data"]
    usage = data.get("usage") or next((c["usage"] for c in reversed(_stream_chunks(data)) if c.get("usage")), None)
    return msgspec.convert(usage, _Usage).at(row.get("time")) if usage else None


def _attempt(row: Json) -> Attempt:
    failures = (as_object(as_object(chunk.get("reason")).get("failure")) for chunk in _stream_chunks(row["data"]))
    return Attempt(_usage(row), any(f.get("code") == "CONTEXT_WINDOW_EXCEEDED" for f in failures))


def _claim(row: Json) -> Claim:
    data = row["data"]
    return Claim(
        count_of(data.get("shadowedTokenCount")),
        label_of(data.get("model")),
        data.get("llmStreamCall") is True,
        _usage(row),
    )


def _header(data: Json) -> Route:
    header = as_object(data.get("header"))
    config, tools, system = as_object(header.get("config")), header.get("tools"), as_text(header.get("system"))
    sizes = {"tools": structure_tokens(tools) if tools else 0, "system": quarter(system) + 4 if system else 0}
    return Route(
        {
            "provider": label_of(config.get("provider")),
            "model": label_of(config.get("model")),
            "output": count_of(config.get("maxTokens")),
            "servers": tokens_by_server(as_objects(tools)),
            **sizes,
        }
    )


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
    "tool/call": _called,
    "compaction/start": lambda data: msgspec.convert(data, Start),
    "compaction/end": lambda data: msgspec.convert(data, End),
    "request/header": _header,
    "request/context": lambda data: Route({"window": count_of(data.get("contextWindow")) or None}),
    "agent/inbox/spliced": _stored,
    "session/end-seed": lambda data: "forked" if data.get("inherited") else "resumed",
}


_ROW_FACTS = {"assistant/attempt": _attempt, "compaction/summary": _claim, "compaction/prune": _claim}


def is_known(event: str) -> bool:
    tables = (
        BOOKKEEPING,
        MESSAGE_KINDS,
        _FACTS,
        _ROW_FACTS,
        _BARE,
        _PACKED,
        NESTED_CALLS,
        ("turn/end", "assistant/chunk"),
    )
    return any(event in table for table in tables)


def _user_kind(source: Json, replaces: bool, foreign: originals.Sign | None) -> int:
    if replaces:
        return Kind.CONTEXT if source_name(source) == REWIND else Kind.SUMMARY
    if KEY in source or foreign:
        return Kind.NOTICE
    return SOURCE_KINDS.get(source_name(source), Kind.CONTEXT)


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
    foreign, origin, party = None, "", ""
    if kind == Kind.USER:
        origin, party = source_name(source), label_of(source.get("senderSessionId"))
        foreign = originals.sign_of_message(source, text_of(content), replaces is not None)
        kind = _user_kind(source, replaces is not None, foreign)
        origin = origin if origin in (*RELAYED, *PUT_BACK, SKILL, REWIND) else ""
    elif kind == Kind.RESULT:
        foreign = originals.sign_of_result(source, text := text_of(content))
        origin, party = ("answer", call_id_of(body)) if orders.holds_order(text) else ("", "")
    elif kind == Kind.ASSISTANT and not replaces:
        return seq, kind, tokens, _usage(row) or APPEND
    if not (replaces or foreign or origin or KEY in source):
        return seq, kind, tokens, APPEND
    sources = [item for item in row.get("sourceEventSeqs") or () if isinstance(item, int)]
    return seq, kind, tokens, Shown(replaces, sources, as_text(body.get("id")), source.get(KEY), foreign, origin, party)


def _nested_call(seq: int, data: Json) -> list[Item]:
    tool, result = data["name"], text_of(data.get("content"))
    fact = Nested(tool in EDITING, tool in orders.ASKING and orders.holds_order(result))
    return [(seq, Kind.ASSISTANT, 0, None), (seq, Kind.RESULT, estimate(result), fact)]


def _may_tell(block: Json) -> bool:
    """A quick test of a result's first block: may it confirm a note, or hold the user's answer?"""
    if "content" in block:
        return any(map(_may_tell, as_objects(block["content"])[:1]))
    opening = as_text(block.get("text"))[:100]
    return "Note" in opening or opening.startswith(orders.OPENINGS)


def _any_row(line: bytes) -> _Row:
    try:
        return parse(line, _rows)
    except msgspec.ValidationError:  # another plugin's event may use the same keys for other things
        envelope = parse(line, _envelopes)
        if envelope.type in MESSAGE_KINDS:
            raise
        return _Row(envelope.type, envelope.seq)


def decode(line: bytes) -> Item | list[Item] | None:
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
    if event in BOOKKEEPING:
        return seq, Kind.LOG, 0, None
    # Replies and results are nearly all of a log, so they are taken from the first, partial decoding.
    if row.surfaceOp == "append" and data and data.message and (content := data.message.content):
        if event == "tool/result" and not _may_tell(content[0]):
            return seq, Kind.RESULT, message_tokens(content), APPEND
        if event == "assistant/message" and data.usage and (usage := data.usage.at(row.time)).prompt:
            return seq, Kind.ASSISTANT, message_tokens(content), usage
    if event == "tool/call" and data and data.name not in _TELLING_TOOLS:
        return seq, Kind.LOG, 0, None
    if event in MESSAGE_KINDS:
        return _message(seq, MESSAGE_KINDS[event], parse_object(line))
    if event in _FACTS:
        return seq, Kind.LOG, 0, _FACTS[event](parse_object(line)["data"])
    if event == "assistant/chunk":
        return seq, Kind.STREAM, 1, None
    if event == "turn/end":
        state = _TURN_ENDS.get(as_text(as_object(data and data.reason).get("kind")), "finished")
        return seq, Kind.CONTEXT if state == "failed" else Kind.LOG, 0, Ended(state)
    if event in _ROW_FACTS:
        return seq, Kind.LOG, 0, _ROW_FACTS[event](parse_object(line))
    if event in NESTED_CALLS:
        return _nested_call(seq, parse_object(line)["data"])
    return (seq, Kind.LOG, 0, event) if event in _BARE else (seq, Kind.UNKNOWN, 0, UnknownRow(label_of(event)))
