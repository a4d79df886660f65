"""A search without a match has not failed, in any view and on any host."""

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.reading.actions import action_behind
from ctxtop.tui.feed.history import gist_of
from support.common import ctxtop_json
from support.dsh_log import DshLog
from support.other_logs import ClaudeLog, CodexLog, PiLog

RUNS = [
    ("rg needle src", 1, "", False),
    ("cd src && /usr/bin/grep -rn 'a|b' . 2>/dev/null", 1, "", False),
    ("git ls-files | rg '\\.png$'", 1, "", False),
    ("LC_ALL=C git grep needle", 1, "", False),
    ("sed -n 1,2p a.go && rg needle a.go", 1, "package a", False),
    ("echo first; grep -c needle a.go", 1, "first\n0", False),
    ("rg needle gone", 2, "rg: gone: No such file", True),
    ("rg needle *.gone", 1, "zsh:1: no matches found: *.gone", True),
    ("cat gone && rg needle", 1, "cat: gone: No such file", True),
    ("make test && grep ok out.txt", 1, "2 tests broke", True),
    ("grep -q ok out.txt && make", 1, "", True),
    ("make", 1, "", True),
]


def codex(made, command, status, printed):
    name = f"call{len(made.rows)}"
    made.item(type="function_call", name="exec_command", arguments={"cmd": command}, call_id=name)
    output = f"Wall time: 0.1 seconds\nProcess exited with code {status}\nOutput:\n{printed}"
    made.item(type="function_call_output", call_id=name, output=output)


def dsh(made, command, status, printed):
    made.tool(f"{printed or '(no output)'}\n[exit code: {status}]", name="bash", command=command)


def pi(made, command, status, printed):
    made.tool(f"{printed or '(no output)'}\n\nCommand exited with code {status}", command=command)
    made.rows[-1]["message"]["isError"] = True


def claude(made, command, status, printed):
    made.tool(f"Exit code {status}\n{printed}".strip(), command=command)
    made.rows[-1]["message"]["content"][0]["is_error"] = True


@pytest.mark.parametrize(("make", "run"), [(CodexLog, codex), (DshLog, dsh), (PiLog, pi), (ClaudeLog, claude)])
def test_only_real_failures_are_flagged(home, make, run):
    made = make()
    made.user("Look.")
    for command, status, printed, _ in RUNS:
        run(made, command, status, printed)
    made.reply()
    log, expected = open_log(path := made.write(home)), [failed for *_, failed in RUNS]
    results = [row for row in log.session.messages if log.message(row).answers]
    assert [action_behind(log, row).outcome == "failed" for row in results] == expected
    assert [gist_of(log, row).failed for row in results] == expected
    tools = ctxtop_json("breakdown", path, "--depth", "3", "--all")["rows"]
    calls = [call for tool in tools for target in tool.get("rows", ()) for call in target.get("rows", ())]
    assert [call["note"] == "failed" for call in sorted(calls, key=lambda call: call["seqs"])] == expected
