"""The main screens in both themes, against stored pictures. CTXTOP_SNAPSHOTS=update stores new ones; look at them."""

import asyncio
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.app import running
from support.dsh_log import DshLog
from support.other_logs import ClaudeLog

UPDATE = os.environ.get("CTXTOP_SNAPSHOTS") == "update"
STORED = Path(__file__).with_name("snapshots")
NOW = 2000
pytestmark = pytest.mark.skipif(not hasattr(time, "tzset"), reason="the pictures show times in UTC")


@pytest.fixture
def still_clock(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "UTC")
        time.tzset()
        for module in ("widgets.summaries", "engine.recall.attention"):
            patched.setattr(f"ctxtop.{module}.time", SimpleNamespace(time=lambda: NOW))
        yield
    time.tzset()


def sessions(home):
    made = DshLog(window=20_000)
    made.user("Fix the rounding in the cart. Never edit migrations/.")
    for size in (3000, 6000, 9000, 12_000):
        made.tool("tests/test_cart.py PASSED\n" * 450, usage=size, command="pytest tests")
    made.compact("## Task\nFix the rounding in the cart.")
    cart = {"file_path": "/srv/shop/src/cart.py"}
    made.tool("total = round(price * 1.0825, 2)\n" * 300, "read", 2000, **cart)
    made.tool("Edited.", "edit", 4500, **cart, old_string="round(price)", new_string="Decimal(price)")
    made.tool("total = Decimal(price) * RATE\n" * 300, "read", 4700, **cart)
    made.reply("The cart now rounds **once**.", usage=7000)
    made.add("turn/end", {"turn": made.turn, "reason": {"kind": "error", "error": {"message": "Insufficient balance"}}})
    other = ClaudeLog()
    other.user("Write the release notes.")
    other.reply(usage=64_000)
    paths = [made.write(home), other.write(home)]
    for path in paths:
        os.utime(path, (NOW - 600, NOW - 600))
    return paths[0]


async def assert_looks_as_stored(app, name, *awaited):
    def picture():
        return app.app.export_screenshot(title="ctxtop").replace("<svg ", '<svg xml:space="preserve" ', 1)

    stored = STORED / f"{name}.svg"
    await app.sees(*awaited)
    if UPDATE:
        await asyncio.sleep(1)  # for whatever follows the first paint
        stored.write_text(picture(), encoding="utf-8")
    expected = stored.read_text(encoding="utf-8")
    await app.until(lambda: picture() == expected)


@pytest.mark.parametrize("theme", ["dark", "light"])
async def test_the_main_screens(home, still_clock, theme):
    config = home / "config.toml"
    config.write_text(f'theme = "{theme}"\n[prices.deepseek-flash]\ninput = 3\noutput = 15\n')
    async with running(sessions(home), (80, 24), config) as app:
        await assert_looks_as_stored(app, f"session-{theme}", "your prices")
        await app.press("w")
        await assert_looks_as_stored(app, f"breakdown-{theme}", "in outdated reads")
        await app.press("escape", "dollar_sign")
        await assert_looks_as_stored(app, f"cost-{theme}", "window 2")
        await app.press("escape", "s")
        await assert_looks_as_stored(app, f"list-{theme}", "Write the release", "↳ failed")
