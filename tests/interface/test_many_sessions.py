"""`list` and `cost --all` over enough logs that helper processes read them."""

import os
import re
import shutil
import sys
import time

import pytest

from ctxtop.engine.catalog import sharing
from ctxtop.engine.catalog.listing import Catalog
from ctxtop.engine.catalog.spending import costs_of
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.storage import cache, workers
from ctxtop.tui.commands import listing
from support.common import ctxtop_json
from support.other_logs import ClaudeLog


def write(home, number, size=1000, error=None):
    made = ClaudeLog(f"{number:08}-2222-4333-8444-555555555555")
    made.user(f"Task {number}")
    made.tool("x" * size, usage=1000 + number)
    made.reply(usage=2000 + number)
    if error:
        made.reply(error, model="<synthetic>", isApiErrorMessage=True)
    os.utime(path := made.write(home), (time.time() - 600 - number,) * 2)
    return path


@pytest.mark.parametrize("read", ["list", "cost"])
def test_helpers_give_what_one_process_does(home, monkeypatch, read):
    paths = [write(home, number, 50_000 if number % 4 == 1 else 5000) for number in range(12)]
    monkeypatch.setattr(sharing, "PARALLEL_FROM", 30_000)

    def results(helpers):
        monkeypatch.setattr(workers, "available", lambda: helpers)
        shutil.rmtree(cache.folder(), ignore_errors=True)
        catalog, warnings = Catalog(ConfigFile()), []
        summaries = catalog.logs()
        paths[2].rename(aside := home / "aside")
        if read == "cost":
            found = [each.title for each in costs_of(summaries, ConfigFile().current(), warnings)]
        else:
            measured = list(catalog.measure_all(summaries))
            found, warnings = [each.title for each in measured if each.used], [g.error for g in measured if g.error]
        aside.rename(paths[2])
        return found, warnings

    titles, warnings = results(2)
    assert titles == [f"Task {number}" for number in range(12) if number != 2]
    assert len(warnings) == 1 and paths[2].name in warnings[0]
    assert (titles, warnings) == results(1)


def test_a_script_gets_the_same_order_with_no_cache_as_with_one(home):
    for number in range(8):
        write(home, number, 1_000_000, "Overloaded" if number == 7 else None)
    first = ctxtop_json("list")
    assert [each["title"] for each in first] == [f"Task {number}" for number in (7, *range(7))]
    assert first == ctxtop_json("list")


def test_a_terminal_does_not_wait_for_every_recent_log_and_says_what_that_cost(home, monkeypatch, capfd):
    for number in range(4):
        write(home, number, error="Overloaded" if number == 3 else None)
    monkeypatch.setattr(listing, "_PATIENCE_SECONDS", -1)
    monkeypatch.setattr(listing, "_SOON_READ", 0)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "160")
    for order, told in (("0123", True), ("3012", False)):
        listing.list_sessions([], standalone_mode=False)
        out, err = capfd.readouterr()
        assert re.findall(r"Task (\d)", out) == list(order)
        assert ("1 session that may need you" in err) == told
