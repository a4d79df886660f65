"""Bursts of keys, clicks and resizes on every screen and dialog. CTXTOP_MONKEY=N runs N seeds, and longer ones."""

import asyncio
import os
from contextlib import ExitStack
from random import Random

import pytest
from textual import events
from textual.geometry import Size

from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.tui.app import Ctxtop
from ctxtop.tui.keys import SESSION_KEYS
from ctxtop.tui.screens.dialogs import Discard
from ctxtop.tui.screens.session import SessionScreen
from ctxtop.tui.screens.session_list import SessionList
from ctxtop.widgets.lines import key_name
from support.any_log import PLAIN
from support.app import running
from support.dsh_log import bulk

SEEDS = int(os.environ.get("CTXTOP_MONKEY", "0"))
MOVES = ["enter", "enter", "escape", "up", "down", "down", "tab", "shift+tab", "home", "end", "pageup", "pagedown"]
OTHERS = ["a", "d", "B", "1", "7", "T", "(", "界", "left", "backspace", "ctrl+s", "ctrl+r", "ctrl+p", "ctrl+c"]
KEYS = [*(key_name(key.key) for key in SESSION_KEYS), *MOVES * 2, *OTHERS]
OPENERS = [["h"], ["c"], ["l"], ["n"], ["x"], ["S"], ["m"], ["question_mark"], ["exclamation_mark"], ["p"], ["b"]]
OPENERS += [["slash"], ["g"], ["z"], ["n", "a"], ["n", "e"], ["h", "e", "x"], ["h", "p", "p"], ["l", "p"], ["s"]]
OPENERS += [["ctrl+p"], ["l", "slash"], ["l", "B"], ["c", "s"]]
OPENERS += [["w"], ["w", "2", "right"], ["w", "o"], ["dollar_sign"], ["dollar_sign", "4"], ["d"], ["D"], ["D", "enter"]]
SIZES = [(80, 24), (80, 24), (110, 34), (40, 12), (20, 6), (8, 3), (1, 1), (120, 2), (3, 40)]


def act(app, random):
    choice, (width, height) = random.random(), app.app.size
    if choice < 0.72:
        app.burst(*[random.choice(KEYS)] * random.choice([1, 1, 1, 2, 3]))
    elif choice < 0.94:
        x, y = random.randrange(width), random.randrange(height)
        click = [events.MouseDown, events.MouseUp]
        for kind in random.choice([click, click, click * 2, [events.MouseScrollUp], [events.MouseScrollDown]]):
            app.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False))
    else:
        resize(app, random.choice(SIZES))


def resize(app, size):
    app.app.post_message(events.Resize(Size(*size), Size(*size)))


async def return_to_a_session(app):
    """By keys alone, which also shows that no screen has stopped answering."""
    for _ in range(60):
        await app.pilot.pause()
        screen = app.app.screen
        if (
            isinstance(screen, SessionScreen)
            and screen.latest
            and not screen.in_field
            and not screen.has_class("-zoomed")
        ):
            return
        app.burst(*{Discard: ["y"], SessionList: ["escape", "enter"]}.get(type(screen), ["escape"]))
        await asyncio.sleep(0.05)
    pytest.fail(f"stuck on {app.app.screen_stack}:\n{app.text}")


def grow(made, home):
    made.tool(bulk("more", 5))
    return made.write(home)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(SEEDS or 1))
@pytest.mark.parametrize("host", ["demo", *PLAIN])
async def test_nothing_crashes(home, tmp_path, monkeypatch, host, seed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SessionList, "action_demo", lambda _: None)
    real_exit = Ctxtop.exit
    monkeypatch.setattr(Ctxtop, "exit", lambda *_, **__: None)
    random, config, made = Random(f"{host} {seed}"), None, None
    with ExitStack() as stack:
        if host == "demo":
            agent = stack.enter_context(DemoAgent(home / ".dsh"))
            agent.start(pace=0.5)
            path, config = agent.path, agent.config_path
        else:
            made = PLAIN[host]()
            made.user("Never touch ORDER-7431. 不要改数据库。")
            made.tool(bulk("a"))
            made.compact()
            made.user("Now fix src/cart.py.")
            path = grow(made, home)
        async with running(path, (80, 24), config, notifications=True) as app:
            for opener in OPENERS * 2 if SEEDS else OPENERS if host == "demo" else random.sample(OPENERS, 3):
                for key in opener:
                    app.burst(key)
                    await asyncio.sleep(0.15)  # not a wait for anything: whatever is showing gets the burst
                for _ in range(3):
                    for _ in range(random.randint(1, 6)):
                        act(app, random)
                    await asyncio.sleep(random.choice([0, 0.01, 0.08]))
                if made and random.random() < 0.3:
                    grow(made, home)
                await return_to_a_session(app)
            resize(app, (80, 24))
            await app.sees("─╮")
            assert [toast for toast in app.toasts if "ctxtop failed" in toast] == []
            monkeypatch.setattr(Ctxtop, "exit", real_exit)
