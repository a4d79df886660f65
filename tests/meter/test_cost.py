"""Tokens, money and cache misses, on logs that are built here."""

from datetime import UTC, datetime

import pytest

from ctxtop.engine.meter.misses import misses
from ctxtop.engine.meter.prices import cost_of
from ctxtop.engine.model.config import Config
from ctxtop.engine.model.steps import Usage
from ctxtop.engine.model.text import short
from ctxtop.tui.feed.plot import columns_of
from ctxtop.widgets.chart import Bar
from support.common import configure, ctxtop, ctxtop_json, follow
from support.other_logs import ClaudeLog, PiLog

PRICES = "[prices.model-a]\ninput = 10\noutput = 100\ncacheRead = 1\ncacheWrite = 20\n"


def reply(made, read=0, written=0, minute=0, model="model-a", **fields):
    usage = {"input_tokens": 10, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    message = {"id": f"m{made.count}", "model": model, "content": [], "usage": usage | {"output_tokens": 100}}
    made.user("Go on.", **fields)
    return made.add("assistant", message=message, timestamp=f"2027-01-02T10:{minute:02}:00Z", **fields)


@pytest.mark.parametrize("prompt", [30_000, 300_000])
@pytest.mark.parametrize("when", ["2026-02-01T12:00", "2026-12-01T02:30", "2026-12-01T05:00"])
@pytest.mark.parametrize(
    ("provider", "model"), [("anthropic", "claude-opus-4-6"), ("openai", "gpt-5.4"), ("deepseek", "deepseek-v4-flash")]
)
def test_a_list_price_is_the_librarys(provider, model, when, prompt):
    import genai_prices

    moment = datetime.fromisoformat(when).replace(tzinfo=UTC)
    theirs = genai_prices.Usage(input_tokens=prompt, cache_read_tokens=9000, cache_write_tokens=4000, output_tokens=700)
    expected = genai_prices.calc_price(theirs, model, provider_id=provider, genai_request_timestamp=moment).total_price
    usage = Usage(prompt, prompt - 13_000, 9000, 4000, 700, int(moment.timestamp() * 1000))
    assert cost_of(usage, provider, model, Config()) == (pytest.approx(float(expected)), "list price")


def test_an_unknown_price_stays_unknown_until_the_config_gives_it(home):
    made = ClaudeLog()
    reply(made, written=10_000)
    reply(made, read=10_000, model="claude-opus-4-6")
    cost = ctxtop_json("cost", path := made.write(home))
    assert cost["tokens"] == {"input": 20, "cache_read": 10_000, "cache_write": 10_000, "output": 200}
    assert (cost["usd"], cost["unpriced"], cost["known_usd"]) == (None, ["model-a"], pytest.approx(0.00755))
    assert "No price is known for model-a" in ctxtop("cost", path).out
    assert ctxtop_json("cost", "--all")["usd"] is None
    configure(PRICES)
    cost = ctxtop_json("cost", path, "--steps")
    assert [step["usd"] for step in cost["steps"]] == pytest.approx([0.2101, 0.00755])
    assert cost["source"] == "config and list price"
    assert ctxtop_json("cost", "--all")["usd"] == cost["usd"] == pytest.approx(0.21765)


def test_each_miss_has_its_size_and_cause_and_is_on_the_chart(home):
    made = ClaudeLog()
    reply(made, written=50_000)
    reply(made, read=50_000, written=1000, minute=1)
    idle = reply(made, written=52_000, minute=20)
    model = reply(made, written=53_000, minute=21, model="model-b")
    start = reply(made, read=9000, written=45_000, minute=22, model="model-b")
    made.compact()
    reset = reply(made, read=9000, written=6000, minute=23, model="model-b")
    cost = ctxtop_json("cost", path := made.write(home))
    expected = [(idle, 51_010, "idle"), (model, 52_010, "model"), (start, 44_010, "start"), (reset, 6010, "reset")]
    assert [(miss["seq"], miss["tokens"], miss["cause"]) for miss in cost["misses"]] == expected
    assert [(each["label"], each["call"], each["uncached"]) for each in cost["compactions"]] == [("T1", None, 6010)]
    assert [window["requests"] for window in cost["windows"]] == [5, 1]
    assert "idle too long (19 min)" in ctxtop("cost", path).out
    session = follow(path).log.session
    marks = {bar.row: bar.miss for bar in columns_of(session, 80, list(misses(session))) if isinstance(bar, Bar)}
    assert [mark.partition(",")[0] for mark in marks.values()] == [
        "",
        "",
        *(f"{short(tokens)} at #{seq}" for seq, tokens, _ in expected),
    ]


def test_a_provider_with_no_cache_has_no_misses(home):
    made = PiLog()
    made.user("Look.")
    made.tool("ok", usage=50_000)
    made.reply(usage=51_000)
    assert ctxtop_json("cost", made.write(home))["misses"] == []


def test_subagents_stand_beside_the_session_and_the_hosts_total_counts_them_once(home):
    configure(PRICES)
    made, child = ClaudeLog(), ClaudeLog(agent="a1")
    reply(made, written=10_000)
    reply(child, read=10_000)
    child.write(home)
    cost = ctxtop_json("cost", path := made.write(home))
    figures = [cost["usd"], *(each["usd"] for each in cost["subagents"]), cost["with_subagents"]["usd"]]
    assert figures == pytest.approx([0.2101, 0.0201, 0.2302])

    made.put({"type": "cost-state", "totalCostUSD": 0.5, "modelUsage": {"model-a": {"inputTokens": 30_000}}})
    cost = ctxtop_json("cost", made.write(home))
    assert (cost["usd"], cost["source"], cost["with_subagents"]["usd"]) == (0.5, "host", 0.5)
    assert ctxtop_json("cost", "--all")["usd"] == 0.5

    reply(made, read=10_000)
    made.write(home)
    assert ctxtop_json("cost", path)["source"] == "config"
    assert ctxtop_json("cost", "--all")["usd"] == pytest.approx(0.2503)


def test_a_forks_copy_is_counted_once(home):
    parent, paths = ClaudeLog(), []
    reply(parent, written=10_000)
    for name in ("fork-1", "fork-2"):
        fork = ClaudeLog(name)
        reply(fork, written=10_000, forkedFrom={"sessionId": parent.session})
        reply(fork, read=10_000)
        paths.append(fork.write(home))
    cost = ctxtop_json("cost", paths[0])
    assert (cost["requests"], cost["inherited"]["requests"]) == (2, 1)
    without = ctxtop_json("cost", "--all")
    parent.write(home)
    expected = {"input": 30, "cache_read": 20_000, "cache_write": 10_000, "output": 300}
    assert without["tokens"] == ctxtop_json("cost", "--all")["tokens"] == expected


def test_a_copy_that_does_not_name_its_origin_is_counted_once(home):
    for name, minute in (("first", 1), ("copy", 2)):
        made = ClaudeLog(name)
        reply(made, written=10_000)
        reply(made, read=10_000, minute=minute)
        path = made.write(home)
    for _ in ("read", "remembered"):
        assert ctxtop_json("cost", "--all")["requests"] == 3
    assert ctxtop_json("cost", path)["requests"] == 2
