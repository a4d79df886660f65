"""One item's text, read from the log when it is needed."""

import json
from collections.abc import Iterator
from typing import Any, Literal, cast

from msgspec import Struct

from .text import one_line
from .tokens import IMAGE_TOKENS, tokenizer

Json = dict[str, Any]


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def as_objects(value: object) -> list[Json]:
    return [as_object(item) for item in cast("list[object]", value)] if isinstance(value, list) else []


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


class Block(Struct, frozen=True):
    type: Literal["text", "reasoning", "call", "media", "placeholder"]
    text: str
    tool: str = ""
    call_id: str = ""
    arguments: Json = {}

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
        lines = [line for name, value in parsed.items() for line in _argument_lines(name, value)]
    except (ValueError, RecursionError):
        parsed, lines = {}, []
    return Block("call", "\n".join(lines) or as_text(arguments), as_text(tool), as_text(call_id), parsed)


class Message(Struct, frozen=True):
    blocks: list[Block]
    event: str = ""
    """The host's name for this kind of row."""
    answers: list[str] = []
    """Ids of the tool calls that this message is the result of."""
    failed: bool = False
    values: dict[str, list[str]] = {}
    """What the row stores besides its text, by key: a title, a goal, open todos, notes, index entries."""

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

    def tokens(self) -> int:
        sizes = (IMAGE_TOKENS if block.type == "media" else tokenizer.count(block.text) for block in self.blocks)
        return 4 + sum(sizes)


def bookkeeping(row: Json, event: object, values: dict[str, list[str]] | None = None) -> Message:
    """A row that is no message is shown as its JSON."""
    return Message([text_block(json.dumps(row, ensure_ascii=False, indent=1))], as_text(event), values=values or {})
