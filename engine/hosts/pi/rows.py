"""Decoding the rows of pi and omp into facts for the translator."""

from msgspec import Struct

from ...model.message import Block, Json, as_object, as_objects, as_text
from ...model.session import Stored, TurnState
from ...model.steps import UNKNOWN, Usage
from ...model.table import Kind
from ...model.tokens import estimate, estimate_blocks
from ...reading.reader import UnknownRow, count_of, label_of, time_of
from ...storage.scan import Item, parse_object
from . import messages, orders
from .records import Ours, ours_in
from .tools import EDITING

_KINDS = {"assistant": Kind.ASSISTANT, "toolResult": Kind.RESULT, "system": Kind.SYSTEM}
_ENDINGS: dict[str, TurnState] = {"toolUse": "working", "aborted": "interrupted", "error": "failed"}
_METHODS = {"handoff": "handoff", "snapcompact": "archive", "remote": "server"}
_MOST_USD = 1e6
_FRAME_TOKENS, _IMAGE_TOKENS = 5024, 1200
"""omp's meter counts a frame of a snapcompact as the first, but its `tokensAfter` as the second."""
_Parts = list[tuple[int, int]]
"""The kind and tokens of each."""
_LOG: _Parts = [(Kind.LOG, 0)]


class Node(Struct):
    """A row of the tree. A row of several parts has this fact on its last."""

    id: str
    parent: str
    time: int
    what: object
    spent: Usage | None = None
    """On a request that was not one of the agent's steps."""
    ours: Ours | None = None


class Model(Struct):
    """The model that answers from here on."""

    provider: str
    name: str


class Reply(Struct):
    """The request behind an assistant's message."""

    model: Model
    usage: Usage | None
    used: int | None
    """The host's meter, which a reply that failed does not move."""
    edits: bool


class Said(Struct):
    """A message. If it has two parts, they are its text as it was and the stub that omp left."""

    turn: TurnState | None = None
    sent: bool = True
    reply: Reply | None = None
    from_agent: bool = False
    answer: bool = False
    todos: bool = False
    reminder: bool = False
    keeps_reply: bool = False
    """It carries on the thinking of an interrupted reply, which omp then keeps."""
    unknown_blocks: tuple[str, ...] = ()


class Compaction(Struct):
    """An anchor. In format 1 the first row that it keeps is named by its index."""

    first_kept: str | int
    kind: str
    before: int | None
    after: int | None
    summarised: bool
    by_extension: bool


class Edit(Struct):
    """pi replaces the content of an earlier row, or hides it."""

    target: str
    hides: bool


class Opening(Struct):
    """The header."""

    has_parent: bool
    titled: bool


class Holds(Struct):
    """A row that stores something for the whole session."""

    key: Stored


def _usage(usage: Json, time: int, prompt: int = 0) -> Usage | None:
    fresh, read, written, output = (count_of(usage.get(key)) for key in ("input", "cacheRead", "cacheWrite", "output"))
    prompt = prompt or fresh + read + written
    if not prompt and not output:
        return None
    hour = count_of(usage.get("cacheWrite1h") or as_object(usage.get("cttl")).get("ephemeral1h"))
    usd = as_object(usage.get("cost")).get("total")
    # A model with no price is logged as costing nothing.
    cost = round(usd * 1e9) if isinstance(usd, int | float) and 0 < usd < _MOST_USD else UNKNOWN
    return Usage(prompt, fresh, read, written, output, time, hour, cost)


def _reply(body: Json, blocks: list[Block], time: int, omp: bool) -> Said:
    logged, snapshot = as_object(body.get("usage")), as_object(body.get("contextSnapshot"))
    turn = _ENDINGS.get(as_text(body.get("stopReason")), "finished")
    broke_off = turn in ("interrupted", "failed")
    usage, used = _usage(logged, time, count_of(snapshot.get("promptTokens"))), None
    if usage and not broke_off:
        if omp:
            used = max(0, usage.prompt - count_of(snapshot.get("historyRewriteTokensRemoved")))
        else:
            used = count_of(logged.get("totalTokens")) or usage.prompt + usage.output
    tools = {block.tool for block in blocks}
    model = Model(label_of(body.get("provider")), label_of(body.get("model")))
    # omp goes on sending what there is of a reply that broke off, unless it tried again.
    sent = not broke_off or (omp and bool(body.get("content")) and not body.get("retryRecovery"))
    reply = Reply(model, usage, used, not broke_off and not EDITING.isdisjoint(tools))
    return Said("waiting" if turn == "working" and "ask" in tools else turn, sent, reply)


def _tokens_before_pruning(body: Json, blocks: list[Block]) -> int:
    shaken = sum(int(found[1]) for block in blocks for found in messages.SHAKEN.finditer(block.text))
    return min(shaken, 1 << 30) or estimate(messages.copy_of_pruned(body))


def _message_items(body: Json, time: int, omp: bool) -> tuple[_Parts, Said]:
    role, blocks = as_text(body.get("role")), messages.blocks_of(body)
    kind = _KINDS.get(role) or (Kind.USER if orders.is_users(body) else Kind.CONTEXT)
    if kind == Kind.ASSISTANT:
        said = _reply(body, blocks, time, omp)
    elif kind == Kind.RESULT:
        todos = messages.todo_phases(body) is not None
        said = Said("working", answer=orders.is_answer(body), todos=todos)
    else:
        said = Said("working" if kind == Kind.USER or role == "user" else None, not body.get("excludeFromContext"))
        said.from_agent = role == "user" and kind == Kind.CONTEXT and not body.get("synthetic")
        said.reminder = body.get("customType") == "experimental-context-notes-reminder"
        said.keeps_reply = body.get("customType") == "interrupted-thinking"
    types = (as_text(block.get("type")) for block in as_objects(body.get("content")))
    said.unknown_blocks = tuple(f"block/{label_of(name)}" for name in types if name not in messages.BLOCK_TYPES)
    parts = [(Kind.NOTICE if said.reminder else kind, estimate_blocks(blocks))]
    if "prunedAt" in body and (tokens := _tokens_before_pruning(body, blocks)):
        parts.insert(0, (kind, tokens))
    return parts, said


def _compaction_items(row: Json) -> tuple[_Parts, Compaction]:
    summary, system = as_text(row.get("summary")), as_object(row.get("systemMessage"))
    rollover = as_object(row.get("details")).get("kind") == "experimental-context-rollover"
    first = label_of(row.get("firstKeptEntryId")) or count_of(row.get("firstKeptEntryIndex"))
    before, after = (count_of(row.get(key)) or None for key in ("tokensBefore", "tokensAfter"))
    kind = "notebook" if rollover else _METHODS.get(as_text(row.get("method")), "summary")
    archive = as_object(as_object(row.get("preserveData")).get("snapcompact"))
    frames = len(as_objects(archive.get("frames")))
    edges = sum(estimate(as_text(archive.get(key))) for key in ("textHead", "textTail"))
    after = after and after + frames * (_FRAME_TOKENS - _IMAGE_TOKENS)
    parts: _Parts = [(Kind.SUMMARY, estimate(summary) + 4 + edges + frames * _FRAME_TOKENS)]
    if system:
        parts.append((Kind.SYSTEM, estimate_blocks(messages.blocks_of(system))))
    by_extension = bool(row.get("fromHook") or row.get("fromExtension"))
    return parts, Compaction(first, kind, before, after, bool(summary.strip()) and not rollover, by_extension)


def _model_change(row: Json) -> Model:
    if "modelId" in row:
        return Model(label_of(row.get("provider")), label_of(row.get("modelId")))
    provider, _, name = label_of(row.get("model")).partition("/")
    return Model(provider, name)


def _bookkeeping(row: Json, event: str) -> object:
    match event:
        case "session":
            return Opening(bool(row.get("parentSession") or row.get("branchedFrom")), bool(row.get("title")))
        case "title" | "title_change" | "session_info" if row.get("title") or row.get("name"):
            return Holds("name" if event == "session_info" or row.get("source") == "user" else "title")
        case "model_change":
            return _model_change(row)
        case "mode_change":
            return Holds("goal")
        case "custom" if row.get("customType") == "session_exit":
            return "exit"
        case "custom" if messages.todo_phases(row) is not None:
            return Holds("todos")
        case _:
            return event if event == "reset_boundary" else None


def _items(row: Json, time: int, omp: bool) -> tuple[_Parts, object]:
    match event := row["type"]:
        case "message":
            if (role := row["message"]["role"]) not in messages.ROLES:  # neither host sends such a message
                return [(Kind.UNKNOWN, 0)], UnknownRow(f"message/{label_of(role)}")
            return _message_items(row["message"], time, omp)
        case "custom_message" | "branch_summary":
            return _message_items(row, time, omp)
        case "compaction":
            return _compaction_items(row)
        case "context_edit":
            edit = Edit(label_of(row.get("targetId")), row.get("replacement") is None)
            return _LOG if edit.hides else [(Kind.RESULT, estimate_blocks(messages.replacement_of(row)))], edit
        case "custom" if row.get("customType") == messages.NOTEBOOK:
            return [(Kind.NOTICE, estimate(as_text(as_object(row.get("data")).get("text"))))], "notebook"
        case _ if event in messages.BOOKKEEPING:
            return _LOG, _bookkeeping(row, event)
        case _:
            return [(Kind.UNKNOWN, 0)], UnknownRow(label_of(event))


def _decode(line: bytes, omp: bool) -> Item | list[Item]:
    row = parse_object(line)
    time = time_of(row.get("timestamp"))
    parts, what = _items(row, time, omp)
    spent = _usage(as_object(row["usage"]), time) if "usage" in row else None
    name, ours = label_of(row.get("id")) if "parentId" in row else "", None
    if row["type"] != "message" and (ours := ours_in(row)) and row["type"] == "custom_message":
        parts = [(Kind.NOTICE, parts[0][1])]
    fact = Node(name, label_of(row.get("parentId")), time, what, spent, ours)
    last: Item = (-1, *parts[-1], fact)
    return [(-1, *parts[0], None), last] if len(parts) > 1 else last


def decode_omp(line: bytes) -> Item | list[Item]:
    return _decode(line, True)


def decode_pi(line: bytes) -> Item | list[Item]:
    return _decode(line, False)
