"""The text of a DSH row."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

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
)
from ...model.record import FOREIGN, KEY, Record
from . import originals
from .rows import body_of, text_of


def blocks_of(content: object) -> Iterator[Block]:
    for block in as_objects(content):
        match kind := as_text(block.get("type")):
            case "text" | "reasoning":
                yield Block(kind, as_text(block.get("text")))
            case "tool-call":
                yield call_block(block.get("name"), block.get("id"), block.get("arguments"))
            case "tool-result":
                yield from blocks_of(block.get("content"))
            case "image" | "file":
                yield media_block(kind)
            case _:
                yield Block("placeholder", f"[{kind} {as_text(block.get('toolName'))}".rstrip() + "]")


def _stored_values(body: Json, replaces: bool) -> dict[str, list[str]]:
    source = as_object(body.get("source"))
    if KEY not in source:
        return originals.values_of_message(source, text_of(body.get("content")), replaces)
    try:
        return msgspec.convert(source[KEY], Record, str_keys=True).values()
    except msgspec.ValidationError:
        return {}


def _goal(goal: Json) -> list[str]:
    blocked = as_text(as_object(goal.get("blockedReason")).get("message"))
    state = as_text(goal.get("phase")) + (f": {blocked}" if blocked else "")
    return [f"{goal['objective']} ({state})"] if goal.get("objective") else []


def _values(event: object, data: Json) -> dict[str, list[str]]:
    match event:
        case "session/title":
            return {"title": [as_text(data.get("title"))]}
        case "goal/change":
            return {"goal": _goal(as_object(data.get("goal")))}
        case "deliverables/presented":
            return {"files": [as_text(file.get("path")) for file in as_objects(data.get("files"))]}
        case "agent/inbox/spliced":
            inserted = as_objects(data.get("inserted"))
            return {key: value for body in inserted for key, value in _stored_values(body, False).items()}
        case _:
            return {}


def message(row: Json) -> Message:
    event, data = as_text(row.get("type")), as_object(row.get("data"))
    if event == "tool/call":
        call, note = call_block(data.get("name"), data.get("callId"), data.get("arguments")), originals.written(data)
        return Message([call], event, values={} if note is None else {FOREIGN: [note]})
    if event == "todo/write":
        todos = [
            Todo(as_text(todo.get("content")), as_text(todo.get("status"))) for todo in as_objects(data.get("todos"))
        ]
        return replace(bookkeeping(data, event), todos=todos)
    if "surfaceOp" not in row:
        return bookkeeping(data or row, event, _values(event, data))
    body = body_of(row)
    content = as_objects(body.get("content"))
    answers = [as_text(as_object(body.get("source")).get("callId"))] if event == "tool/result" else []
    failed = any(part.get("isError") for part in (body, *content))
    values = _stored_values(body, row["surfaceOp"] != "append") if event == "user/message" else {}
    return Message(list(blocks_of(content)), event, answers, failed, values)
