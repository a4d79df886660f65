"""The causes of misses where the provider caches unasked, and so can lose its cache."""

import pytest

from support.common import ctxtop_json
from support.other_logs import CodexLog

PARENT, FORK = "01900000-0000-7000-8000-000000000000", "01900000-0002-7000-8000-000000000000"


def step(made, prompt, cached):
    made.item(type="message", role="assistant", content=[{"type": "output_text", "text": "On it."}])
    made.usage(prompt, cached=cached)


def begun(**meta):
    """Its system prompt and tools take about 10,000 tokens."""
    made = CodexLog(**meta)
    made.add("turn_context", model="model-a")
    made.user("Go.")
    step(made, 10_000, 0)
    step(made, 30_000, 10_000)
    made.user("Go on.")
    step(made, 40_000, 30_000)
    step(made, 60_000, 40_000)
    return made


def causes(made, home):
    return [miss["cause"] for miss in ctxtop_json("cost", made.write(home))["misses"]]


@pytest.mark.parametrize(
    ("order", "steps", "cause"),
    [
        (True, [(58_000, 39_900)], "turn"),
        (True, [(58_000, 20_000)], "shrank"),
        (True, [(62_000, 39_900)], "provider"),
        (False, [(62_000, 10_100)], "provider"),
        (False, [(62_000, 3000), (63_000, 59_900)], "provider"),
        (False, [(62_000, 3000), (63_000, 61_900)], "unknown"),
    ],
)
def test_a_cause_is_named_only_where_the_figures_bear_it_out(home, order, steps, cause):
    made = begun()
    if order:
        made.user("And now this.")
    for prompt, cached in steps:
        step(made, prompt, cached)
    assert causes(made, home) == [cause]


def test_a_forks_first_request_and_the_copies_whose_pauses_it_hides(home):
    made = begun(session=FORK, forked_from_id=PARENT)
    made.user("After lunch.")
    step(made, 62_000, 10_100)
    made.add("event_msg", type="task_started", turn_id="01900000-0003-7000-8000-000000000000")
    step(made, 63_000, 3000)
    assert causes(made, home) == ["copied", "fork"]
