"""Writing to a session that DSH does not have open. Real DSH resumes such logs in tests/live."""

import pytest

from ctxtop.engine.catalog.registry import open_log, operator_of
from ctxtop.engine.hosts.dsh.writer import owning
from ctxtop.engine.model.errors import Refused
from support.common import ctxtop, ctxtop_json, follow, texts
from support.dsh_log import DshLog, bulk, story


@pytest.mark.parametrize("compressed", [True, False])
def test_a_handoff_only_appends(home, compressed):
    path = story().write(home, compressed)
    before = path.read_bytes()
    preview = ctxtop_json("handoff", path, "--dry-run")
    assert "Never touch ORDER-7431." in preview["text"] and "zeta" not in preview["text"]
    for answer in (b"", b"n\n"):
        assert "cancelled" in ctxtop("handoff", path, status=1, input=answer).err
    assert path.read_bytes() == before
    assert "T3 is in the log" in ctxtop("handoff", path, input=b"y\n").out
    assert path.read_bytes().startswith(before) and ctxtop_json("anchors", path)[-1]["shadowed"] == preview["shadowed"]
    assert "not smaller" in ctxtop("handoff", path, "--yes", status=1).err


def open_turn(home):
    made = story()
    made.user("Unanswered.")
    return made.write(home)


def open_compaction(home):
    made = story()
    made.start_compaction()
    return made.write(home)


def changed(home, compressed, change):
    path = story().write(home, compressed)
    path.write_bytes(change(path.read_bytes()))
    return path


def too_small(home):
    made = DshLog()
    made.user("Hi.")
    made.reply()
    return made.write(home)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (open_turn, "middle of a turn. Resume it once"),
        (open_compaction, "middle of a compaction"),
        (lambda home: changed(home, True, lambda data: data + data[:20]), "torn"),
        (lambda home: changed(home, False, lambda data: data[:-1]), "torn"),
        (lambda home: story(version=2).write(home), "format 2"),
        (lambda home: story().write(home).rename(home / "copy.jsonl.zstd"), "copy"),
        (too_small, "not smaller"),
    ],
)
def test_anything_else_is_refused_and_untouched(home, make, words):
    path = make(home)
    before = path.read_bytes()
    assert words in ctxtop("handoff", path, "--yes", status=1).err and path.read_bytes() == before


def test_a_session_that_is_opened_after_the_preview_is_not_written_to(home):
    path = story().write(home)
    before, operator = path.read_bytes(), operator_of(follow(path))
    request = operator.reset("handoff").request
    with owning(path), pytest.raises(Refused):
        operator.send(request)
    assert path.read_bytes() == before
    assert "needs a model call" in ctxtop("compact", path, "--yes", status=1).err


def test_an_unread_result_of_a_cancelled_turn_is_kept(home):
    made = story()
    made.user("One more.")
    made.tool("never read")
    made.add("turn/end", {"turn": made.turn, "reason": {"kind": "aborted"}})
    path = made.write(home)
    ctxtop("handoff", path, "--yes")
    assert texts(open_log(path))[-1] == "never read"


def test_what_does_not_fit_or_is_in_sight_is_not_brought_back(home):
    made = DshLog(window=20_000)
    made.user("Go.")
    big = made.tool(bulk("big", 2000))
    made.compact()
    reply = made.reply()
    path = made.write(home)
    assert "would not fit" in ctxtop("restore", path, big, "--yes", status=1).err
    assert "already" in ctxtop("restore", path, reply, "--yes", status=1).err
    assert "the limit is" in ctxtop("pin", path, big, status=1).err
    assert "no pin" in ctxtop("unpin", path, big, status=1).err
