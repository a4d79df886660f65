"""Where ctxtop keeps its own files."""

import os
import sys
from pathlib import Path
from typing import Literal

_XDG = {"cache": ".cache", "config": ".config", "data": ".local/share"}


def own_folder(kind: Literal["cache", "config", "data"]) -> Path:
    """platformdirs takes half as long to import as Python takes to start, so the plain case is worked out here."""
    if sys.platform == "linux":
        base = os.environ.get(f"XDG_{kind.upper()}_HOME") or os.path.expanduser(f"~/{_XDG[kind]}")
        if os.path.isabs(base):
            return Path(base, "ctxtop")
    import platformdirs

    return getattr(platformdirs.PlatformDirs("ctxtop", appauthor=False), f"user_{kind}_path")
