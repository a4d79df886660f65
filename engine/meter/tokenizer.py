"""Token counts of our own: tiktoken once its vocabulary has loaded, an estimate until then."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..model.message import Message
from ..model.tokens import IMAGE_TOKENS, estimate
from ..storage import cache
from ..storage.limits import MIB
from ..storage.private import private_dir, write_private

_SLICE = 4096  # byte-pair encoding is slow on one very long word
_MOST_COUNTED = 1 << 20
_URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
_SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
_SECONDS, _MOST_BYTES = 30, 4 * MIB
_FOLDER_VARIABLE = "TIKTOKEN_CACHE_DIR"


def _download() -> bytes:
    from urllib.request import urlopen

    deadline, data = time.monotonic() + _SECONDS, bytearray()
    with urlopen(_URL, timeout=_SECONDS) as response:
        while len(data) <= _MOST_BYTES and time.monotonic() < deadline and (piece := response.read1(MIB)):
            data += piece
    return bytes(data)


def vocabulary_folder() -> Path:
    """Where the vocabulary lies under tiktoken's name for it. We fetch it, because tiktoken would wait for ever."""
    from hashlib import sha1, sha256

    name = sha1(_URL.encode(), usedforsecurity=False).hexdigest()
    for folder in (Path(os.environ.get(_FOLDER_VARIABLE) or cache.folder()), cache.folder()):
        with suppress(OSError):
            if sha256((folder / name).read_bytes()).hexdigest() == _SHA256:
                return folder
    if sha256(data := _download()).hexdigest() != _SHA256:
        raise ValueError("the download is not the vocabulary")
    write_private(private_dir(cache.folder()) / name, data)
    return cache.folder()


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
        from http.client import HTTPException

        import tiktoken

        name = "cl100k_base_offline"
        with suppress(OSError, ValueError, HTTPException):
            if name not in tiktoken.list_encoding_names():
                name, os.environ[_FOLDER_VARIABLE] = "cl100k_base", str(vocabulary_folder())
            self._encode = tiktoken.get_encoding(name).encode_ordinary

    def count(self, text: str) -> int:
        if self._encode is None:
            return estimate(text)
        slices = range(0, min(len(text), _MOST_COUNTED), _SLICE)
        return sum(len(self._encode(text[at : at + _SLICE])) for at in slices) + estimate(text[_MOST_COUNTED:])

    def count_message(self, message: Message) -> int:
        return 4 + sum(IMAGE_TOKENS if block.type == "media" else self.count(block.text) for block in message.blocks)


tokenizer = Tokenizer()
