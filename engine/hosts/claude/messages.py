"""The text of Claude Code's rows, read when it is needed."""

import re
from pathlib import Path, PureWindowsPath

from msgspec.structs import replace

from ...model.message import (
    Block,
    Json,
    Message,
    Order,
    Todo,
    all_text,
    as_object,
    as_objects,
    as_text,
    bookkeeping,
    text_block,
)
from ...reading.reader import time_of
from ...storage.limits import MIB
from .blocks import UNSENT_ATTACHMENTS, attachment_blocks, content_blocks, results_in
from .rows import BOOKKEEPING, spill_in
from .voices import queued_speech, reply_in_result, speech

_MOST_SPILLED = 32 * MIB
_CREATED = re.compile(r"Task #(\S+) created successfully: (.*)")
_ORDER = "order"
_MODES = {"plan_mode": "plan", "plan_mode_reentry": "plan", "plan_mode_exit": "default"}


def _holding(order: Order | None, mode: str = "") -> dict[str, list[str]]:
    """An approved plan ends plan mode."""
    mode = "default" if order and order.form == "plan" else mode
    return ({_ORDER: [order.form, order.text]} if order else {}) | ({"mode": [mode]} if mode else {})


def order_in(message: Message) -> Order:
    match message.values.get(_ORDER):
        case ["message" | "command" | "answer" | "plan" | "skill" as form, text]:
            return Order(form, text)
        case _:
            return Order("message", message.text)


def _todos(call: Block) -> list[Todo]:
    given = call.arguments
    if call.tool == "TaskUpdate":
        return [Todo(as_text(given.get("subject")), as_text(given.get("status")), str(given.get("taskId", "")))]
    listed = as_objects(given.get("todos")) if call.tool == "TodoWrite" else []
    return [Todo(as_text(todo.get("content")), as_text(todo.get("status"))) for todo in listed]


def _user(row: Json, content: object) -> Message:
    blocks = list(content_blocks(content))
    if results := results_in(content):
        words = reply_in_result(content, blocks, row.get("toolUseResult"))
        created = _CREATED.match(blocks[0].text) if blocks else None
        return Message(
            blocks,
            "user",
            [as_text(result.get("tool_use_id")) for result in results],
            any(result.get("is_error") for result in results),
            _holding(words and words[0]),
            [Todo(created[2], "pending", created[1])] if created else [],
        )
    said = speech(blocks, row.get("origin"), bool(row.get("isMeta")))
    order = Order("skill", "\n".join(block.text for block in blocks).strip()) if said.sign == "meta" else said.order
    if plan := as_text(row.get("planContent")):
        order = Order("plan", plan.strip())
    return Message(blocks, "user", values=_holding(order, as_text(row.get("permissionMode"))))


def _attachment(row: Json) -> Message:
    attachment = as_object(row.get("attachment"))
    name = as_text(attachment.get("type"))
    if blocks := attachment_blocks(attachment, row.get("rendered")):
        order = queued_speech(attachment).order if name == "queued_command" else None
        return Message(blocks, "attachment", values=_holding(order, _MODES.get(name, "")))
    return bookkeeping(row, "attachment") if name in UNSENT_ATTACHMENTS else Message(all_text(attachment), "attachment")


def _whole(row: Json) -> Message:
    event, content = as_text(row.get("type")), as_object(row.get("message")).get("content")
    if event == "assistant":
        blocks = list(content_blocks(content))
        todos = [todo for block in blocks if block.type == "call" for todo in _todos(block)]
        failed = bool(row.get("isApiErrorMessage"))
        if as_object(row.get("message")).get("model") == "<synthetic>" and not failed:
            # Claude Code wrote this itself, to fill the agent's turn.
            blocks = [replace(block, type="placeholder") if block.type == "text" else block for block in blocks]
        plans = any(block.tool == "EnterPlanMode" for block in blocks)
        return Message(blocks, event, failed=failed, values={"mode": ["plan"]} if plans else {}, todos=todos)
    if event == "user":
        return _user(row, content)
    if event == "attachment":
        return _attachment(row)
    event = as_text(row.get("subtype")) or event if event == "system" else event
    if event == "local_command" or row.get("operation") == "enqueue":
        blocks = list(content_blocks(row.get("content")))
        return Message(blocks, event, values=_holding(speech(blocks).order))
    if event not in BOOKKEEPING:
        return Message(all_text(row), event)
    return bookkeeping(row, event, {"title": [as_text(row.get("customTitle") or row.get("aiTitle"))]})


def spill_folder(path: Path) -> Path:
    session = next((folder.parent for folder in path.parents if folder.name == "subagents"), path.with_suffix(""))
    return session / "tool-results"


def _spilled(row: Json, preview: Message, path: Path) -> Block:
    """Only the session's own folder is read, whatever path the row names."""
    file = spill_folder(path) / PureWindowsPath(spill_in(preview.blocks)).name
    try:
        if file.is_file():
            with file.open(encoding="utf-8", errors="replace") as opened:
                return text_block(opened.read(_MOST_SPILLED))
    except (OSError, ValueError):
        pass
    logged = as_text(as_object(row.get("toolUseResult")).get("stdout"))
    return text_block(logged) if logged else Block("placeholder", "[the file with the whole text is gone]")


def message(row: Json, part: int, path: Path) -> Message:
    """Part 1 is the whole of a text that was spilled to a file."""
    found = _whole(row)
    if part:
        found = Message([_spilled(row, found, path)], "spilled")
    return replace(found, time=time_of(row.get("timestamp")) / 1000 or None)
