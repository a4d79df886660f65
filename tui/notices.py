"""What the app tells the operator. Each is shown for a moment, and kept to be read again."""

from typing import Literal

from msgspec import Struct

from ..engine.model.errors import CtxtopError


class Notice(Struct, frozen=True):
    """A warning also rings the bell, if that is on."""

    text: str
    level: Literal["information", "warning", "error"] = "information"
    typed: str = ""
    """What the operator had typed for a request that failed."""


def failure(error: Exception, typed: str = "") -> Notice:
    text = str(error) if isinstance(error, CtxtopError) else f"ctxtop failed: {error!r}"
    text = text if text.startswith("ctxtop") else text[:1].upper() + text[1:]
    return Notice(f"{text.rstrip('.')}. What you typed is kept: press m." if typed else text, "error", typed)
