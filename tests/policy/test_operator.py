"""What the operator types, what `doctor` finds, and how a running plugin is recognised."""

import json
import os
import time

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.control.controller import WindowController
from ctxtop.engine.control.mailbox import PROTOCOL, Loaded, Mailbox, PluginStatus
from ctxtop.engine.control.room import Incoming
from ctxtop.engine.control.span import choose_span
from ctxtop.engine.hosts.dsh.writer import FilePort, owning
from support.common import configure, ctxtop, ctxtop_json, follow
from support.dsh_log import story
from support.other_logs import ClaudeLog


def test_unpinning_a_name_that_is_no_pin_removes_nothing(home):
    path = story().write(home)
    ctxtop("note", path, "A note.")
    ctxtop("pin", path, "A rule.")
    for name in ("None", "#None", "#", "-1"):
        assert "no pin" in ctxtop("unpin", path, "--", name, status=1).err
    assert len(ctxtop_json("note", path)) == 2


@pytest.mark.parametrize("command", [["note"], ["pin"], ["handoff", "--yes", "--note"]])
def test_text_that_is_not_utf8_is_refused(home, command):
    before = (path := story().write(home)).read_bytes()
    assert (
        "not UTF-8" in ctxtop(command[0], path, *command[1:], "caf\udce9", status=2).err and path.read_bytes() == before
    )


def test_a_second_note_on_a_stopped_session_and_an_idle_one_off_linux(home, monkeypatch):
    path = story().write(home)
    opened = follow(path)
    monkeypatch.setattr("sys.platform", "darwin")
    assert not opened.is_live()
    os.utime(path, (1, 1))
    with owning(path):
        assert opened.is_live()


def test_a_mailbox_outlasts_a_step_of_the_clock_and_a_pid_of_another_namespace(home):
    path, run = story().write(home), home / ".dsh/ctxtop/run"
    ours, foreign, dead = (Mailbox(run / name) for name in (f"{os.getpid()}-a", "4194303-b", "4194302-c"))
    for mailbox in (ours, foreign, dead):
        mailbox.folder.mkdir(parents=True)
        mailbox.publish(
            PluginStatus(PROTOCOL, sessions={"session-made": Loaded(str(path))} if mailbox is foreign else {})
        )
    foreign.attend()
    for file in (*run.glob("*/*"), *run.iterdir()):
        os.utime(file, (time.time() - 7200,) * 2)
    ours.sweep_neighbours()
    status = ctxtop_json("status", path)
    assert (status["control"], status["state"]) == ("control ready", "idle") and not dead.folder.exists()


def test_doctor_reports_what_has_no_effect(home):
    ctxtop("install")
    configure('strategy = "handoff"\nthresholdRatio = 0.5\nrolloverText = "x"\nmaxNotes = 3')
    (manifest := home / ".dsh/profiles/web/package.json").parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"dsh": {"profile": {"bundles": ["dsh-notes-context"]}}}))
    said = ctxtop("doctor").out
    assert "thresholdRatio has no effect" in said and "rolloverText has no effect" in said and "maxNotes" not in said
    assert "dsh-notes-context is installed too" in said
    configure("thresholdTokens = 90000")
    assert "thresholdTokens has no effect: ctxtop's automatic resets are off" in ctxtop("doctor").out
    configure("auto = false")
    assert "Under `dsh web` that has no effect" in ctxtop("doctor", status=1).out
    configure("")
    patch = home / ".dsh/cordis.patch.yml"
    patch.write_text(patch.read_text() + "- id: ctxtop\n  disabled: true\n")
    assert "`disabled: true`" in ctxtop("doctor", status=1).out


def test_the_plugin_is_named_by_an_address_that_every_version_resolves(home):
    ctxtop("install")
    assert f'"name": "{(home / ".dsh/ctxtop/plugin.mjs").as_uri()}"' in (home / ".dsh/cordis.patch.yml").read_text()


def test_a_span_never_parts_the_rows_of_one_reply(home):
    made = ClaudeLog()
    older = [made.user("Go."), made.reply(usage=900), made.user("More.")]
    made.reply("First I look.", reply="m1", usage=1000)
    for name in "ab":
        made.call(name, reply="m1", usage=1000)
        made.result(name, "x" * 400)
    opened = follow(made.write(home))
    assert [choose_span(opened.sizes, retain) for retain in (None, 0, 50)] == [older] * 3


def test_the_brief_follows_the_hosts_summary_only_when_chosen(home):
    made = story()
    made.user("Never rename the table invoices.")
    made.tool("x" * 4000)
    made.reply()
    made.compact("Nothing of note.")
    opened = follow(path := made.write(home))
    controller = WindowController(opened, FilePort(opened))
    assert controller.additions(Incoming()) == []
    configure("brief = true")
    [addition] = controller.additions(Incoming())
    controller.port.add(addition)
    assert "Never rename the table invoices." in addition.text and controller.additions(Incoming()) == []
    assert not open_log(path).session.problems
