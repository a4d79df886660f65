"""What every host's installer needs: a Python that will last, and checks on it and on the pipes that run."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..model.errors import Refused
from ..model.text import plural
from .host import Finding
from .mailbox import PROTOCOL, Mailbox, PluginStatus

LINK = Path(__file__).with_name("link.mjs")
"""It goes beside each pipe that runs on Node."""


def is_disposable(prefix: Path) -> bool:
    """`uvx` and `pipx run` build their environments inside a cache, and delete them in time."""
    in_tagged_cache = any((parent / "CACHEDIR.TAG").exists() for parent in prefix.parents[:3])
    parts = [part.lower() for part in prefix.parts]
    return in_tagged_cache or ("pipx" in parts and bool({".cache", "cache", "caches"} & set(parts)))


def refuse_disposable_python() -> None:
    if is_disposable(Path(sys.prefix)):
        raise Refused(
            "this Python belongs to `uvx` or `pipx run` and will be deleted, so an agent cannot rely on it. "
            "Install ctxtop for good (`uv tool install` or `pipx install`), then run the command again"
        )


def are_copies(sources: Mapping[Path, Path]) -> bool:
    """Whether each installed file is still the same as its source."""
    with suppress(OSError):
        return all(installed.read_bytes() == source.read_bytes() for installed, source in sources.items())
    return False


def python_finding(python: str, module: str, command: str) -> Finding:
    """Whether the Python that a pipe starts has its `module`, in this version. `command` installs it anew."""
    probe = f"import {module}, {Mailbox.__module__} as mailbox; print(mailbox.PROTOCOL)"
    try:
        ran = subprocess.run([python, "-P", "-c", probe], capture_output=True, text=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finding("problem", f"the plugin's Python does not start ({error}); run `{command}` again")
    if ran.stdout.strip() != str(PROTOCOL):
        return Finding("problem", f"{python} has no ctxtop, or another version; run `{command}` again")
    return Finding("ok", f"the plugin's Python works: {python}")


def config_findings(read: str, config: Path, command: str) -> list[Finding]:
    """`read` is the config file that the pipe was given."""
    problem = Finding("problem", f"the plugin reads {read}, not {config}; run `{command}` again")
    return [] if Path(read) == config else [problem]


def running_findings(
    title: str, run: Path, more: Callable[[str, PluginStatus], Iterable[Finding]] = lambda _name, _status: ()
) -> list[Finding]:
    """Of each running host that has a mailbox in `run`. `more` adds what only that host's package can say."""

    def of(name: str, status: PluginStatus) -> Iterator[Finding]:
        if status.problem or status.protocol != PROTOCOL:
            yield Finding("problem", f"{name} compacts by itself: {status.problem or 'its plugin is outdated'}")
        else:
            yield Finding("ok", f"{name} runs the plugin, with {plural(len(status.sessions), 'session')} open")
        yield from more(name, status)
        renamed = {tool: alias for loaded in status.sessions.values() for tool, alias in loaded.tool_names.items()}
        for tool, alias in renamed.items():
            yield Finding("note", f"in {name} another plugin has a tool called {tool}; ours is {alias}")

    running = ((f"{title} (pid {mailbox.pid})", mailbox.status()) for mailbox in Mailbox.all_in(run))
    found = [finding for name, status in running if status for finding in of(name, status)]
    return found or [Finding("note", f"no running {title} has the plugin loaded")]


def remove_mailboxes(run: Path) -> None:
    """Unless a host still uses one. The folder above goes too if that leaves it empty."""
    if not any(mailbox.status() for mailbox in Mailbox.all_in(run)):
        shutil.rmtree(run, ignore_errors=True)
        if run.parent.exists() and not any(run.parent.iterdir()):
            run.parent.rmdir()
