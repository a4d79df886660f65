import os
import threading

import pytest
from textual.events import MouseScrollUp

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.engine.hosts.dsh.writer import owning
from ctxtop.engine.reading.log import Log
from support.any_log import every_host
from support.app import running
from support.common import configure, json_lines, texts
from support.dsh_log import DshLog, bulk, story
from support.other_logs import ClaudeLog, PiLog

HOSTILE = "[/dim] [b + \x1b[31mred \x1b]52;c;aGk=\x07 \u202eevil\x9b \ud83d"


@pytest.fixture
def demo(tmp_path):
    with DemoAgent(tmp_path / "demo") as agent:
        yield agent


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
async def test_the_screen(home, size):
    async with running(story().write(home), size) as app:
        await app.sees("/ 200k", "window 3", "of budget", "reset at", "T2 summary", "All good.", "following", "q quit")
        await app.press("question_mark")
        await app.sees("Hand off")
        await app.press("escape", "t")
        assert not app.app.current_theme.dark
        await app.press("ctrl+p")
        await app.sees("Commands")
        await app.type("what lost")
        await app.sees("What T2 took out of sight")


async def test_notices_fire_once_merge_on_a_jump_and_are_not_replayed(home):
    made = DshLog(window=20_000)
    made.user("Go.")
    made.tool("a", usage=2000)
    made.tool("b", usage=6000)
    async with running(made.write(home)) as app:
        await app.sees("25% ✓")
        assert app.toasts == []
        for number, usage in enumerate((14_000, 8000, 14_500)):
            made.tool(f"step {number}", usage=usage)
            made.write(home)
            await app.sees(f"step {number}")
        assert [toast[:22] for toast in app.toasts] == ["Window 1 has used 75% "]


@every_host
async def test_following_pausing_searching_and_losses_on_every_host(home, make):
    made = make()
    made.user("Never lose the needle.")
    made.tool(bulk("a"))
    async with running(made.write(home)) as app:
        made.compact()
        made.tool("the newest result")
        made.write(home)
        await app.sees("the newest result", "│ T1 ")
        await app.press("f")
        made.reply("While paused.")
        made.write(home)
        await app.sees("paused, 1 below")
        await app.press("slash")
        await app.type("a line 59")
        await app.sees("1 hit", "result · hidden by T1")
        await app.press("l")
        await app.sees("What T1 took out of sight", "A summary.")
        await app.press("escape", "escape", "f")
        await app.sees("following")


async def test_the_reader_leads_from_a_checkpoint_back_to_the_full_original(home):
    made = story()
    async with running(made.write(home)) as app:
        await app.go_to("T2")
        await app.sees(f"#{made.checkpoint} summary · hidden by T2", "replaced by T2's checkpoint", "Second summary.")
        await app.press("enter")
        await app.sees("History · hidden by T1", f"#{made.request} user")
        await app.press("down")
        await app.sees('command: cat "a b.py"')
        await app.press("end")
        await app.sees(f"shortened from #{made.original}")
        await app.press("enter")
        await app.sees(f"#{made.original} result · pruned, then hidden by T1")
        await app.press("y")
        assert await app.until(lambda: app.app.clipboard) == bulk("beta") + "the tail of beta"
        await app.press("r")
        await app.sees(f"#{made.copy} result · hidden")
        await app.go_to(0)
        await app.sees("all events", "#0 turn/start · log-only")


async def test_the_mouse_filters_and_travels(home):
    made = story()
    async with running(made.write(home)) as app:
        await app.sees("T2 summary")
        await app.click("#windows", offset=(4, 2))
        await app.sees("History · window 2")
        await app.click("#anchors", offset=(4, 3))
        await app.sees("History · hidden by T1")
        await app.click("Chart", offset=(10, 1))
        await app.sees(f"As it was at #{made.first + 2}", "Context · window 1", "Nothing has been compacted")
        await app.press("o")
        await app.sees("largest first", f"#{made.first} result")
        await app.press("left_square_bracket")
        await app.sees(f"As it was at #{made.request}")
        await app.press("escape")
        await app.sees("Context · window 3")


async def test_the_wheel_pauses_the_tail_and_a_banner_does_not(home):
    made = story()
    async with running(made.write(home), (80, 24)) as app:
        configure("strategy = 3")
        await app.sees("strategy: must be")
        configure("")
        await app.until(lambda: "must be" not in app.text)
        assert "following" in app.text
        history = app.app.screen.history
        history.post_message(MouseScrollUp(history, 2, 2, 0, 0, 0, False, False, False))
        await app.sees("paused")


async def test_export_of_what_is_listed(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = story()
    async with running(made.write(home)) as app:
        await app.go_to("T1")
        await app.sees("History · hidden by T1")
        await app.press("x")
        await app.sees("Export")
        await app.type("t1.jsonl")
        await app.is_told("Wrote")
    assert json_lines((tmp_path / "t1.jsonl").read_text())[-1]["seq"] == made.original


async def test_hostile_text_is_inert_everywhere_and_exact_in_a_handoff(home):
    made = DshLog(cwd="/" + HOSTILE[:-2].replace("/", "|"))
    made.user(f"Never {HOSTILE}")
    made.add("session/title", {"title": HOSTILE})
    made.tool(HOSTILE + bulk("a"), command=HOSTILE)
    made.compact(HOSTILE, model=HOSTILE)
    made.tool(HOSTILE + bulk("b"))
    made.reply(HOSTILE)
    path = made.write(home)
    async with running(path, notifications=True) as app:

        async def check(title):
            await app.sees(title, "[b + ␛[31mred")
            assert not set(app.text) & set("\x1b\x07\u202e\x9b\ud83d")

        made.fail(HOSTILE)
        made.write(home)
        await check("attempt failed")
        await app.press("l")
        await check("took out of sight")
        await app.press("escape", "h")
        await check("Hand off")
        await app.press("e", "x", "ctrl+s")
        await app.is_told("T2")
        await app.press("s")
        await check("1 session")
    assert f"Never {HOSTILE}" in texts(open_log(path))[1] and texts(open_log(path))[1].startswith("xContext window")


async def test_a_huge_line_can_be_read_to_its_end(home):
    made = DshLog()
    made.user("Go.")
    made.tool("x" * 5_000_000 + "THE-END")
    async with running(made.write(home)) as app:
        await app.press("z")
        await app.until(lambda: app.app.focused.id == "reader" and "x" * 150 in app.text)
        await app.press("end")
        await app.sees("END")


@pytest.mark.soak
async def test_a_long_log_has_the_same_widgets_and_the_ui_thread_reads_nothing(home, monkeypatch):
    readers, raw = set(), Log.raw
    monkeypatch.setattr(Log, "raw", lambda *given: (readers.add(threading.current_thread()), raw(*given))[1])
    counts = []
    for steps in (20, 80_000):
        made = DshLog(f"session-{steps}")
        made.user("The very first request.")
        for number in range(steps):
            made.tool(f"result {number}", usage=5000)
        async with running(made.write(home)) as app:
            await app.sees(f"result {steps - 1}")
            await app.press("home", "down")
            await app.sees("#5 user", "result 2")
            counts.append(len(app.app.screen.query("*")))
    assert made.seq > 400_000 and counts[0] == counts[1] and threading.main_thread() not in readers


async def test_lines_that_there_is_no_time_to_read_follow_later(home, monkeypatch):
    slow, raw = threading.Event(), Log.raw
    monkeypatch.setattr(Log, "raw", lambda *given: (slow.wait(0.02), raw(*given))[1])
    made = DshLog()
    made.user("Go.")
    for number in range(200):
        made.tool(f"result {number}.", usage=5000)
    async with running(made.write(home)) as app:
        await app.press("home")
        await app.sees(*(f"result {number}." for number in range(12)))


async def test_a_slash_can_be_typed_into_a_search_and_a_filter(home):
    async with running(story().write(home)) as app:
        await app.press("slash")
        await app.type("shop/cart.py")
        await app.sees("Search “shop/cart.py”", "The work is on")
        await app.press("s")
        await app.sees("1 session")
        await app.press("slash")
        await app.type("/srv/shop/")
        await app.sees("/srv/shop/", "No session matches")


async def test_go_to_lands_mid_pane_and_does_not_inherit_a_search(home):
    made = DshLog()
    made.user("Go.")
    seqs = [made.tool(f"result {number}.", usage=5000) for number in range(200)]
    async with running(made.write(home)) as app:
        await app.press("slash")
        await app.type("result 7.")
        await app.sees("1 hit")
        await app.go_to(seqs[100])
        await app.sees(f"#{seqs[100]} result · in context", "result 95.", "result 105.", "q quit")


async def test_the_log_is_cut_replaced_and_deleted(home):
    path = story().write(home)
    async with running(path) as app:
        await app.go_to("T2")
        await app.sees("History · hidden by T2")
        os.truncate(path, path.stat().st_size // 3)
        await app.is_told("cut short")
        await app.sees("window 1")
        path.unlink()
        await app.sees("The log was deleted")
        story().write(home)
        await app.sees("window 3", "All good.")
        assert "deleted" not in app.text


async def test_a_bad_config_edit_is_shown(home):
    configure('strategy = "index"')
    async with running(story().write(home)) as app:
        await app.sees("reset at 100k configured")
        configure("strategy = 3")
        await app.sees("strategy: must be", "reset at 100k")


async def test_cancel_is_the_default(home):
    path = story().write(home)
    before = path.read_bytes()
    async with running(path) as app:
        await app.press("h")
        await app.sees("Hand off window 3", "no model call", "Would be lost", "Never touch ORDER-7431.")
        await app.press("enter")
        await app.until(lambda: "Hand off" not in app.text)
    assert path.read_bytes() == before


async def test_a_read_only_host_says_why_and_gives_the_handoff_text(home):
    made = ClaudeLog()
    made.user("The task.")
    made.reply()
    async with running(made.write(home)) as app:
        await app.press("c")
        await app.is_told("Type /compact in Claude Code")
        await app.confirm("h", "Copy the text")
        assert "The task." in await app.until(lambda: app.app.clipboard)


async def test_every_control_key_works_in_the_demo(demo):
    for _ in range(8):
        demo.advance()
    demo.start(pace=None)
    async with running(demo.path, config=demo.config_path) as app:
        await app.sees("scripted", "control ready", "T3 handoff")
        await app.press("c")
        await app.sees("Compact window 4 · summary", "one call to")
        await app.press("s")
        await app.sees("Compact by")
        await app.press("down", "enter")
        await app.sees("Compact window 4 · index")
        await app.press("y")
        await app.sees("T4 index")

        await app.go_to("T1")
        await app.sees("History · hidden by T1")
        await app.press("l")
        await app.sees("Keep ORDER-7431 unchanged")
        await app.confirm("p", "Pin 1 item")
        await app.is_told("The pin is in the log")
        await app.confirm("b", "Bring back 1 message")
        await app.is_told("The restore is in the log")

        await app.press("escape", "n")
        await app.sees("Notes, pins", "pin      operator", "index")
        await app.press("a")
        await app.sees("Add a note")
        await app.type("Mind the yen")
        await app.is_told("The note is in the log")
        await app.press("n")
        await app.sees("Mind the yen")
        await app.press("e")
        await app.sees("ctrl+s save")
        await app.press(*"My plan", "ctrl+s")
        await app.is_told("The notebook is in the log")
        await app.press("S")
        await app.sees("This session's strategy")
        await app.press("end", "enter")
        await app.sees("· handoff ·")
        await app.confirm("h", "Hand off window 5")
        await app.sees("T5 handoff")
    checkpoint = texts(open_log(demo.path))[1]
    assert all(part in checkpoint for part in ("Pinned by the operator", "Mind the yen", "My plan"))


async def test_a_queued_request_is_shown_and_can_be_cancelled(demo):
    for _ in range(8):
        demo.advance()
    async with running(demo.path, config=demo.config_path) as app:
        await app.confirm("h", "Hand off")
        await app.sees("Queued: handoff", "u cancels")
        await app.press("u")
        await app.is_told("Cancelled")
        await app.until(lambda: "Queued" not in app.text)
    assert len(open_log(demo.path).session.windows) == 4


def test_the_demo_crosses_every_notice_within_a_minute(demo):
    for _ in range(50):  # 55 seconds at its pace
        demo.advance()
    assert open_log(demo.path).session.windows[3].sent == [25, 50, 75]


async def test_with_no_sessions_it_says_where_it_looked_and_offers_the_demo(home):
    async with running() as app:
        await app.sees(str(home / ".dsh/sessions"), str(home / ".claude/projects"), "Press d")
        await app.press("d")
    assert app.app.return_value == "demo"


async def test_the_list_is_live_nests_filters_sorts_and_warns(home, monkeypatch):
    configure("bell = true")
    parent, child, other = (
        DshLog("parent", window=20_000),
        DshLog("child", origin="subagent", parentSession="parent"),
        PiLog(),
    )
    for made, title in ((child, "Helper task"), (other, "Another host"), (parent, "Main task")):
        made.user(title)
        made.tool("a", usage=2000)
        path = made.write(home)
    with owning(path):
        async with running() as app:
            bells = []
            monkeypatch.setattr(app.app, "bell", lambda: bells.append(1))
            await app.sees("3 sessions", "└ Helper task", "Another host")
            assert app.text.index("Main task") < app.text.index("Helper task")
            parent.tool("b", usage=15_000)
            parent.write(home)
            await app.is_told("“Main task” has used 75%")
            await app.press("o", "slash")
            await app.type("omp")
            await app.sees("1 session", "fullest first")
            await app.press("enter")
            await app.sees("no plugin")
            parent.compact()
            parent.write(home)
            await app.is_told("was compacted")
            await app.until(lambda: len(bells) == 2)


async def test_it_goes_straight_into_the_one_live_session_here(home, monkeypatch):
    monkeypatch.chdir(home)
    story(session="stopped", cwd=str(home)).write(home)
    with owning(story(cwd=str(home)).write(home)):
        async with running() as app:
            await app.sees("Anchors", "no plugin")


async def test_without_colour_the_parts_of_the_bar_still_differ(home, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with running(story(window=4000).write(home)) as app:
        await app.sees("░ results", "▓ assistant", "░░░")
