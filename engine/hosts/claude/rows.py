"""Decoding Claude Code's rows into facts for its translator."""

import re
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ...model.message import Block, Json, as_object, as_objects, as_text
from ...model.steps import Usage
from ...model.table import Kind
from ...model.text import utf8
from ...model.tokens import estimate, estimate_blocks
from ...reading.reader import Count, UnknownRow, count_of, label_of, time_of
from ...reading.vocabulary import tokens_by_server
from ...storage.record_file import digest_of
from ...storage.scan import Item, parse, parse_object
from .blocks import UNSENT_ATTACHMENTS, attachment_blocks, content_blocks, own_note, results_in
from .layout import SPILL_MARK
from .voices import Sign, Speech, queued_speech, reply_in_result, speech

BOOKKEEPING = frozenset(
    """agent-color agent-name agent-setting api-request-blob api-request-route atis-latch attribution-snapshot
    call-started cost-state file-history-snapshot last-prompt mode permission-mode pr-link progress summary tag
    tools-used worktree-state api-request api-request-shape custom-title ai-title queue-operation
    api_error away_summary bridge_status informational stop_hook_summary turn_duration compact_boundary
    microcompact_boundary""".split()  # noqa: SIM905
)
"""Types of row, and subtypes of `system`, that are known not to be messages."""
_SPILL = re.compile(SPILL_MARK + r"\n[^\n]{0,200}saved to: ([^\n]{1,4096})")
_SPILL_HEAD = 1500
_COMPACTION_ERROR = re.compile(r"<local-command-std(?:err>|out>(?=Not compacted|Error))([^<]*)")
_BILLED_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_MOST_USD = 1e9
_PROVIDERS = {"msg_bdrk_": "aws", "msg_vrtx_": "google"}


class _Written(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _Usage(Struct, gc=False):
    """Of a reply, or of one of its passes."""

    type: Any = None
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_creation: _Written | None = None
    iterations: "list[_Usage] | None" = None


class _Body(Struct, gc=False):
    content: Any = None
    id: Any = None
    model: Any = None
    stop_reason: Any = None
    usage: _Usage | None = None


class _Row(Struct, gc=False):
    """Leaves out `toolUseResult` and the data of `progress`, which are most of a log."""

    type: str
    uuid: str | None = None
    parentUuid: str | None = None
    isSidechain: bool | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    isApiErrorMessage: bool | None = None
    subtype: str | None = None
    timestamp: Any = None
    message: _Body | str | list[Any] | float | bool | None = None
    content: Any = None
    attachment: Any = None
    rendered: Any = None
    renderedRole: Any = None
    origin: Any = None
    rowSource: Any = None
    requestedModel: Any = None
    sourceToolUseID: Any = None
    summarizeMetadata: Any = None
    forkedFrom: Any = None
    copyOf: Any = None


class Node(Struct, gc=False):
    """A row's place in the tree, and what it holds."""

    uuid: str
    parent: str
    sidechain: bool
    inherited: bool
    copy: str
    """The uuid of the row that it repeats, as those that a mod's compaction keeps do."""
    what: object
    unknown: list[str]


class Reply(Struct, gc=False):
    """One row of a reply, which has a row for each block."""

    id: str
    usage: Usage
    provider: str
    model: str
    window: int | None
    calls: dict[str, str]
    """Id -> tool."""
    thinking: bool
    ends: bool
    failed: bool


class Results(Struct, gc=False):
    """The results of calls."""

    answers: list[str]
    order_from: str | None
    """If it holds the user's words: the tool that it must answer for them to be real, or "" for any."""


class Said(Struct, gc=False):
    """Any other message."""

    sign: Sign
    directs: bool = False
    command: str = ""
    error: str = ""
    """Of a command's output, if it tells of a failure."""
    last: bool = False
    """A summary that follows the kept messages."""
    digest: str = ""
    """Of a text that a mod wrote."""


class Attached(Struct, gc=False):
    """An attachment that the model is given."""

    role: str
    """`user` is sent before the prompt that it follows in the file, and `system` after it. Older logs have neither."""
    digest: int | None
    """Of the text of a queued message."""


class OwnNote(Struct, gc=False):
    """A note from ctxtop's mod."""

    role: str
    digest: str
    waits: str
    """Of the copy that is logged while it waits for a request: the uuid that it is to have."""


class Queued(Struct, gc=False):
    """A change to the queue of what was typed during a turn."""

    operation: str
    digest: int | None
    typed: bool
    directs: bool


class Boundary(Struct):
    """A compaction."""

    trigger: str
    before: int | None
    after: int | None
    preserved: list[str]
    segment: tuple[str, str]


class Cleared(Struct):
    """Old results were emptied."""

    calls: list[str]
    saved: int


ShapeSizes = tuple[int, int, dict[str, int]]
"""The system prompt, the tools, and the tools of each MCP server."""


class Shape(Struct):
    """The sizes of a system prompt and its tools. A request has only the key of a shape that was logged before."""

    key: str
    sizes: ShapeSizes | None


class Billed(Struct):
    """What the session has cost by Claude Code's own count, which it writes as it exits."""

    usd: float
    tokens: int


_Decoded = tuple[int, int, object]
_rows = msgspec.json.Decoder(_Row)


def spill_in(blocks: list[Block]) -> str:
    """Where the whole of a text lies that the model was given only a preview of."""
    for block in blocks:
        if block.text.find(SPILL_MARK, 0, _SPILL_HEAD) >= 0 and (found := _SPILL.search(block.text, 0, _SPILL_HEAD)):
            return found[1]
    return ""


def _labels(value: object) -> list[str]:
    return [label_of(item) for item in msgspec.convert(value or [], list[str])]


def _digest(blocks: list[Block]) -> int:
    return xxh3_64_intdigest(utf8("".join(block.text for block in blocks if block.type == "text").strip())) >> 1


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


def _shape(row: Json) -> Shape:
    shape = as_object(row.get("shape"))
    tools = [tool for tool in as_objects(shape.get("tools")) if not tool.get("defer_loading")]
    system = sum(estimate(block.text) for block in content_blocks(shape.get("system")))
    sizes = system, len(msgspec.json.encode(tools)) // 4 if tools else 0, tokens_by_server(tools)
    return Shape(label_of(row.get("shapeHash")), sizes if shape else None)


def _billed(row: Json) -> Billed | None:
    usd, models = row.get("totalCostUSD"), map(as_object, as_object(row.get("modelUsage")).values())
    if not isinstance(usd, int | float) or not 0 < usd < _MOST_USD or row.get("hasUnknownModelCost"):
        return None
    return Billed(usd, sum(count_of(model.get(key)) for model in models for key in _BILLED_TOKENS))


def _inputs(usage: _Usage) -> tuple[int, int, int]:
    return usage.input_tokens or 0, usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0


def _usage(usage: _Usage, timestamp: object) -> Usage:
    """The totals add up every pass of a reply; the window holds only the last of the model's own."""
    last = inputs = _inputs(usage)
    for each in usage.iterations or ():
        last = _inputs(each) if each.type == "message" else last
    hour = usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens
    return Usage(sum(last), *inputs, usage.output_tokens or 0, time_of(timestamp), hour or 0)


@lru_cache(maxsize=64)
def _route(id_start: str, model: str, requested: str) -> tuple[str, str, int | None]:
    """The provider, model and window of a reply."""
    model = label_of(model)
    window = 1_000_000 if "[1m]" in (requested or model).lower() else None
    return _PROVIDERS.get(id_start, "anthropic" if "claude" in model else ""), model.removesuffix("[1m]"), window


def _reply(row: _Row, body: _Body, blocks: list[Block]) -> Reply:
    reply, stop = label_of(body.id), body.stop_reason
    calls: dict[str, str] = {}
    thinking = bool(blocks)
    for block in blocks:
        thinking = thinking and block.type in ("reasoning", "placeholder")
        if block.type == "call":
            calls[label_of(block.call_id)] = label_of(block.tool)
    return Reply(
        reply,
        _usage(body.usage, row.timestamp) if body.usage and body.model != "<synthetic>" else Usage(0),
        *_route(reply[:9], as_text(body.model), as_text(row.requestedModel)),
        calls,
        thinking,
        stop not in ("tool_use", "pause_turn") if stop else not (calls or thinking),
        bool(row.isApiErrorMessage),
    )


def _body(row: _Row) -> _Body:
    if not isinstance(row.message, _Body) or row.message.content is None:
        raise ValueError("a message with no content")
    return row.message


def _said(said: Speech, blocks: list[Block]) -> Said:
    error = _COMPACTION_ERROR.match(blocks[0].text) if said.sign == "output" else None
    return Said(said.sign, said.order is not None, label_of(said.command), label_of(error[1]) if error else "")


def _user(row: _Row, content: object, blocks: list[Block]) -> tuple[int, object]:
    if results := results_in(content):
        words = reply_in_result(content, blocks)
        return Kind.RESULT, Results([label_of(result.get("tool_use_id")) for result in results], words and words[1])
    if row.isCompactSummary:
        return Kind.SUMMARY, Said("", last=as_object(row.summarizeMetadata).get("direction") == "from")
    if row.rowSource == "hook":
        return Kind.CONTEXT, Said("hook", digest=digest_of("".join(block.text for block in blocks)))
    if row.sourceToolUseID:
        return Kind.CONTEXT, Said("")
    said = speech(blocks, row.origin, bool(row.isMeta))
    return said.kind, _said(said, blocks)


def _attachment(row: _Row, blocks: list[Block]) -> _Decoded:
    attachment = as_object(row.attachment)
    name = label_of(attachment.get("type"))
    if not blocks:
        return (
            (Kind.LOG, 0, None) if name in UNSENT_ATTACHMENTS else (Kind.UNKNOWN, 0, UnknownRow(f"attachment/{name}"))
        )
    if name == "plugin_note" and (text := own_note(attachment)):
        waits = "" if row.rendered else label_of(attachment.get("rowUuid"))
        return Kind.CONTEXT, estimate_blocks(blocks), OwnNote(label_of(row.renderedRole), digest_of(text), waits)
    if name != "queued_command":
        return Kind.CONTEXT, estimate_blocks(blocks), Attached(label_of(row.renderedRole), None)
    digest = _digest(list(content_blocks(attachment.get("prompt"))))
    return queued_speech(attachment).kind, estimate_blocks(blocks), Attached(label_of(row.renderedRole), digest)


def _queued(row: Json) -> _Decoded:
    blocks = list(content_blocks(row.get("content")))
    typed = bool(blocks) and speech(blocks).kind == Kind.USER
    directs = typed and not re.match(r"/[\w:-]+(\s|$)", blocks[0].text)
    fact = Queued(label_of(row.get("operation")), _digest(blocks) if blocks else None, typed, directs)
    return (Kind.USER, estimate_blocks(blocks), fact) if directs else (Kind.LOG, 0, fact)


def _other(name: str, line: bytes) -> _Decoded:
    match name:
        case "compact_boundary":
            return Kind.LOG, 0, _boundary(parse_object(line))
        case "microcompact_boundary":
            meta = as_object(parse_object(line).get("microcompactMetadata"))
            return Kind.LOG, 0, Cleared(_labels(meta.get("compactedToolIds")), count_of(meta.get("tokensSaved")))
        case "queue-operation":
            return _queued(parse_object(line))
        case "api-request" | "api-request-shape":
            return Kind.LOG, 0, _shape(parse_object(line))
        case "cost-state":
            return Kind.LOG, 0, _billed(parse_object(line))
        case "custom-title" | "ai-title":
            return Kind.LOG, 0, name
        case _:
            return (Kind.LOG, 0, None) if name in BOOKKEEPING else (Kind.UNKNOWN, 0, UnknownRow(label_of(name)))


def decode(line: bytes) -> Item | list[Item]:
    row = parse(line, _rows)
    if row.type == "progress" and row.uuid:  # most rows of an older log
        node = Node(row.uuid, row.parentUuid or "", bool(row.isSidechain), bool(row.forkedFrom), "", None, [])
        return -1, Kind.LOG, 0, node
    unknown: list[str] = []
    blocks: list[Block] = []
    if row.type == "assistant":
        content = list(content_blocks((body := _body(row)).content, unknown))
        kind, tokens, what = Kind.ASSISTANT, estimate_blocks(content), _reply(row, body, content)
    elif row.type == "user":
        blocks = list(content_blocks((body := _body(row)).content, unknown))
        (kind, what), tokens = _user(row, body.content, blocks), estimate_blocks(blocks)
    elif row.type == "attachment":
        blocks = attachment_blocks(as_object(row.attachment), row.rendered)
        kind, tokens, what = _attachment(row, blocks)
    elif row.subtype == "local_command":
        content = list(content_blocks(as_text(row.content)))
        said = speech(content)
        said = said if said.sign in ("local", "output") else Speech(Kind.CONTEXT)
        kind, tokens, what = said.kind, estimate_blocks(content), _said(said, content)
    else:
        kind, tokens, what = _other(row.subtype or row.type if row.type == "system" else row.type, line)
    if not row.uuid and what is None:
        return -1, kind, tokens, None
    copy = label_of(row.copyOf) if row.copyOf else ""
    node = Node(row.uuid or "", row.parentUuid or "", bool(row.isSidechain), bool(row.forkedFrom), copy, what, unknown)
    item = -1, kind, tokens, node
    if blocks and spill_in(blocks):
        return [item, (-1, Kind.RESULT if kind == Kind.RESULT else Kind.CONTEXT, 0, "spill")]
    return item
