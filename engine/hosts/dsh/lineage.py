"""The sessions that an agent may read: those that it descends from."""

from contextlib import suppress
from pathlib import Path

from ...model.errors import CtxtopError, Refused
from ...model.session import Header
from ...reading.identify import identify, open_source
from ...reading.log import Log
from . import layout
from .reader import DshReader


class Lineage:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._open: dict[str, Log] = {}

    def _find(self, session_id: str) -> tuple[Path, Header] | None:
        for folder in self._path.parents[2].glob("*/*"):
            if folder.name == layout.folder_name(session_id) and (path := layout.newest(folder)):
                with suppress(OSError, CtxtopError):
                    return path, identify(open_source(path), [DshReader()])[1]
        return None

    def open(self, session_id: str) -> Log:
        if session_id not in self._open:
            header, seen = identify(open_source(self._path), [DshReader()])[1], set[str]()
            while header.parent and header.parent not in seen and (found := self._find(header.parent)):
                seen.add(header.parent)
                path, header = found
                if header.id == session_id:
                    self._open[session_id] = Log.open(path, [DshReader()])
                    break
            else:
                raise Refused("only this session and its ancestors can be read")
        self._open[session_id] = log = self._open[session_id].refresh()[0]
        return log
