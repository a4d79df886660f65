"""Token counts of our own: tiktoken once its vocabulary has loaded, an estimate until then."""

import threading
from collections.abc import Callable

from ..model.message import Message
from ..model.tokens import IMAGE_TOKENS, estimate

_SLICE = 4096  # byte-pair encoding is slow on one very long word
_MOST_COUNTED = 1 << 20


class Tokenizer:
    """Counts the tokens of a text."""

    def __init__(self) -> None:
        self._encode: Callable[[str], list[int]] | None = None
        self._loader: threading.Thread | None = None

    @property
    def ready(self) -> bool:
        return self._encode is not None

    def load(self, wait: float = 0) -> None:
        """The first use downloads the vocabulary, so it loads in the background."""
        if self._loader is None:
            loader = threading.Thread(target=self._load, name="tiktoken", daemon=True)
            loader.start()
            self._loader = loader
        self._loader.join(wait)

    def _load(self) -> None:
        import tiktoken

        bundled = "cl100k_base_offline"
        try:
            encoding = tiktoken.get_encoding(bundled if bundled in tiktoken.list_encoding_names() else "cl100k_base")
        except (OSError, ValueError):
            return
        self._encode = encoding.encode_ordinary

    def count(self, text: str) -> int:
        if self._encode is None:
            return estimate(text)
        slices = range(0, min(len(text), _MOST_COUNTED), _SLICE)
        return sum(len(self._encode(text[at : at + _SLICE])) for at in slices) + estimate(text[_MOST_COUNTED:])

    def count_message(self, message: Message) -> int:
        return 4 + sum(IMAGE_TOKENS if block.type == "media" else self.count(block.text) for block in message.blocks)


tokenizer = Tokenizer()
