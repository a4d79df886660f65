"""Decoding Codex's rows into facts for its translator."""

from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from ...model.message import Block, Json, as_object, as_objects, as_text
from ...model.steps import Usage
from ...model.table import ORDER_KINDS, Kind
from ...model.text import utf8
from ...model.tokens import estimate, estimate_blocks
from ...reading.reader import Count, UnknownRow, count_of, label_of, time_of
from ...storage.record_file import digest_of
from ...storage.scan import Item, parse, parse_object
from . import tools, voice
from .facts import Answered, Compacted, Counted, Ended, Meta, Model, Named, RolledBack, Said, Sign, Started
from .messages import blocks_of, error_of
from .row_types import BOOKKEEPING_ITEMS, SUMMARY_ITEMS, unknown_name

_HEAD = 120
_ADDED_LABELS = (["hooks.additional_context"], ["unknown"])
"""Of a hook's text, and of an item that a client of the app-server injected."""
_CALL_SIGNS: dict[str, Sign] = {
    "update_plan": "todos",
    "new_context": "new context",
    "create_goal": "goal set",
    "update_goal": "goal ended",
    "request_user_input": "question",
}


class _Tokens(Struct, gc=False):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0


class _Info(Struct, gc=False):
    last_token_usage: _Tokens
    total_token_usage: _Tokens | None = None
    model_context_window: Count | None = None


class _Payload(Struct, gc=False):
    type: Any = None
    info: _Info | None = None
    usage: _Tokens | None = None


class _Row(Struct, gc=False):
    type: str
    timestamp: Any = None
    ordinal: Count | None = None
    payload: _Payload | list[Any] | str | None = None


_rows = msgspec.json.Decoder(_Row)


def _message_sign(kind: int, labels: list[str], text: str) -> Sign:
    if kind == Kind.ASSISTANT:
        return "plan" if voice.proposed_plan(text) else ""
    if kind == Kind.USER:
        return "approval" if text == voice.APPROVAL else ""
    if kind == Kind.CONTEXT and voice.objective_in(text):
        return "objective"
    if kind == Kind.CONTEXT:
        return "skill" if text.startswith("<skill>") and labels != ["unknown"] else ""
    return "prompt" if kind == Kind.SYSTEM else "reminder" if "token_budget.reminder" in labels else ""


def _call_sign(call: Block) -> Sign:
    if call.tool != "exec":
        return _CALL_SIGNS.get(call.tool, "")
    for name in tools.called_in(call.text):
        if name in ("new_context", "create_goal", "update_goal"):  # the others need arguments, which a script hides
            return _CALL_SIGNS[name]
    return ""


def _meaning(name: str, item: Json, blocks: list[Block], text: str) -> tuple[int, Sign]:
    if name == "message":
        labels = voice.labels_of(item)
        kind = voice.message_kind(item.get("role"), labels, text)
        added = item.get("role") == "developer" and labels in _ADDED_LABELS and kind == Kind.CONTEXT
        return kind, _message_sign(kind, labels, text) or ("added" if added else "")
    if name.endswith("_output"):
        if "call_id" not in item:  # Codex passes some of its own text as the result of no call
            return Kind.CONTEXT, "objective" if item.get("name") == "goal_objective" else ""
        return Kind.RESULT, "answer" if text.startswith('{"answers"') and voice.answers_in(text) else ""
    if name.endswith("_call"):
        return Kind.ASSISTANT, "edit" if tools.edits(blocks[0]) else _call_sign(blocks[0])
    if name == "agent_message":
        return voice.agent_message_kind(item, text), ""
    if name == "additional_tools":
        return Kind.SYSTEM, "tools"
    return Kind.SUMMARY if name in SUMMARY_ITEMS else Kind.ASSISTANT, ""


def _item(seq: int, item: Json, summary: str = "") -> tuple[int, int, int, Said]:
    name, blocks = as_text(item.get("type")), blocks_of(item)
    text, unknown = "".join([block.text for block in blocks]), unknown_name("response_item", name)
    if unknown or (summary and text == summary):
        kind, sign = Kind.UNKNOWN if unknown else Kind.SUMMARY, ""
    else:
        kind, sign = _meaning(name, item, blocks, text)
    key = label_of(item.get("id"))
    if not key or kind in ORDER_KINDS:  # a request that a compaction cuts short keeps its id
        key += xxh3_64_hexdigest(utf8(f"{name}{item.get('role')}{text}"))
    if not (sign or unknown):
        return seq, kind, estimate_blocks(blocks), Said(key, sign)
    call_id = label_of(item.get("call_id"))
    digest = xxh3_64_hexdigest(utf8(voice.objective_in(text) or text)) if sign == "objective" else ""
    digest = digest_of(text) if sign == "added" else digest
    return seq, kind, estimate_blocks(blocks), Said(key, sign, call_id, label_of(unknown), digest)


def _compacted(seq: int, payload: Json) -> list[Item]:
    text, history = as_text(payload.get("message")), payload.get("replacement_history")
    parts = [_item(seq, item, text) for item in as_objects(history)]
    kinds = {part[1] for part in parts}
    # A bare reset keeps no request and asks no model. Tools that share logs strip the encrypted item.
    summarised = payload.get("compaction_response_id") or (Kind.USER in kinds and Kind.NOTICE not in kinds)
    fact = Compacted(
        None if history is None else [part[3].key for part in parts],
        "text" if text else "encrypted" if Kind.SUMMARY in kinds else "missing" if summarised else "none",
        label_of(payload.get("window_id")),
        label_of(payload.get("previous_window_id")),
        [back for back, part in enumerate(reversed(parts)) if part[3].sign == "tools"],
    )
    head = (seq, Kind.SUMMARY, estimate(text) + 4, None) if history is None else (seq, Kind.LOG, 0, None)
    items: list[Item] = [head, *((*part[:3], None) for part in parts)]
    items[-1] = (*items[-1][:3], fact)
    return items


def _answered(tokens: _Tokens, time: object) -> Answered:
    prompt, read, written = tokens.input_tokens, tokens.cached_input_tokens, tokens.cache_write_input_tokens
    usage = Usage(prompt, max(0, prompt - read - written), read, written, tokens.output_tokens, time_of(time))
    return Answered(usage, tokens.total_tokens)


def _counted(info: _Info, time: object) -> Counted:
    lifetime = info.total_token_usage.total_tokens if info.total_token_usage else 0
    return Counted(_answered(info.last_token_usage, time), lifetime, info.model_context_window)


def _meta(meta: Json) -> Meta:
    return Meta(
        label_of(meta.get("id")),
        label_of(as_object(meta.get("context_window")).get("window_id")),
        bool(meta.get("forked_from_id")),
        estimate(as_text(as_object(meta.get("base_instructions")).get("text"))),
        label_of(meta.get("model_provider")),
    )


def _payload(line: bytes) -> Json:
    return parse_object(line)["payload"]


def _event(seq: int, event: str, line: bytes) -> Item:
    fact: object = None
    match event:
        case "task_started":
            payload = _payload(line)
            fact = Started(label_of(payload.get("turn_id")), count_of(payload.get("model_context_window")) or None)
        case "task_complete" | "turn_aborted" | "error":
            error = "" if event == "turn_aborted" else error_of(_payload(line))
            fact = Ended(event == "turn_aborted", label_of(error))
            if error:
                return seq, Kind.CONTEXT, estimate(error), fact
        case "thread_settings_applied":
            settings = as_object(_payload(line).get("thread_settings"))
            fact = Model(label_of(settings.get("model")), label_of(settings.get("model_provider_id")), for_turn=False)
        case "thread_name_updated":
            fact = Named()
        case "thread_rolled_back":
            fact = RolledBack(count_of(_payload(line).get("num_turns")))
        case _:
            pass
    return seq, Kind.LOG, 0, fact


def _response_item(seq: int, item: Json) -> Item:
    return (seq, Kind.LOG, 0, None) if item.get("type") in BOOKKEEPING_ITEMS else _item(seq, item)


def decode(line: bytes) -> Item | list[Item]:
    if line.find(b'"response_item"', 0, _HEAD) >= 0 and (whole := parse_object(line)).get("type") == "response_item":
        ordinal = whole.get("ordinal")  # all of such a row is needed, so the partial decoding would be wasted
        return _response_item(-1 if ordinal is None else count_of(ordinal), whole["payload"])
    row = parse(line, _rows)
    seq = -1 if row.ordinal is None else row.ordinal
    payload = row.payload if isinstance(row.payload, _Payload) else _Payload()
    inner = as_text(payload.type)
    if payload.info and inner == "token_count":
        return seq, Kind.LOG, 0, _counted(payload.info, row.timestamp)
    if row.type == "response_item":
        return _response_item(seq, _payload(line))
    if name := unknown_name(row.type, inner):
        return seq, Kind.UNKNOWN, 0, UnknownRow(label_of(name))
    match row.type:
        case "event_msg":
            return _event(seq, inner, line)
        case "compacted":
            return _compacted(seq, _payload(line))
        case "token_usage_record":
            return seq, Kind.LOG, 0, payload.usage and _answered(payload.usage, row.timestamp)
        case "turn_context":
            return seq, Kind.LOG, 0, Model(label_of(_payload(line).get("model")))
        case "session_meta":
            return seq, Kind.LOG, 0, _meta(_payload(line))
        case _:
            return seq, Kind.LOG, 0, None
