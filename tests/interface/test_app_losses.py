"""Working in the loss report and in the preview of a reset."""

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent
from ctxtop.engine.recall import memory
from support.app import running
from support.common import texts
from support.dsh_log import DshLog, bulk

LONG_RULE = "Never deploy on a Friday, whoever asks for it and however small the change may look, until the audit ends."
OTHER_RULE = "Always keep ORDER-7431 unchanged."


def compacted():
    made = DshLog()
    made.user(f"Fix the cart. {LONG_RULE} {OTHER_RULE}")
    made.tool("Edited." + bulk("a"), name="edit", file_path="/srv/shop/cart.py", old_string="a", new_string="b")
    made.reply()
    return made


@pytest.fixture
def path(home):
    made = compacted()
    made.compact("Some work was done.")
    made.user("Go on.")
    made.tool(bulk("b"))
    made.reply()
    return made.write(home)


@pytest.fixture
def demo(tmp_path):
    with DemoAgent(tmp_path / "demo") as agent:
        for _ in range(8):
            agent.advance()
        agent.start(pace=None)
        yield agent


def pins(path):
    log = open_log(path)
    return [memo.text for memo in memory.stored(log, log.session.memory.held) if memo.kind == "pin"]


async def test_the_line_is_shown_whole_and_escape_returns_from_its_source(path):
    async with running(path, (80, 24)) as app:
        await app.press("l")
        await app.sees("Orders that still bind", "Work in progress", "Some work was done.")
        await app.press("slash")
        await app.type("friday")
        await app.sees("filter: friday", "until the audit", "ends.")
        assert "ORDER-7431" not in app.text
        await app.press("space")
        await app.until(lambda: app.app.screen.losses.has_focus and "1 marked" in app.text)
        await app.press("enter")
        await app.until(lambda: "out of sight" not in app.text and "user · hidden" in app.text)
        await app.press("escape")
        await app.sees("out of sight", "filter: friday", "1 marked")
        await app.press("escape")
        await app.sees("ORDER-7431")
        await app.press("escape")
        await app.sees("following")


async def test_several_lines_are_pinned_after_their_cost_is_shown(path):
    async with running(path) as app:
        await app.press("l")
        await app.sees("Orders that still bind")
        await app.press("slash")
        await app.type("instruction")
        await app.press("space", "space", "p")
        await app.sees("Pin 2 items", "in every request")
        assert pins(path) == []
        await app.press("y")
        await app.until(lambda: app.text.count(" pinned ") == 2 and "out of sight" in app.text)
        await app.press("escape", "escape", "l")
        await app.sees("pinned Never deploy", "pinned Always keep")
    assert sorted(pins(path)) == [OTHER_RULE, LONG_RULE]


async def test_a_message_is_pinned_only_after_its_cost_is_shown(path):
    async with running(path) as app:
        await app.press("p")
        await app.sees("Pin 1 item", "in every request")
        await app.press("enter")
        await app.until(lambda: "Pin 1" not in app.text)
        assert pins(path) == []
        await app.confirm("p", "Pin 1 item")
        await app.is_told("The pin is in the log")
    assert pins(path) == ["Done."]


@pytest.mark.parametrize("key", ["c", "h"])
async def test_a_line_is_pinned_from_a_preview(demo, key):
    async with running(demo.path, config=demo.config_path) as app:
        await app.press(key)
        await app.sees("y confirm")
        if key == "h":  # its own checkpoint leaves nothing out
            await app.press("e", "f7", "x", "escape")
            await app.sees("Checkpoint · ≈1 tokens")
        await app.sees("p pin a line")
        line = app.app.screen.losses.sifting.current
        await app.press("p")
        await app.sees(f"{line.kind} · from #{line.name}")
        await app.confirm("p", "in every request")
        await app.sees(" pinned ", "window 4")
        await app.press("y")
        await app.sees("T4 ")
    assert pins(demo.path) == [line.text]


async def test_one_key_offers_the_brief_without_leaving(demo):
    async with running(demo.path, config=demo.config_path) as app:
        await app.go_to("T1")
        await app.sees("History · hidden by T1")
        await app.press("l")
        await app.sees("B brief")
        await app.confirm("B", "Brief the model on T1")
        await app.sees("The brief is in the log", "out of sight")
    assert "ORDER-7431" in texts(open_log(demo.path))[-1]


@pytest.mark.parametrize("kept", [False, True])
async def test_an_order_that_a_compaction_drops_is_told_at_once(home, kept):
    made = compacted()
    async with running(made.write(home)) as app:
        made.compact(f"{LONG_RULE} {OTHER_RULE * kept}")
        made.write(home)
        await app.is_told("T1: summary hid")
        if kept:
            made.reply("Later.")
            made.write(home)
            await app.sees("Later.", "from reported usage")
            assert not [toast for toast in app.toasts if "dropped" in toast]
        else:
            await app.is_told(f"T1 dropped an order that still binds: “{OTHER_RULE}”")
