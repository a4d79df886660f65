import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import BadInput
from ...message import Json, Message, as_text
from ...session import Header, Limits
from ..base import Host
from ..locks import live_by_lock
from . import layout, messages, price, rows
from .translate import Translator

if TYPE_CHECKING:
    from ...control.channel import Channel
    from ...log import Log


class Dsh(Host):
    name = "dsh"
    title = "DSH"
    translator = Translator
    steerable = True
    not_live = "stopped"
    decode = staticmethod(rows.decode)

    def roots(self) -> list[Path]:
        moved = os.environ.get("DSH_SESSION_ROOT")
        return [layout.home() / "sessions", *([Path(moved)] if moved else [])]

    def discover(self) -> Iterator[Path]:
        for root in self.roots():
            yield from filter(None, map(layout.newest, root.glob("*/*")))

    def identify(self, rows: list[Json], path: Path) -> Header | None:
        row = rows[-1]
        if row.get("type") == "session" and "createdAt" in row:
            version, subagent = row.get("version"), row.get("origin") == "subagent"
            if not isinstance(version, int) or not 0 <= version <= layout.NEWEST_FORMAT:
                raise BadInput(
                    f"DSH format {version!r} is not one that this ctxtop reads (0 to {layout.NEWEST_FORMAT})"
                )
            identity, cwd, parent = (as_text(row.get(key)) for key in ("id", "cwd", "parentSession"))
            return Header(self.name, identity, cwd, version, parent, subagent)
        if "seq" in row and "time" in row and "/" in as_text(row.get("type")):  # its header is damaged
            return Header(self.name, path.parent.name)
        return None

    def first_window(self, header: Header) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(header.id)))

    def message(self, row: Json, part: int, path: Path) -> Message:
        return messages.message(row)

    def channel(self, log: "Log") -> "Channel":
        from .channel import DshChannel

        return DshChannel(log.path, log.header)

    def current(self, path: Path) -> Path:
        version = layout.format_of(path)
        latest = layout.newest(path.parent) if version is not None else None
        return latest if latest and (layout.format_of(latest) != version or not path.exists()) else path

    def warnings(self, path: Path) -> list[str]:
        newer = [found for version, found in layout.generations(path.parent).items() if version > layout.NEWEST_FORMAT]
        return [f"{found.name} is in a newer format than ctxtop reads, so this may be out of date" for found in newer]

    def text_price(self, text: str) -> int:
        return price.text_price(text)

    def live(self, paths: Sequence[Path]) -> set[Path]:
        """Format 0 comes from versions that took no lock."""
        return live_by_lock(
            {path: None if layout.format_of(path) == 0 else path.with_name(layout.LOCK) for path in paths}
        )

    def default_trigger(self, header: Header, window: int, limits: Limits) -> int | None:
        from ...budget import HostPolicy

        if header.format is not None and header.format < 4:
            return window * 4 // 5
        return HostPolicy().trigger(window, limits.output)
