"""A session outlives ctxtop on each line of DSH that people run."""

import os
import re

import pytest

from support.common import configure, ctxtop, ctxtop_json, until
from support.dsh import SESSION, TASK, cat
from support.model import OVERFLOW, Reply, call

pytestmark = pytest.mark.soak

UNDER_NODE = os.environ.get("DSH_UNDER_NODE")


def stored_bytes(rig):
    log = rig.log()
    return b"\n".join(map(log.raw, range(len(log.session.fate))))


def migrate(rig):
    """The executable of 0.2.1rc2 cannot migrate a log. Its code can, under Node: DSH_UNDER_NODE="NODE BIN_JS"."""
    if command := UNDER_NODE:
        rig.program, rig.format = command.split(), 4
        request = rig.assert_resumes()
        assert rig.log().header.format == 4
        return request
    return None


def test_on_format_0_nothing_of_ours_is_written_and_the_operator_is_told_why(rig):
    rig.use_format(0)
    configure('strategy = "handoff"\nthresholdTokens = 9000')
    rig.install()
    dsh = rig.sdk()
    rig.model.script += [*map(cat, range(6)), call("context_history", query="FACT-1-33")]
    dsh.run(TASK)
    rig.wait_for_plugin()
    assert "FACT-1-33" in rig.model.last.last_result and "new_context" not in rig.model.last.tools
    for command in (["note", "x"], ["pin", "x"], ["compact", "--yes"], ["handoff", "--yes"], ["strategy", "index"]):
        assert "format 0" in ctxtop(command[0], SESSION, *command[1:], status=1).err
    status = ctxtop_json("status", SESSION)
    assert status["control"] == "read-only" and status["meter"]["trigger"] == 160_000
    assert "format 0" in ctxtop("status", SESSION).out and "format 0" in ctxtop("doctor", status=1).out
    dsh.close()
    assert b"plugin:ctxtop" not in stored_bytes(rig) and rig.log().session.anchors == []
    if request := migrate(rig):
        assert "FACT-0-0" in request.text


def test_the_operators_control_on_format_3(rig):
    rig.use_format(3)
    rig.install()
    dsh = rig.sdk()
    rig.model.script += map(cat, range(4))
    dsh.run(TASK)
    status = ctxtop_json("status", SESSION)
    assert (status["control"], status["meter"]["trigger"]) == ("control ready", 160_000)
    ctxtop("pin", SESSION, "PIN-77 stays.")
    for number, strategy in enumerate(("handoff", "index", "notebook", "summary")):
        assert ctxtop_json("compact", SESSION, "--strategy", strategy, "--yes")["kind"] == strategy
        before = len(rig.model.seen())
        rig.model.script += map(cat, range(4 * number + 4, 4 * number + 8))
        dsh.run("continue")
        first = rig.model.seen()[before].text
        assert "PIN-77" in first and f"FACT-{4 * number}-35" not in first
    dsh.close()
    ctxtop("note", SESSION, "NOTE-78 while stopped.")
    ctxtop("handoff", SESSION, "--yes")
    ctxtop("uninstall")
    for request in filter(None, (rig.assert_resumes(), migrate(rig))):
        assert all(part in request.text for part in (TASK, "PIN-77", "NOTE-78")) and "FACT-17-35" not in request.text
        assert len(ctxtop_json("note", SESSION)) == 2


@pytest.mark.parametrize("strategy", ["handoff", "index"])
def test_automatic_windows_on_format_3(rig, strategy):
    rig.use_format(3)
    configure(f'strategy = "{strategy}"')
    rig.window, rig.model.limit = 30_000, 28_000
    rig.install()
    dsh = rig.sdk()
    flood = Reply(calls=[cat(number).calls[0] for number in range(20)])
    rig.model.script += [call("notes", note="NOTE-1"), cat(1), cat(2), Reply(error=OVERFLOW)]
    rig.model.script += [*map(cat, range(19)), flood]
    dsh.run(TASK)
    dsh.close()
    assert not rig.model.script and not rig.model.seen("summary")
    assert all(TASK in request.text and request.tokens <= 28_000 for request in rig.model.seen())
    assert any("The whole result is at seq" in request.text for request in rig.model.seen())
    assert bool(rig.model.seen("index")) == (strategy == "index")
    for request in filter(None, (rig.assert_resumes(), migrate(rig))):
        assert "NOTE-1" in request.text


def test_the_last_releases_plugin_fails_open(rig):
    """That plugin differs from this one, for the child, by the protocol number in its greeting."""
    configure('strategy = "handoff"')
    rig.install()
    plugin = rig.dsh_home / "ctxtop/link.mjs"
    plugin.write_text(re.sub(r"const PROTOCOL = \d+", "const PROTOCOL = 1", plugin.read_text()))
    dsh = rig.sdk()
    rig.model.script += [cat(0)]
    dsh.run(TASK)
    until(lambda: ctxtop_json("status", SESSION)["control"] == "plugin outdated")
    assert "ctxtop install" in ctxtop("note", SESSION, "x", status=1).err
    dsh.close()
    assert b"ctxtop" not in stored_bytes(rig) and "FACT-0-0" in rig.assert_resumes().text
