"""DSH's own token estimate. Its meter is built from these, so ours must be the same to the unit."""

import json
from codecs import utf_16_le_encode

import msgspec

from ...model.message import Json, as_objects, as_text

_OVERHEAD = 4
_INLINE_DATA = 2048


def quarter(text: str) -> int:
    """JavaScript's length is in UTF-16 units."""
    # A string that holds a character of two units takes four bytes for each, so a smaller one needs no count.
    if text.isascii() or text.__sizeof__() < 4 * len(text):
        return (len(text) + 3) >> 2
    return (len(utf_16_le_encode(text, "surrogatepass")[0]) + 6) >> 3


def _compact_json(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:  # half a surrogate pair
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def structure_tokens(value: object) -> int:
    return quarter(_compact_json(value)) + _OVERHEAD


def _other_tokens(block: Json) -> int:
    if block.get("type") == "tool-result":
        return message_tokens(as_objects(block.get("content")))
    if block.get("type") in ("image", "file"):
        # DSH stores a reference to the bytes; where they are inline all the same, they are no text.
        block = {key: value for key, value in block.items() if key != "offloaded" and len(str(value)) < _INLINE_DATA}
    return structure_tokens(block)


def message_tokens(content: list[Json]) -> int:
    total = _OVERHEAD
    for block in content:
        kind = block.get("type")
        if kind == "text" or kind == "reasoning":
            total += quarter(block["text"]) + _OVERHEAD
        elif kind == "tool-call":
            total += quarter(block["name"]) + quarter(block["arguments"]) + _OVERHEAD
        else:
            total += _other_tokens(block)
    return total


def system_tokens(content: list[Json]) -> int:
    return quarter("".join(as_text(block.get("text")) for block in content)) + _OVERHEAD if content else 0


def text_tokens(text: str) -> int:
    return message_tokens([{"type": "text", "text": text}])
