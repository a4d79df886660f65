"""The text of Codex's rows, as its user reads it."""

import re

from msgspec.structs import replace

from ...model.message import (
    Block,
    Json,
    Message,
    Todo,
    all_text,
    as_object,
    as_objects,
    as_text,
    bookkeeping,
    call_block,
    text_block,
)
from ...reading.reader import time_of
from . import tools, voice
from .row_types import SUMMARY_ITEMS, unknown_name

_IMAGE_OPENING = re.compile(r'<image(?: name=\[([^\]]*)\])?(?: path="(.*)")?>')
_RUN_BY_PROVIDER = ("web_search_call", "image_generation_call")
"""Calls that have no result row."""


def _part(part: Json) -> Block:
    if "text" in part:
        return text_block(as_text(part["text"]))
    kind = as_text(part.get("type")).removeprefix("input_")
    if kind == "encrypted_content":
        return Block("placeholder", "[this text is encrypted by the provider and cannot be read]")
    if kind not in ("image", "audio", "file"):
        return all_text(part)[0]
    name = as_text(part.get("filename") or part.get("image_url"))
    return Block("media", f"[{kind} {name}]" if name and not name.startswith("data:") else f"[{kind}]")


def _content(content: object) -> list[Block]:
    if isinstance(content, str):
        return [text_block(content)]
    blocks: list[Block] = []
    for block in map(_part, as_objects(content)):
        # An attached image lies between two text parts, of which the first names it.
        closes = block.text == "</image>" and len(blocks) > 1 and blocks[-1].type == "media"
        if closes and (opening := _IMAGE_OPENING.fullmatch(blocks[-2].text)):
            blocks[-2:] = [Block("media", f"[{': '.join(filter(None, [opening[1] or 'image', opening[2]]))}]")]
        else:
            blocks.append(block)
    return blocks


def _call(kind: str, item: Json) -> Block:
    name, namespace = item.get("name") or kind, as_text(item.get("namespace"))
    if namespace.startswith("mcp__"):
        name = f"{namespace.removesuffix('__')}__{name}"
    arguments = item.get("arguments") or item.get("input") or item.get("action") or item.get("revised_prompt")
    return call_block(name, item.get("call_id") or item.get("id") or kind, arguments)


def blocks_of(item: Json) -> list[Block]:
    kind = as_text(item.get("type"))
    if kind in ("message", "agent_message"):
        return _content(item.get("content"))
    if kind == "reasoning":
        thoughts = [*_content(item.get("summary")), *_content(item.get("content"))]
        return [Block("reasoning", block.text) for block in thoughts] or [Block("placeholder", "[encrypted reasoning]")]
    if kind in ("function_call_output", "custom_tool_call_output"):
        output = item.get("output")
        return _content(as_object(output).get("content", output))
    if kind in SUMMARY_ITEMS:
        return [Block("placeholder", "[the summary is encrypted by the provider and cannot be read]")]
    if kind.endswith("_call") and not unknown_name("response_item", kind):
        return [_call(kind, item)]
    return all_text(item.get("tools", item))


def _item_message(item: Json) -> Message:
    kind, blocks = as_text(item.get("type")), blocks_of(item)
    first = blocks[0] if blocks else text_block("")
    if kind.endswith("_output") and item.get("call_id"):
        return Message(
            blocks,
            kind,
            [as_text(item["call_id"])],
            tools.failed(first.text),
            running=tools.running(first.text),
        )
    if kind in _RUN_BY_PROVIDER:
        return Message(blocks, kind, [first.call_id], item.get("status") == "failed")
    steps = as_objects(first.arguments.get("plan")) if first.tool == "update_plan" else []
    todos = [Todo(as_text(step.get("step")), as_text(step.get("status"))) for step in steps]
    plan = item.get("role") == "assistant" and voice.proposed_plan("".join(block.text for block in blocks))
    return Message(blocks, kind, values={"plan": [plan]} if plan else {}, todos=todos)


def error_of(payload: Json) -> str:
    """Of an event that ends a turn."""
    return as_text((payload if payload.get("type") == "error" else as_object(payload.get("error"))).get("message"))


def _untimed(row: Json, part: int) -> Message:
    kind, payload = as_text(row.get("type")), as_object(row.get("payload"))
    event = as_text(payload.get("type"))
    if kind == "response_item":
        return _item_message(payload)
    if name := unknown_name(kind, event):
        return Message(all_text(row.get("payload", row)), name)
    if kind == "compacted":
        if part:
            return _item_message(as_objects(payload["replacement_history"])[part - 1])
        if payload.get("replacement_history") is None:
            return Message([text_block(as_text(payload.get("message")))], kind)
        return bookkeeping({key: value for key, value in payload.items() if "history" not in key}, kind)
    if event in ("task_complete", "error") and (error := error_of(payload)):
        return Message([text_block(error)], event, failed=True)
    values = {"title": [as_text(payload.get("thread_name"))]} if event == "thread_name_updated" else None
    return bookkeeping(payload or row, event or kind, values)


def message(row: Json, part: int) -> Message:
    return replace(_untimed(row, part), time=time_of(row.get("timestamp")) / 1000 or None)
