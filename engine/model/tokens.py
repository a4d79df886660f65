"""A quick estimate of tokens, for where nothing better is known."""

from collections.abc import Iterable

from .message import Block

IMAGE_TOKENS = 1000


def estimate(text: str) -> int:
    """Four ASCII characters to a token, and one token for each CJK character."""
    if text.isascii():
        return (len(text) + 3) // 4
    wide = min(len(text), (len(text.encode("utf-8", "surrogatepass")) - len(text)) // 2)
    return (len(text) - wide + 3) // 4 + wide


def estimate_blocks(blocks: Iterable[Block]) -> int:
    """Our estimate for a message, where the host has none of its own."""
    total = 4
    for block in blocks:
        total += IMAGE_TOKENS if block.type == "media" else estimate(block.text)
    return total
