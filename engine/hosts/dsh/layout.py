"""Where DSH keeps things, and which of its formats ctxtop may write."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...model.abilities import Abilities
from ...reading.reader import home_from

NEWEST_FORMAT = 4
WRITABLE_FORMATS = (3, 4)
"""One message of ours in an older log would stop it from ever migrating."""
ABILITIES: Abilities = frozenset({"store", "add", "compact", "replace", "edit", "ask", "tools"})
LOCK = "session.lock"
_LOG_NAME = re.compile(r"session(?:\.v(\d{1,6}))?\.jsonl(?:\.zstd)?")


def home() -> Path:
    return home_from("DSH_HOME", "~/.dsh")


def homes_of(logs: Iterable[Path]) -> list[Path]:
    """The homes that these logs lie in, and the user's own."""
    projects = {log.parts[:-2]: log for log in logs}.values()  # one log of each, as `parents` is slow
    return list(dict.fromkeys([*(found for log in projects for found in log.absolute().parents[3:4]), home()]))


def plugin_folder(home: Path) -> Path:
    return home / "ctxtop"


def run_folder(home: Path) -> Path:
    """It holds a mailbox for each running DSH."""
    return plugin_folder(home) / "run"


def abilities_of(version: int) -> Abilities:
    if version in WRITABLE_FORMATS:
        return ABILITIES
    return frozenset({"tools"}) if version < NEWEST_FORMAT else frozenset()


def why_not_writable(version: int) -> str:
    if version > NEWEST_FORMAT:
        return (
            f"This DSH writes log format {version}, which ctxtop does not know, so it changes nothing. Upgrade ctxtop"
        )
    return (
        f"The log is in format {version}, and anything that ctxtop wrote to it would stop it from migrating, "
        "so resets, notes and pins are off. Resume it in DSH 0.1.5 or later"
    )


def _format_named(name: str) -> int | None:
    found = _LOG_NAME.fullmatch(name)
    return int(found[1] or 0) if found else None


def format_of(path: Path) -> int | None:
    return _format_named(path.name)


def generations(folder: str | Path) -> dict[int, str]:
    """The names of a session's logs, by format."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return {}
    return {version: name for name in names if (version := _format_named(name)) is not None}


def newest_name(folder: str | Path) -> str | None:
    """The highest generation that we can read; failing that, any, so that opening it explains why not."""
    found = generations(folder)
    readable = [version for version in found if version <= NEWEST_FORMAT]
    return found[max(readable or found)] if found else None


def newest(folder: Path) -> Path | None:
    return folder / name if (name := newest_name(folder)) else None


def folder_name(session_id: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return "~" + found[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()

    return re.sub(r"[^A-Za-z0-9._-]", escaped, session_id)


def project_folder(cwd: str) -> str:
    return "--" + (folder_name(re.sub(r"[/\\:]+", "-", cwd)).lstrip("-") or "root")[:251] + "--"


def find(beside: Path, session_id: str) -> Path | None:
    """The log of another session in the same home."""
    folders = (project / folder_name(session_id) for project in beside.parents[2].iterdir())
    return next(filter(None, map(newest, folders)), None)
