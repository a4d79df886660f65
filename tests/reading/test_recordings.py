"""Logs that the real hosts wrote, against what those hosts themselves reported."""

import json

import pytest
import zstandard

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.table import Kind
from ctxtop.engine.recall.loss import lost_by
from ctxtop.engine.recall.query import Query
from ctxtop.engine.recall.search import hits
from support.common import SHARED, ctxtop_json, json_lines, needs_recordings, texts, visible
from support.model import flatten

pytestmark = needs_recordings
RECORDINGS = SHARED / "recordings"


def each(*patterns):
    folders = sorted(found.parent for pattern in patterns for found in RECORDINGS.glob(f"{pattern}/expected.json"))
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: f"{folder.parent.name}/{folder.name}")


def expected(folder):
    return json.loads((folder / "expected.json").read_text("utf-8"))


def stored_rows(path):
    with zstandard.open(path) if path.suffix in (".zstd", ".zst") else path.open("rb") as file:
        return json_lines(file.read().decode())


@each("dsh/*")
def test_dsh_surface_meter_and_anchors(folder):
    facts = expected(folder)
    path = folder / facts["log"]
    status = ctxtop_json("status", path.parent)
    assert status["problems"] == []
    if state := facts.get("dsh_state"):
        assert status["visible"] == state["surface"] and status["events"] == state["nextSeq"]
        assert status["meter"]["used"] == state["contextPressure"]["projectedTokens"]
        session = open_log(path).session
        assert [session.table.tokens[row] for row in session.surface] == state["nodeTokens"]
    logged = [
        {"type": row["type"], **row["data"]} for row in stored_rows(path) if row["type"].startswith("compaction/")
    ]
    claims = [
        (row.get("compactionId"), row["shadowedSeqs"], row["shadowedTokenCount"])
        for row in logged
        if "shadowedSeqs" in row
    ]
    ours = [(a["id"] if a["label"] else None, a["shadowed"], a["tokens"]) for a in status["anchors"] if a["shadowed"]]
    assert ours == claims
    assert [a["error"] for a in status["anchors"] if a["status"] == "failed"] == [
        r["error"] for r in logged if "error" in r
    ]
    announced = [
        row["shadowedSeqs"] for row in facts.get("compaction_events_announced_by_dsh", []) if "shadowedSeqs" in row
    ]
    assert "migrated" in folder.name or all(seqs in [shadowed for _, shadowed, _ in ours] for seqs in announced)


def sent_texts(body):
    def parts(message):
        content = message.get("content") or []
        thought = [message["reasoning_content"]] if message.get("reasoning_content") else []
        return [*thought, *([content] if isinstance(content, str) else map(flatten, content))]

    return "".join(part for message in body["messages"] if message["role"] != "system" for part in parts(message))


@each("dsh/*")
def test_time_travel_gives_each_request_that_dsh_sent(folder):
    main = expected(folder)["session"]
    requests = [
        r for r in stored_rows(folder / "requests.jsonl.zst") if r["kind"] == "agent" and r["session"] in (main, None)
    ]
    log = open_log(folder / expected(folder)["log"])
    session = log.session
    asked = [
        row
        for row in range(len(session.fate))
        if session.table.kind[row] == Kind.ASSISTANT or log.message(row).event == "assistant/attempt"
    ]
    asked = asked[-len(requests) :]
    assert len(asked) == len(requests) > 0
    for row, request in zip(asked, requests, strict=True):
        surface = session.surface_at(session.row_at(session.table.seq[row] - 1))
        messages = [log.message(item) for item in surface if session.table.kind[item] != Kind.SYSTEM]
        ours = "".join(
            block.text for message in messages for block in message.blocks if block.type in ("text", "reasoning")
        )
        assert ours == sent_texts(request["body"])


def test_dsh_export_fork_and_subagent():
    home = RECORDINGS / "dsh/v4-web-http"
    assert ctxtop_json("status", home / "export.zip")["id"] == "session-http"
    fork = ctxtop_json("status", next(home.glob("sessions/*/session-8*")))
    assert fork["parent"] == "session-http" and len(fork["anchors"]) == 1
    assert open_log(next(RECORDINGS.glob("dsh/v4-long/sessions/*/00*/*.zstd"))).header.subagent


@each("codex/*")
def test_codex(folder):
    facts, path = expected(folder), sorted(folder.glob("rollout-*"))[-1]
    log, status = open_log(path), ctxtop_json("status", path)
    session = log.session

    def item_id(row):
        payload, part = json.loads(log.raw(row))["payload"], session.table.part[row]
        return (payload["replacement_history"][part - 1] if part else payload)["id"]

    ids = [item_id(row) for row in session.surface]
    assert ids[:-1] == [item["id"] for item in facts["last_request_input"][1:]]  # less the prompt and the last reply
    assert (status["meter"]["used"], status["meter"]["window"]) == (
        facts["last_context_tokens"],
        facts["model_context_window"],
    )
    undone_by_revert = folder.name == "revert-fork"
    assert len(status["anchors"]) == facts["compactions_reported_by_host"] - undone_by_revert
    for anchor, window in zip(session.anchors, status["windows"][1:], strict=True):
        payload = json.loads(log.raw(anchor.row))["payload"]
        assert (window["id"], window["previous_id"]) == (payload["window_id"], payload["previous_window_id"])
        assert status["windows"][0]["id"] == payload["first_window_id"]
    if "tui_footers" in facts:
        assert f"Context {status['meter']['host_percent']}% used" in facts["tui_footers"][-1]["footer"]
    assert lost_by(log, session.anchors[0], 5).at_risk == (folder.name == "remote")
    assert status["problems"] == []


@each("omp/*", "pi/*")
def test_omp_and_pi(folder):
    facts = expected(folder)
    log = open_log(folder / facts["session_file"])
    session, checkpoints = log.session, facts["checkpoints"]
    assert log.header.host == folder.parent.name and not session.problems
    for checkpoint, following in zip(checkpoints, [*checkpoints[1:], {}], strict=True):
        row = session.row_at(checkpoint["lines"] - 1)
        assert len(session.surface_at(row)) == checkpoint["visible_messages"]
        host_estimates = log.header.host == "omp" and checkpoint["after"] in ("compact", "handoff")
        if not host_estimates and not following.get("file_replaced"):
            assert session.readings.at(row) == checkpoint["context_usage"]["tokens"]
    for text, item in zip(texts(log), facts["visible_at_end"], strict=True):
        assert item["role"] == "custom" or text.startswith(item["text"])


def test_omp_shaken_text_comes_back_from_its_artifact():
    log = open_log(next(RECORDINGS.glob("omp/handoff-shake/2*.jsonl")))
    [hit] = hits(log, Query("T3-r14 订单 77:"))
    text = log.message(hit.row).text
    assert log.session.state(hit.row) == "pruned"
    assert text.startswith("T3-r14 订单 1: ") and text.endswith("seconds") and text.count("订单") == 110


@pytest.mark.parametrize(
    ("name", "line", "before", "used"),
    [("auto-2.1.39", 1256, 167_094, 77_334), ("lost-logical-parent-2.1.39", 754, 170_251, 106_060)],
)
def test_claude_code(name, line, before, used):
    path = RECORDINGS / "claude-code" / f"{name}.jsonl"
    rows, log = stored_rows(path), open_log(path)
    [anchor] = log.session.anchors
    assert (anchor.row + 1, anchor.trigger, anchor.before, log.session.used) == (line, "auto", before, used)

    by_uuid = {row["uuid"]: seq for seq, row in enumerate(rows) if "uuid" in row}
    messages = [seq for seq, row in enumerate(rows) if row["type"] in ("user", "assistant")]
    chain, at = set(), messages[-1]
    while at is not None:
        chain.add(at)
        at = by_uuid.get(rows[at]["parentUuid"])
    replies = {rows[seq]["message"]["id"] for seq in chain if rows[seq]["type"] == "assistant"}
    chain |= {seq for seq in messages if rows[seq]["message"].get("id") in replies}
    content = {seq: c for seq in messages if isinstance(c := rows[seq]["message"]["content"], list)}
    calls = {block.get("id") for seq in chain for block in content.get(seq, [])} - {None}
    chain |= {seq for seq in content if any(block.get("tool_use_id") in calls for block in content[seq])}
    assert visible(log) == [seq for seq in messages if seq in chain]
