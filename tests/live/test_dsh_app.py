"""The whole job, through the app, on real DSH."""

import asyncio

from support.app import running
from support.dsh import TASK, cat
from support.model import Gate


async def test_watch_reset_read_back_and_resume(rig):
    rig.window, model = 100_000, rig.model
    rig.install()
    dsh = rig.sdk()
    model.script += [cat(0)]
    dsh.run(TASK)
    async with running(rig.path()) as app:
        await app.sees("control ready", "reset at 32.5k reported")
        model.script += [*map(cat, range(1, 8)), gate := Gate(cat(8)), cat(9), cat(10)]
        turn = dsh.send("continue")
        await app.is_told("Window 1 has used 25%")
        await app.until(gate.reached.is_set)

        await app.confirm("h", "Hand off window 1")
        await app.sees("Queued: handoff")
        requests = len(model.seen())
        gate.release()
        await app.sees("T1 handoff")
        await asyncio.to_thread(dsh.wait, turn)
        after_handoff = model.seen()[requests].text
        assert TASK in after_handoff and "FACT-8-0" in after_handoff and "FACT-3-35" not in after_handoff

        await app.confirm("c", "Compact window 2")
        await app.sees("T2 summary")
        await asyncio.to_thread(dsh.run, "continue")
        assert "SUMMARY-1" in model.last.text and "-35 单价" not in model.last.text

        await app.press("slash")
        await app.type("FACT-3-12 ")
        await app.sees("1 hit", "result · hidden by T1")
        await app.press("y")
        assert await app.until(lambda: app.app.clipboard) == model.seen()[5].last_result
        assert app.app.clipboard.rstrip() == (rig.cwd / "part3.txt").read_text("utf-8").rstrip()

        await asyncio.to_thread(dsh.close)
        await app.sees("stopped")
        assert "SUMMARY-1" in (await asyncio.to_thread(rig.assert_resumes)).text
        await app.press("f")
        await app.sees("After the restart.")
