"""Dropping results on real DSH, and putting them back."""

import re

import pytest

from ctxtop.engine.catalog.registry import channel_of
from ctxtop.engine.model.errors import Refused
from support.common import ctxtop, ctxtop_json, follow, json_lines
from support.dsh import SESSION, TASK, cat
from support.model import Reply, call


def seq_of(part):
    return json_lines(ctxtop("search", f"FACT-{part}-35 ", SESSION, "--json").out)[0]["seq"]


def results(request):
    return [each for each in request.messages if "FACT-" in str(each) or "operator dropped" in str(each)]


@pytest.mark.soak
@pytest.mark.parametrize("version", [4, 3])
def test_a_result_dropped_while_idle_is_gone_readable_and_comes_back_as_it_was(rig, version):
    rig.use_format(version)
    rig.install()
    dsh = rig.sdk()
    rig.model.script += map(cat, range(4))
    dsh.run(TASK)
    whole, seq = results(rig.model.last), seq_of(1)
    preview = ctxtop_json("drop", SESSION, seq, "--dry-run")
    assert "uncached" in ctxtop("drop", SESSION, seq, "--dry-run").out
    ctxtop("drop", SESSION, seq, "--yes")
    dsh.kill()
    dropped = rig.assert_resumes()
    assert "FACT-1-35" not in dropped.text and "FACT-2-35" in dropped.text
    assert abs(dropped.tokens - preview["after"]) < 0.1 * dropped.tokens
    status = ctxtop_json("status", SESSION)
    assert len(status["windows"]) == 1 and [(a["kind"], a["trigger"]) for a in status["anchors"]] == [
        ("drop", "operator")
    ]

    ctxtop("restore", SESSION, seq, "--yes")
    assert results(rig.assert_resumes()) == whole
    assert [anchor["kind"] for anchor in ctxtop_json("anchors", SESSION)] == ["drop", "restore"]
    assert ctxtop("search", "FACT-1-35 ", SESSION).out.count("\n") == 1
    assert "already" in ctxtop("restore", SESSION, seq, "--yes", status=1).err

    ctxtop("drop", SESSION, "--older-than", 4, "--yes")
    dsh = rig.sdk(resume=True)
    rig.model.script += [
        lambda request: call("context_read", seqs=[int(re.findall(r"seqs \[(\d+)\]", request.text)[1])])
    ]
    rig.model.script += [Reply("Read.")]
    dsh.run("What was in part 1?")
    dsh.close()
    asked = rig.model.seen()[-2].text
    assert [f"FACT-{part}-35" in asked for part in range(4)] == [False, False, False, True]
    assert (rig.cwd / "part1.txt").read_text("utf-8") in rig.model.last.last_result + "\n"
    ctxtop("uninstall")
    assert "FACT-0-35" not in rig.assert_resumes().text


def test_a_waiting_drop_is_cancelled_and_only_what_is_worth_it_is_dropped(rig):
    rig.install()
    dsh = rig.sdk()
    rig.model.script += [cat(0), cat(1), cat(2), call("bash", command="echo tiny", description="x")]
    dsh.run(TASK)
    ctxtop("pin", SESSION, seq_of(0))
    said = ctxtop("drop", SESSION, "all", "--dry-run").out
    assert "1 pinned" in said and "1 no larger than a pointer" in said and "2, at seqs" in said
    ctxtop("drop", SESSION, seq_of(1), "--yes")
    assert "dropped already" in ctxtop("drop", SESSION, seq_of(1), "--yes", status=1).err
    assert "drop of 1 result" in ctxtop("drop", SESSION, "--cancel").out
    ctxtop("drop", SESSION, seq_of(2), "--yes")
    ctxtop("restore", SESSION, seq_of(2), "--yes")
    dsh.run("Go on.")
    assert "operator dropped" not in rig.model.last.text and ctxtop_json("anchors", SESSION) == []


def test_a_cancellation_that_a_step_overtakes_is_refused(rig, monkeypatch):
    rig.install()
    dsh = rig.sdk()
    rig.model.script += map(cat, range(3))
    dsh.run(TASK)
    ctxtop("drop", SESSION, seq_of(1), "--yes")
    channel = channel_of(follow(rig.path()))
    ((request, _),), send = channel.state(True).queued, channel.send
    monkeypatch.setattr(channel, "send", lambda *given: (dsh.run("Go on."), send(*given)))
    with pytest.raises(Refused, match="too late"):
        channel.withdraw(request)
    assert "FACT-1-35" not in rig.model.last.text
