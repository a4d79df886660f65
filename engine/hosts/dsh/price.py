"""DSH's own token estimate. Its meter is built from these, so ours must be the same to the unit."""

import json

from ...message import Json, as_objects, as_text

_OVERHEAD = 4
_INLINE_DATA = 2048


def quarter(text: str) -> int:
    units = len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) >> 1
    return (units + 3) >> 2


def structure_price(value: object) -> int:
    return quarter(json.dumps(value, ensure_ascii=False, separators=(",", ":"))) + _OVERHEAD


def _block_price(block: Json) -> int:
    match block.get("type"):
        case "text" | "reasoning":
            return quarter(as_text(block.get("text"))) + _OVERHEAD
        case "tool-call":
            return quarter(as_text(block.get("name"))) + quarter(as_text(block.get("arguments"))) + _OVERHEAD
        case "tool-result":
            return message_price(as_objects(block.get("content")))
        case "image" | "file":
            # DSH stores a reference to the bytes; where they are inline all the same, they are no text.
            reference = {k: v for k, v in block.items() if k != "offloaded" and len(str(v)) < _INLINE_DATA}
            return structure_price(reference)
        case _:
            return structure_price(block)


def message_price(content: list[Json]) -> int:
    return sum(map(_block_price, content)) + _OVERHEAD


def system_price(content: list[Json]) -> int:
    return quarter("".join(as_text(block.get("text")) for block in content)) + _OVERHEAD if content else 0


def text_price(text: str) -> int:
    return message_price([{"type": "text", "text": text}])
