"""Sizes follow from reported usage, and every breakdown adds up to the meter."""

import json
import random

import pytest

from ctxtop.engine.meter.growth import divide
from ctxtop.engine.meter.snapshot import take
from ctxtop.engine.recall.breakdown import breakdown
from support.common import ctxtop, ctxtop_json, follow
from support.dsh_log import DshLog
from support.other_logs import ClaudeLog, CodexLog, PiLog

GROUPINGS = ("role", "tool", "server", "file", "command")


def words(tokens):
    return "abc " * tokens


def adds_up(groups, total):
    assert sum(group.tokens for group in groups) == total
    assert [group.tokens for group in groups] == sorted((group.tokens for group in groups), reverse=True)
    for group in groups:
        assert group.tokens >= 0
        if group.children:
            adds_up(group.children, group.tokens)


def test_shares_add_up():
    assert (divide(10, [1, 1, 1]), divide(5, [0, 0]), divide(7, [0, 3]), divide(0, [])) == (
        [3, 3, 4],
        [2, 3],
        [0, 7],
        [],
    )


@pytest.mark.parametrize("make", [ClaudeLog, CodexLog, PiLog])
def test_a_result_is_as_large_as_the_next_request_grew(home, make):
    made = make()
    made.user("Look.")
    dense = made.tool(words(1000), usage=20_000)
    airy = made.tool(words(1000), usage=22_000)
    made.reply(usage=22_700)
    status = ctxtop_json("status", made.write(home))
    largest = {each["seq"]: each["tokens"] for each in status["largest"]}
    assert (largest[dense], largest[airy]) == (pytest.approx(2000, abs=20), pytest.approx(700, abs=20))
    assert sum(status["composition"].values()) == status["meter"]["used"] == 22_700
    assert (status["composition"]["tools"], status["composition"]["unlogged"]) == (0, pytest.approx(20_000, abs=20))


def test_what_the_log_lacks_is_not_laid_on_a_small_message(home):
    made = ClaudeLog()
    made.user("Look.")
    made.tool("ok", usage=20_000)
    made.reply(usage=30_000)
    parts = ctxtop_json("status", made.write(home))["composition"]
    assert parts["results"] < 20 and parts["unlogged"] > 29_900


def test_a_kept_tail_keeps_its_size_and_the_past_is_as_it_was(home):
    made = PiLog("pi")
    made.user("Look.")
    made.tool(words(3000), usage=2000)
    kept = made.tool(words(1000), usage=6000)
    before = made.reply(usage=8000)
    then = ctxtop_json("breakdown", made.write(home), "--depth", 3)
    made.compact(words(100), first_kept=kept - 1)
    made.user("Go on.")
    made.reply(usage=4200)
    path = made.write(home)
    assert ctxtop_json("breakdown", path, "--at", before, "--depth", 3)["rows"] == then["rows"]
    parts = ctxtop_json("status", path)["composition"]
    assert (parts["results"], parts["unlogged"]) == (pytest.approx(2000, abs=20), pytest.approx(2000, abs=60))
    assert "past the end" in ctxtop("breakdown", path, "--at", 999, status=1).err


def test_reasoning_counts_until_the_host_drops_it(home):
    made = CodexLog()

    def count(prompt, output):
        last = {"input_tokens": prompt, "output_tokens": output, "total_tokens": prompt + output}
        made.add("event_msg", type="token_count", info={"last_token_usage": last, "model_context_window": 190_000})

    made.user("Think.")
    made.item(type="reasoning", summary=[], encrypted_content="x")
    made.item(type="function_call", name="exec_command", arguments='{"cmd": "make"}', call_id="c")
    made.item(type="function_call_output", call_id="c", output=words(1000))
    count(5000, 3000)
    made.item(type="message", role="assistant", content=[{"type": "output_text", "text": "Done."}])
    count(9000, 6)
    during = ctxtop_json("status", made.write(home))["composition"]
    made.user("Next.")
    made.reply(usage=6030)
    after = ctxtop_json("status", made.write(home))["composition"]
    assert (during["assistant"], during["results"], after["results"]) == (3006, 1000, 1000)
    assert after["assistant"] < 40 and after["unlogged"] == during["unlogged"]


def test_reads_are_grouped_by_file_and_marked(home):
    made = ClaudeLog()
    made.user("Fix it.")
    calls = [("Read", "a.go"), ("Edit", "a.go"), ("Read", "a.go"), ("Read", "b.go"), ("Read", "b.go")]
    for at, (tool, name) in enumerate(calls):
        call = {"type": "tool_use", "id": f"c{at}", "name": tool, "input": {"file_path": f"/srv/shop/{name}"}}
        made.assistant(call, usage=5000 + 1000 * at)
        made.result(f"c{at}", words(800))
    made.tool(words(400), usage=10_000, command="cd x && go test ./... | tail")
    made.reply(usage=10_500)
    path = made.write(home)
    rows = {row["name"]: row for row in ctxtop_json("breakdown", path, "--by", "file")["rows"]}
    assert [rows["a.go"][key] for key in ("tokens", "count", "outdated", "repeated")] == [3000, 3, 1000, 0]
    assert [rows["b.go"][key] for key in ("tokens", "count", "outdated", "repeated")] == [2000, 2, 0, 1000]
    assert "read 2 times, edited once, 1 outdated" in ctxtop("breakdown", path, "--by", "file").out
    commands = {row["name"]: row["tokens"] for row in ctxtop_json("breakdown", path, "--by", "command")["rows"]}
    assert commands["go test"] == 500


def test_a_server_has_its_definitions_and_its_results(home):
    made = DshLog()
    made.user("Look.")
    tools = [{"name": "bash", "description": words(200)}, {"name": "mcp__wiki__find", "description": words(600)}]
    made.header(tools)
    made.tool(words(300), name="mcp__wiki__find", query="x")
    made.reply()
    rows = {
        row["name"]: row for row in ctxtop_json("breakdown", made.write(home), "--by", "server", "--depth", 2)["rows"]
    }
    inside = {row["name"]: row["tokens"] for row in rows["wiki"]["rows"]}
    assert list(inside) == ["tool definitions", "mcp__wiki__find"] and "unlogged" not in rows
    assert inside["tool definitions"] == pytest.approx(3 * rows["built-in tools"]["tokens"], rel=0.1)
    assert inside["mcp__wiki__find"] == pytest.approx(320, abs=20)


def test_the_app_and_the_command_line_agree_whatever_was_counted(home):
    made = ClaudeLog()
    made.user("Look.")
    seq = made.tool(json.dumps(list(range(900))), usage=5000)
    made.reply(usage=7000)
    opened = follow(path := made.write(home))
    opened.sizes.count(opened.log.session.surface)
    assert opened.sizes.of(opened.log.session.row_at(seq)) == ctxtop_json("status", path)["largest"][0]["tokens"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("make", [ClaudeLog, CodexLog, PiLog, DshLog])
def test_everything_adds_up_at_every_row_whatever_the_usage(home, make, seed):
    made, chance, usage = make(), random.Random(seed), 3000
    made.user("Begin.")
    for _ in range(25):
        size, move = chance.choice([1, 50, 2000]), chance.random()
        usage = max(1, usage + chance.choice([size, 2 * size, 0, -5000, 9000]))
        if move < 0.55:
            result = made.tool(words(size), usage=usage)
            if make is DshLog and move < 0.1:
                made.prune("[cut]")
            elif hasattr(made, "leaf") and move < 0.1:
                made.reply(usage=usage)
                made.user("No.")
                made.leaf = result
        elif move < 0.9:
            made.reply(words(size), usage=usage)
            made.user(words(size))
        else:
            made.user("Sum up.")
            made.compact(words(size))
    opened = follow(made.write(home))
    for row in range(opened.log.session.last_row + 1):
        snapshot = take(opened.gauge(), opened.sizes, False, row)
        total = sum(snapshot.composition.values())
        assert snapshot.meter.used in (None, total) and min(snapshot.composition.values()) >= 0
        adds_up(breakdown(opened.sizes, GROUPINGS[row % 5], row), total)
