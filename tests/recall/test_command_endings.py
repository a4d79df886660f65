"""A command is called ok or failing as its host and its toolchain report it."""

import pytest
from recall.test_checkpoint import checkpoint
from recall.test_handover import edit, under_way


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
