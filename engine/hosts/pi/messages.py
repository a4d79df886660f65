"""The rows of pi and omp as their user reads them."""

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
    media_block,
    text_block,
)
from ...model.record import FOREIGN, KEY
from ...reading.reader import time_of
from ...reading.records import record_values
from . import orders
from .records import holder

NOTEBOOK = "experimental_context_notes"
SHAKEN = re.compile(r"\[shaken ~(\d{1,9}) tokens — recover: artifact://(\d{1,9}) \(region (\d{1,9})\)\]")
BLOCK_TYPES = frozenset(
    ("text", "thinking", "toolCall", "image", "redactedThinking", "fallback", "anthropicServerTool")
)
ROLES = {
    *("user", "assistant", "toolResult", "system", "developer", "custom", "hookMessage"),
    *("bashExecution", "pythonExecution", "fileMention", "branchSummary", "compactionSummary"),
}
BOOKKEEPING = {
    *("session", "session_init", "session_info", "title", "title_change", "label", "custom", "usage", "model_usage"),
    *("model_change", "thinking_level_change", "service_tier_change", "mode_change"),
    *("ttsr_injection", "credential_pin", "reset_boundary", "context_edit"),
}
_TEXT_FIELDS = ("command", "code", "output", "summary")


def _image(block: Json) -> Block:
    """An image has no name, but omp keeps it in a file of its `blobs` folder."""
    data = as_text(block.get("data"))
    return media_block(f"image {data[:100]}" if data.startswith("blob:") else "image")


def _content(content: object) -> Iterator[Block]:
    if isinstance(content, str) and content:
        yield text_block(content)
    for block in as_objects(content):
        match block.get("type"):
            case "text":
                yield text_block(as_text(block.get("text")))
            case "thinking":
                yield Block("reasoning", as_text(block.get("thinking")))
            case "toolCall":
                yield call_block(block.get("name"), block.get("id"), block.get("arguments"))
            case "image":
                yield _image(block)
            case "redactedThinking":
                yield Block("placeholder", "[redactedThinking]")
            case _:
                yield from all_text(block)


def _mentioned(file: Json) -> Iterator[Block]:
    path = as_text(file.get("path"))
    yield media_block(f"image {path}") if file.get("image") else text_block(f"[file {path}]")
    yield from _content(file.get("content"))


def blocks_of(body: Json) -> list[Block]:
    """Of a message, or of a row that has the same fields."""
    blocks = list(_content(body.get("content")))
    if body.get("role") == "toolResult":
        return blocks
    for text in (*as_object(body.get("sections")).values(), *map(body.get, _TEXT_FIELDS)):
        if text and isinstance(text, str):
            blocks.append(text_block(text))
    blocks += _content(body.get("images"))
    for file in as_objects(body.get("files")):
        blocks += _mentioned(file)
    if (error := as_text(body.get("errorMessage"))) and body.get("stopReason") == "error":
        blocks.append(text_block(f"[error] {error}"))
    return blocks


def replacement_of(row: Json) -> list[Block]:
    """What a `context_edit` puts in the place of its target."""
    replacement = row.get("replacement")
    return list(_content(as_object(replacement).get("content", replacement)))


def copy_of_pruned(body: Json) -> str:
    """The text of a read that omp has since swapped for a stub, which it keeps for its own screen."""
    return as_text(as_object(as_object(body.get("details")).get("displayContent")).get("text"))


def todo_phases(holder: Json) -> list[Json] | None:
    """omp's whole list, if this result or row stores it."""
    if holder.get("customType") == "user_todo_edit":
        phases = as_object(holder.get("data")).get("phases")
    elif holder.get("toolName") == "todo" and not holder.get("isError"):
        phases = as_object(holder.get("details")).get("phases")
    else:
        return None
    return None if phases is None else as_objects(phases)


def _todos(holder: Json) -> list[Todo]:
    tasks = (task for phase in todo_phases(holder) or () for task in as_objects(phase.get("tasks")))
    return [Todo(as_text(task.get("content")), as_text(task.get("status"))) for task in tasks]


def _unshake(found: re.Match[str], log: Path) -> str:
    """omp's `/shake` moves text out of the log, into a numbered region of an artifact."""
    artifact, region = log.with_suffix("") / f"{found[2]}.shake.log", int(found[3])
    try:
        text = artifact.read_bytes().decode("utf-8-sig", "replace")
    except OSError:
        return f"{found[0]} [{artifact.name} is missing, so the text cannot be recovered]"
    heading = r"### region {} \(.*\)\r?\n\r?\n"
    start = re.search("^" + heading.format(region), text, re.MULTILINE)
    if not start:
        return found[0]
    end = re.compile(r"\r?\n\r?\n" + heading.format(region + 1) + r"|\r?\n\Z|\Z").search(text, start.end())
    return text[start.end() : end.start() if end else None]


def _before_pruning(body: Json, blocks: list[Block], log: Path) -> list[Block]:
    if not any(SHAKEN.search(block.text) for block in blocks):
        return [text_block(copy)] if (copy := copy_of_pruned(body)) else blocks
    return [
        text_block(SHAKEN.sub(lambda found: _unshake(found, log), block.text)) if block.type == "text" else block
        for block in blocks
    ]


def _said(body: Json, part: int, path: Path) -> Message:
    role = as_text(body.get("role"))
    if role not in ROLES:
        return Message(all_text(body), role)
    blocks = blocks_of(body)
    if "prunedAt" in body and not part:
        blocks = _before_pruning(body, blocks, path)
    answers = [as_text(body.get("toolCallId"))] if role == "toolResult" else []
    failed = bool(body.get("isError") or body.get("exitCode")) or body.get("stopReason") == "error"
    return Message(blocks, role, answers, failed, orders.values_of(body), _todos(body))


def _bookkeeping(row: Json, event: str) -> Message:
    data = as_object(row.get("data"))
    if row.get("customType") == NOTEBOOK:
        text = as_text(data.get("text"))
        return Message([text_block(text)], "notebook", values={FOREIGN: [text]})
    goal = as_text(as_object(data.get("goal")).get("objective")) if row.get("mode") == "goal" else ""
    values = {"title": [as_text(row.get("title") or row.get("name"))], "goal": [goal] if goal else []}
    return replace(bookkeeping(row, event, values), todos=_todos(row))


def _untimed(row: Json, part: int, path: Path) -> Message:
    match event := as_text(row.get("type")):
        case "message":
            return _said(as_object(row.get("message")), part, path)
        case "compaction" | "custom_message" | "branch_summary":
            body = as_object(row.get("systemMessage")) if part else row
            return Message(blocks_of(body), event, values=orders.values_of(body))
        case "context_edit" if row.get("replacement") is not None:
            return Message(replacement_of(row), event)
        case _:
            return _bookkeeping(row, event) if event in BOOKKEEPING else Message(all_text(row), event)


def message(row: Json, part: int, path: Path) -> Message:
    read, stored = _untimed(row, part, path), holder(row).get(KEY)
    values = read.values if stored is None else record_values(stored)
    return replace(read, values=values, time=time_of(row.get("timestamp")) / 1000 or None)
