"""Who needs the operator, as `status` and `list` tell it."""

import json
import os
import time

import pytest
from rich.cells import cell_len

from ctxtop.engine.catalog.listing import Catalog
from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.model.table import Kind
from ctxtop.engine.recall.loops import loop_at
from support.common import CTXTOP, SHARED, ctxtop, ctxtop_json, needs_recordings
from support.dsh_log import DshLog
from support.other_logs import ClaudeLog, CodexLog, PiLog
from support.terminal import Terminal

HOSTS = {"dsh": DshLog, "codex": CodexLog, "pi": lambda: PiLog("pi"), "omp": PiLog, "claude-code": ClaudeLog}
MISSING = "ModuleNotFoundError: No module named 'shop'"


def begun(make=DshLog, *arguments, task="Fix the build.", **options):
    made = make(*arguments, **options)
    made.user(task)
    return made


def fail(made, error="Insufficient balance"):
    if isinstance(made, DshLog):
        made.add("turn/end", {"turn": made.turn, "reason": {"kind": "error", "error": {"message": error}}})
        made.in_turn = False
        made.flush()
    elif isinstance(made, CodexLog):
        made.add("event_msg", type="task_complete", error={"message": error})
    elif isinstance(made, PiLog):
        made.add("message", message={"role": "assistant", "content": [], "stopReason": "error", "errorMessage": error})
    else:
        made.reply(error, model="<synthetic>", isApiErrorMessage=True)
    return made


def run(made, command, output):
    made.tool(output, **{"cmd" if isinstance(made, CodexLog) else "command": command})


def looping(made, home):
    log = open_log(made.write(home))
    return loop_at(log, log.session.last_row) is not None


@pytest.mark.parametrize("host", HOSTS)
def test_a_failure_shows_with_its_error_until_it_is_old(host, home):
    made = begun(HOSTS[host])
    run(made, "make", "built")
    path = fail(made).write(home)
    for shown in (ctxtop_json("status", path), *ctxtop_json("list")):
        assert (shown["attention"], shown["turn"]["last_action"]) == ("failed", "run make")
        assert "Insufficient balance" in shown["turn"]["detail"] and shown["state"] in ("idle", "stopped")
    os.utime(path, (time.time() - 2 * 86_400,) * 2)
    assert [(each["attention"], each["turn"]["state"]) for each in ctxtop_json("list")] == [(None, "failed")]


@pytest.mark.parametrize("host", HOSTS)
def test_a_repeated_failure_is_a_loop_until_the_user_speaks(host, home):
    made = begun(HOSTS[host], **({"version": 0} if host == "dsh" else {}))
    for _ in range(4):
        run(made, "python -m shop", MISSING)
    path = made.write(home)
    shown = ctxtop_json("status", path)
    assert (shown["state"], shown["attention"]) == ("working", "looping") and MISSING in shown["turn"]["detail"]
    made.user("Install it first.")
    assert ctxtop_json("status", made.write(home))["attention"] is None


def _failing(made, command, output="no such thing"):
    made.tool(output, failed=True, command=command)


def _edit(made, text, result="ok", failed=False):
    made.tool(result, "edit", failed=failed, file_path="a.py", old_string="x", new_string=text)


ROUNDS = {
    "the same call": (True, lambda m, n: _failing(m, "deploy")),
    "small changes": (True, lambda m, n: _failing(m, f"pip install shop=={n}.1 {'-q' * n}", f"no shop {n}.1 found")),
    "two in turn": (True, lambda m, n: (_failing(m, "npm ci", "lock is stale"), _failing(m, "yarn", "找不到命令"))),
    "read and fail to edit": (
        True,
        lambda m, n: (m.tool("y = 1", "read", file_path="a.py"), _edit(m, f"x{n}", "text not found", True)),
    ),
    "an edit and its undoing": (True, lambda m, n: (_edit(m, "ab"[n % 2]), _failing(m, "pytest", "1 failed"))),
    "the same read": (True, lambda m, n: m.tool("y = 1", "read", file_path="a.py")),
    "edit and test": (False, lambda m, n: (_edit(m, f"x{n}"), _failing(m, "pytest", "1 failed"))),
    "edit by shell and test": (
        False,
        lambda m, n: (m.tool("", command=f"sed -i s/a/{n}/ a.py"), _failing(m, "pytest", "1 failed")),
    ),
    "polling with a pause": (False, lambda m, n: _failing(m, "sleep 5; curl localhost", "refused")),
    "polling with pauses between": (False, lambda m, n: (m.tool("", command="sleep 5"), _failing(m, "curl x"))),
    "polling checks": (False, lambda m, n: _failing(m, "gh pr checks", "build  pending  0")),
    "polling a file": (False, lambda m, n: m.tool("compiling", command="tail build.log")),
    "searches that find nothing": (False, lambda m, n: _failing(m, f"grep -r name{n} src", "[exit code: 1]")),
}


@pytest.mark.parametrize("name", ROUNDS)
def test_loops_are_told_from_honest_repeats(name, home):
    is_loop, play = ROUNDS[name]
    made, seen = begun(), []
    for number in range(10):
        play(made, number)
        seen.append(looping(made, home))
    assert not any(seen[:3]) and seen[-3:] == [is_loop] * 3 and any(seen) == is_loop


@pytest.mark.soak
@needs_recordings
def test_real_sessions_raise_few_alarms_at_any_step():
    paths, alarmed = sorted((SHARED / "corpus").glob("*/*.zst")), 0
    for log in map(open_log, paths):
        results = (row for row in log.session.messages if log.session.table.kind[row] == Kind.RESULT)
        alarmed += any(loop_at(log, row) for row in results)
    assert alarmed * 20 < len(paths)


def test_a_question_waits_on_a_host_that_falls_silent(home):
    made = begun(PiLog)
    made._assistant([{"type": "toolCall", "id": "q", "name": "ask", "arguments": {"question": "Which?"}}], 9, "toolUse")
    os.utime(made.write(home), (time.time() - 600,) * 2)
    assert "waiting for 10m: Which?" in ctxtop("list").out


def test_approval_shows_although_the_log_does_not_change(home):
    made = begun(ClaudeLog)
    made.call("c", {"command": "rm -r build"})
    made.write(home)
    (process := home / ".claude/sessions/1.json").parent.mkdir()
    catalog, seen = Catalog(ConfigFile()), []
    for status, pid in (("busy", os.getpid()), ("waiting", os.getpid()), ("waiting", 0)):
        process.write_text(json.dumps({"pid": pid, "sessionId": made.session, "status": status}))
        kept, listed = catalog.measure(catalog.survey()[0]), ctxtop_json("list")[0]
        assert kept.attention == listed["attention"]
        seen.append((listed["state"], listed["attention"], listed["turn"]["detail"]))
    assert seen == [
        ("working", None, None),
        ("working", "waiting", "approval to run rm -r build"),
        ("quiet", None, None),
    ]


def test_those_in_need_come_first_and_forks_nest(home):
    os.utime(fail(begun(DshLog, "broke")).write(home), (time.time() - 900,) * 2)
    os.utime(begun(ClaudeLog, "parent").write(home), (1, 1))
    os.utime(begun(DshLog, "between").write(home), (9, 9))
    fork = ClaudeLog("fork")
    fork.user("Fix the build.", forkedFrom={"sessionId": "parent"})
    fork.write(home)
    assert [each["id"] for each in ctxtop_json("list")] == ["broke", "parent", "fork", "between"]
    assert "└ " in ctxtop("list").out.splitlines()[3]
    assert [each["id"] for each in ctxtop_json("list", "--live")] == ["fork"]


def test_the_list_follows_a_change_of_the_hosts_settings(home):
    made = begun(ClaudeLog)
    made.reply()
    os.utime(made.write(home), (1, 1))
    for size in (64_000, 96_000):
        (home / ".claude/settings.json").write_text(json.dumps({"env": {"CLAUDE_CODE_MAX_CONTEXT_TOKENS": size}}))
        assert ctxtop_json("list")[0]["meter"]["window"] == size


def test_the_list_fits_80_columns(home):
    folder = "/srv/a/very/long/way/down/to/shop"
    fail(begun(DshLog, "session-1234567890", folder, task="修复构建" * 20), "余额不足" * 40).write(home)
    begun(DshLog, "session-1234599999", folder, task="Tidy up " * 20).write(home)
    with Terminal([*CTXTOP, "list"], COLUMNS="80") as terminal:
        terminal.sees("Tidy")
        assert terminal.status() == 0
        heading, failed, why, other = terminal.output.decode().splitlines()
    assert max(map(cell_len, (heading, failed, why, other))) <= 80 and "余额不足" in why
    assert "session-123456 " in failed and failed.endswith("/shop") and other.endswith("/shop")
    assert {cell_len(line.partition("  /")[0]) + 2 for line in (failed, other)} == {heading.index("FOLDER")}


def test_a_codex_turn_ended_when_its_row_says_and_not_when_the_file_was_copied(home):
    (made := begun(CodexLog)).reply()
    path = made.write(home)
    path.write_text(path.read_text().replace('"t"', '"2026-04-13T10:17:00Z"'))
    turn = ctxtop_json("status", path)["turn"]
    assert (turn["state"], turn["since"]) == ("finished", 1776075420)
