"""Regenerate the screenshots from the real app, on the demo's scripted agent: python screenshots/make.py"""

import asyncio
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))

from ctxtop.engine.catalog.registry import open_log  # noqa: E402
from ctxtop.engine.hosts.dsh.demo.agent import DemoAgent  # noqa: E402
from support.app import running  # noqa: E402
from support.dsh_log import DshLog  # noqa: E402
from support.other_logs import ClaudeLog, CodexLog, PiLog  # noqa: E402


async def shoot(app, name, *awaited):
    await app.sees(*awaited)
    await app.pilot.pause(0.3)
    svg = app.app.export_screenshot(title="ctxtop").replace("<svg ", '<svg xml:space="preserve" ', 1)
    (HERE / f"{name}.svg").write_text(svg, encoding="utf-8")


def newest_edit(path):
    session = open_log(path).session
    return session.name(session.edits[-1])


def other_sessions(home):
    helper = DshLog("helper", "/srv/shop", origin="subagent", parentSession="demo-scripted-agent")
    titles = ("Check the tax tables", "Upgrade the linter", "Write the release notes", "Port the parser")
    for made, title, used in zip((helper, CodexLog(), ClaudeLog(), PiLog()), titles, (21, 158, 64, 112), strict=True):
        made.user(f"{title} (scripted)")
        made.tool("", usage=6000)
        made.reply(usage=used * 1000)
        made.write(home)


async def main(home):
    other_sessions(home)
    with DemoAgent(home / ".dsh") as agent:
        for _ in range(27):
            agent.advance()
        agent.start(pace=None)
        async with running(agent.path, (152, 40), agent.config_path) as app:
            await app.go_to(newest_edit(agent.path))
            await shoot(app, "session", "from reported usage", "▸ edit", "Another session needs you")
            await app.press("h")
            await shoot(app, "handoff", "Would be lost")
            await app.press("escape")
            await app.go_to("T1")
            await app.sees("History · hidden by T1")
            await app.press("l")
            await shoot(app, "lost", "ORDER-7431")
            await app.press("escape", "t", "slash")
            await app.type("AssertionError")
            await shoot(app, "search-light", "hits")
        async with running(agent.path, (80, 24), agent.config_path) as app:
            await shoot(app, "session-80x24", "50% ✉", "your prices")
        async with running(agent.path, (100, 22), agent.config_path) as app:
            await app.press("w")
            await app.sees("What fills the window")
            await app.press("2")
            await shoot(app, "breakdown", "shop/")
            await app.press("escape", "dollar_sign")
            await shoot(app, "cost", "with subagents")
        async with running(None, (110, 14), agent.config_path) as app:
            await shoot(
                app,
                "sessions",
                "Port the parser",
                "Fix cart rounding",
                "Upgrade the linter",
                "release notes",
                "↳ failed",
            )


with TemporaryDirectory() as temporary:
    os.environ.clear()
    os.environ["HOME"] = temporary
    asyncio.run(main(Path(temporary)))
