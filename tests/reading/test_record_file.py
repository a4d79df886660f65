"""ctxtop's own file of records, for hosts whose log cannot hold one."""

import os
import random
import time

import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.hosts.claude.child import ClaudePipe
from ctxtop.engine.hosts.codex.reader import CodexReader
from ctxtop.engine.model.record import VERSION, Record, StoredMemo
from ctxtop.engine.reading import log as log_module
from ctxtop.engine.recall.memory import text_of
from support.common import ctxtop
from support.other_logs import ClaudeLog, CodexLog


def pin(path, text):
    log = open_log(path)
    log.records.store(log.session, Record(VERSION, memos=[StoredMemo(f"pin-{text}", "pin", "operator", text)]))
    return log.records.path


def pins(log):
    return [text_of(log, memo) for memo in log.session.memory.held]


def turn(made, text="Go."):
    made.user(text)
    return made.reply()


@pytest.fixture
def made():
    log = ClaudeLog()
    turn(log)
    return log


def test_a_record_is_private_and_read_while_tailing(home, made):
    log = open_log(path := made.write(home))
    file = pin(path, "one")
    assert log.refresh() == (log, "") and pins(log) == ["one"]
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_version_1_opens_whole(home, made):
    file = pin(path := made.write(home), "one")
    file.write_text(
        '{"type":"owner","v":1,"log":"/x.jsonl","session":"s","parent":""}\n'
        '{"type":"entry","v":1,"after":1,"time":5,"record":{"v":1,"request":"r",'
        '"memos":[{"key":"k","kind":"pin","author":"operator","text":"rule"}]}}\n'
    )
    assert pins(log := open_log(path)) == ["rule"] and log.session.memory.receipts == {"r": 1}


@pytest.mark.parametrize("seed", range(6))
def test_tailing_and_the_cache_agree_with_a_fresh_read_through_rewinds(home, monkeypatch, made, seed):
    monkeypatch.setattr(log_module, "CACHE_FROM", 1)
    dice, path = random.Random(seed), made.write(home)
    tailed, branch = open_log(path), [(1, [])]
    for number in range(25):
        if dice.random() < 0.5:
            pin(path, f"p{number}")
            branch[-1][1].append(f"p{number}")
        turn(made)
        branch.append((made.count - 1, []))
        if dice.random() < 0.3:
            del branch[dice.randrange(1, len(branch)) :]
            made.leaf = branch[-1][0]
            branch.append((turn(made), []))
        made.write(home)
        expected = [text for _, held in branch for text in held]
        if dice.random() < 0.5:
            tailed = tailed.refresh()[0]
            assert pins(tailed) == expected
        assert pins(open_log(path)) == expected


def test_a_record_that_comes_after_a_rewind_was_read_is_still_taken_back(home, made):
    turn(made)
    stale = open_log(path := made.write(home))
    made.leaf = 1
    turn(made)
    tailed = open_log(made.write(home))
    stale.records.store(stale.session, Record(VERSION, memos=[StoredMemo("k", "pin", "operator", "late")]))
    assert pins(tailed.refresh()[0]) == pins(open_log(path)) == []


def test_damage_spoils_only_its_own_line(home, made):
    file = pin(path := made.write(home), "one")
    pin(path, "torn")
    file.write_bytes(file.read_bytes()[:-20])
    pin(path, "three")
    assert pins(log := open_log(path)) == ["one", "three"] and not log.session.problems
    assert "a damaged record was passed over" in str(log.problems(False)[0])


def test_a_log_that_was_cut_short_keeps_its_records(home, made):
    whole = made.write(home).read_bytes()
    turn(made)
    pin(path := made.write(home), "one")
    path.write_bytes(whole)
    assert pins(open_log(path)) == ["one"]


def test_a_continued_file_has_the_records_up_to_its_cut(home, monkeypatch):
    monkeypatch.setattr(CodexReader, "records_beside", True)
    parent = CodexLog("0000aaaa-0000")
    turn(parent)
    pin(parent.write(home), "before")
    cut = parent.count
    turn(parent)
    pin(parent.write(home), "after")
    fork = CodexLog("0000bbbb-0000", base=("0000aaaa-0000", cut))
    for _ in range(3):
        turn(fork)
    assert pins(open_log(fork.write(home))) == ["before"]


def test_records_go_a_month_after_their_log_unless_a_fork_needs_them(home, made):
    file = pin(path := made.write(home), "one")
    fork = ClaudeLog("99999999-2222-4333-8444-555555555555")
    fork.user("Go.", forkedFrom={"sessionId": path.stem})
    forked = fork.write(home)

    def a_month_later():
        ctxtop("list", status=None)
        for each in file.parent.iterdir():
            os.utime(each, (long_ago := time.time() - 32 * 86400, long_ago))
        ctxtop("list", status=None)
        return file.exists()

    path.unlink()
    assert a_month_later()
    forked.unlink()
    path.parent.rename(away := home / "unmounted")
    assert a_month_later()
    away.rename(path.parent)
    os.utime(file, (0, 0))
    ctxtop("list", status=None)
    ctxtop("list", status=None)
    assert file.exists()
    assert not a_month_later()


def test_a_fork_has_its_pins_although_its_log_is_written_after_its_first_step(home, made):
    pin(origin := made.write(home), "one")
    turn(fork := ClaudeLog("99999999-2222-4333-8444-555555555555"))
    step = {"event": "step", "log": str(home / fork.place), "copied": [ClaudeLog.uuid(0)]}
    assert [ClaudePipe().log_of(step) for _ in range(2)] == [origin] * 2
    assert pins(open_log(fork.write(home))) == ["one"]
