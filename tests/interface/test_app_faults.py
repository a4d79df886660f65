"""Crashes, lost input and leaks."""

import gc
import os
import signal
import sys
import threading
import tracemalloc

import pytest
from genai_prices.data_snapshot import get_snapshot
from textual._styles_cache import StylesCache

from ctxtop.engine.catalog.listing import Catalog
from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.control.channel import Channel, ChannelState
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.engine.reading.log import Log
from ctxtop.tui.screens.session import SessionScreen
from support.app import running
from support.common import CTXTOP
from support.dsh_log import story
from support.other_logs import ClaudeLog
from support.terminal import Terminal

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


@pytest.fixture
def demo(tmp_path):
    with DemoAgent(tmp_path / "demo") as agent:
        for _ in range(8):
            agent.advance()
        agent.start(pace=None)
        yield agent


@pytest.mark.parametrize(
    ("key", "title"),
    [("h", "Hand off"), ("x", "Export"), ("S", "strategy"), ("question_mark", "Keys"), ("l", "out of sight")],
)
async def test_two_quick_enters_are_one_action(demo, key, title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running(demo.path, config=demo.config_path) as app:
        session = app.app.screen
        await app.go_to("T1")
        await app.sees("History · hidden by T1")
        await app.press(key)
        await app.until(lambda: app.app.screen is not session and title in app.text and app.app.focused)
        app.burst("enter", "enter")
        await app.until(lambda: app.app.screen is session)
        await app.press("t")
        assert app.app.screen is session and "Anchors" in app.text and not app.app.current_theme.dark


@posix
def test_a_crash_does_not_exit_0(home):
    broken = "from ctxtop.tui import app, cli\napp.Ctxtop.action_toggle_theme = lambda self: 1 / 0\ncli.main()"
    with Terminal([sys.executable, "-c", broken, story().write(home)]) as terminal:
        terminal.sees("following")
        terminal.press("t")
        assert terminal.status() == 1


@pytest.mark.parametrize("leave", [("escape", "escape"), ("escape", "n"), ("ctrl+q",)])
async def test_an_edited_checkpoint_is_not_lost_unasked(demo, leave):
    async with running(demo.path, config=demo.config_path) as app:
        await app.press("h")
        await app.sees("Hand off", "y confirm")
        await app.press("e", *"MINE ")
        await app.sees("MINE ", "ctrl+s confirm")
        assert "y confirm" not in app.text
        await app.press(*leave)
        await app.sees("Discard what you typed?")
        await app.press("enter")
        await app.until(lambda: "Discard" not in app.text)
        await app.press("ctrl+s")
        await app.sees("T4 handoff")
    log = open_log(demo.path)
    assert log.message(log.session.numbered()[-1].checkpoints[0]).text.startswith("MINE ")


@pytest.mark.parametrize(("key", "title"), [("a", "Add a note"), ("e", "ctrl+s save")])
async def test_a_note_or_the_notebook_is_discarded_only_on_request(demo, key, title):
    async with running(demo.path, config=demo.config_path) as app:
        await app.press("n")
        await app.sees("Notes, pins")
        await app.press(key)
        await app.sees(title)
        await app.press(*"mine", "escape")
        await app.sees("Discard what you typed?")
        await app.press("y")
        await app.until(lambda: len(app.app.screen_stack) == 1)


async def test_a_refused_note_can_be_read_again(home):
    path = story().write(home)
    async with running(path) as app:
        await app.press("n")
        await app.sees("Notes, pins")
        await app.press("a")
        await app.sees("Add a note")
        path.unlink()
        await app.type("Mind the yen")
        await app.is_told("What you typed is kept")
        await app.press("m")
        await app.sees("Mind the yen")


async def test_a_folder_that_cannot_be_read_is_named_and_the_others_are_listed(home, monkeypatch):
    made, scandir = ClaudeLog(), os.scandir
    made.user("Go.")
    made.write(home)
    story().write(home)

    def guarded(path="."):
        if str(path).startswith(str(home / ".claude/projects")):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    async with running(size=(220, 24)) as app:
        await app.sees("1 session", "Fix the rounding", "cannot look for sessions in", "Permission denied")


async def test_a_survey_that_fails_is_reported(home, monkeypatch):
    def survey(_):
        raise PermissionError(13, "Permission denied", "/somewhere")

    monkeypatch.setattr(Catalog, "survey", survey)
    async with running() as app:
        await app.sees("/somewhere", "Permission denied")
        assert "Looking for" not in app.text


@posix
@pytest.mark.parametrize("ending", ["q", "SIGTERM", "SIGHUP", "the window is closed"])
def test_the_demo_leaves_nothing_behind(tmp_path, ending):
    (temporary := tmp_path / "temporary").mkdir()
    with Terminal([*CTXTOP, "demo"], TMPDIR=str(temporary)) as terminal:
        terminal.sees("following")
        assert list(temporary.glob("ctxtop-demo-*"))
        if ending == "q":
            terminal.press("q")
            assert terminal.status() == 0
        else:
            number = getattr(signal, ending, signal.SIGHUP)
            if not ending.startswith("SIG"):
                terminal.close()
            terminal.process.send_signal(number)
            assert terminal.status() == 128 + number
    assert not list(temporary.glob("ctxtop-demo-*")) and b"Traceback" not in terminal.output


async def test_nothing_watches_a_log_after_the_app_has_ended(home):
    """Windows cannot delete a folder that is still being watched."""
    before = set(threading.enumerate())
    async with running(story().write(home)) as app:
        await app.until(lambda: "watch" in {thread.name for thread in set(threading.enumerate()) - before})
    assert not {"feed", "watch", "monitor"} & {thread.name for thread in set(threading.enumerate()) - before}


def sessions_in_memory():
    gc.collect()
    return {thing for thing in gc.get_objects() if type(thing) in (Log, SessionScreen)}


async def test_opening_sessions_in_turn_keeps_memory_flat(home):
    of_other_tests = sessions_in_memory()
    story().write(home)
    async with running(size=(80, 24)) as app:

        async def kept_after(times):
            for _ in range(times):
                await app.sees("1 session")
                app.burst("down", "enter")
                await app.sees("following")
                app.burst("s")
            await app.sees("1 session")
            await app.until(lambda: sessions_in_memory() <= of_other_tests)
            StylesCache.get_inner_outer.cache_clear()  # Textual keeps the looks of its last 1,024 widgets
            gc.collect()
            return tracemalloc.get_traced_memory()[0]

        await kept_after(3)
        get_snapshot()  # loaded once, and far too slowly while allocations are traced
        tracemalloc.start()
        try:
            first = await kept_after(2)
            assert await kept_after(4) - first < 4 * 40_000
        finally:
            tracemalloc.stop()


async def test_a_warning_of_the_channel_is_in_the_banner(home, monkeypatch):
    made = ClaudeLog()
    made.user("Go.")
    state = ChannelState("control ready", True, warnings=["The pin is not in force."])
    monkeypatch.setattr("ctxtop.engine.hosts.claude.host.ClaudeCode.channel", lambda _, opened: Channel(opened))
    monkeypatch.setattr(Channel, "state", lambda *_: state)
    async with running(made.write(home)) as app:
        await app.sees("The pin is not in force.")
