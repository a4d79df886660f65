"""Where the sessions of pi and omp are, and how to recognise them."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...model.action import Intent
from ...model.anchors import Limits
from ...model.message import Block, Json, Message, as_text
from ...model.session import Header
from ...reading.reader import Reader, home_from, label_of
from . import rows, tools
from .translate import PiTranslator

_RESERVE = 16_384


def _id_in(name: str) -> str:
    return Path(name).name.removesuffix(".jsonl").rpartition("_")[2]


def _profile(root: Path) -> Path:
    profile = os.environ.get("OMP_PROFILE")
    return root / "profiles" / profile if profile else root


class PiReader(Reader):
    """Finds and reads pi's logs."""

    name = "pi"
    title = "pi"
    translator = PiTranslator
    assumed_windows = (200_000, 400_000, 1_000_000)
    decode = staticmethod(rows.decode_pi)

    def agent_folder(self) -> Path:
        return Path("~/.pi/agent")

    def roots(self) -> list[Path]:
        sessions = home_from("PI_CODING_AGENT_DIR", str(self.agent_folder())) / "sessions"
        return [home_from("PI_CODING_AGENT_SESSION_DIR", str(sessions))]

    def discover(self) -> Iterator[Path]:
        for root in self.roots():
            yield from root.rglob("*.jsonl")

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        row = rows[-1]
        if row.get("type") == "message" and "parentId" in row:  # its header is damaged
            return Header(self.name, _id_in(path.name))
        if row.get("type") != "session" or "cwd" not in row:
            return None
        # A subagent's log lies in the folder that is named like its parent's log.
        subagent = path.parent.with_name(f"{path.parent.name}.jsonl").is_file() if path.parent.name else False
        parent = _id_in(path.parent.name if subagent else as_text(row.get("parentSession")))
        version = row.get("version") if isinstance(row.get("version"), int) else 1
        return Header(self.name, label_of(row.get("id")), as_text(row.get("cwd")), version, parent, subagent)

    def message(self, row: Json, part: int, path: Path) -> Message:
        return rows.message(row, part, path)

    def intent(self, call: Block) -> Intent:
        return tools.intent(call)

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return window - _RESERVE if window > _RESERVE else None


class OmpReader(PiReader):
    """Finds and reads omp's logs."""

    name = "omp"
    title = "omp"
    text_elsewhere = b'"prunedAt"'
    decode = staticmethod(rows.decode_omp)

    def agent_folder(self) -> Path:
        return _profile(Path("~", os.environ.get("PI_CONFIG_DIR") or ".omp")) / "agent"

    def roots(self) -> list[Path]:
        return [*super().roots(), _profile(home_from("XDG_DATA_HOME", "~/.local/share") / "omp") / "sessions"]

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        ours = rows[0].get("type") == "title" or {".omp", "omp"} & set(path.absolute().parts[-6:-1])
        return super().identify(rows, path) if ours else None

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return window - max(window * 15 // 100, _RESERVE) if window > _RESERVE else None
