"""What `genai-prices` knows of a model, from the table that it ships with. Nothing is fetched."""

import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ..storage import cache as stored

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider


def find_model(provider: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    """Loading the library takes a third of a second, so keep what is learnt from it."""
    from genai_prices.data_snapshot import get_snapshot

    # A host's name for a provider can be its user's own, and a gateway puts the maker before the model.
    for name, maker in ((model, provider or None), (model.rpartition("/")[2], None)):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, maker, None)
    return None


def edition() -> str:
    """Changes when the library does, without loading it."""
    spec = find_spec("genai_prices")
    return repr((spec.origin, os.stat(spec.origin).st_mtime_ns)) if spec and spec.origin else ""


@cache
def listed_window(provider: str, model: str) -> int | None:
    if not model:
        return None
    identity, key = f"model windows {edition()}", f"{provider} {model}"
    known = stored.load(identity, dict[str, int | None]) or {}
    if key not in known:
        found = find_model(provider, model)
        known[key] = found and found[1].context_window
        stored.save(identity, known)
    return known[key]
