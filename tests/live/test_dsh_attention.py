"""Attention on real DSH, with a scripted model."""

from support.common import ctxtop_json, until
from support.dsh import TASK
from support.model import Gate, Reply, call


def test_a_loop_then_a_failure_then_a_finish(rig):
    def standing():
        shown = ctxtop_json("status", rig.path())
        return shown["state"], shown["attention"], shown["turn"]["detail"]

    dsh = rig.sdk()
    rig.model.script += [*(call("read", file_path=f"gone{number}.txt") for number in range(5))]
    rig.model.script += [gate := Gate(Reply(error="Insufficient balance"))]
    turn = dsh.send(TASK)
    gate.wait()
    state, attention, detail = standing()
    assert (state, attention) == ("working", "looping") and "keeps failing" in detail
    gate.release()
    dsh.wait(turn)
    assert until(lambda: (now := standing())[1] == "failed" and now) == ("idle", "failed", "Insufficient balance")
    dsh.run("continue")
    until(lambda: standing() == ("idle", None, None))
