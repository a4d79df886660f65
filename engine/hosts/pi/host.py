import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ...message import Json, Message, as_text
from ...session import Header, Limits
from ..base import Host, home_from, label_of
from . import rows
from .translate import Translator

if TYPE_CHECKING:
    from ...control.channel import Channel
    from ...log import Log

_RESERVE = 16_384


def _id_in(name: str) -> str:
    return Path(name).name.removesuffix(".jsonl").rpartition("_")[2]


def _profile(root: Path) -> Path:
    profile = os.environ.get("OMP_PROFILE")
    return root / "profiles" / profile if profile else root


class Pi(Host):
    name = "pi"
    title = "pi"
    translator = Translator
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

    def channel(self, log: "Log") -> "Channel":
        from ...control.channel import ReadOnly

        return ReadOnly(f"{self.title} has no lock, so a second writer cannot be ruled out", self.instead())

    def instead(self) -> dict[str, str]:
        return {"compact": "Type /compact in pi.", "handoff": "Type /new in pi and paste the handoff text."}

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return window - _RESERVE if window > _RESERVE else None


class Omp(Pi):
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

    def instead(self) -> dict[str, str]:
        return {"compact": "Type /compact in omp.", "handoff": "Type /handoff in omp, or /new and paste this text."}

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        return window - max(window * 15 // 100, _RESERVE) if window > _RESERVE else None
