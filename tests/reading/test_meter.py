from ctxtop.engine.catalog.registry import open_log
from support.any_log import every_host
from support.common import configure, ctxtop_json
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog, CodexLog


def meter(made, home):
    return ctxtop_json("status", made.write(home))["meter"]


@every_host
def test_after_a_compaction_the_old_figure_is_gone_at_once(home, make):
    made = make()
    made.user("Go.")
    made.tool("x" * 600_000)
    made.reply(usage=160_000)
    made.compact()
    status = ctxtop_json("status", made.write(home))
    assert (status["meter"]["used"] or 0) < 12_000 and status["meter"]["base"] is None
    assert status["windows"][1]["crossed"] == []


def test_a_summary_calls_usage_is_ignored(home):
    dsh, codex = DshLog(window=1_000_000), CodexLog(window=950_000)
    for made in (dsh, codex):
        made.user("Go.")
        made.tool(bulk("a"), usage=30_000)
    dsh.compact(usage={"inputTokens": 860_000})
    codex.item(type="message", role="assistant", content=[{"text": "A summary."}])
    codex.usage(860_000)
    codex.compact()
    for made in (dsh, codex):
        session = open_log(made.write(home)).session
        assert max(session.readings.values) < 31_000 and session.windows[0].peak < 31_000


def test_cached_and_lifetime_tokens(home):
    dsh, codex, claude = DshLog(), CodexLog(), ClaudeLog()
    for made in (dsh, codex, claude):
        made.user("Go.")
    dsh.reply("", usage={"inputTokens": 85_000, "cacheReadTokens": 80_000})
    codex.usage(85_000, lifetime=962_000, cached=80_000)
    claude.reply(usage=85_000, cached=80_000)
    assert [meter(made, home)["base"] for made in (dsh, codex, claude)] == [165_000, 85_000, 165_000]
    assert meter(codex, home)["used"] == 85_000


def test_earlier_windows_keep_their_own_size(home):
    made = DshLog(window=20_000)
    made.user("Go.")
    made.tool("a", usage=2000)
    made.tool(bulk("b"), usage=15_000)
    made.compact()
    made.route(1_000_000)
    made.tool("a", usage=2000)
    made.tool("b", usage=15_000)
    status = ctxtop_json("status", made.write(home))
    assert [window["crossed"] for window in status["windows"]] == [[25, 50, 75], []]
    assert (status["meter"]["window"], status["meter"]["trigger"]) == (1_000_000, 800_000)


def test_where_the_trigger_comes_from(home):
    def trigger(window):
        made = DshLog(f"s{window}-{len(seen)}", window=window)
        made.user("Go.")
        made.reply()
        seen.append(found := meter(made, home))
        return found["trigger"], found["sources"]["trigger"]

    seen = []
    assert trigger(200_000) == (132_464, "assumed")
    assert trigger(20_000) == (16_000, "assumed")
    configure('strategy = "index"')
    assert trigger(200_000) == (100_000, "configured")


def test_steps_left_at_the_current_rate(home):
    made = DshLog(window=20_000)
    made.user("Go.")
    for usage in range(2000, 7000, 1000):
        made.tool("", usage=usage)
    assert meter(made, home)["steps_left"] == 10


def test_a_stale_figure_after_a_reset_crosses_nothing(home):
    made = DshLog(window=20_000)
    made.user("Go.")
    made.tool("中" * 12_000, usage=2000)
    made.reply(usage=15_000)
    made.compact()
    made.user("More.")
    status = ctxtop_json("status", made.write(home))
    assert status["meter"]["used"] > 11_000 and status["meter"]["sources"]["used"] == "estimated"
    assert status["windows"][1]["crossed"] == []


def test_warnings(home):
    made = DshLog(window=20_000)
    made.user("Go.")
    made.header([{"name": "big", "description": "x" * 60_000}])
    made.reply()
    made.compact("")
    codex = CodexLog()
    codex.user("Go.")
    codex.compact("")
    crowded, taskless = ctxtop_json("status", made.write(home))["warnings"]
    assert "tools alone" in crowded and "no task" in taskless
    assert ctxtop_json("anchors", codex.write(home))[0]["taskless"]
