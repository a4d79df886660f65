"""Every host, and opening a log with whichever of them wrote it."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..control.channel import Channel
from ..control.config_file import ConfigFile
from ..control.host import Host
from ..control.open_session import OpenSession
from ..hosts.claude.host import ClaudeCode
from ..hosts.codex.host import Codex
from ..hosts.dsh.host import Dsh
from ..hosts.pi.host import Omp, Pi
from ..reading.log import Log, Progress

if TYPE_CHECKING:
    from ..control.operator import Operator
    from ..hosts.dsh.demo.agent import DemoAgent

HOSTS: dict[str, Host] = {host.reader.name: host for host in (Dsh(), Codex(), Omp(), Pi(), ClaudeCode())}
READERS = [host.reader for host in HOSTS.values()]
FIRST_HOST = HOSTS["dsh"]
"""The one that `install` means when none is named."""


def open_log(path: Path, progress: Progress | None = None) -> Log:
    return Log.open(path, READERS, progress)


def host_of(log: Log) -> Host:
    return HOSTS[log.header.host]


def open_session(log: Log, config_file: ConfigFile, override: int | None = None) -> OpenSession:
    return OpenSession(log, host_of(log).abilities_in(log.header), config_file, override)


def channel_of(opened: OpenSession) -> Channel:
    return host_of(opened.log).channel(opened)


def operator_of(opened: OpenSession) -> "Operator":
    from ..control.operator import Operator

    return Operator(opened, host_of(opened.log))


def demo_agent(home: Path) -> "DemoAgent":
    """A scripted agent that works in this new folder and keeps its log there."""
    from ..hosts.dsh.demo.agent import DemoAgent

    return DemoAgent(home, str(home))
