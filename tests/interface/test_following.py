"""The breakdown and the cost follow a log that grows, and keep the operator's place."""

import re

from support.app import running
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog

SMALL = (80, 24)


def reading(*names):
    made = DshLog()
    made.user("Look.")
    for name in names:
        made.tool(bulk(name), name="read", file_path=f"/srv/shop/{name}.go")
    return made


async def shows(app, pattern):
    return await app.until(lambda: re.search(pattern, app.text))


async def test_the_breakdown_keeps_its_group_and_its_line_when_they_are_overtaken(home):
    made = reading("cart", "cart", "tax")
    made.reply()
    async with running(made.write(home), SMALL) as app:
        await app.press("space", "w")
        await shows(app, r"▌.* read +.*read 3 times")
        await app.press("right", "down")
        await shows(app, r"cart\.go.*\n.*▌.*tax\.go")
        for _ in range(4):
            made.tool(bulk("tax"), name="read", file_path="/srv/shop/tax.go")
        for _ in range(12):
            made.tool(bulk("log"), name="bash", command="make")
        made.reply()
        made.write(home)
        await shows(app, r"▌.*tax\.go.*read 5 times.*\n.*cart\.go")
        await app.press("left")
        await shows(app, r"bash .*run 12 times.*\n.*▌.* read +.*read 7 times")
        await app.press("2")
        await shows(app, r"tax\.go.*read 5 times")
        await app.press("q")
        await app.sees("1 marked")


async def test_a_group_that_leaves_the_window_is_closed(home):
    made = ClaudeLog()
    made.user("Go.")
    made.tool(bulk("a"))
    made.reply(usage=9000)
    async with running(made.write(home), SMALL) as app:
        await app.press("w")
        await app.sees("enter open")
        await app.press("right")
        await app.sees("esc up")
        made.compact()
        made.write(home)
        await app.sees("esc close", "summary")


async def test_the_cost_follows_and_the_cursor_stays_on_its_step_or_on_the_newest(home):
    made = ClaudeLog()
    made.user("Go.")
    seqs = [made.reply(usage=1000 * size) for size in (1, 2, 3)]
    async with running(made.write(home), SMALL) as app:
        await app.press("dollar_sign")
        await shows(app, r"▌session +3 ")
        seqs.append(made.reply(usage=4000))
        made.write(home)
        await shows(app, r"▌session +4 ")
        await app.press("4", "down")
        seqs.append(made.reply(usage=5000))
        made.write(home)
        await shows(app, rf"(?s)▌ +#{seqs[1]} .*#{seqs[4]} ")
        await app.press("end")
        await shows(app, rf"▌ +#{seqs[4]} ")
        seqs.append(made.reply(usage=6000))
        made.write(home)
        await shows(app, rf"▌ +#{seqs[5]} ")
