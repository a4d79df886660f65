"""Real hosts for tests. Each comes by its full path from a variable, and never from this machine's PATH."""

import os
from pathlib import Path

import psutil
import pytest

# Read at import, because each test starts with the variables of ctxtop and the hosts removed.
_GIVEN = {name: value for name, value in os.environ.items() if name.startswith("CTXTOP_TEST_")}
_SYSTEM_FOLDERS = ("/usr/bin", "/bin")


def _cannot_run(reason):
    """CI sets CTXTOP_TEST_NO_SKIPS, so that a host that it failed to provide is not passed over."""
    (pytest.fail if _GIVEN.get("CTXTOP_TEST_NO_SKIPS") else pytest.skip)(reason)


def host_program(variable):
    """The program that a variable such as CTXTOP_TEST_CODEX names."""
    if not _GIVEN.get(variable):
        _cannot_run(f"{variable} is not set to the full path of the host's program")
    program = Path(_GIVEN[variable])
    assert program.is_absolute() and program.is_file(), f"{variable} is not the full path of a program: {program}"
    return program


def require_loopback_only():
    if any(state.isup and name != "lo" for name, state in psutil.net_if_stats().items()):
        _cannot_run("this host is run only where the network has nothing but loopback: use .ci/loopback")


def clean_environment(home, *programs):
    """All that a host is given. The PATH holds these programs' folders and the system's."""
    folders = [*(str(program.parent) for program in programs), *_SYSTEM_FOLDERS]
    return {"HOME": str(home), "PATH": os.pathsep.join(folders), "LANG": "C.UTF-8", "TERM": "xterm-256color"}


def isolated_host(monkeypatch, home, *variables):
    """The programs of a host and of any runtime that it needs, for a test that can reach only loopback.

    The test's own environment becomes the clean one, since ctxtop can start a host too.
    """
    programs = [host_program(variable) for variable in variables]
    require_loopback_only()
    for name in list(os.environ):
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    for name, value in clean_environment(home, *programs).items():
        monkeypatch.setenv(name, value)
    return programs
