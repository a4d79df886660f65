"""What no recording shows, on logs built from the notes on each format."""

import pytest
import zstandard

from ctxtop.engine.catalog.registry import open_log
from support.common import configure, ctxtop, ctxtop_json, texts, visible
from support.dsh_log import bulk
from support.other_logs import ClaudeLog, CodexLog, PiLog


@pytest.mark.parametrize("history", [True, False])
def test_codex_without_ids(home, history):
    made = CodexLog(ids=False)
    first, _, second, result = made.user("continue"), made.reply(), made.user("continue"), made.tool("gone")
    anchor = made.compact("The summary.", history=history)
    log = open_log(made.write(home))
    assert visible(log) == [first, second, anchor] and texts(log)[-1] == "The summary."
    assert log.session.hidden_by(result) == "T1" and len({window.id for window in log.session.windows}) == 2


def test_codex_revert_is_followed_live_and_undoes_a_compaction(home):
    made = CodexLog()
    kept = [made.user("Right."), made.reply()]
    cut = made.count
    made.user("Wrong.")
    made.compact()
    log = open_log(made.write(home))
    revert = CodexLog(suffix="_0000bbbb", base=(made.session, cut))
    kept.append(revert.user("Again."))
    path = revert.write(home)
    log, reason = log.refresh()
    assert (log.path, visible(log), log.session.anchors, log.session.problems) == (path, kept, [], [])
    assert "moved" in reason and texts(log) == ["Right.", "Done.", "Again."]
    fork = CodexLog("0000cccc", base=("0000bbbb", revert.count), forked_from_id=made.session)
    kept.append(fork.user("Forked."))
    fork.write(home)
    assert ctxtop_json("status", "0000c")["visible"] == kept
    assert len(ctxtop_json("list")) == 2
    assert "Wrong" not in ctxtop("search", "g", "0000c").out and "Again" in ctxtop("search", "g", "0000c").out


def test_codex_missing_or_circular_history(home):
    made = CodexLog("0000cccc", base=("gone", 40))
    made.user("Hello.")
    assert "seqs 0 to 39 are missing" in ctxtop_json("status", made.write(home))["problems"][0]
    assert "circle" in ctxtop("status", CodexLog("0000dddd", base=("0000dddd", 4)).write(home), status=2).err


def test_codex_rollback_and_packed_file(home):
    made = CodexLog()
    kept = [made.user("One."), made.reply(usage=1000)]
    dropped = made.user("Two.")
    made.reply(usage=9000)
    made.add("event_msg", type="thread_rolled_back", num_turns=1)
    path = made.write(home)
    path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    log = open_log(path.with_suffix(".jsonl.zst"))
    assert (visible(log), log.session.state(dropped), log.session.used) == (kept, "abandoned", 1000)
    assert ctxtop_json("status", made.session)["visible"] == kept


def test_a_branch_abandons_messages_and_anchors_and_can_be_returned_to(home):
    made = PiLog()
    trunk = [made.user("Trunk."), made.reply(usage=1000)]
    left = made.user("Left.")
    summary = made.compact()
    left_tip = made.reply(usage=2000)
    made.leaf = trunk[-1]
    right = made.user("Right.")
    log = open_log(made.write(home))
    session = log.session
    assert (visible(log), session.used, session.anchors[0].undone) == ([*trunk, right], 1000, True)
    assert [session.state(row) for row in (left, summary, left_tip)] == ["abandoned"] * 3
    made.leaf = left_tip
    back = made.user("Left again.")
    made.write(home)
    log.refresh()
    assert (visible(log), session.used, session.anchors[0].undone) == ([summary, left_tip, back], 2000, False)
    assert [session.describe(row) for row in (trunk[0], left, right)] == ["hidden by T1", "hidden by T1", "abandoned"]


def test_pi_format_1_edits_and_aborted_replies(home):
    made = PiLog("pi", version=1)
    made.user("Old.")
    kept = made.reply(usage=700)
    summary = made.compact(first_kept=kept)
    assert visible(open_log(made.write(home))) == [summary, kept]

    made = PiLog("pi", "edited")
    request, result = made.user("Go."), made.tool("long", usage=700)
    made.reply("", usage=9, stop="aborted")
    assert open_log(made.write(home)).session.used == 700
    made.add("context_edit", targetId=f"id{result}", replacement={"content": "short"})
    made.add("context_edit", targetId=f"id{request}", replacement=None)
    log = open_log(made.write(home))
    assert "short" in texts(log) and not {"long", "Go."} & set(texts(log)) and log.session.used == 699


def test_omp_notebook_is_that_of_the_branch_and_a_reset_clears_it(home):
    def note(text):
        return made.add("custom", customType="experimental_context_notes", data={"text": text})

    made, rollover = PiLog(), {"details": {"kind": "experimental-context-rollover"}}
    made.user("The task.")
    fork = note("kept")
    note("abandoned")
    made.leaf = fork
    made.reply()
    made.compact("Rolled over.", **rollover)
    assert texts(open_log(made.write(home))) == ["kept", "Rolled over.", "The task."]
    made.add("reset_boundary")
    made.user("New task.")
    made.compact("Rolled over.", **rollover)
    assert texts(open_log(made.write(home))) == ["Rolled over.", "New task."]


def test_claude_parallel_calls_repeated_usage_and_a_rewind(home):
    made = ClaudeLog()
    rows = [made.user("Go."), made.call("a", reply="m1", usage=900), made.call("b", reply="m1", usage=900)]
    rows.append(made.result("b", "B"))
    made.leaf = rows[1]
    rows += [made.result("a", "A"), made.reply(usage=1000)]
    wrong = made.user("A wrong turn.")
    made.reply(usage=5000)
    made.leaf = rows[-1]
    rows.append(made.user("The right one."))
    rows.append(made.reply("API error", usage=0, model="<synthetic>"))
    log = open_log(made.write(home))
    assert (visible(log), log.session.state(wrong), log.session.used) == (rows, "abandoned", 1000)
    assert list(log.session.steps.prompts) == [900, 1000, 5000]


@pytest.mark.parametrize("form", ["preservedMessages", "preservedSegment"])
def test_claude_preserved_tail_and_repeated_rows(home, form):
    made = ClaudeLog()
    old = made.user("Old.")
    made.reply()
    tail = [made.user("Kept."), made.reply("Kept too.")]
    uuids = list(map(made.uuid, tail))
    again = list(made.rows)
    summary = made.compact(postTokens=321, **{form: {"uuids": uuids, "headUuid": uuids[0], "tailUuid": uuids[1]}})
    for row in again:
        made.put(row)
    made.leaf = tail[-1]
    later = made.user("Next.")
    log = open_log(made.write(home))
    assert (visible(log), log.session.hidden_by(old)) == ([summary, *tail, later], "T1")
    # postTokens leaves out the 4,995 tokens of system prompt and tools that the first request showed.
    assert ctxtop_json("status", log.path)["meter"]["used"] == 321 + 4995


def test_claude_microcompaction_opens_no_window(home):
    made = ClaudeLog()
    made.user("Go.")
    made.call("a", usage=9000)
    cleared = made.result("a", "big")
    made.add(
        "system", subtype="microcompact_boundary", microcompactMetadata={"tokensSaved": 4000, "compactedToolIds": ["a"]}
    )
    session = open_log(made.write(home)).session
    assert (session.state(cleared), len(session.windows), session.used) == ("pruned", 1, 5000)


def test_a_subagent_is_its_own_context(home):
    parent, child = ClaudeLog(), ClaudeLog(agent="a1")
    parent.user("Go.")
    parent.reply(usage=120_000)
    parent.reply("An inline sidechain.", usage=8000, isSidechain=True)
    child.user("Help.")
    child.reply(usage=8000)
    parent.write(home), child.write(home)
    listed = [(each["id"], each["parent"], each["meter"]["used"]) for each in ctxtop_json("list")]
    assert listed == [(parent.session, None, 120_000), ("agent-a1", parent.session, 8000)]


def test_a_window_that_is_not_logged_is_assumed_until_it_is_given(home):
    def window(*options):
        meter = ctxtop_json("status", path, *options)["meter"]
        return meter["window"], meter["sources"]["window"]

    made = ClaudeLog()
    made.user("Go.")
    made.reply(usage=150_000)
    path = made.write(home)
    assert window() == (200_000, "assumed")
    made.reply(usage=220_000)
    made.compact()
    made.reply(usage=20_000)
    made.write(home)
    assert window() == (1_000_000, "assumed")
    configure('[contextWindows]\n"model-a" = 500000')
    assert window() == (500_000, "configured") and window("--window", 300_000) == (300_000, "configured")


@pytest.mark.parametrize(("make", "advice"), [(PiLog, "/handoff"), (ClaudeLog, "/clear"), (CodexLog, "/new")])
def test_what_a_host_cannot_do_is_explained_and_the_handoff_text_is_still_given(home, make, advice):
    made = make()
    made.user("The task, 任务.")
    made.tool(bulk("a"))
    made.reply()
    path = made.write(home)
    before = path.read_bytes()
    refused = ctxtop("handoff", path, "--yes", status=1)
    assert "The task, 任务." in refused.out and "context_read" not in refused.out
    assert refused.err.count(advice) == 1
    assert "/compact" in ctxtop("compact", path, "--yes", "--strategy", "index", status=1).err
    next_step = {CodexLog: "ctxtop install codex", PiLog: "ctxtop install omp"}.get(make, "message")
    assert next_step in ctxtop("note", path, "x", status=1).err
    assert path.read_bytes() == before
