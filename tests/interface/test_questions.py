"""Why is it full, what can I drop, what does it cost and who needs me, in the app."""

import random
import re

import pytest

from ctxtop.engine.catalog.registry import open_log, open_session
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.engine.meter.cost import bill
from ctxtop.tui.feed import spending
from support.app import running
from support.common import ctxtop_json
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog

SMALL = (80, 24)


@pytest.fixture
def demo(home):
    with DemoAgent(home / ".dsh") as agent:
        for _ in range(12):
            agent.advance()
        agent.start(pace=None)
        yield agent


def rereading():
    made = DshLog()
    made.user("Look.")
    made.tool(bulk("first"), name="read", file_path="/srv/shop/src/explain.go")
    made.tool("Edited.", name="edit", file_path="/srv/shop/src/explain.go", old_string="a", new_string="b")
    made.tool("second look", name="read", file_path="/srv/shop/src/explain.go")
    made.reply()
    return made


def priced(home):
    path = home / "prices.toml"
    path.write_text("[prices.model-a]\ninput = 10\noutput = 0\ncacheRead = 1\n")
    return path


def dropped(agent):
    return [anchor.kind for anchor in open_log(agent.path).session.anchors if anchor.status == "pruned"]


async def test_the_breakdown_leads_to_a_message_and_back(home):
    async with running(rereading().write(home), SMALL) as app:
        await app.press("w")
        await app.sees("What fills the window", "in outdated reads")
        await app.press("2")
        await app.until(lambda: re.search(r"▌.*src/explain\.go +1 outdated · read 2 times", app.text))
        await app.press("right")
        await app.until(lambda: re.search(r"▌.*#\d+ read +outdated +first", app.text))
        seq = re.search(r"▌.*#(\d+) read", app.text)[1]
        await app.press("enter")
        await app.sees(f"#{seq} result", "History")
        await app.press("escape")
        await app.until(lambda: re.search(rf"▌.*#{seq} read", app.text))
        await app.press("escape")
        await app.sees("esc close")


async def test_drop_is_offered_only_where_it_works(home):
    made = ClaudeLog()
    made.user("Go.")
    made.tool(bulk("a"))
    made.reply(usage=9000)
    async with running(made.write(home)) as app:
        await app.sees("w why full", "$ cost")
        assert "d drop" not in app.text
        await app.press("D")
        await app.is_told("cannot drop results on this host")
        await app.press("w")
        await app.sees("enter open")
        assert "d drop" not in app.text


async def test_a_group_is_dropped_at_the_next_step_and_put_back_in_place(demo):
    async with running(demo.path, SMALL, demo.config_path) as app:
        await app.press("w")
        await app.sees("o drop stale reads")
        await app.press("o")
        await app.sees("frees ≈", "uncached")
        seq = re.search(r"at seqs (\d+)", app.text)[1]
        await app.press("y")
        await app.sees("Queued: drop of 2 results, until the agent's next step. u cancels")
        assert dropped(demo) == []
        demo.advance()
        await app.until(lambda: "Queued" not in app.text)
        assert dropped(demo) == ["drop", "drop"]
        await app.sees("earlier messages were changed")
        await app.go_to(seq)
        await app.sees(f"#{seq} result")
        await app.confirm("b", "Put back 1 result")
        await app.sees("Queued: restore of 1 result")
        await app.until(lambda: not app.app.screen.requests.pending)
        demo.advance()
        assert dropped(demo) == ["drop", "drop", "restore"]


async def test_a_drop_of_older_results_can_be_cancelled(demo):
    async with running(demo.path, SMALL, demo.config_path) as app:
        await app.press("D")
        await app.sees("how many of the last steps")
        await app.type("3")
        await app.sees("frees ≈")
        await app.press("y")
        await app.sees("Queued: drop of")
        await app.press("u")
        await app.until(lambda: "Queued" not in app.text)
        demo.advance()
        assert dropped(demo) == []


async def test_the_marked_results_are_dropped(home):
    made = DshLog()
    made.user("Go.")
    seqs = [made.tool(bulk(name)) for name in "abc"]
    made.reply()
    async with running(made.write(home), SMALL) as app:
        for seq in seqs[:2]:
            await app.go_to(seq)
            await app.sees(f"#{seq} result")
            await app.press("space")
        await app.confirm("d", f"2, at seqs {seqs[0]}, {seqs[1]}")
        await app.sees("Queued: drop of 2 results")


async def test_cost_and_misses_agree_with_the_command_line(home):
    made = ClaudeLog()
    made.user("Go.")
    made.reply(usage=20_000)
    made.reply(usage=1000, cached=20_000)
    missed = made.reply(usage=22_000)
    async with running(path := made.write(home), SMALL, priced(home)) as app:
        await app.sees("your prices", "▲ cache miss: 21k at #")
        total = bill(open_log(path).session, ConfigFile(priced(home)).current()).total.money
        assert f"cost {total}," in app.text and app.text.count("▲") == 2
        (miss,) = ctxtop_json("cost", path)["misses"]
        await app.press("dollar_sign")
        await app.sees(total, "an estimate at the config's prices")
        await app.press("tab")
        await app.sees(f"#{miss['seq']} ", miss["reason"])
        await app.press("enter")
        await app.sees(f"#{missed} assistant")


@pytest.mark.parametrize("seed", range(3))
def test_the_running_total_is_the_bill(home, monkeypatch, seed):
    monkeypatch.setattr(spending, "_STEPS_AT_A_TIME", 2)
    made, chance = ClaudeLog(), random.Random(seed)
    made.user("Go.")
    opened = open_session(open_log(made.write(home)), ConfigFile(priced(home)))
    running_total = spending.Spending(opened)
    for _ in range(8):
        for _ in range(chance.randrange(6)):
            made.reply(usage=chance.randrange(20_000, 30_000), cached=chance.choice([0, 19_000]))
        if chance.random() < 0.2:
            made.compact()
        made.write(home)
        whole = bill(opened.refresh().session, opened.config)
        while running_total.advance():
            pass
        assert (running_total.total.tokens, running_total.misses) == (whole.total.tokens, whole.misses)
        assert running_total.total.known_usd == pytest.approx(whole.total.known_usd)


async def test_who_needs_me_shows_in_a_session_and_first_in_the_list(demo, monkeypatch):
    demo.config_path.write_text("bell = true\n" + demo.config_path.read_text())
    rings = []
    monkeypatch.setattr("ctxtop.tui.app.Ctxtop.bell", lambda _: rings.append(1))
    async with running(demo.path, (110, 30), demo.config_path) as app:
        await app.sees("Another session needs you", "failed: Insufficient balance")
        assert rings
        await app.press("s")
        await app.sees("1 needs you", "▌✗ failed", "↳ failed: Insufficient balance; last action: run python")
        await app.press("down")
        await app.sees("▌● working")
        await app.press("down", "up")
        await app.sees("▌✗ failed")
        await app.press("enter")
        await app.sees("✗ failed ·", " Failed: Insufficient balance")
        assert "needs you" not in app.text
        told = sum("needs you" in toast for toast in app.toasts)
        await app.press("s")
        await app.sees("1 needs you")
        before = app.text
        demo.advance()
        await app.until(lambda: app.text != before)
        assert sum("needs you" in toast for toast in app.toasts) == told == 1
