"""Decoding the rows of pi and omp, and their text."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...model.message import (
    Block,
    Json,
    Message,
    as_object,
    as_objects,
    as_text,
    bookkeeping,
    call_block,
    media_block,
    text_block,
)
from ...model.record import FOREIGN
from ...model.table import Kind
from ...model.tokens import estimate, estimate_blocks
from ...reading.reader import count_of, label_of
from ...storage.scan import Item, parse_object
from .tools import EDITING

_KINDS = {"user": Kind.USER, "assistant": Kind.ASSISTANT, "toolResult": Kind.RESULT, "system": Kind.SYSTEM}
_SHAKEN = re.compile(r"\[shaken ~(\d{1,9}) tokens — recover: artifact://(\d{1,9}) \(region (\d{1,9})\)\]")
_NOTEBOOK = "experimental_context_notes"


class Node(Struct):
    """A row of the tree. A row of several parts has this fact on its last."""

    id: str
    parent: str
    what: object


class Said(Struct):
    used: int | None = None
    prompt: int = 0
    model: str = ""
    working: bool = True
    shaken: bool = False
    reminder: bool = False
    edits: bool = False


class Compaction(Struct):
    first_kept: str | int
    kind: str
    before: int | None
    after: int | None
    has_system: bool
    summarised: bool


class Edit(Struct):
    target: str
    hides: bool


def _content(content: object) -> Iterator[Block]:
    if isinstance(content, str) and content:
        yield text_block(content)
    for block in as_objects(content):
        match kind := as_text(block.get("type")):
            case "text":
                yield text_block(as_text(block.get("text")))
            case "thinking":
                yield Block("reasoning", as_text(block.get("thinking")))
            case "toolCall":
                yield call_block(block.get("name"), block.get("id"), block.get("arguments"))
            case "image":
                yield media_block(kind)
            case _:
                yield Block("placeholder", f"[{kind}]")


def _blocks(body: Json) -> list[Block]:
    blocks = list(_content(body.get("content")))
    for text in (
        *as_object(body.get("sections")).values(),
        body.get("command"),
        body.get("output"),
        body.get("summary"),
    ):
        if text and isinstance(text, str):
            blocks.append(text_block(text))
    return blocks


def _reply(body: Json, omp: bool) -> Said:
    usage, snapshot, stop = as_object(body.get("usage")), as_object(body.get("contextSnapshot")), body.get("stopReason")
    prompt = sum(count_of(usage.get(key)) for key in ("input", "cacheRead", "cacheWrite"))
    if not omp:
        used = count_of(usage.get("totalTokens")) or prompt + count_of(usage.get("output"))
    else:
        prompt = count_of(snapshot.get("promptTokens")) or prompt
        used = max(0, prompt - count_of(snapshot.get("historyRewriteTokensRemoved")))
    counted = used if used and stop not in ("aborted", "error") else None
    return Said(counted, min(prompt, used), label_of(body.get("model")), stop == "toolUse")


def _message_items(body: Json, omp: bool) -> tuple[list[tuple[int, int]], Said]:
    kind, blocks = _KINDS.get(as_text(body.get("role")), Kind.CONTEXT), _blocks(body)
    if kind == Kind.USER and body.get("attribution") == "agent":
        kind = Kind.CONTEXT
    parts = [(kind, 0 if body.get("excludeFromContext") else estimate_blocks(blocks))]
    if kind == Kind.ASSISTANT:
        return parts, replace(_reply(body, omp), edits=any(block.tool in EDITING for block in blocks))
    shaken = [found for block in blocks for found in _SHAKEN.finditer(block.text)] if "prunedAt" in body else []
    if shaken:  # part 0 is the text as it was, part 1 what the model sees now
        parts.insert(0, (kind, min(sum(int(found[1]) for found in shaken), 1 << 30)))
    return parts, Said(shaken=bool(shaken))


def _compaction_items(row: Json) -> tuple[list[tuple[int, int]], Compaction]:
    summary, system = as_text(row.get("summary")), as_object(row.get("systemMessage"))
    rollover = as_object(row.get("details")).get("kind") == "experimental-context-rollover"
    method = {"handoff": "handoff", "snapcompact": "archive", "remote": "server"}.get(as_text(row.get("method")))
    first = label_of(row.get("firstKeptEntryId")) or count_of(row.get("firstKeptEntryIndex"))
    before, after = (count_of(row.get(key)) or None for key in ("tokensBefore", "tokensAfter"))
    kind = "notebook" if rollover else method or "summary"
    parts = [
        (Kind.SUMMARY, estimate(summary) + 4),
        *([(Kind.SYSTEM, estimate_blocks(_blocks(system)))] if system else []),
    ]
    return parts, Compaction(first, kind, before, after, bool(system), bool(summary.strip()) and not rollover)


def _items(row: Json, omp: bool) -> tuple[list[tuple[int, int]], object]:
    match event := row["type"]:
        case "message":
            return _message_items(row["message"], omp)
        case "compaction":
            return _compaction_items(row)
        case "custom_message" | "branch_summary":
            reminder = row.get("customType") == "experimental-context-notes-reminder"
            return [(Kind.NOTICE if reminder else Kind.CONTEXT, estimate_blocks(_blocks(row)))], Said(reminder=reminder)
        case "context_edit":
            edit = Edit(label_of(row.get("targetId")), row.get("replacement") is None)
            return [(Kind.LOG, 0) if edit.hides else (Kind.RESULT, estimate_blocks(_replacement(row)))], edit
        case "custom" if row.get("customType") == _NOTEBOOK:
            return [(Kind.NOTICE, estimate(as_text(as_object(row.get("data")).get("text"))))], "notebook"
        case "custom" if row.get("customType") == "session_exit":
            return [(Kind.LOG, 0)], "exit"
        case "title" | "session" | "title_change" | "session_info" if row.get("title") or row.get("name"):
            return [(Kind.LOG, 0)], "title"
        case _:
            return [(Kind.LOG, 0)], event if event == "reset_boundary" else None


def _decode(line: bytes, omp: bool) -> Item | list[Item]:
    row = parse_object(line)
    parts, what = _items(row, omp)
    fact = Node(label_of(row.get("id")) if "parentId" in row else "", label_of(row.get("parentId")), what)
    last: Item = (-1, *parts[-1], fact)
    return [(-1, *parts[0], None), last] if len(parts) > 1 else last


def decode_omp(line: bytes) -> Item | list[Item]:
    return _decode(line, True)


def decode_pi(line: bytes) -> Item | list[Item]:
    return _decode(line, False)


def _replacement(row: Json) -> list[Block]:
    replacement = row.get("replacement")
    return list(_content(as_object(replacement).get("content", replacement)))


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


def message(row: Json, part: int, path: Path) -> Message:
    event = as_text(row.get("type"))
    if event == "message":
        body = as_object(row.get("message"))
        blocks = _blocks(body)
        if "prunedAt" in body and not part:
            blocks = [
                text_block(_SHAKEN.sub(lambda found: _unshake(found, path), block.text))
                if block.type == "text"
                else block
                for block in blocks
            ]
        answers = [as_text(body.get("toolCallId"))] if body.get("role") == "toolResult" else []
        return Message(blocks, as_text(body.get("role")), answers, bool(body.get("isError")))
    if event in ("compaction", "custom_message", "branch_summary"):
        return Message(_blocks(as_object(row.get("systemMessage")) if part else row), event)
    if event == "context_edit" and row.get("replacement") is not None:
        return Message(_replacement(row), event)
    if row.get("customType") == _NOTEBOOK:
        text = as_text(as_object(row.get("data")).get("text"))
        return Message([text_block(text)], "notebook", values={FOREIGN: [text]})
    return bookkeeping(row, event, {"title": [as_text(row.get("title") or row.get("name"))]})
