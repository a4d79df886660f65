"""`watch`, `status --line`, `help` and completion."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest
from test_attention import begun, fail

from support.common import CTXTOP, ctxtop, json_lines, until
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog, CodexLog


@contextmanager
def watching(folder, *arguments):
    out, err = folder / "out", folder / "err"
    with out.open("wb") as stdout, err.open("wb") as stderr:
        process = subprocess.Popen([*CTXTOP, "watch", "--json", *map(str, arguments)], stdout=stdout, stderr=stderr)
    try:
        until(lambda: "Watching" in err.read_text())
        yield lambda count: until(lambda: len(told := json_lines(out.read_text())) >= count and told)
    finally:
        process.terminate()
        process.wait(30)
    assert "Traceback" not in err.read_text()


@pytest.mark.parametrize("named", [True, False])
def test_watch_tells_each_new_thing_once(named, home, tmp_path):
    made = begun(version=0, window=20_000)
    made.tool(bulk("a"))
    made.compact()
    made.tool(bulk("b"), usage=2000)
    path = made.write(home)
    with watching(tmp_path, *[path] * named) as told:
        moves = [
            lambda: made.tool(bulk("c"), usage=14_000),
            lambda: made.fail("overloaded"),
            made.compact,
            lambda: fail(made),
            lambda: (made.user("Go on."), made.tool("ok", usage=2000)),
            lambda: made.reply(usage=2000),
        ]
        for count, move in enumerate(moves, 1):
            move()
            made.write(home)
            told(count)
    assert [(each["kind"], each["percent"] or each["anchor"] or each["attention"]) for each in told(6)] == [
        ("threshold", 75),
        ("failed-attempt", None),
        ("reset", "T2"),
        ("attention", "failed"),
        ("attention", None),
        ("finished", None),
    ]
    assert all(each["session"] == "session-made" and each["time"] for each in told(6))


def test_watch_catches_a_run_that_fails_before_it_is_seen_live(home, tmp_path):
    with watching(tmp_path) as told:
        fail(begun(DshLog, "brief")).write(home)
        assert [(each["session"], each["text"]) for each in told(1)] == [("brief", "Failed: Insufficient balance")]


def test_the_line_is_of_the_log_that_stdin_names(home):
    made = begun(ClaudeLog)
    made.reply(usage=50_000)
    path = fail(made).write(home)
    given = {"transcript_path": str(path), "context_window": {"context_window_size": 200_000}}
    line = ctxtop("status", "--line", input=json.dumps(given).encode()).out
    assert line == "50k/200k 25% · 117k to reset · failed: Insufficient balance\n"
    assert ctxtop("status", "--line", input=json.dumps({"transcript_path": f"{path}.new"}).encode()).out == "\n"


def test_the_line_does_not_wait_for_a_silent_pipe(home):
    begun(DshLog, cwd=str(home)).write(home)
    ours, theirs = os.pipe()
    assert ctxtop("status", "--format", "{host}", input=None, stdin=ours, cwd=home).out == "dsh\n"
    os.close(ours), os.close(theirs)


def test_log_text_is_inert_in_the_line_and_the_template_is_kept(home):
    path = begun(CodexLog, task="#(id) #[fg=red] $(id) `id` %F \\e \x1b[2J\n{host}").write(home)
    line = ctxtop("status", path, "--line", "--format", "#[bold]#{pane_id} {title}").out
    ours, _, theirs = line.removesuffix("\n").partition(" ")
    assert ours == "#[bold]#{pane_id}" and theirs.endswith("{host}") and not set(theirs) & set("#$`%\\\x1b\n")
    assert "{percent}" in ctxtop("status", path, "--format", "{nope}", status=2).err


def test_help():
    assert ctxtop("help").out == ctxtop("--help").out and ctxtop("help", "list").out == ctxtop("list", "-h").out
    assert "no command 'nope'" in ctxtop("help", "nope", status=2).err


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("sta", "plain,status"), ("status se", "plain,session-a"), ("se", "plain,search"), ("sess", "plain,session-a")],
)
def test_completion_offers_commands_and_plain_ids(typed, offered, home):
    for name in ("session-a", "session-$(id)"):
        begun(DshLog, name).write(home)
    asked = {"_CTXTOP_COMPLETE": "bash_complete", "COMP_WORDS": f"ctxtop {typed}", "COMP_CWORD": len(typed.split())}
    assert ctxtop(env=os.environ | {name: str(value) for name, value in asked.items()}).out.split() == [offered]
