"""A long log shows its end while the rest is read. The full read is held back, so nothing here is timed."""

import re
import threading
import zipfile
from contextlib import asynccontextmanager
from random import Random

import pytest
from zstandard import ZstdCompressor

from ctxtop.engine.catalog.registry import READERS, open_log
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.model.errors import BadInput
from ctxtop.engine.reading import log as log_module
from ctxtop.engine.reading import tail as tail_module
from ctxtop.engine.reading.tail import Tail
from ctxtop.engine.storage import scan, workers
from ctxtop.tui.app import Ctxtop
from support.any_log import every_host
from support.app import Driver
from support.common import SHARED, needs_recordings
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog, CodexLog


@pytest.fixture
def gate(monkeypatch):
    """Every log counts as long, its tail is short, and its full read waits until this is set."""
    opened, run = threading.Event(), workers.run

    def held_back(job, arguments, parallel):
        assert opened.wait(60)
        return run(job, arguments, False)

    monkeypatch.setattr(workers, "run", held_back)
    monkeypatch.setattr(log_module, "PARALLEL_FROM", 1000)
    monkeypatch.setattr(tail_module, "REACHES", (2000, 8000))
    yield opened
    opened.set()


@asynccontextmanager
async def starting(path):
    async with Ctxtop(ConfigFile(), path).run_test(size=(220, 50)) as pilot:
        yield Driver(pilot)


def long_session(make):
    made = make()
    for turn in range(30):
        made.user(f"Order number {turn}.")
        made.tool(bulk(f"output{turn}", 10), usage=9000 + turn, command=f"make part{turn}")
        made.reply(f"Answer number {turn}.", usage=41_000)
        if turn == 10:
            made.compact()
    return made


def listed(text):
    """Gist -> seq and role, of the history's lines."""
    found = re.findall(r"#([\d?]+) .{5} (\w+) [^│]*?((?:Order|Answer) number \d+)", text)
    return {gist: (seq, role) for seq, role, gist in found}


@every_host
async def test_the_end_is_shown_first_and_the_full_view_bears_it_out(home, gate, make):
    async with starting(long_session(make).write(home)) as app:
        await app.sees("still reading", "Reading the log…", "Answer number 29", "The last request held 41")
        early = app.text
        for unproven in ("window", "budget", "compacted", "in context", "problem", " ! ", "W1"):
            assert unproven not in early.rpartition("\n")[0]
        await app.press("k", "home", "enter", "c", "h", "p", "b", "space")
        assert len(app.app.screen_stack) == 1 and not app.toasts

        gate.set()
        await app.sees("following", "window 2")
        await app.until(lambda: listed(early).keys() <= listed(app.text).keys())
        assert "still reading" not in app.text and "last request" not in app.text
        before, after = listed(early), listed(app.text)
        assert len(before) >= 4
        for gist, (seq, role) in before.items():
            assert seq in ("?", after[gist][0]) and role == after[gist][1]
        assert (before["Answer number 29"][0] != "?") == isinstance(make(), DshLog | CodexLog)


async def test_it_can_be_quit(home, gate):
    async with starting(long_session(DshLog).write(home)) as app:
        await app.sees("still reading")
        app.burst("q")
        gate.set()
        await app.until(lambda: app.app.return_code == 0)


@every_host
def test_no_figure_is_given_once_the_context_has_been_cut(home, make):
    made = long_session(make)
    assert Tail(made.write(home), READERS, 8000).last_request()[0] == 41_000
    made.compact()
    assert Tail(made.write(home), READERS, 8000).last_request() is None


every_packing = pytest.mark.parametrize("packing", ["one frame", "zip"])


def packed(home, made, packing):
    plain, path = made.write(home, compressed=False), home / "packed"
    if packing == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(plain, "session.jsonl")
    else:
        path.write_bytes(ZstdCompressor().compress(plain.read_bytes()))
    return path


@every_packing
def test_progress_moves_within_one_huge_frame(home, monkeypatch, packing):
    monkeypatch.setattr(scan, "_BATCH_ROWS", 1)
    made, random, told = DshLog(), Random(1), []
    for _ in range(50):
        made.user(random.randbytes(50_000).hex())
    open_log(packed(home, made, packing), told.append)
    assert told == sorted(told) and {int(fraction * 4) for fraction in told} == {0, 1, 2, 3, 4}


@every_packing
async def test_where_the_end_is_out_of_reach_there_is_only_progress(home, gate, packing):
    made = long_session(DshLog)
    made.user(" ".join(str(number**7) for number in range(3000)))
    path = packed(home, made, packing)
    assert not tail_module.read_tail(path, READERS, 1).own_messages()
    async with starting(path) as app:
        await app.sees("Reading the log…")
        assert "compacted" not in app.text
        gate.set()
        await app.sees("following", "Answer number 29")


async def test_after_a_failure_it_no_longer_claims_to_be_reading(home, gate, monkeypatch):
    monkeypatch.setattr(log_module, "ROWS", 10)
    async with starting(long_session(ClaudeLog).write(home)) as app:
        await app.sees("still reading")
        gate.set()
        await app.sees("cannot be shown")
        assert "still reading" not in app.text


@needs_recordings
def test_the_tails_of_recordings_agree_with_the_whole():
    def places(session):
        table = session.table
        return [(frame % (1 << 48), *rest) for frame, *rest in zip(table.frame, table.start, table.part, strict=True)]

    compared = 0
    for path in sorted((SHARED / "recordings").rglob("*.jsonl*")):
        try:
            whole = open_log(path).session
        except BadInput:
            continue
        rows = {place: row for row, place in enumerate(places(whole))}
        for share in (2, 5):
            tail = Tail(path, READERS, path.stat().st_size // share)
            same = [rows[place] for place in places(tail.session)]
            for row in tail.own_messages():
                assert same[row] in whole.messages and tail.stated_name(row) in (None, whole.name(same[row])), path
                compared += 1
            if request := tail.last_request():
                assert request[0] == whole.steps.prompts[-1], path
                assert request[1] in (None, whole.limits_at(whole.last_row).window), path
    assert compared > 1000
