"""Changing a session that DSH does not have open. Only a clean, finished log is ever written to."""

import sys
from contextlib import suppress

from ...control.carried import Carried
from ...control.controller import WindowController
from ...control.open_session import OpenSession
from ...control.request import Request
from ...control.room import Room
from ...model.abilities import Abilities
from ...model.errors import Refused
from ...reading.log import Log
from ...storage.plain import PlainFile
from . import layout
from .writer import NEEDS_MODEL, FilePort, owning

_REPAIR = "Resume it once in DSH, which repairs it, and ask again"


def _ends_a_line(log: Log) -> bool:
    return not isinstance(log.source, PlainFile) or log.source.read(0, log.end_of() - 1, 1) == b"\n"


def _obstacle(log: Log, needs: Abilities) -> str:
    session, path = log.session, log.path
    unfinished = [a for a in session.anchors if a.status == "open" and not a.error]
    if (
        layout.format_of(path) is None
        or path.is_symlink()
        or isinstance(log.source, PlainFile) == (path.suffix == ".zstd")
    ):
        return "this file is an export or a copy. Name the session by its id, or by its log in DSH's own folder"
    if max(layout.generations(path.parent)) != layout.format_of(path):
        return "a newer log of this session lies beside this one. Name the session's folder, or upgrade ctxtop"
    if session.problems or session.header.format is None:
        first = session.problems[0] if session.problems else "its header is missing"
        return f"the log is damaged ({first}), so it is only read. Start a new session with the handoff preview's text"
    if session.header.format not in layout.WRITABLE_FORMATS:
        return layout.why_not_writable(session.header.format)
    if log.unfinished or not _ends_a_line(log):
        return f"the log's last write is torn. {_REPAIR}"
    if session.working or unfinished:
        return f"DSH stopped in the middle of {'a turn' if session.working else 'a compaction'}. {_REPAIR}"
    if needs & {"compact", "ask"}:
        return NEEDS_MODEL
    if "store" in needs and session.header.subagent:
        return "a finished subagent takes no notes. Put it on its parent"
    if sys.platform == "win32":
        return "on Windows a stopped session is only read. Resume it in DSH, and ask again"
    return ""


def check(log: Log, needs: Abilities) -> None:
    if obstacle := _obstacle(log, needs):
        raise Refused(obstacle)


def carry_out(opened: OpenSession, request: Request) -> None:
    check(opened.refresh(), request.needs)
    try:
        with owning(opened.log.path), opened.lock:
            check(opened.refresh(relocate=False), request.needs)
            WindowController(opened, port := FilePort(opened)).carry_out(request)
            # Shown now, the memos are in the first request after a resume, however long the plugin takes to start.
            if opened.log.session.steps.rows and (addition := Carried(Room(opened)).due()):
                with suppress(Refused):  # the request itself is done, and the plugin adds what is missing
                    port.add(addition)
    except OSError as error:
        raise Refused(f"{error.filename}: {error.strerror}; the log is as it was") from None
