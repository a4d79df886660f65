"""Where DSH keeps things, and whether it has a session open."""

import os
import re
from pathlib import Path

from ...model.abilities import Abilities
from ...reading.reader import home_from

NEWEST_FORMAT = 4
ABILITIES: Abilities = frozenset({"store", "add", "compact", "replace", "edit", "ask", "tools"})
LOCK = "session.lock"
_LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(?:\.zstd)?")


def home() -> Path:
    return home_from("DSH_HOME", "~/.dsh")


def format_of(path: Path) -> int | None:
    found = _LOG_NAME.fullmatch(path.name)
    return int(found[1] or 0) if found else None


def generations(folder: Path) -> dict[int, Path]:
    try:
        paths = [folder / name for name in sorted(os.listdir(folder))]
    except OSError:
        return {}
    return {version: path for path in paths if (version := format_of(path)) is not None}


def newest(folder: Path) -> Path | None:
    """The highest generation that we can read; failing that, any, so that opening it explains why not."""
    found = generations(folder)
    readable = [version for version in found if version <= NEWEST_FORMAT]
    return found[max(readable or found)] if found else None


def folder_name(session_id: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]", escaped, session_id)


def project_folder(cwd: str) -> str:
    return "--" + (folder_name(re.sub(r"[/\\:]+", "-", cwd)).lstrip("-") or "root")[:251] + "--"
