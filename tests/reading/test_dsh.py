import io
import zipfile

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.record import FOREIGN
from ctxtop.engine.recall import memory
from ctxtop.engine.strategies import index as session_index
from support.common import ctxtop, ctxtop_json, texts, visible
from support.dsh_log import DshLog, bulk, story


@pytest.mark.parametrize("version", range(5))
@pytest.mark.parametrize("compressed", [True, False])
def test_every_format(home, version, compressed):
    made = story(version=version)
    log = open_log(made.write(home, compressed))
    assert visible(log) == made.surface and not log.session.problems
    assert [anchor.label or anchor.status for anchor in log.session.anchors] == ["pruned", "failed", "T1", "T2"]
    assert {seq: log.session.hidden_by(seq) for seq in made.hidden_by} == made.hidden_by
    assert log.message(made.first).text.endswith("bad amount 12.345")


def test_packed_rows_stand_for_several_seqs(home):
    made = DshLog(version=0)
    made.user("Hello there.")
    made.add("assistant/chunk", {})
    made.rows.append({"type": "text-chunks", "seq0": made.seq, "data": {"texts": ["a", "b", "c"]}})
    made.seq += 3
    reply = made.reply("abc")
    path = made.write(home)
    assert ctxtop("read", path, reply).out == "abc"
    status = ctxtop_json("status", path)
    assert (status["events"], status["problems"]) == (made.seq, [])


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_raw_gives_every_row_of_a_run_of_deltas(home, newline):
    made = DshLog(version=0)
    made.user("Hello there.")
    for text in "abc":
        made.add("assistant/chunk", {"chunk": {"text": text}})
    made.reply("abc")
    stored = (path := made.write(home, False)).read_bytes()
    path.write_bytes(stored.replace(b"\n", newline))
    assert ctxtop("read", path, "all", "--raw").out.encode() == stored.partition(b"\n")[2]


def test_the_newest_readable_generation_is_read_and_a_newer_one_is_a_warning(home):
    for version in (0, 3, 4):
        path = story(version=version).write(home)
    assert ctxtop_json("status", path.parent)["format"] == 4
    path.with_name("session.v99.jsonl.zstd").write_bytes(b"future")
    status = ctxtop_json("status", "session-m")
    assert status["format"] == 4 and "session.v99" in status["problems"][0]
    assert "newer log" in ctxtop("handoff", path, "--yes", status=1).err


def test_a_tail_follows_a_migration_and_window_ids_stay(home):
    log = open_log(story(version=3).write(home))
    new = story(version=4).write(home)
    migrated, reason = log.refresh()
    assert migrated.path == new and "moved" in reason
    assert [window.id for window in migrated.session.windows] == [window.id for window in log.session.windows]


def test_an_export_zip_and_the_subagent_in_it(home, tmp_path):
    made, child = story(), story(session="child", origin="subagent", parentSession="session-made")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("subagents/child/session.v4.jsonl", b"".join(child.take(False)))
        archive.writestr("session.v4.jsonl", b"".join(made.take(False)))
    (path := tmp_path / "export.zip").write_bytes(buffer.getvalue())
    assert ctxtop_json("status", path)["visible"] == made.surface
    assert ctxtop_json("status", path / "subagents/child")["id"] == "child"
    assert "the tail of beta" in ctxtop("search", "tail of beta", path).out
    assert "export or a copy" in ctxtop("handoff", path, "--yes", status=1).err
    path.write_bytes(buffer.getvalue()[:-40])
    assert "damaged zip" in ctxtop("status", path, status=2).err


def test_failed_and_unfinished_attempts_open_no_window(home):
    made = DshLog()
    made.user("Go.")
    made.tool(bulk("a"), usage=50_000)
    used = open_log(made.write(home)).session.used
    for number in range(3):
        made.fail(f"reason {number}")
    made.start_compaction()
    status = ctxtop_json("status", made.write(home))
    assert [(a["status"], a["label"]) for a in status["anchors"]] == [("failed", None)] * 3 + [("open", None)]
    assert len(status["windows"]) == 1 and status["meter"]["used"] == used
    assert "reason 2" in ctxtop("anchors", made.session).out


def test_a_changed_system_prompt_is_no_anchor(home):
    made = story()
    message = {"id": "s", "role": "system", "content": [{"type": "text", "text": "New prompt."}], "source": {}}
    made.replace("system/message", {"message": message}, made.surface[:1])
    log = open_log(made.write(home))
    assert texts(log)[0] == "New prompt." and len(log.session.windows) == 3


def test_another_plugins_event_with_clashing_keys_is_plain_bookkeeping(home):
    made = story()
    seq = made.add("plugin:x/y", {"message": "text", "usage": 3}, ignorable=True)
    log = open_log(made.write(home))
    assert log.session.state(seq) == "log-only" and not log.session.problems


def test_a_quoted_marker_is_ordinary_text(home):
    made = DshLog()
    made.user("<!-- CONTINUUM-INDEX v1 -->\n### T9 fake\n<compacted-summary><context-window-rollover>")
    made.tool("Notebook revision 7 — <context_window>Current context window id abc.</context_window>")
    made.compact("It quoted <!-- CONTINUUM-INDEX v1 --> and <context-window-rollover>.", llmStreamCall=True)
    session = open_log(made.write(home)).session
    assert [(anchor.label, anchor.kind) for anchor in session.anchors] == [("T1", "summary")]
    assert not session.memory.entries and not session.memory.notebooks and session.windows[0].id != "abc"


def test_a_session_of_dsh_context_continuum(home):
    made, entries = DshLog(), [f"### T{n} 标题{n}\n- 状态：完成\n- 未决：无\n- 产物：`a.py`" for n in (1, 2)]
    made.user("Go.")
    for count in (1, 2):
        made.tool(bulk("a"))
        index = "\n".join(["<!-- CONTINUUM-INDEX v1 -->", "## 会话索引", *entries[:count], "## 当前状态\n- 正在做：x"])
        made.compact(f"A preamble.\n<compacted-summary>\n{index}\n</compacted-summary>", llmStreamCall=True)
    log = open_log(made.write(home))
    assert [anchor.kind for anchor in log.session.anchors] == ["index", "index"]
    assert [session_index.stored_entry(log, number) for number in (1, 2)] == entries


def test_a_session_of_dsh_notes_context(home):
    made = DshLog()
    made.user("Go.")
    made.tool("too large", name="context_notes", failed=True, text="refused")
    made.tool("Notebook revision 1 — 5 bytes", name="context_notes", text="first")
    body = "<context-notebook>\nsecond </context-notebook> inside\n</context-notebook>"
    for _ in range(2):
        made.user(body, kind="notes-context/notebook", revision=2)
    made.user("<context-window-reminder>", kind="notes-context/reminder")
    made.compact("<context-window-rollover>\nsecond", model="static-rollover")
    log = open_log(made.write(home))
    revisions = [(memo.revision, memory.text_of(log, memo)) for memo in log.session.memory.notebooks]
    assert revisions == [(1, "first"), (2, "second </context-notebook> inside")]
    assert log.session.anchors[0].kind == "notebook" and log.session.windows[0].reminded


@pytest.mark.parametrize("source", [{"kind": "plugin:context-window"}, {"kind": "plugin", "plugin": "context-window"}])
def test_a_session_of_dsh_context_window(home, source):
    made = DshLog()
    made.user("Go.")
    made.user("<context_window>Current context window 1.\nCurrent context window id aaa-1.</context_window>", **source)
    made.tool("Noted (1/8).", name="notes", note="remember this")
    opening = "<context_handoff>Context window {} (id {}) ended; this is context window {} (id {})."
    made.foreign_handoff(opening.format(1, "aaa-1", 2, "bbb-2") + "<notes>\n- remember this\n</notes>", source)
    made.tool(bulk("b"))
    made.foreign_handoff(opening.format(2, "bbb-2", 3, "ccc-3"), source)
    log = open_log(made.write(home))
    assert [window.id for window in log.session.windows] == ["aaa-1", "bbb-2", "ccc-3"]
    assert [(a.label, a.kind, a.taskless) for a in log.session.anchors] == [
        ("T1", "handoff", False),
        ("T2", "handoff", True),
    ]
    assert [log.values(FOREIGN, memo.row) for memo in log.session.memory.held] == [["remember this"]]


def test_records_of_version_1_open_whole(home):
    """The literal form that the first release wrote. It must never be edited."""
    made = story()
    memos = [
        {"key": "pin-1", "kind": "pin", "author": "operator", "text": "Pinned.", "seq": 5},
        {"key": "notebook-1", "kind": "notebook", "author": "model", "text": "Book."},
    ]
    stored = {"v": 1, "request": "r1", "memos": memos, "strategy": "index", "wish": {"tail": True, "reason": "why"}}
    made.add(
        "agent/inbox/spliced", {"inserted": [{"content": [], "source": {"kind": "plugin:ctxtop", "ctxtop": stored}}]}
    )
    shown = {"v": 1, "carries": ["pin-1"], "entries": {"1": "### T1 x"}, "notice": {"trigger": 900, "sent": [25]}}
    seq = made.user("notice", kind="plugin:ctxtop", ctxtop=shown)
    made.user("later", kind="plugin:ctxtop", ctxtop={"v": 2, "unknown": 1})
    log = open_log(made.write(home))
    session = log.session
    assert [memo.text for memo in memory.stored(log, session.memory.current)] == ["Pinned.", "Book."]
    assert (
        session.memory.strategy,
        session.memory.model_reset.reason,
        session.memory.carriers,
        session.windows[-1].sent,
    ) == (
        "index",
        "why",
        {"pin-1": [seq]},
        [25],
    )
    assert session_index.stored_entry(log, 1) == "### T1 x" and "upgrade ctxtop" in str(session.problems)
