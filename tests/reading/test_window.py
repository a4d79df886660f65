"""The window's size and trigger with no set-up, and the meter where a host gives no figure."""

import json

import pytest

from support.any_log import every_host
from support.common import SHARED, ctxtop_json, follow, needs_recordings
from support.other_logs import ClaudeLog, CodexLog, PiLog

LONG = "claude-opus-5"


def meter(made, home, *options):
    return ctxtop_json("status", made.write(home), *options)["meter"]


def scale(made, home, *options):
    found = meter(made, home, *options)
    return found["window"], found["sources"]["window"], found["trigger"], found["sources"]["trigger"]


def grown(*sizes, model=LONG, **fields):
    made = ClaudeLog()
    made.user("Go.")
    for size in sizes:
        made.reply(usage=size, model=model, **fields)
    return made


def test_a_model_has_its_listed_window(home):
    assert meter(grown(1000), home)["window_reason"] == f"genai-prices' size for {LONG}"


def test_claude_code_compacts_a_long_window_early(home):
    assert scale(grown(170_000), home) == (1_000_000, "assumed", 367_000, "assumed")


def test_a_model_that_needs_the_suffix_has_the_standard_window_until_it_holds_more(home):
    made = grown(150_000, model="claude-sonnet-4-6")
    assert scale(made, home)[::2] == (200_000, 167_000)
    made.reply(usage=450_000, model="claude-sonnet-4-6")
    made.reply(usage=460_000, model="claude-sonnet-4-6")
    assert scale(made, home)[::2] == (1_000_000, 967_000)


def test_the_suffix_gives_the_long_window(home):
    made = grown(9000, model="claude-sonnet-4-5", requestedModel="claude-sonnet-4-5[1m]")
    assert scale(made, home)[:2] == (1_000_000, "reported")


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((164_000, 168_000), (200_000, "estimated", 167_000, "estimated")),
        ((150_000, 155_400), (200_000, "estimated", 155_000, "estimated")),
        ((366_000, 368_000), (1_000_000, "assumed", 367_000, "estimated")),
        ((21_000,), (1_000_000, "assumed", 367_000, "assumed")),
    ],
)
def test_an_automatic_compaction_shows_the_trigger(home, sizes, expected):
    made = grown(20_000, *sizes)
    made.compact(preTokens=sizes[-1])
    assert scale(made, home) == expected


def test_a_guess_that_the_log_refutes_is_not_shown_even_before_a_switch(home):
    made = grown(20_000, 420_000, model="claude-sonnet-4-5")
    made.reply(usage=30_000, model="claude-haiku-4-5")
    assert [scale(made, home, *at)[0] for at in (("--at", 0), ("--at", 2), ())] == [1_000_000, 1_000_000, 200_000]


def test_a_trigger_that_was_passed_is_not_shown(home):
    assert scale(grown(20_000, 190_000, 195_000, model="claude-haiku-4-5"), home)[2] == 200_000


@pytest.mark.parametrize(
    ("settings", "window", "trigger"),
    [
        ({"autoCompactWindow": 300_000}, 1_000_000, 267_000),
        ({"env": {"CLAUDE_CODE_DISABLE_1M_CONTEXT": "1", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}}, 200_000, 90_000),
        ({"env": {"DISABLE_AUTO_COMPACT": "1"}}, 1_000_000, 1_000_000),
    ],
)
def test_claude_codes_settings(home, settings, window, trigger):
    made = grown(20_000)
    made.write(home)
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    found = scale(made, home)
    assert (found[0], *found[2:]) == (window, trigger, "configured")


@every_host
def test_after_any_reset_there_is_a_marked_estimate(home, make):
    made = make()
    made.user("Go.")
    made.tool("word " * 50_000)
    made.reply(usage=68_000)
    made.compact("word " * 2000)
    found = meter(made, home)
    assert 2000 < found["used"] < 13_000 and found["sources"]["used"] == "estimated"


@every_host
def test_a_result_not_yet_sent_counts_against_the_room_left(home, make):
    made = make()
    made.user("Go.")
    made.tool("word " * 40_000, usage=20_000)
    opened = follow(made.write(home))
    found = opened.gauge().meter(opened.log.session.last_row, opened.log.session.surface)
    assert found.scale.trigger - found.left == pytest.approx(70_000, abs=500)


@pytest.mark.parametrize("make", [ClaudeLog, CodexLog, PiLog])
def test_a_log_that_starts_in_mid_session_has_no_crowding_warning(home, make):
    made = make()
    made.user("And now?")
    made.reply(usage=150_000)
    assert ctxtop_json("status", made.write(home))["warnings"] == []


def test_a_branch_back_past_a_compaction_has_the_branchs_base(home):
    made = PiLog("pi")
    made.user("Go.")
    made.reply(usage=3000)
    fork = made.reply(usage=50_000)
    made.compact()
    made.reply(usage=9000)
    made.leaf = fork
    made.user("Another way.")
    found = meter(made, home)
    assert (found["base"], found["used"]) == (3000, 50_000)


@needs_recordings
def test_dshs_compactions_give_its_real_trigger():
    [path] = (SHARED / "recordings/dsh/v4-long").rglob("session-long/*.zstd")
    found = ctxtop_json("status", path)["meter"]
    assert (found["trigger"], found["sources"]["trigger"]) == (16_000, "estimated")
