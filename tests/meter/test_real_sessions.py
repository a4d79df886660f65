"""Sizes and cost on the corpus and the hosts' recordings, against sums over the raw rows."""

import json
from collections import Counter
from statistics import median

import pytest
import zstandard

from ctxtop.engine.meter.cost import bill
from ctxtop.engine.meter.snapshot import take
from ctxtop.engine.model.config import Config
from ctxtop.engine.model.errors import BadInput
from ctxtop.engine.recall.breakdown import breakdown
from support.common import SHARED, follow, needs_recordings

pytestmark = needs_recordings
CORPUS = sorted((SHARED / "corpus").glob("*/*.jsonl.zst"))
GROUPINGS = ("role", "tool", "server", "file", "command")
KINDS = ("input", "cache_read", "cache_write", "output")


def raw_rows(path):
    """A line can hold two."""
    with zstandard.open(path, "rt", encoding="utf-8") as file:
        for line in file:
            while line := line.strip():
                row, end = json.JSONDecoder().raw_decode(line)
                yield row
                line = line[end:]


def claude_usages(rows):
    keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    replies = {row["message"]["id"]: row["message"]["usage"] for row in rows if row.get("type") == "assistant"}
    return [[usage.get(key) or 0 for key in keys] for usage in replies.values()]


def codex_usages(rows):
    """A count that leaves the running total where it was is a repeat."""
    infos = [row["payload"]["info"] for row in rows if row["payload"].get("type") == "token_count"]
    lasts = {info["total_token_usage"]["total_tokens"]: info["last_token_usage"] for info in reversed(infos) if info}
    return [
        [last["input_tokens"] - last["cached_input_tokens"], last["cached_input_tokens"], 0, last["output_tokens"]]
        for last in lasts.values()
    ]


def pi_usages(rows):
    usages = [row["message"]["usage"] for row in rows if "usage" in row.get("message", {})]
    return [
        [*map(usage.get, ("input", "cacheRead", "cacheWrite", "output")), usage["cost"]["total"]] for usage in usages
    ]


def adds_up(opened, row):
    snapshot = take(opened.gauge(), opened.sizes, False, row)
    total = sum(snapshot.composition.values())
    assert snapshot.meter.used in (None, total)
    for by in GROUPINGS:
        assert sum(group.tokens for group in breakdown(opened.sizes, by, row)) == total
    return snapshot


@pytest.mark.soak
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: f"{path.parent.name}/{path.name[:2]}")
def test_a_real_session_adds_up(path):
    opened = follow(path)
    session, growth = opened.log.session, []
    for window in session.windows:
        rows = session.window_rows(window.number)
        steps = [row for row in session.steps.rows if row in rows]
        first, last = adds_up(opened, steps[0]), adds_up(opened, rows[-1])
        growth.append(last.composition["unlogged"] - first.composition["unlogged"])
        assert growth[-1] <= 0.1 * max(0, last.meter.used - first.meter.used) + 1000

    usages = {"claude-code": claude_usages, "codex": codex_usages, "pi": pi_usages}[path.parent.name](raw_rows(path))
    sums, total = list(map(sum, zip(*usages, strict=True))), bill(session, Config()).total
    assert total.tokens == dict(zip(KINDS, sums, strict=False)) and total.usd
    if path.parent.name == "pi":
        assert (total.usd, total.source) == (pytest.approx(sums[4], abs=1e-6), "host")


def test_every_recording_adds_up():
    hosts, unlogged = Counter(), []
    for path in sorted((SHARED / "recordings").rglob("*.jsonl*")):
        try:
            opened = follow(path)
        except BadInput:
            continue  # what the scripted model was sent
        snapshot = adds_up(opened, None)
        adds_up(opened, opened.log.session.last_row // 2)
        hosts[snapshot.header.host] += 1
        if snapshot.header.host == "dsh":
            unlogged.append(snapshot.composition["unlogged"])
    assert len(hosts) == 5 and median(unlogged) == 0
