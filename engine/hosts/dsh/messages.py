"""The text of a DSH row."""

import re
from collections.abc import Iterator
from pathlib import Path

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
from ...model.record import FOREIGN, KEY
from ...reading.reader import time_of
from ...reading.records import record_values
from . import originals
from .events import NESTED_CALLS, body_of, call_id_of, source_name
from .rows import is_known, text_of

_FAILED = re.compile(
    r"(?:\A|\n)\[(?:(?:exit code:|Command finished with exit code|status: completed, exit code:) -?[1-9]\d*"
    r"|killed by signal: \w+|timed out after \d+ms|status: (?:killed|failed)\b.*)\]\Z"
    r"|\n\[Command timed out or OOM\]\n.*\Z"
)
"""DSH flags no error for a command that fails, and only marks the end of its output."""
_RUNNING = re.compile(
    r"\Astarted background job (\S+)\Z|moved to background job (\S+)\]\n.*\Z|\[status: (running|stopping)\b.*\]\Z"
)


def _attachment(kind: str, block: Json, home: Path | None) -> Block:
    """DSH keeps the bytes in its home, under their hash, and the block is all that it takes to send them again."""
    given = as_object(block.get("attachment"))
    digest, name = as_text(given.get("attachmentId")).removeprefix("sha256:"), as_text(given.get("name"))
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        return Block("media", f"[{kind} {name}]" if name else f"[{kind}]")
    place = f"files/{digest[:2]}/{digest}/{name}" if kind == "file" else f"objects/{digest[:2]}/{digest}"
    words = [kind, name, f"saved at {home or '$DSH_HOME'}/attachments/v1/{place}"]
    return Block("media", f"[{' '.join(filter(None, words))}]", arguments={"type": kind, "attachment": given})


def _blocks(content: object, home: Path | None) -> Iterator[Block]:
    for block in as_objects(content):
        match kind := as_text(block.get("type")):
            case "text" | "reasoning":
                yield Block(kind, as_text(block.get("text")))
            case "tool-call":
                yield call_block(block.get("name"), block.get("id"), block.get("arguments"))
            case "tool-result":
                yield from _blocks(block.get("content"), home)
            case "image" | "file":
                yield _attachment(kind, block, home)
            case "tool-addition" | "tool-removal":
                yield Block("placeholder", f"[{kind} {as_text(block.get('toolName'))}]")
            case _:
                yield from all_text(block)


def _stored_values(body: Json, replaces: bool) -> dict[str, list[str]]:
    source = as_object(body.get("source"))
    if KEY not in source:
        return originals.values_of_message(source, text_of(body.get("content")), replaces)
    return record_values(source[KEY])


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


def _result(event: str, body: Json, call_id: str, home: Path | None) -> Message:
    content = as_objects(body.get("content"))
    blocks = list(_blocks(content, home))
    end = blocks[-1].text[-400:] if blocks else ""
    failed = _FAILED.search(end) is not None or any(part.get("isError") for part in (body, *content))
    job = _RUNNING.search(end) if "job" in end or "[status" in end else None
    return Message(blocks, event, [call_id], failed, running=job[job.lastindex or 0] if job else "")


def _other(row: Json, event: str, data: Json) -> Message:
    if event == "tool/call":
        call, note = call_block(data.get("name"), data.get("callId"), data.get("arguments")), originals.written(data)
        return Message([call], event, values={} if note is None else {FOREIGN: [note]})
    if event == "todo/write":
        todos = [
            Todo(as_text(todo.get("content")), as_text(todo.get("status"))) for todo in as_objects(data.get("todos"))
        ]
        return replace(bookkeeping(data, event), todos=todos)
    if event == "turn/end" and (reason := as_object(data.get("reason"))).get("kind") == "error":
        error = as_text(as_object(reason.get("error")).get("message"))
        return Message([text_block(error)] if error else all_text(reason), event, failed=True)
    if not is_known(event):
        return Message(all_text(data or row), event)
    return bookkeeping(data or row, event, _values(event, data))


def message(row: Json, part: int, path: Path) -> Message:
    event, data = as_text(row.get("type")), as_object(row.get("data"))
    home = path.parents[3] if len(path.parents) > 3 and path.parents[2].name == "sessions" else None
    body, nested_id = body_of(row), as_text(data.get("subCallId"))
    if event in NESTED_CALLS:
        call = Message([call_block(data.get("name"), nested_id, data.get("arguments"))], event)
        found = _result(event, data, nested_id, home) if part else call
    elif "surfaceOp" not in row:
        found = _other(row, event, data)
    elif event == "tool/result":
        found = _result(event, body, call_id_of(body), home)
    else:
        values = _stored_values(body, row["surfaceOp"] != "append") if event == "user/message" else {}
        values["source"] = [source_name(as_object(body.get("source")))]
        found = Message(list(_blocks(body.get("content"), home)), event, values=values)
    return replace(found, time=time_of(row.get("time")) / 1000 or None)
