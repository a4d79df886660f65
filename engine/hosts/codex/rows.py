"""Decoding Codex rollout rows, and their text."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from ...model.message import (
    Block,
    Json,
    Message,
    Todo,
    as_object,
    as_objects,
    as_text,
    bookkeeping,
    call_block,
    media_block,
    text_block,
)
from ...model.table import Kind
from ...model.text import utf8
from ...model.tokens import estimate, estimate_blocks
from ...reading.reader import Count, count_of, label_of
from ...storage.scan import Item, parse, parse_object

_HEAD = 120
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>")


class _Usage(Struct, gc=False):
    input_tokens: Count = 0
    total_tokens: Count = 0


class _Info(Struct, gc=False):
    last_token_usage: _Usage
    model_context_window: Count | None = None


class _Payload(Struct, gc=False):
    type: Any = None
    info: _Info | None = None


class _Row(Struct, gc=False):
    type: str
    ordinal: Count | None = None
    payload: _Payload | list[Any] | str | None = None


class Said(Struct):
    key: str
    """What the item is recognised by when an anchor repeats it."""
    sign: str


class Counted(Struct):
    prompt: int
    total: int
    window: int | None


class Compacted(Struct):
    """The fact of the last part of a `compacted` row."""

    keys: list[str] | None
    summarised: bool
    encrypted: bool
    window_id: str
    previous_id: str


class Meta(Struct):
    window_id: str
    fork: bool
    system: int


class Turn(Struct):
    started: bool
    window: int | None


class Model(Struct):
    name: str


class RolledBack(Struct):
    turns: int


_rows = msgspec.json.Decoder(_Row)


def _content(content: object) -> Iterator[Block]:
    if isinstance(content, str):
        yield text_block(content)
    for block in as_objects(content):
        kind = as_text(block.get("type"))
        yield text_block(as_text(block["text"])) if "text" in block else media_block(kind.removeprefix("input_"))


def _blocks(item: Json) -> list[Block]:
    kind = as_text(item.get("type"))
    if kind == "message":
        return list(_content(item.get("content")))
    if kind == "reasoning":
        thoughts = [*_content(item.get("summary")), *_content(item.get("content"))]
        return [Block("reasoning", block.text) for block in thoughts] or [Block("placeholder", "[encrypted reasoning]")]
    if kind.endswith("_output"):
        output = item.get("output")
        return list(_content(as_object(output).get("content", output)))
    if kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        return [call_block(item.get("name") or kind, item.get("call_id"), arguments)]
    if kind.startswith("compaction"):
        return [Block("placeholder", "[the summary is encrypted by the provider and cannot be read]")]
    return [Block("placeholder", f"[{kind}]")]


def _content_kinds(item: Json) -> list[str]:
    return as_object(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds") or []


def _kind(item: Json, kinds: list[str], text: str, summary: str) -> int:
    kind = as_text(item.get("type"))
    if kind.startswith("compaction") or "compaction.summary" in kinds or (summary and text == summary):
        return Kind.SUMMARY
    if kind != "message":
        return Kind.RESULT if kind.endswith("_output") else Kind.ASSISTANT
    if item.get("role") == "assistant":
        return Kind.ASSISTANT
    if any(name.startswith("token_budget.") for name in kinds):
        return Kind.NOTICE
    human = any(name.startswith("user.") for name in kinds) if kinds else not text.startswith(_INJECTED)
    return Kind.USER if human and item.get("role") == "user" else Kind.CONTEXT


def _item(seq: int, item: Json, summary: str = "") -> tuple[int, int, int, Said]:
    blocks, kinds = _blocks(item), _content_kinds(item)
    text = "".join([block.text for block in blocks])
    key = label_of(item.get("id")) or xxh3_64_hexdigest(utf8(f"{item.get('type')}{item.get('role')}{text}"))
    sign = "reminder" if "token_budget.reminder" in kinds else as_text(item.get("name"))
    return seq, _kind(item, kinds, text, summary), estimate_blocks(blocks), Said(key, sign)


def _compacted(seq: int, payload: Json) -> list[Item]:
    summary, history = as_text(payload.get("message")), payload.get("replacement_history")
    parts = [_item(seq, item, summary) for item in as_objects(history)]
    fact = Compacted(
        None if history is None else [part[3].key for part in parts],
        bool(summary),
        any(as_text(item.get("type")).startswith("compaction") for item in as_objects(history)),
        label_of(payload.get("window_id")),
        label_of(payload.get("previous_window_id")),
    )
    head = (seq, Kind.SUMMARY, estimate(summary) + 4, None) if history is None else (seq, Kind.LOG, 0, None)
    items: list[Item] = [head, *((*part[:3], None) for part in parts)]
    items[-1] = (*items[-1][:3], fact)
    return items


def _event(event: object, payload: Json) -> object:
    if event == "thread_rolled_back":
        return RolledBack(count_of(payload.get("num_turns")))
    return Turn(event == "task_started", count_of(payload.get("model_context_window")) or None)


def decode(line: bytes) -> Item | list[Item]:
    if line.find(b'"response_item"', 0, _HEAD) >= 0 and (whole := parse_object(line)).get("type") == "response_item":
        ordinal = whole.get("ordinal")  # all of such a row is needed, so the partial decoding would be wasted
        return _item(-1 if ordinal is None else count_of(ordinal), whole["payload"])
    row = parse(line, _rows)
    seq = -1 if row.ordinal is None else row.ordinal
    if not isinstance(row.payload, _Payload):
        return seq, Kind.LOG, 0, None
    event, info, fact = row.payload.type, row.payload.info, None
    if row.type == "response_item":
        return _item(seq, parse_object(line)["payload"])
    if row.type == "compacted":
        return _compacted(seq, parse_object(line)["payload"])
    if event == "token_count" and info:
        fact = Counted(
            info.last_token_usage.input_tokens, info.last_token_usage.total_tokens, info.model_context_window
        )
    elif event in ("task_started", "task_complete", "turn_aborted", "thread_rolled_back"):
        fact = _event(event, parse_object(line)["payload"])
    elif row.type == "turn_context":
        fact = Model(label_of(parse_object(line)["payload"].get("model")))
    elif row.type == "session_meta":
        meta = parse_object(line)["payload"]
        system = estimate(as_text(as_object(meta.get("base_instructions")).get("text")))
        fact = Meta(label_of(as_object(meta.get("context_window")).get("window_id")), "forked_from_id" in meta, system)
    return seq, Kind.LOG, 0, fact


def _item_message(item: Json) -> Message:
    kind, blocks = as_text(item.get("type")), _blocks(item)
    plan = as_objects(blocks[0].arguments.get("plan")) if item.get("name") == "update_plan" and blocks else []
    todos = [Todo(as_text(step.get("step")), as_text(step.get("status"))) for step in plan]
    return Message(blocks, kind, [as_text(item.get("call_id"))] if kind.endswith("_output") else [], todos=todos)


def message(row: Json, part: int) -> Message:
    payload = as_object(row.get("payload"))
    if row.get("type") == "response_item":
        return _item_message(payload)
    if row.get("type") != "compacted":
        return bookkeeping(payload or row, payload.get("type") or row.get("type"))
    if part:
        return _item_message(as_objects(payload["replacement_history"])[part - 1])
    if payload.get("replacement_history") is None:
        return Message([text_block(as_text(payload.get("message")))], "compacted")
    return bookkeeping({key: value for key, value in payload.items() if "history" not in key}, "compacted")
