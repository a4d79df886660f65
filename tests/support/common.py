import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ctxtop.engine.catalog.registry import open_log, open_session
from ctxtop.engine.control.config_file import ConfigFile, default_path

SHARED = Path(__file__).parents[3] / "shared"
CTXTOP = [sys.executable, "-m", "ctxtop.tui"]
needs_recordings = pytest.mark.skipif(not SHARED.is_dir(), reason="the hosts' recordings are not beside the checkout")


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def ctxtop(*arguments, status=0, **options):
    """Run the real command. `out` and `err` are its streams, untranslated."""
    options.setdefault("input", b"")
    ran = subprocess.run([*CTXTOP, *map(str, arguments)], capture_output=True, timeout=120, **options)
    ran.out, ran.err = ran.stdout.decode(), ran.stderr.decode()
    assert "Traceback" not in ran.err, ran.err
    assert status in (None, ran.returncode), f"exit {ran.returncode}: {ran.err}"
    return ran


def ctxtop_json(*arguments, **options):
    return json.loads(ctxtop(*arguments, "--json", **options).out)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def follow(path):
    return open_session(open_log(path), ConfigFile())


def configure(text):
    """In one step, or a running app could take the empty file for the last good config."""
    default_path().parent.mkdir(parents=True, exist_ok=True)
    (draft := default_path().with_suffix(".new")).write_text(text, encoding="utf-8")
    draft.replace(default_path())


def texts(log, rows=None):
    return [log.message(row).text for row in (log.session.surface if rows is None else rows)]


def visible(log):
    return log.session.seqs(log.session.surface)
