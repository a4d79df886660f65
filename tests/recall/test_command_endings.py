"""A command is called ok or failing as its host and its toolchain report it."""

import pytest
from recall.test_checkpoint import checkpoint
from recall.test_handover import edit, under_way

from support.dsh_log import DshLog, bulk


def ending(home, output, command="make all", then=None):
    made = under_way()
    made.tool(output, command=command)
    if then:
        made.tool(then, name="job_output", job_id="bash-1")
    edit(made, "a", "b")
    return checkpoint(made, home).partition(f"ran `{command}`: ")[2].partition("\n")[0]


@pytest.mark.parametrize(
    "output",
    [
        "3 passed\n[timed out after 60000ms]\n[killed by signal: SIGTERM]",
        "(no output)\n[killed by signal: SIGKILL]",
        "(no output)\n[exit code: -1073741819]",
        "no\n[Command finished with exit code 2]",
        "Your command timed out\n[Command timed out or OOM]\nThe shell was reset.",
    ],
)
def test_dsh_marks_a_failure_at_the_end_of_the_output(home, output):
    assert ending(home, output).startswith("failed")


@pytest.mark.parametrize(
    "started",
    ["started background job bash-1", "[still running after 9ms; moved to background job bash-1]\nIt goes on."],
)
@pytest.mark.parametrize(
    ("status", "told"),
    [("running", "not seen to end"), ("completed, exit code: 1", "failed"), ("completed, exit code: 0", "ok")],
)
def test_a_job_of_dsh_ends_as_a_later_call_reports(home, started, status, told):
    assert ending(home, started, then=f"more\n[status: {status}]").startswith(told)


@pytest.mark.parametrize(
    "output",
    [
        "java.lang.IllegalStateException: twice\r\n[INFO] Tests run: 9, Failures: 0\r\n[INFO] BUILD SUCCESS\r\n",
        "  console.error\n    Error: not implemented\nTests:       31 passed, 31 total",
        "test error::tests::shown ... ok",
        "  ✓ shows error: declined (12 ms)",
        "ERROR    app:export.py:31 bad filter\n==== 14 passed in 3.02s ====",
        "a.cc:3:9: warning: unused variable 'error'",
        "成功 10 条，失败: 0",
        "done\n[Command finished with exit code 0]",
    ],
)
def test_what_a_passing_run_logs_is_no_failure(home, output):
    assert ending(home, output).startswith("ok")


@pytest.mark.parametrize(
    "line",
    [
        "BUILD FAILED in 9s",
        "make[2]: *** [img] Error 1",
        "a.cc:(.text+0x41): undefined reference to Decode",
        "a.cpp(12,5): error C2065: undeclared identifier",
        "a.ts(4,3): error TS2304: Cannot find name",
        "1 failing",
        "ELIFECYCLE Command failed.",
        "/usr/bin/python: No module named pytest",
        "bash: pandoc: 未找到命令",
        "mvn : The term 'mvn' is not recognized as the name of a cmdlet",
        "3 个用例未通过",
    ],
)
def test_a_failure_behind_a_pipe_is_seen_though_other_tests_pass(home, line):
    told = ending(home, f"\x1b[31m{line}\x1b[0m\n18 passed")
    assert told.startswith("printed") and line in told and "[31m" not in told


def test_an_error_counts_before_a_line_that_looks_like_a_hosts_preamble(home):
    assert "KeyError: tax" in ending(home, "KeyError: tax\nOutput:\nnothing")


def test_on_windows_a_file_is_one_file_however_it_is_spelt(home):
    made = DshLog(cwd="D:\\work\\shop")
    made.folder = "shop"
    made.user("Fix the tax.")
    made.tool(bulk("more", 2500), command="ls")
    for path in ("D:\\work\\shop\\src\\Tax.kt", "d:/work/shop/src/Tax.kt", ".\\src\\Tax.kt"):
        edit(made, "x", "suspend fun total(): Money {", path)
    changed = checkpoint(made, home).partition("Changed (names touched):\n")[2].partition("\n\n")[0]
    assert changed.count("Tax.kt") == 1 and "in `src/`" in changed and "`total`" in changed
