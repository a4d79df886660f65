"""Logs that the real Claude Code wrote against a scripted model, against what each request held."""

import json
import re

import pytest

from ctxtop.engine.catalog.registry import open_log
from support.common import SHARED, ctxtop, ctxtop_json, json_lines, needs_recordings, texts

pytestmark = needs_recordings
RECORDINGS = SHARED / "recordings" / "claude-code-2.1.358"
MARKER = re.compile(r"MK-[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*")


def sessions(name):
    for session, expected in json.loads((RECORDINGS / name / "expected.json").read_text("utf-8"))["sessions"].items():
        for path in (RECORDINGS / name).rglob(f"{session}.jsonl"):
            yield path, expected


def only(name):
    return next(sessions(name))[0]


@pytest.mark.parametrize("name", sorted(found.parent.name for found in RECORDINGS.glob("*/expected.json")))
def test_the_visible_messages_are_those_of_each_request(name):
    compared = 0
    for path, expected in sessions(name):
        log = open_log(path)
        session, rows = log.session, json_lines(path.read_text("utf-8"))
        ids = [row.get("message", {}).get("id") for row in rows]
        for request in expected["requests"]:
            if f"msg_{request['n']}" in ids:
                reply = session.row_at(ids.index(f"msg_{request['n']}"))
                shown = " ".join(texts(log, [row for row in session.surface_at(reply) if row != reply]))
                assert list(dict.fromkeys(MARKER.findall(shown))) == request["markers"], request["n"]
                compared += 1
        assert session.surface_at(session.last_row) == session.surface
        in_force = [anchor for anchor in session.numbered() if not anchor.undone]
        assert (len(in_force), session.problems, session.unknown) == (expected["compactions"], [], {})
    assert compared


@pytest.mark.parametrize(
    ("name", "window", "trigger"),
    [
        ("window-1m", 1_000_000, 367_000),
        ("window-1m-suffix", 1_000_000, 967_000),
        ("window-200k", 200_000, 200_000),
        ("errors", 1_000_000, 367_000),
    ],
)
def test_window_and_trigger(name, window, trigger):
    meter = ctxtop_json("status", only(name))["meter"]
    assert (meter["window"], meter["trigger"]) == (window, trigger)


def test_the_figure_straight_after_a_compaction_is_near_the_next_request():
    meter = ctxtop_json("status", only("manual-compact"), "--at", 91)["meter"]
    assert meter["used"] == pytest.approx(14_088, rel=0.05) and meter["sources"]["used"] == "estimated"


def test_the_end_of_a_spilled_result_is_found():
    [hit] = json_lines(ctxtop("search", "--json", "MK-end3", only("tools")).out)
    assert (hit["role"], hit["state"]) == ("result", "log-only")
