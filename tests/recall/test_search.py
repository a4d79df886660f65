import json
import subprocess
import sys

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.recall.query import Query
from ctxtop.engine.recall.search import hits
from support.any_log import every_host
from support.common import SHARED, ctxtop, json_lines, needs_recordings
from support.dsh_log import DshLog, bulk, story
from support.other_logs import ClaudeLog

AWKWARD = 'say "你好" to C:\\temp\\new\nand a/b Straße'


def found(*arguments, **options):
    return json_lines(ctxtop("search", *arguments, "--json", **options).out)


@every_host
@pytest.mark.parametrize("ascii_only", [False, True])
def test_text_matches_whatever_the_escaping_and_a_message_counts_once(home, make, ascii_only):
    made = make()
    made.user("Go.")
    result = made.tool(AWKWARD * 2, command=AWKWARD)
    for _ in range(3):
        made.compact()
        made.tool("later")
    log = open_log(made.write(home, ascii_only=ascii_only))
    for query in ('"你好"', "c:\\temp\\new\nand", "a/b", "straße", "你"):
        rows = [hit.row for hit in hits(log, Query(query))]
        assert [log.session.role(row) for row in rows] == ["assistant", "result"], query
        assert (log.session.table.seq[rows[1]], log.session.hidden_by(rows[1])) == (result, "T1")
    assert log.message(rows[1]).text == AWKWARD * 2 and AWKWARD in log.message(rows[0]).text


def test_smart_case_regex_and_hidden(home):
    made = story()
    path = made.write(home)
    assert [(hit["seq"], hit["state"], hit["hidden_by"]) for hit in found("order-7431", path)] == [
        (made.request, "hidden", "T1")
    ]
    assert found("Order-7431", path, status=1) == []
    assert found(r"amount \d+\.\d+$", path, "--regex")[0]["excerpt"] == "ValueError: bad amount 12.345"
    assert found(r"amountx? \d|nothing", path, "--regex")[0]["seq"] == made.first
    assert [hit["state"] for hit in found("eta line 1 ", path)] == ["pruned", "visible", "visible"]
    assert [hit["state"] for hit in found("eta line 1 ", path, "--hidden")] == ["pruned"]
    assert "not a regular expression" in ctxtop("search", "(", path, "--regex", status=2).err


def test_a_pruned_result_and_its_copy_count_once(home):
    made = story()
    path = made.write(home)
    assert [hit["seq"] for hit in found("beta line 0 ", path)] == [made.copy]
    assert [(hit["seq"], hit["hidden_by"]) for hit in found("tail of beta", path)] == [(made.original, "T1")]


def test_a_runaway_regex_is_stopped(home):
    made = DshLog()
    made.user("a" * 200 + "!")
    assert "simplify" in ctxtop("search", "^(a|aa|aaa)+$", made.write(home), "--regex", status=2).err


def test_all_sessions(home):
    for made in (DshLog("one"), DshLog("two"), ClaudeLog()):
        made.user("the needle")
        made.tool(bulk("a"))
        made.write(home)
    assert sorted(hit["session"][:3] for hit in found("needle", "--all")) == ["111", "one", "two"]


@pytest.mark.soak
@needs_recordings
def test_every_needle_of_a_generated_long_session(home):
    subprocess.run([sys.executable, "-B", SHARED / "tools/biglog.py", home / ".dsh", "--mb", "45"], check=True)
    answers = json.loads((home / ".dsh/answers.json").read_text())
    expected = {text: (at["seq"], at["hidden_by"] and f"T{at['hidden_by']}") for text, at in answers["needles"].items()}
    assert {hit["excerpt"][-17:]: (hit["seq"], hit["hidden_by"]) for hit in found("NEEDLE-", "session-big")} == expected
    log = open_log(home / ".dsh" / answers["log"])
    assert (log.session.seqs(log.session.surface), log.session.used) == (answers["visible"], answers["meter"])
    assert all([hit.row for hit in hits(log, Query(text))] == [seq] for text, (seq, _) in expected.items())
