"""The demo's agent: it lives through the story, while requests reach it through a real mailbox."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ....control.config_file import ConfigFile
from ....control.controller import WindowController
from ....control.mailbox import PROTOCOL, Loaded, Mailbox, PluginStatus
from ....control.operator import Operator
from ....model.memory import StrategyName
from ....storage.private import private_dir, write_private
from .. import layout
from ..host import Dsh
from ..writer import owning
from . import story
from .host import ScriptedHost, create_log

SESSION = "demo-scripted-agent"
_OTHER_SESSION = "demo-importer"
_MAIL_SECONDS = 0.05
_CONFIG = b"""enabled = true
headroomTokens = 8000

[prices.scripted-agent]
input = 3
output = 15
cacheRead = 0.3
cacheWrite = 3.75
"""


class DemoAgent:
    """Use it as a context manager. `advance` takes one step; `start` takes them in the background."""

    def __init__(self, home: Path, cwd: str = "/srv/shop") -> None:
        self.path, self.config_path = create_log(home, SESSION, cwd), home / "ctxtop.toml"
        write_private(self.config_path, _CONFIG)
        self._mailbox = Mailbox(private_dir(layout.run_folder(home) / str(os.getpid())))
        self._host = ScriptedHost(self.path, ConfigFile(self.config_path), self._mailbox)
        self._other_path = create_log(home, _OTHER_SESSION, cwd)
        self._other = ScriptedHost(self._other_path, ConfigFile(self.config_path), self._mailbox, story.OTHER_TITLE)
        self._steps = self._work()
        self._stop = threading.Event()
        self._cleanup = ExitStack()

    def __enter__(self) -> "DemoAgent":
        if sys.platform != "win32":
            self._cleanup.enter_context(owning(self.path))
            self._cleanup.enter_context(owning(self._other_path))
        self._mailbox.attend()
        paths = {SESSION: self.path, _OTHER_SESSION: self._other_path}
        loaded = {session: Loaded(str(path), {"policy": {}}) for session, path in paths.items()}
        self._mailbox.publish(PluginStatus(PROTOCOL, sessions=loaded))
        self._cleanup.callback(self._mailbox.close)
        self._cleanup.callback(self._host.end_turn, "interrupted")
        self._fail_beside()
        self._live_through_the_past()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._cleanup.close()

    def advance(self) -> None:
        next(self._steps)

    def start(self, pace: float | None) -> None:
        """One step each `pace` seconds. With None it only answers requests."""
        thread = threading.Thread(target=self._run, args=(pace,), name="demo agent", daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)

    def _run(self, pace: float | None) -> None:
        due = time.monotonic() + (pace or 0)
        while not self._stop.wait(_MAIL_SECONDS):
            if self._mailbox.queued():
                self._host.serve_requests()
                self._other.serve_requests()
            if pace is not None and time.monotonic() >= due:
                self.advance()
                due = time.monotonic() + pace

    def _fail_beside(self) -> None:
        other, (request, (step,)) = self._other, story.other_turn()
        other.start_turn()
        other.step(step, request)
        other.end_turn("error", error={"message": story.OTHER_ERROR})

    def _live_through_the_past(self) -> None:
        self._host.port.failing = True
        while len(self._host.opened.log.session.windows) < 2:
            self.advance()
        self._reset_after(22, "index")
        self._reset_after(18, "handoff")
        for _ in range(3):
            self.advance()

    def _reset_after(self, steps: int, strategy: StrategyName) -> None:
        for _ in range(steps):
            self.advance()
        opened = self._host.opened
        WindowController(opened, self._host.port).carry_out(Operator(opened, Dsh()).preview_reset(strategy).request)

    def _work(self) -> Iterator[None]:
        for turn in story.turns():
            self._host.start_turn()
            for number, step in enumerate(turn.steps):
                self._host.step(step, "" if number else turn.request)
                yield
