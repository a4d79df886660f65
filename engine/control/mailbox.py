"""The control channel: a private folder for each running DSH.

A request is a file. Taking it and cancelling it are both one rename or unlink of that file, so exactly one
of them can succeed, whichever process dies when.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ..model.errors import CtxtopError, Refused
from ..model.message import Json
from ..storage.private import write_private
from .request import Request

PROTOCOL = 1


class Loaded(Struct, rename="camel"):
    log: str = ""
    policy: Json = {}
    tool_names: dict[str, str] = {}


class PluginStatus(Struct):
    """Written by the plugin itself, so that it can say when Python is missing."""

    protocol: int
    problem: str = ""
    sessions: dict[str, Loaded] = {}


def plugin_folder(home: Path) -> Path:
    return home / "ctxtop"


def _running_since(pid: int, moment: float) -> bool:
    """Whether this is still the process that had the pid at that moment."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= moment + 60
    except psutil.Error:
        return False


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def all_in(cls, home: Path) -> Iterator["Mailbox"]:
        return (cls(folder) for folder in sorted(plugin_folder(home).glob("run/*")) if folder.name.isdecimal())

    def status(self) -> PluginStatus | None:
        """None once its DSH has gone."""
        path = self.folder / "plugin.json"
        with suppress(OSError, msgspec.DecodeError):
            if _running_since(int(self.folder.name), path.stat().st_mtime):
                return msgspec.json.decode(path.read_bytes(), type=PluginStatus)
        return None

    def publish(self, status: PluginStatus) -> None:
        write_private(self.folder / "plugin.json", msgspec.json.encode(status))

    def sweep_neighbours(self) -> None:
        """A killed DSH leaves its folder behind."""
        for other in Mailbox.all_in(self.folder.parents[2]):
            with suppress(OSError):
                if not _running_since(int(other.folder.name), other.folder.stat().st_mtime):
                    shutil.rmtree(other.folder)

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

    def serve(self, session: str, carry_out: Callable[[Request], None], *, safe: bool) -> None:
        for request in self.queued(session):
            if (safe or not request.needs_safe_point) and self.take(request):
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
