"""Decoding Claude Code transcript rows, and their text."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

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
from ...model.tokens import estimate_blocks
from ...reading.reader import count_of, label_of
from ...storage.scan import Item, parse, parse_object

_NOT_TYPED = ("<local-command-", "<command-", "<task-notification>", "<system-reminder>", "[Request interrupted")
_PROMPT_PARTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class _Row(Struct, gc=False):
    """Leaves out `toolUseResult` and the data of `progress`, which are most of a log."""

    type: str
    uuid: str | None = None
    parentUuid: str | None = None
    isSidechain: bool | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    subtype: str | None = None
    message: Any = None
    rendered: Any = None


class Node(Struct):
    uuid: str
    parent: str
    sidechain: bool
    what: object


class Reply(Struct):
    id: str
    prompt: int
    model: str
    tools: list[str]


class Said(Struct):
    answers: list[str]


class Boundary(Struct):
    trigger: str
    before: int | None
    after: int | None
    preserved: list[str]
    segment: tuple[str, str]


class Cleared(Struct):
    calls: list[str]
    saved: int


_rows = msgspec.json.Decoder(_Row)


def _content(content: object) -> Iterator[Block]:
    if isinstance(content, str):
        yield text_block(content)
    for block in as_objects(content):
        match kind := as_text(block.get("type")):
            case "text":
                yield text_block(as_text(block.get("text")))
            case "thinking":
                yield Block("reasoning", as_text(block.get("thinking")))
            case "tool_use" | "server_tool_use":
                yield call_block(block.get("name"), block.get("id"), block.get("input"))
            case "tool_result":
                yield from _content(block.get("content"))
            case "image" | "document":
                yield media_block(kind)
            case _:
                yield Block("placeholder", f"[{kind}]")


def _rendered(parts: object) -> list[Block]:
    return [block for part in as_objects(parts) for block in _content(part.get("content"))]


def _results(body: Json) -> list[Json]:
    return [block for block in as_objects(body.get("content")) if block.get("type") == "tool_result"]


def _labels(value: object) -> list[str]:
    return [label_of(item) for item in msgspec.convert(value or [], list[str])]


def _boundary(row: Json) -> Boundary:
    meta = as_object(row.get("compactMetadata"))
    segment = as_object(meta.get("preservedSegment"))
    return Boundary(
        label_of(meta.get("trigger")) or "unknown",
        count_of(meta.get("preTokens")) or None,
        count_of(meta.get("postTokens")) or None,
        _labels(as_object(meta.get("preservedMessages")).get("uuids")),
        (label_of(segment.get("headUuid")), label_of(segment.get("tailUuid"))),
    )


def _user_kind(row: _Row, blocks: list[Block], answers: list[str]) -> int:
    if answers:
        return Kind.RESULT
    if row.isCompactSummary:
        return Kind.SUMMARY
    return Kind.CONTEXT if row.isMeta or (blocks and blocks[0].text.startswith(_NOT_TYPED)) else Kind.USER


def _item(row: _Row, line: bytes) -> tuple[int, int, object]:
    if row.type in ("user", "assistant"):
        body: Json = row.message
        blocks = list(_content(body["content"]))
        if row.type == "user":
            answers = [label_of(result.get("tool_use_id")) for result in _results(body)]
            return _user_kind(row, blocks, answers), estimate_blocks(blocks), Said(answers)
        usage, model = as_object(body.get("usage")), label_of(body.get("model"))
        prompt = 0 if model == "<synthetic>" else sum(count_of(usage.get(part)) for part in _PROMPT_PARTS)
        tools = [block.tool for block in blocks if block.type == "call"]
        return Kind.ASSISTANT, estimate_blocks(blocks), Reply(label_of(body.get("id")), prompt, model, tools)
    if row.type == "attachment" and (blocks := _rendered(row.rendered)):
        return Kind.CONTEXT, estimate_blocks(blocks), Said([])
    if row.subtype == "compact_boundary":
        return Kind.LOG, 0, _boundary(parse_object(line))
    if row.subtype == "microcompact_boundary":
        meta = as_object(parse_object(line).get("microcompactMetadata"))
        return Kind.LOG, 0, Cleared(_labels(meta.get("compactedToolIds")), count_of(meta.get("tokensSaved")))
    return Kind.LOG, 0, row.type if row.type in ("custom-title", "ai-title") else None


def decode(line: bytes) -> Item:
    row = parse(line, _rows)
    kind, tokens, what = _item(row, line)
    if not row.uuid and what is None:
        return -1, kind, tokens, None
    return -1, kind, tokens, Node(row.uuid or "", row.parentUuid or "", bool(row.isSidechain), what)


def message(row: Json) -> Message:
    event, body = as_text(row.get("type")), as_object(row.get("message"))
    if event == "attachment" and (blocks := _rendered(row.get("rendered"))):
        return Message(blocks, event)
    if event not in ("user", "assistant"):
        title = as_text(row.get("customTitle") or row.get("aiTitle"))
        return bookkeeping(row, row.get("subtype") or event, {"title": [title]})
    blocks, results = list(_content(body.get("content"))), _results(body)
    todos = [todo for block in blocks if block.tool == "TodoWrite" for todo in as_objects(block.arguments.get("todos"))]
    listed = [Todo(as_text(todo.get("content")), as_text(todo.get("status"))) for todo in todos]
    answers = [as_text(result.get("tool_use_id")) for result in results]
    return Message(blocks, event, answers, any(result.get("is_error") for result in results), todos=listed)
