"""What a newcomer types at the command line, and how the answer reads on a terminal."""

import os
import re
import signal
import subprocess

import pytest
from rich.cells import cell_len

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.hosts.codex import trust
from ctxtop.tui.cli import cli
from ctxtop.tui.feed.history import gist_of
from support.common import CTXTOP, configure, ctxtop, ctxtop_json
from support.dsh_log import story
from support.other_logs import ClaudeLog, CodexLog, PiLog
from support.terminal import Terminal

on_a_terminal = pytest.mark.skipif(os.name == "nt", reason="it needs a pseudo-terminal")
LONG = "Round every price in the cart to whole cents, 请修复舍入问题, and leave the invoices as they are today. "


def shown(*arguments, columns=80):
    with Terminal([*CTXTOP, *map(str, arguments)], COLUMNS=str(columns)) as terminal:
        assert terminal.status() == 0, terminal.output
    lines = re.sub(r"\x1b\[[\d;]*[mK]", "", terminal.output.decode()).split("\r\n")
    lines = [line.rpartition("\r")[2] for line in lines]
    assert max(map(cell_len, lines)) <= columns, "\n".join(lines)
    return "\n".join(lines)


def two_sessions(home):
    for number, task in enumerate(("Mend the cart.", LONG)):
        made = ClaudeLog(f"{number}1111111-2222-4333-8444-555555555555")
        made.user(task)
        made.tool(f"{LONG}\tNEEDLE-{number} {LONG}", command="make")
        made.reply(f"Found NEEDLE-{number}.")
        path = made.write(home)
    return path


def test_a_part_of_a_row_is_pinned_and_unpinned_by_its_seq(home, monkeypatch):
    monkeypatch.setattr(trust, "obstacle", lambda _home: None)  # as with the plugin installed and trusted
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    made = CodexLog()
    made.user("Go.")
    made.reply()
    said = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]} for text in "AB"]
    seq = made.add("compacted", message="", replacement_history=said)
    path = made.write(home)

    def pins_after(command, part):
        cli([command, str(path), f"{seq}.{part}"], standalone_mode=False)
        return [memo["text"] for memo in ctxtop_json("note", path)]

    assert [pins_after("pin", 2), pins_after("pin", 1), pins_after("unpin", 2)] == [["B"], ["B", "A"], ["A"]]


@pytest.mark.parametrize("several", ["7-9", "T1", "w2"])
def test_a_name_for_several_messages_is_not_pinned_as_words(home, several):
    path = story().write(home)
    assert "one seq" in ctxtop("pin", path, several, status=2).err


def test_a_file_that_cannot_be_written_is_status_2(home):
    assert "cannot write" in ctxtop("read", story().write(home), "T1", "-o", home / "no/such.md", status=2).err


@on_a_terminal
def test_a_reader_that_left_both_streams_does_not_change_the_status(home):
    ours, theirs = os.pipe()
    os.close(ours)
    ran = subprocess.run([*CTXTOP, "status", "nothing"], stdout=theirs, stderr=theirs, timeout=60)
    os.close(theirs)
    assert ran.returncode == 1


def test_a_window_is_given_as_ctxtop_prints_it(home):
    path = two_sessions(home)
    for given, size in {"1M": 1_000_000, "258.4k": 258_400, "300,000": 300_000}.items():
        assert ctxtop_json("status", path, "--window", given)["meter"]["window"] == size
    for unclear in ("200.000", "0k"):
        assert "such as 200000, 200k or 1M" in ctxtop("status", path, "--window", unclear, status=2).err


@on_a_terminal
@pytest.mark.parametrize("columns", [80, 160])
def test_the_cost_of_all_sessions_fits_a_terminal(home, columns):
    two_sessions(home)
    text = shown("cost", "--all", columns=columns)
    assert re.search(r"claude +01111111 .* Mend the cart\.", text) and ("CACHE READ" in text) == (columns > 80)


@on_a_terminal
def test_hits_on_a_terminal_stand_under_the_title_of_their_session(home):
    two_sessions(home)
    groups = shown("search", "--all", "NEEDLE").strip().split("\n\n")
    heading, *hits = next(group for group in groups if group.startswith("01111111")).split("\n")
    assert len(groups) == 2 and "Mend the cart." in heading
    assert len(hits) == 2 and all(hit.startswith("#") and "NEEDLE-0" in hit for hit in hits)


@on_a_terminal
def test_status_keeps_its_labels_clear_on_a_terminal(home):
    text = shown("status", two_sessions(home))
    assert re.search(r"(?m)^control   Claude Code .*\n {10}\S", text)


def test_status_says_why_less_is_left_than_the_meter_suggests(home):
    made = PiLog("pi")
    made.user("Go.")
    made.tool("word " * 8000, command="make")
    assert re.search(r"left after ≈\S+ not yet sent", ctxtop("status", made.write(home)).out)


def test_lost_names_no_checkpoint_where_the_host_wrote_none(home):
    made = CodexLog()
    made.user("Go.")
    made.reply()
    rules = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Sandbox rules."}]}
    made.add("compacted", message="", replacement_history=[*made.kept, rules])
    assert "The checkpoint is" not in ctxtop("lost", made.write(home)).out


def test_a_host_is_named_as_the_list_shows_it(home):
    assert "Installed for Claude Code" in ctxtop("install", "claude").out
    assert ctxtop_json("uninstall", "claude")["hosts"] == {"claude-code": True}


def test_with_no_host_in_sight_none_is_taken_for_granted(home):
    assert "no host was found" in ctxtop("doctor", status=1).out
    assert "no sessions in" in ctxtop("search", "--all", "cart", status=1).err
    assert "DSH itself was not found" in ctxtop("install").out


def test_help_cuts_no_line_and_a_slip_gets_every_near_command():
    assert "..." not in ctxtop("--help").out.partition("Commands:")[2]
    assert "`ctxtop list`" in ctxtop("lsit", status=2).err


WRAPPED = {
    "exec": "Command: make\nChunk ID: a2\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nBuilt it\n",
    "shell": "Exit code: 0\nWall time: 0.1 seconds\nOutput:\nBuilt it\n",
    "json": '{"output":"Built it\\n","metadata":{"exit_code":0,"duration_seconds":0.1}}',
}


@pytest.mark.parametrize("result", WRAPPED.values(), ids=WRAPPED)
def test_the_line_of_a_result_is_what_was_printed_and_its_text_stays_whole(home, result):
    made = CodexLog()
    made.user("Go.")
    seq = made.tool(result, cmd="make")
    log = open_log(path := made.write(home))
    assert gist_of(log, log.session.row_at(seq)).text == "Built it"
    assert re.search(rf"#{seq} result \S+  Built it\n", ctxtop("status", path).out)
    assert ctxtop("read", path, seq).out == result


def test_a_wrong_theme_is_told_the_right_ones():
    configure('theme = "blue"')
    assert "theme: must be dark or light" in ctxtop("doctor", status=1).out
