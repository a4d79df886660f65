"""What a newcomer meets in the app, at the usual size of a terminal."""

from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.tui.app import Ctxtop
from ctxtop.tui.keys import LIST_KEYS, SESSION_KEYS
from support.app import Driver, running
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog

SMALL = (80, 24)


def twice_compacted(home):
    made = DshLog()
    made.user("Fix the cart. Always keep ORDER-7431 unchanged.")
    for summary in ("Some work was done.", "Fix the cart. Always keep ORDER-7431 unchanged."):
        made.tool(bulk("a"))
        made.reply()
        made.compact(summary)
    return made.write(home)


async def test_the_loss_report_leads_to_the_resets_before_and_after(home):
    async with running(twice_compacted(home), SMALL) as app:
        await app.press("l")
        await app.sees("What T2 took", "[ T1", "Nothing that matters", "missing.")
        await app.press("left_square_bracket")
        await app.sees("What T1 took", "Orders that still bind")
        await app.press("left_square_bracket", "right_square_bracket")
        await app.sees("What T2 took")


async def test_each_key_takes_one_line_of_the_help(home):
    async with running(twice_compacted(home), SMALL) as app:
        await app.press("question_mark")
        await app.sees("Keys, words and signs")
        width = app.app.screen.query_one("Reader").text_width
        assert [key.name for key in (*SESSION_KEYS, *LIST_KEYS) if 7 + 16 + len(key.about) > width] == []


async def test_a_notice_that_comes_again_is_not_stacked(home):
    made = ClaudeLog()
    made.user("Go.")
    made.reply()
    async with running(made.write(home), SMALL, notifications=True) as app:
        for count in (1, 2, 3):
            await app.press("p")
            await app.until(lambda count=count: len(app.toasts) == count)
        await app.press("y")
        await app.sees("Copied")
        assert len(set(app.toasts[:3])) == 1 and app.text.count("does not have") <= 1


async def test_all_that_would_be_sent_can_be_read_in_the_preview(home):
    made = DshLog()
    seq = made.user("Mind the details. " * 80 + "LAST-WORDS")
    made.tool(bulk("a"))
    made.reply()
    made.compact("Some work was done.")
    async with running(made.write(home), SMALL) as app:
        await app.go_to(seq)
        await app.sees("user · hidden")
        await app.press("b")
        await app.sees("Bring back 1 message", "down more", "Mind the details")
        await app.press(*["pagedown"] * 5)
        await app.sees("LAST-WORDS", "Confirm")


async def test_the_demo_does_not_show_real_sessions_under_its_own_config(home, tmp_path):
    made = ClaudeLog()
    made.user("A real task.")
    made.write(home)
    with DemoAgent(tmp_path / "demo") as agent:
        agent.start(pace=None)
        async with Ctxtop(ConfigFile(agent.config_path), agent.path, demo=agent.path).run_test(size=SMALL) as pilot:
            app = Driver(pilot)
            await app.sees("Anchors")
            await app.press("s")
            await app.sees(" sessions, 2 live")
            assert "2 sessions" in app.text
