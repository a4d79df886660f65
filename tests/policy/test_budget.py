import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.control.span import tail_length
from ctxtop.engine.hosts.dsh.policy import DshPolicy
from ctxtop.engine.meter import budget
from ctxtop.engine.model.config import Config
from ctxtop.engine.model.errors import Refused
from ctxtop.engine.recall import memory
from ctxtop.engine.strategies import handoff
from ctxtop.engine.strategies import index as session_index
from ctxtop.engine.strategies.choice import choose
from support.common import SHARED, needs_recordings
from support.dsh_log import DshLog


def own_budget(config, *sizes):
    return budget.own_budget(choose(config).strategy, config, *sizes)


@pytest.mark.parametrize(
    ("settings", "window", "output", "base", "trigger", "notices", "reminder"),
    [
        ({"strategy": "handoff"}, 128_000, 0, 0, 121_600, [30_400, 60_800, 91_200], 105_600),
        ({"strategy": "handoff"}, 128_000, 0, 40_000, 121_600, [60_400, 80_800, 101_200], 105_600),
        ({"strategy": "handoff"}, 1_000_000, 256_000, 8000, 744_000, [192_000, 376_000, 560_000], 728_000),
        (
            {"strategy": "notebook", "threshold_tokens": 450_000},
            1_000_000,
            256_000,
            10_000,
            450_000,
            [120_000, 230_000, 340_000],
            418_000,
        ),
        ({"strategy": "notebook"}, 64_000, 0, 6000, 51_200, [17_300, 28_600, 39_900], 43_008),
        ({"strategy": "index"}, 1_000_000, 256_000, 8000, 500_000, [131_000, 254_000, 377_000], 468_000),
        ({"strategy": "summary"}, 1_000_000, 256_000, 8000, 678_464, [175_616, 343_232, 510_848], 646_464),
    ],
)
def test_the_table_of_triggers(settings, window, output, base, trigger, notices, reminder):
    found = own_budget(Config(**settings), window, output, base)
    assert (found.trigger, found.remind_from) == (trigger, reminder)
    assert [budget.notice_level(percent, base, trigger) for percent in (25, 50, 75)] == notices


def test_an_absolute_target_is_exact_with_or_without_reminders_and_counts_the_output_once():
    def trigger(tokens, window, output=0, **more):
        return own_budget(Config("notebook", threshold_tokens=tokens, **more), window, output, 0).trigger

    assert trigger(57_000, 200_000) == 57_000
    assert trigger(450_000, 1_000_000, reminder_enabled=False) == trigger(450_000, 1_000_000, 393_216) == 450_000


@given(
    st.sampled_from(["summary", "index", "notebook", "handoff"]),
    st.integers(8000, 2_000_000),
    st.floats(0, 0.5),
    st.floats(0, 0.9),
)
def test_default_settings_always_leave_a_budget_inside_the_window(strategy, window, output_share, base_share):
    output = int(window * output_share)
    found = own_budget(Config(strategy), window, output, int(window * base_share))
    assert 0 <= found.retain < found.trigger <= window - output


def vectors():
    """Those for which a function below, named after the formula, gives our answer."""
    cases = json.loads((SHARED / "docs/vectors.json").read_text("utf-8"))["cases"] if SHARED.is_dir() else []
    binding = [case for case in cases if case["formula"] in FORMULAS and not case.get("quirk")]
    return [case for case in binding if not case["expected"].get("error", "").endswith("_budget")]


def configured(given, **more):
    rest = {key: value for key, value in given.items() if key not in ("outputReserve", "used", "baseline")}
    return msgspec.convert(rest | more, Config)


def trigger(given, home):
    policy, sizes = msgspec.convert(given, DshPolicy), (given["contextWindow"], given.get("outputReserve", 0))
    if policy.trigger(*sizes) is None:
        return {"error": "retain_not_below_trigger"}
    ours = own_budget(configured(given), *sizes, 0)
    assert (ours.trigger, ours.retain) == (policy.trigger(*sizes), policy.retain(*sizes))
    return {"trigger": ours.trigger, "retain": ours.retain}


def notes_trigger(given, home):
    try:
        found = own_budget(
            configured(given, strategy="notebook"), given["contextWindow"], given.get("outputReserve", 0), 0
        )
    except Refused:
        return {"error": "retain_not_below_trigger"}
    return {"trigger": found.trigger, "retain": found.retain, "remindFrom": found.remind_from}


def reserve(given, home):
    return {"reserve": budget.absolute_reserve(configured(given), given["contextWindow"])}


def lead(given, home):
    return {"lead": budget.derived_lead(given["trigger"])}


def band(given, home):
    found = budget.Budget(given["trigger"], 0, budget.derived_lead(given["trigger"]), 0, "")
    return {"start": found.remind_from, "end": max(0, found.trigger)}


def notebook_size(given, home):
    text = given["unit"] * given["repeat"]
    try:
        return {"bytes": memory.check_notebook(text, Config()), "accepted": True}
    except Refused as error:
        return {"bytes": int(str(error).split()[4]), "accepted": False}


def claim(given, home):
    thresholds, sent = configured({"noticeThresholds": given["noticeThresholds"]}).thresholds, []
    for percent in given["consumedPercents"]:
        reached = budget.crossed(thresholds, round(percent * 100), 0, 10_000)
        sent.append([each for each in reached if not any(each in earlier for earlier in sent)])
    return {"claimed": sent}


def tail(given, home):
    nodes = given["nodes"]
    replaced = len(nodes) - tail_length(reversed(nodes), given["retain"])
    return {"replacedNodes": replaced, "keptTokens": sum(tokens for tokens, _ in nodes[replaced:])}


def archive(given, home):
    through = session_index.archived_through(given["newOrdinal"])
    return {"archivedThrough": through, "firstVisible": through + 1, "visibleEntries": given["newOrdinal"] - through}


def ordinals(given, home):
    made = DshLog()
    for outcome in given["transactions"]:
        made.user("Go.")
        made.compact() if outcome == "ok" else made.fail("no")
    return {"ordinals": [anchor.number for anchor in open_log(made.write(home)).session.anchors]}


def growth_budget(given, home):
    try:
        config, window = configured(given), given["contextWindow"]
    except msgspec.ValidationError:
        return {"error": "out_of_range"}
    formulas = {"usable": handoff.usable, "limit": handoff.growth_limit, "threshold": handoff.growth_threshold}
    return {name: formula(config, window) for name, formula in formulas.items()}


FORMULAS = {
    each.__name__: each
    for each in (trigger, notes_trigger, reserve, lead, band, notebook_size, claim, tail, archive, ordinals)
}
FORMULAS["budget"] = growth_budget


@needs_recordings
@pytest.mark.parametrize("case", vectors(), ids=lambda case: case["id"])
def test_the_original_plugins_numbers(case, home):
    found = FORMULAS[case["formula"]](case["input"], home)
    assert found == {key: case["expected"][key] for key in found}
