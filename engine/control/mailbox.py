"""The control channel: a private folder for each running host.

A request is a file. Taking it and cancelling it are both one rename or unlink of that file, so exactly one
of them can succeed, whichever process dies when.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from ..model.errors import CtxtopError, Refused
from ..model.message import Json
from ..model.record import Record
from ..reading.locks import is_locked
from ..storage.private import write_private
from .request import Request

PROTOCOL = 2
_STATUS, _LOCK = "plugin.json", "helper.lock"
_HEARTBEAT_SECONDS = 30
"""A pipe touches its status every few seconds."""
_ABANDONED_SECONDS = 600


class Loaded(Struct, rename="camel"):
    """A session that the host has open."""

    log: str = ""
    settings: Json = {}
    """What the pipe read off the host; only that host's package understands it."""
    tool_names: dict[str, str] = {}
    unlogged: list[Record] = []
    """Of the messages that the pipe puts in each request until the host has logged them."""
    waiting: bool = False
    """The host has asked its user something, which its log does not show."""


class PluginStatus(Struct):
    """Written by the pipe itself, so that it can say when Python is missing."""

    protocol: int
    problem: str = ""
    sessions: dict[str, Loaded] = {}


def _running_since(pid: int, moment: float) -> bool:
    """Whether this is still the process that had the pid at that moment."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= moment + 60
    except psutil.Error:
        return False


class Mailbox:
    """One running host's folder. Its name begins with the host's pid, which is not unique across containers."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.pid = folder, folder.name.partition("-")[0]
        self._lock: BinaryIO | None = None

    @classmethod
    def all_in(cls, run: Path) -> list["Mailbox"]:
        try:
            return [mailbox for mailbox in map(cls, sorted(run.iterdir())) if mailbox.pid.isdecimal()]
        except OSError:
            return []

    def attend(self) -> None:
        """Hold a lock while the helper lives. Unlike a pid and its age, it needs no shared clock or namespace."""
        if sys.platform != "win32" and (self._lock is None or not (self.folder / _LOCK).exists()):
            import fcntl

            with suppress(OSError):
                self._lock = open(self.folder / _LOCK, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
                fcntl.flock(self._lock, fcntl.LOCK_EX)

    def leave(self) -> None:
        """A lock that was made just as the pipe removed the folder would keep it there."""
        with suppress(OSError):
            if not (self.folder / _STATUS).exists():
                (self.folder / _LOCK).unlink(missing_ok=True)
                self.folder.rmdir()

    def status(self) -> PluginStatus | None:
        """None once its host has gone."""
        with suppress(OSError, msgspec.DecodeError):
            path = self.folder / _STATUS
            status, touched = msgspec.json.decode(path.read_bytes(), type=PluginStatus), path.stat().st_mtime
            beating = (
                time.time() - touched < _HEARTBEAT_SECONDS or status.protocol != PROTOCOL or sys.platform == "win32"
            )
            if is_locked(self.folder / _LOCK) or (beating and _running_since(int(self.pid), touched)):
                return status
        return None

    def last_status(self) -> PluginStatus | None:
        """Also of a pipe that was killed."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self.folder / _STATUS).read_bytes(), type=PluginStatus)
        return None

    def publish(self, status: PluginStatus) -> None:
        write_private(self.folder / _STATUS, msgspec.json.encode(status))

    def close(self) -> None:
        (self.folder / _STATUS).unlink(missing_ok=True)
        if self._lock:
            self._lock.close()

    def sweep_neighbours(self) -> None:
        """A killed host leaves its folder behind. A live one that is swept by mistake makes its folder again."""
        for other in Mailbox.all_in(self.folder.parent):
            with suppress(OSError):
                touched = max(path.stat().st_mtime for path in (other.folder, *other.folder.iterdir()))
                if time.time() - touched > _ABANDONED_SECONDS and other.folder != self.folder and not other.status():
                    from shutil import rmtree  # slow to import

                    rmtree(other.folder)

    def _file(self, request_id: str, stage: str) -> Path:
        return self.folder / f"{request_id}.{stage}"

    # The operator's side

    def post(self, request: Request) -> None:
        write_private(self._file(request.id, "queued"), json.dumps(msgspec.to_builtins(request)).encode())

    def withdraw(self, request_id: str) -> bool:
        try:
            self._file(request_id, "queued").unlink()
        except FileNotFoundError:
            return False
        return True

    def stage(self, request_id: str) -> str:
        """Looked at in the order in which a request moves, so that a move in between is not missed."""
        return next((stage for stage in ("queued", "taken", "done") if self._file(request_id, stage).exists()), "")

    def collect(self, request_id: str) -> str:
        """Why a finished request failed, or nothing."""
        path = self._file(request_id, "done")
        try:
            error = path.read_text("utf-8")
            path.unlink()
        except OSError:
            return ""
        return error

    # The agent's side

    def queued(self, session: str | None = None) -> list[Request]:
        found: list[Request] = []
        with suppress(OSError):
            for name in os.listdir(self.folder):
                with suppress(OSError, ValueError, msgspec.ValidationError):
                    if name.endswith(".queued"):
                        stored = json.loads((self.folder / name).read_bytes())
                        found.append(msgspec.convert(stored, Request, str_keys=True))
        return sorted((each for each in found if session in (None, each.session)), key=lambda each: each.deadline)

    def take(self, request: Request) -> bool:
        try:
            self._file(request.id, "queued").rename(self._file(request.id, "taken"))
        except FileNotFoundError:
            return False
        return True

    def finish(self, request_id: str, error: str = "") -> None:
        with suppress(OSError):
            write_private(self._file(request_id, "done"), error.encode(errors="replace"))
        self._file(request_id, "taken").unlink(missing_ok=True)

    def abandon_taken(self) -> None:
        """What a dead predecessor had taken is never tried again."""
        for path in self.folder.glob("*.taken"):
            self.finish(path.stem, "ctxtop's helper process died while working on it; ask again")

    def serve(
        self,
        session: str,
        carry_out: Callable[[Request], None],
        *,
        safe: bool,
        waits: Callable[[Request], bool] = lambda _request: False,
    ) -> None:
        for request in self.queued(session):
            if (not request.needs_safe_point or (safe and not waits(request))) and self.take(request):
                error = "it failed inside ctxtop"
                try:
                    if request.expired:
                        raise Refused("timed out in the queue")
                    carry_out(request)
                    error = ""
                except CtxtopError as refusal:
                    error = str(refusal)
                finally:
                    self.finish(request.id, error)


def _statuses(runs: Iterable[Path]) -> Iterable[PluginStatus]:
    return filter(None, (mailbox.status() for run in runs for mailbox in Mailbox.all_in(run)))


def waits_for_user(runs: Iterable[Path], session: str) -> bool:
    return any(status.sessions[session].waiting for status in _statuses(runs) if session in status.sessions)


def open_logs(runs: Iterable[Path], paths: Iterable[Path]) -> set[Path]:
    """Those of these logs that a running pipe has open. `runs` are the folders that hold mailboxes."""
    loaded = {Path(each.log).resolve() for status in _statuses(runs) for each in status.sessions.values()}
    names = {(path.parent.name, path.name) for path in loaded}
    return {path for path in paths if (path.parent.name, path.name) in names and path.resolve() in loaded}
