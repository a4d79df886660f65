"""What the lines of the breakdown say, and the keys that they offer."""

from support.app import running
from support.common import ctxtop_json
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog, CodexLog


def lines(made, home, *options):
    return {row["name"]: row["note"] for row in ctxtop_json("breakdown", made.write(home), *options)["rows"]}


def test_unlogged_names_only_what_has_no_line_of_its_own(home):
    codex, claude = CodexLog(base_instructions={"text": "Be brief. " * 50}), ClaudeLog()
    for made in (codex, claude):
        made.user("Go.")
        made.reply(usage=9000)
    assert lines(codex, home)["unlogged"] == "sent but not logged, such as tools"
    assert lines(claude, home)["unlogged"] == "sent but not logged, such as the system prompt and tools"


def test_by_command_reads_and_searches_through_the_shell_are_named(home):
    made = CodexLog()
    made.user("Go.")
    for size, command in enumerate(("sed -n 1,9p a.go", "rg needle src", "git status"), 5):
        made.tool("text " * 100, usage=size * 1000, cmd=command)
    made.reply(usage=9000)
    found = lines(made, home, "--by", "command")
    assert [found[name] for name in ("reading files", "searching", "git status")] == [
        "read once",
        "searched once",
        "run once",
    ]


async def test_a_pattern_keeps_its_start_and_drop_is_offered_only_on_results(home):
    made = DshLog()
    made.user("Go.")
    made.tool(bulk("hits"), name="grep", pattern="FirstName|" + "|".join(f"Other{number}" for number in range(12)))
    made.reply()
    async with running(made.write(home), (80, 24)) as app:
        await app.press("w")
        await app.sees("▸ grep", "d drop")
        await app.press("right")
        await app.sees("▸ FirstName|Other0")
        await app.press("left", "end")
        await app.until(lambda: "esc close" in app.text and "d drop" not in app.text)
