"""What tests/live/test_contract.py needs of a real host. Each host has one subclass, listed in that file."""

import os
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from itertools import count

import psutil

from ctxtop.engine.catalog.registry import HOSTS, channel_of, open_log

from .common import follow, until

_AS_OTHER_PYTHON = "import sys; sys.executable = sys.argv.pop(1); from ctxtop.tui.cli import main; main()"


def write_parts(folder):
    """part0.txt to part19.txt, of about 1,100 tokens each. Line L of part N begins `FACT-N-L `."""
    for number in range(20):
        lines = (f"FACT-{number}-{line} 单价 price_{line} = round(quantity * {line}.25, 2)\n" for line in range(70))
        (folder / f"part{number}.txt").write_text("".join(lines), encoding="utf-8")


class Python:
    """The Python that the pipe is installed with: a script that runs ours, and that a test can break."""

    def __init__(self, home):
        self.path, self._started = home / "python", home / "python.pids"
        self._started.touch()
        self.mend()

    def _runs(self, command):
        draft = self.path.with_suffix(".new")
        draft.write_text(f'#!/bin/sh\necho $$ >> "{self._started}"\nexec {command}\n')
        draft.chmod(0o700)
        draft.replace(self.path)

    def processes(self):
        """Those that the script started, and that still run."""
        found = []
        for pid in map(int, self._started.read_text().split()):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if str(self.path.parent) in process.environ().get("HOME", ""):  # else the pid was used again
                    found.append(process)
        return found

    def _signal(self, number):
        for process in self.processes():
            with suppress(psutil.Error):
                process.send_signal(number)

    def mend(self):
        self._runs(f'"{sys.executable}" "$@"')

    def kill(self):
        self._signal(signal.SIGKILL)

    def remove(self):
        self.path.unlink(missing_ok=True)
        self.kill()

    def hang(self):
        self._runs("sleep 120")
        self._signal(signal.SIGSTOP)


class HostRig(ABC):
    """One real host in a throwaway home, with a scripted model. It runs one session at a time.

    `model` is a `Loopback`. Its `script` takes what `say`, `shell` and `tool` give, and functions from a request
    to one of those. When the script is empty it ends the turn, and a summary that it writes has "SUMMARY" in it.
    """

    host: str
    """As in `ctxtop install HOST`."""
    session: str
    """The id of the session in use, at least once its first turn has begun."""
    window: int
    """The window that ctxtop should show."""
    trigger: int | None = None
    """Where the host compacts once `shrink` was called, if ctxtop should know."""
    replaces_live = True
    """False where only a stopped session can be handed off, and no strategy of ours runs."""
    resets_mid_turn = True
    """False where a handoff waits for the end of the turn."""

    def __init__(self, home, monkeypatch, shared):
        """`shared` is a folder that lasts for the whole test run. A subclass sets `model`, and `cwd` with the parts."""
        self.home, self.python = home, Python(home)

    @abstractmethod
    def shrink(self):
        """Before `start`: have the host compact by itself after 10 to 30 parts."""

    @abstractmethod
    def start(self, resume=False):
        """Run the host on a new session, or on `session` again."""

    @abstractmethod
    def send(self, text):
        """Type a prompt, and return at once."""

    @abstractmethod
    def wait(self):
        """Return when the turn that `send` began is over, and the host is idle."""

    @abstractmethod
    def stop(self):
        """End the host as its user would."""

    @abstractmethod
    def fork(self):
        """While the host is idle: branch the session off, so that `session` is the fork and runs."""

    @abstractmethod
    def close(self):
        """End whatever still runs."""

    @abstractmethod
    def path(self):
        """The log of `session`."""

    @abstractmethod
    def say(self, text):
        """A reply that ends the turn."""

    @abstractmethod
    def shell(self, command):
        """A reply that runs a command."""

    @abstractmethod
    def tool(self, name, **arguments):
        """A reply that calls one of ctxtop's tools."""

    def last_result(self, request):
        return request.last_result

    def offers(self, request, tool):
        return any(name.endswith(tool) for name in request.tools)

    def approve(self):  # noqa: B027
        """Answer as the user whatever the host asks after an install."""

    # The rest is the same for every host

    @property
    def abilities(self):
        return HOSTS[self.host].abilities

    def install(self, *options):
        command = [sys.executable, "-c", _AS_OTHER_PYTHON, self.python.path, "install", self.host, *options]
        ran = subprocess.run(command, capture_output=True, text=True, env=os.environ, timeout=120)
        assert ran.returncode == 0, ran.stderr
        self.approve()

    def read(self, number):
        return self.shell(f"cat part{number}.txt")

    def run(self, text, *script):
        """One whole turn. Gives its requests."""
        before = len(self.model.seen())
        self.model.script.extend(script)
        self.send(text)
        self.wait()
        assert not self.model.script, "the turn ended early"
        return self.model.seen()[before:]

    def work_through(self, resets, text="continue"):
        """One turn of reading parts, until so many more windows have opened and had a request."""
        numbers, opened = count(), follow(self.path())
        wanted = len(opened.log.session.windows) + resets

        def step(request):
            if len(opened.refresh().session.windows) >= wanted or (number := next(numbers)) > 60 * resets:
                return self.say("Done.")
            self.model.script.append(step)
            return self.read(4 + number % 16)

        requests = self.run(text, step)
        assert len(opened.refresh().session.windows) >= wanted
        return requests

    def log(self):
        return open_log(self.path())

    def wait_until_ready(self):
        opened = follow(self.path())
        until(lambda: channel_of(opened).state(opened.is_live()).ready)

    def resumed_request(self):
        """The host starts anew on the session, and sends this."""
        self.start(resume=True)
        request = self.run("After the restart.")[0]
        self.stop()
        assert self.log().problems(live=False) == []
        return request
