"""How a session reads in the app: its lines, the reader, the chart and the ledgers."""

import re
import threading
from datetime import datetime
from random import Random

import msgspec
import pytest

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.anchors import Anchor
from ctxtop.engine.model.fold import Fold
from ctxtop.engine.model.session import Session
from ctxtop.engine.reading.log import Log
from ctxtop.tui.feed.history import relative
from ctxtop.tui.feed.plot import columns_of
from ctxtop.tui.feed.thread import Feed
from ctxtop.widgets.cells import fit_path
from ctxtop.widgets.chart import Bar
from ctxtop.widgets.document import Document
from ctxtop.widgets.page import Page
from support.app import running
from support.dsh_log import DshLog, bulk, story
from support.other_logs import ClaudeLog, CodexLog, PiLog

DEEP = "/srv/shop/services/billing/internal/rounding/cart_totals.py"


def claude_tool(made, name, result, failed=False, **arguments):
    call_id = f"call-{name}"
    made.assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments}, reply=f"reply-{name}")
    block = {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": failed}
    made.add("user", message={"role": "user", "content": [block]})


def style_of(app, text):
    strips = app.app.screen._compositor.render_strips()
    return next((segment.style for strip in strips for segment in strip if segment.text.strip() == text), None)


@pytest.mark.parametrize("size", [(80, 24), (160, 50)])
async def test_a_result_names_its_tool_and_file_and_a_failure_is_flagged(home, size):
    made = ClaudeLog()
    made.user("Go.")
    claude_tool(made, "Read", "def total(): pass", file_path=DEEP)
    claude_tool(made, "Bash", "1 failed", failed=True, command="pytest -q")
    async with running(made.write(home), size) as app:
        await app.sees("✗ Bash pytest -q", "✗ failed")
        assert re.search(r"res\w* +\d* *Read (serv\S*)?…?\S*/cart_totals\.py", app.text) and DEEP not in app.text
        await app.press("o")
        await app.until(lambda: "largest first" in app.text and re.search(r"res\w* +\d+ Read", app.text))


async def test_an_edit_is_a_diff_and_the_exact_text_is_one_key_away(home):
    made = ClaudeLog()
    made.user("Go.")
    claude_tool(made, "Edit", "ok", file_path=DEEP, old_string="a = 1\nb = 2", new_string="a = 1\nb = 3")
    async with running(path := made.write(home)) as app:
        await app.press("up")
        await app.sees("▸ Edit services/billing", "  a = 1", "- b = 2", "+ b = 3", "E exact")
        assert style_of(app, "- b = 2").color != style_of(app, "+ b = 3").color
        await app.press("y")
        log = open_log(path)
        assert await app.until(lambda: app.app.clipboard) == log.message(log.session.messages[-2]).text
        await app.press("E")
        await app.sees("[call Edit]", f"file_path: {DEEP}", "new_string: a = 1")


async def test_markdown_code_and_json_are_styled_and_a_match_is_never_hidden(home):
    made = ClaudeLog()
    made.user("Go.")
    claude_tool(made, "Bash", '{"paid":[12,true]}', command="cat state.json")
    made.reply("## Plan\nKeep **cents** whole.\n```python\nimport decimal\n```")
    async with running(made.write(home)) as app:
        await app.sees("│ Plan", "Keep cents whole.")
        assert style_of(app, "cents").bold
        await app.until(
            lambda: style_of(app, "import") and style_of(app, "import").color != style_of(app, "whole.").color
        )
        await app.press("up")
        await app.sees('  "paid": [')
        await app.until(lambda: style_of(app, "true"))
        await app.press("slash")
        await app.type("**cents** whole")
        await app.sees("1 hit", "│ Keep **cents** whole.")


async def test_enter_on_a_delegation_opens_the_subagent_and_escape_returns(home):
    parent = ClaudeLog()
    parent.user("Go.")
    for agent, task in (("aaa111", "Check the tax tables."), ("bbb222", "Count the orders.")):
        child = ClaudeLog(agent=agent)
        child.user(task)
        child.reply(f"Report of {agent}.")
        child.write(home)
    claude_tool(parent, "Task", "There are nine.", description="Count", prompt="Count the orders.")
    async with running(parent.write(home)) as app:
        await app.sees("enter subagent")
        await app.press("enter")
        await app.sees("Report of bbb222.", "subagent", "delegator")
        await app.press("escape")
        await app.sees("There are nine.")


async def test_unsent_unknown_and_inherited_rows_say_what_they_are(home, monkeypatch):
    made = PiLog("pi")
    made.user("The parent's task.")
    made.add(
        "message", message={"role": "bashExecution", "command": "ls", "output": "private", "excludeFromContext": True}
    )
    made.add("hologram", text="A row from the future.")
    made.user("The fork's own task.")
    opened = Log.open.__func__

    def forked(*given):
        log = opened(*given)
        Fold(log.session).fork(log.session.messages[0] + 1)
        return log

    monkeypatch.setattr(Log, "open", classmethod(forked))
    async with running(made.write(home), (220, 40)) as app:
        await app.press("e")
        await app.sees("never sent", "unknown", "A row from the future.")
        assert re.search(r"↑\d+ .*The parent's task", app.text) and re.search(r"#\d+ .*The fork's own", app.text)


async def test_times_are_in_the_history_the_reader_and_the_ledger(home):
    made = ClaudeLog()
    made.user("Go.", timestamp="2026-03-04T05:06:07Z")
    made.reply()
    made.compact()
    made.user("Go on.", timestamp="2026-03-04T07:08:09Z")
    for row in made.rows:
        row.setdefault("timestamp", "2026-03-04T06:07:08Z")

    def local(clock, pattern):
        return datetime.fromisoformat(f"2026-03-04T{clock}Z").astimezone().strftime(pattern)

    async with running(made.write(home)) as app:
        await app.sees(f"{local('05:06:07', '%H:%M')} user", local("07:08:09", "%b %d %H:%M:%S"))
        assert re.search(f"T1 summary +\\w+ +{local('06:07:08', '%b %d %H:%M')}", app.text)


async def test_the_ledgers_take_the_rows_that_they_need_and_the_chart_names_its_cuts(home):
    made = DshLog()
    made.user("Go.")
    made.tool(bulk("a"), usage=50_000)
    async with running(made.write(home)) as app:
        await app.sees("50k▕", "0▕")
        assert app.app.screen.ledgers.anchors.outer_size.height == 3
        made.compact()
        made.tool("b", usage=4000)
        made.write(home)
        await app.until(
            lambda: re.search("50k▕.*T1", app.text) and app.app.screen.ledgers.anchors.outer_size.height == 4
        )


@pytest.mark.parametrize("seed", range(5))
def test_the_chart_loses_no_window_that_fits(home, seed):
    random, made = Random(seed), DshLog()
    made.user("Go.")
    for _ in range(count := random.randint(1, 30)):
        for _ in range(random.choice([1, 2, 90])):
            made.tool("x", usage=random.randint(2000, 90_000))
        made.compact()
    made.tool("x", usage=3000)
    session = open_log(made.write(home)).session
    for width in (2, 9, 2 * count + 2, 150):
        columns = columns_of(session, width)
        bars = [column for column in columns if isinstance(column, Bar)]
        assert len(columns) <= max(3, width) and [bar.row for bar in bars] == sorted(bar.row for bar in bars)
        if width >= 2 * count + 2:
            assert {bar.window for bar in bars} == set(range(1, count + 2))
            assert [column for column in columns if isinstance(column, str)] == [f"T{n + 1}" for n in range(count)]


@pytest.mark.parametrize("seed", range(20))
def test_styles_never_change_what_a_page_says(seed):
    random, document = Random(seed), Document()
    pieces = ["**", "`", "```", "\n", "# ", "- ", "word ", "界", "\t", "\x1b[31m", "\r"]
    document.add_markdown("".join(random.choices(pieces, k=200)))
    page = Page.of(None, document.text, random.randint(8, 40), document.marks, [(5, 30)])
    drawn = "".join(text for number in range(page.height) for text, _ in page.line(number))
    assert drawn == page.text.replace("\n", "") and "\x1b" not in drawn


def test_only_paths_in_the_folder_become_relative():
    said = "cd /srv/shop && git -C /srv/shop add /srv/shop/a.py /srv/shop2/b.py /old/srv/shop/c.py /srv/shop/"
    assert relative(said, "/srv/shop") == "git -C . add a.py /srv/shop2/b.py /old/srv/shop/c.py ."


def test_a_shortened_path_keeps_its_last_part():
    assert [fit_path("a/long/way/to/cart.py", width) for width in (30, 14, 9, 5)] == [
        "a/long/way/to/cart.py",
        "a/lon…/cart.py",
        "…/cart.py",
        "…t.py",
    ]


async def test_only_the_keys_that_work_on_the_host_are_offered(home, monkeypatch):
    made = CodexLog()
    made.user("Go.")
    monkeypatch.setattr("ctxtop.engine.hosts.codex.host.Codex.abilities", frozenset({"compact"}))
    async with running(made.write(home)) as app:
        await app.sees("c compact")
        assert "bring back" not in app.text and "p pin" not in app.text
        await app.press("question_mark")
        await app.sees("Compact", "The room from a window's first request")
        assert "Bring back" not in app.text and "Strategy" not in app.text


async def test_a_notice_never_covers_a_dialog_and_can_be_read_again(home):
    made = story()
    async with running(made.write(home), (80, 24), notifications=True) as app:
        await app.press("h")
        await app.sees("Confirm")
        made.fail("the provider is down")
        made.write(home)
        await app.sees("the provider is down", "Cancel", "Confirm")
        assert not app.app.screen.query("Toast")
        await app.press("escape", "m")
        await app.sees("Notices, newest first", "attempt failed: the provider is down")


def reachable(value):
    yield value
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    if isinstance(value, tuple | list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from reachable(inner)


async def test_one_thread_reads_the_session_on_screen_and_updates_lead_nowhere(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = {}

    def spy(real):
        def spying(log, *given, **named):
            threads.setdefault(log, set()).add(threading.current_thread().name)
            return real(log, *given, **named)

        return spying

    monkeypatch.setattr(Log, "message", spy(Log.message))
    monkeypatch.setattr(Log, "refresh", spy(Log.refresh))
    async with running(story().write(home)) as app:
        for key, sight in (("l", "out of sight"), ("h", "Would be lost"), ("n", "Notes, pins")):
            await app.press(key)
            await app.sees(sight)
            await app.press("escape")
        await app.press("y", "x")
        await app.sees("Export")
        await app.press("enter")
        await app.is_told("Wrote")
        await app.press("slash")
        await app.type("alpha")
        await app.sees("hit")
        assert not [each for each in reachable(app.app.screen.latest) if isinstance(each, Log | Session | Anchor)]
    assert [names for names in threads.values() if "feed" in names] == [{"feed"}]


async def test_a_slow_search_does_not_hold_up_the_screen(home, monkeypatch):
    release, open_copy = threading.Event(), Feed.open_copy
    monkeypatch.setattr(Feed, "open_copy", lambda *given: (open_copy(*given), release.wait(30))[0])
    made = story()
    async with running(made.write(home)) as app:
        await app.press("slash")
        await app.type("All good")
        await app.sees("0 hits, 0%")
        made.compact()
        made.write(home)
        await app.sees("T3 summary")
        release.set()
        await app.sees("1 hit ")
