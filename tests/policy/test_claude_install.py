"""Claude Code's mod without Claude Code: installing it, and what counts as a message of ours."""

import json

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.record import VERSION, Record
from support.common import ctxtop, ctxtop_json
from support.other_logs import ClaudeLog


def begun(**fields):
    made = ClaudeLog()
    made.user("Go.", **fields)
    made.reply(**fields)
    return made


def test_a_skill_of_the_same_name_is_left_alone(home):
    (skill := home / ".claude/skills/ctxtop/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("Mine.")
    assert "is not ctxtop's mod" in ctxtop("install", "claude-code", status=1).err
    assert not ctxtop_json("uninstall", "claude-code")["removed"]
    assert list(skill.parent.iterdir()) == [skill]


def test_an_old_version_and_a_setting_that_stops_mods_are_named(home):
    path = begun(version="2.1.42").write(home)
    (home / ".claude/settings.json").write_text(json.dumps({"disableAllHooks": True}))
    for told in (ctxtop("install", "claude-code").out, ctxtop("doctor", status=1).out):
        assert "Claude Code 2.1.42 has no mods" in told and "disableAllHooks" in told
    assert "Claude Code 2.1.42 has no mods" in ctxtop("pin", path, "A rule.", status=1).err


def test_only_a_note_that_the_mod_gave_counts_as_delivered(home):
    made, text = begun(), "<context-memory>A rule.</context-memory>"
    log = open_log(made.write(home))
    log.records.expect(log.session, (text, Record(VERSION, carries=["pin-1"])))
    made.user(text)
    made.tool(text)
    for plugin, content in (("other", text), ("ctxtop", "Another text."), ("ctxtop", text)):
        note = {"type": "plugin_note", "plugin": plugin, "content": [content]}
        last = made.add("attachment", attachment=note, rendered=[{"content": content}], renderedRole="system")
    assert open_log(made.write(home)).session.memory.carriers == {"pin-1": [last]}
