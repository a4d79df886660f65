"""One item's text, read from the log when it is needed."""

import json
from collections.abc import Iterator
from typing import Any, Literal, cast

from msgspec import Struct

from .text import one_line

Json = dict[str, Any]


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def as_objects(value: object) -> list[Json]:
    if not isinstance(value, list):
        return []
    return [item if isinstance(item, dict) else {} for item in value]  # pyright: ignore[reportUnknownVariableType]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


class Block(Struct, frozen=True):
    """One part of a message."""

    type: Literal["text", "reasoning", "call", "media", "placeholder"]
    text: str
    tool: str = ""
    call_id: str = ""
    arguments: Json = {}
    """Of a call; for an image or a file, the host's own reference to it, where it can be sent again."""

    def shown(self) -> str:
        if self.type == "call":
            return f"[call {self.tool}]\n{self.text}"
        return f"[reasoning]\n{self.text}" if self.type == "reasoning" else self.text


def text_block(text: str) -> Block:
    return Block("text", text)


def media_block(kind: str) -> Block:
    return Block("media", f"[{kind}]")


def _argument_lines(name: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, inner in cast(Json, value).items():
            yield from _argument_lines(f"{name}.{key}", inner)
    elif isinstance(value, list) and value:
        for index, inner in enumerate(cast("list[object]", value)):
            yield from _argument_lines(f"{name}[{index}]", inner)
    else:
        yield f"{name}: {value if isinstance(value, str) else json.dumps(value)}"


def call_block(tool: object, call_id: object, arguments: object) -> Block:
    """A tool call with its arguments as the user reads them: one a line, free of JSON escapes."""
    try:
        parsed = as_object(json.loads(arguments) if isinstance(arguments, str) else arguments)
        lines: list[str] = []
        for name, value in parsed.items():
            lines += (f"{name}: {value}",) if type(value) is str else _argument_lines(name, value)
    except (ValueError, RecursionError):
        parsed, lines = {}, []
    return Block("call", "\n".join(lines) or as_text(arguments), as_text(tool), as_text(call_id), parsed)


class Todo(Struct, frozen=True):
    """One item of the agent's list. In a change to the list, an empty text or status leaves the old one."""

    text: str
    status: str
    id: str = ""


class Order(Struct, frozen=True):
    """The words that direct the agent, without the host's wrapping."""

    form: Literal["message", "command", "answer", "plan", "skill"]
    """An `answer` holds its question too; a `plan` is one that was approved; a `skill` is what a command expands to."""
    text: str


class Message(Struct, frozen=True):
    """A row as its user reads it."""

    blocks: list[Block]
    event: str = ""
    """The host's name for this kind of row."""
    answers: list[str] = []
    """Ids of the tool calls that this message is the result of."""
    failed: bool = False
    values: dict[str, list[str]] = {}
    """What the row stores besides its text, by key: a title, a goal, notes, index entries."""
    todos: list[Todo] = []
    time: float | None = None
    """In seconds since 1970."""
    running: str = ""
    """Of a result whose command has not ended: the handle by which later calls ask after it."""

    @property
    def text(self) -> str:
        return "\n".join(block.shown() for block in self.blocks)

    @property
    def calls(self) -> list[Block]:
        return [block for block in self.blocks if block.type == "call"]

    def preview(self, limit: int = 200) -> str:
        said = [one_line(block.text, limit) for block in self.blocks if block.type not in ("reasoning", "call")]
        done = [f"{call.tool}({one_line(call.text, limit)})" for call in self.calls]
        return one_line(" ".join([*said, *done]).strip() or self.text, limit)


def bookkeeping(row: Json, event: object, values: dict[str, list[str]] | None = None) -> Message:
    """A row that is no message is shown as its JSON."""
    return Message([text_block(json.dumps(row, ensure_ascii=False, indent=1))], as_text(event), values=values or {})


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in cast(Json, value).values() if isinstance(value, dict) else cast("list[object]", value):
            yield from _strings(inner)


def all_text(row: object) -> list[Block]:
    """Every string in something whose shape is not known, free of JSON escapes."""
    return [text_block("\n".join(filter(None, _strings(row))))]
