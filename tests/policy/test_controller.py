"""Policy on a file, with no host. Most tests here rule out a known defect of the three original plugins."""

import re

import pytest

from ctxtop.engine.control.controller import WindowController
from ctxtop.engine.control.room import Incoming
from ctxtop.engine.control.tool_definitions import definitions
from ctxtop.engine.control.tools import Tools
from ctxtop.engine.hosts.dsh.writer import FilePort
from ctxtop.engine.model.errors import BadInput, Refused
from ctxtop.engine.model.record import Record
from ctxtop.engine.recall import memory
from ctxtop.engine.strategies import index as session_index
from support.common import configure, follow, texts
from support.dsh_log import DshLog, bulk

TASK = "Port the parser. Never change the grammar."


class ScriptedPort(FilePort):
    reply = "TITLE: From the model\nSTATUS: done\nOPEN: none\nNEXT: more"

    def ask_model(self, prompt, options):
        self.prompts.append(prompt)
        return self.reply

    def called(self):
        return {"provider": "p", "model": "m", "llmStreamCall": True}


class Agent:
    """A log that the test and the controller both write to. Each use is a fresh process, as after a restart."""

    def __init__(self, home, config, window=100_000):
        configure(config)
        self.home, self.made, self.prompts, self.reply = (
            home,
            DshLog(window=window, cwd=str(home)),
            [],
            ScriptedPort.reply,
        )
        self.made.user(TASK)

    def controller(self):
        opened = follow(self.made.write(self.home))
        port = ScriptedPort(opened)
        port.prompts, port.reply = self.prompts, self.reply
        return WindowController(opened, port)

    def catch_up(self, controller):
        self.log = controller.opened.refresh()
        self.session = session = self.log.session
        self.made.seq, self.made.surface = session.events, session.seqs(session.surface)
        self.made.costs = dict(enumerate(session.table.tokens))

    def step(self, usage=None, result=None, incoming=""):
        """A tool step that reports this usage, then the boundary after it. Gives what is added for the model."""
        self.made.tool(bulk("work") if result is None else result, usage=usage)
        controller = self.controller()
        self.held = controller.before_step(Incoming(incoming))
        added = controller.additions(Incoming(incoming))
        for addition in added:
            controller.port.add(addition)
        self.catch_up(controller)
        return "\n".join(addition.text for addition in added)

    def call(self, tool, **arguments):
        controller = self.controller()
        try:
            return Tools(controller, None).call(tool, arguments)
        finally:
            self.catch_up(controller)

    def reset(self):
        """Gives the checkpoint."""
        for usage in (3000, 4000, 5000, 6000):
            self.step(usage)
        windows = len(self.session.windows)
        self.step(99_000)
        assert len(self.session.windows) == windows + 1
        return self.log.message(self.session.anchors[-1].checkpoints[0]).text


def test_the_trigger_resets_and_the_opening_notice_follows_in_the_same_step(home):
    agent = Agent(home, 'strategy = "handoff"')
    for usage in (3000, 4000, 85_000):
        agent.step(usage)
    assert agent.held and not agent.session.anchors
    notice = agent.step(96_000)
    first, second = (window.id for window in agent.session.windows)
    assert f"window 2. Ids: first {first}, previous {first}, current {second}" in notice
    assert 90_000 < int(re.search(r"About (\d+)", notice)[1]) < 95_000
    assert agent.step(5000) == "" and agent.session.windows[1].base == 5000


def test_notices_merge_on_a_jump_and_are_not_repeated_after_a_restart(home):
    agent = Agent(home, 'strategy = "handoff"\nreminderEnabled = false')
    said = [re.findall(r"used (\d+)%", agent.step(usage)) for usage in (5000, 30_000, 31_000, 80_000, 81_000)]
    assert said == [[], ["25"], [], ["75"], []] and agent.session.windows[0].sent == [25, 50, 75]


def test_a_jump_past_the_reminder_gets_one_more_step_if_it_fits(home):
    agent = Agent(home, 'strategy = "notebook"')
    for usage in (3000, 4000, 5000):
        agent.step(usage)
    assert "with context_notes" in agent.step(90_000) and not agent.session.anchors
    agent.step(91_000)
    assert agent.session.anchors[0].label == "T1"


def test_a_failure_changes_nothing_lets_the_host_act_and_repeats_no_reminder(home):
    agent = Agent(home, 'strategy = "handoff"')
    agent.step(3000, "tiny")
    assert "resets in" in agent.step(85_000, "tiny")
    surface = agent.session.surface.copy()
    agent.made.fail("the host's own attempt")
    agent.made.add("goal/change", {"goal": {"objective": "long " * 2000, "phase": "active"}})
    assert agent.step(96_000, "tiny") == "" and not agent.held
    assert agent.session.surface[: len(surface)] == surface and len(agent.session.windows) == 1


def test_chinese_and_an_incoming_prompt_bring_a_reset_forward(home):
    for number, options in enumerate([{"result": "购物车金额" * 3000}, {"incoming": "word " * 12_000}]):
        agent = Agent(home / str(number), 'strategy = "handoff"\nreminderEnabled = false')
        for usage in (3000, 4000, 5000):
            agent.step(usage)
        agent.step(85_000, **options)
        assert agent.session.anchors[0].before < 95_000


def test_switched_off_or_with_no_window_it_leaves_the_host_alone(home):
    for number, (config, window) in enumerate(
        [('strategy = "notebook"\nenabled = false', 100_000), ('strategy = "index"', None)]
    ):
        agent = Agent(home / str(number), config, window)
        assert agent.step(3000) == agent.step(99_000) == "" and not agent.held and not agent.session.anchors
    configure('strategy = "index"\ncontextWindow = 100000')
    assert agent.step(99_000) and agent.session.anchors


@pytest.mark.parametrize("strategy", ["index", "notebook", "handoff"])
def test_every_checkpoint_carries_the_task_and_all_the_memory(home, strategy):
    agent, notebook = Agent(home, f'strategy = "{strategy}"\nkeepRecentTokens = 1'), "笔记 line\n" * 300
    goal = {"objective": "Ship it", "phase": "blocked", "blockedReason": {"message": "no key"}}
    agent.made.add("goal/change", {"goal": goal})
    assert notebook not in agent.call("context_notes", text=notebook)
    agent.call("notes", note="first line\nsecond line")
    for _ in range(3):
        agent.made.reply()
        agent.made.user("continue")
        agent.made.add("todo/write", {"todos": [{"content": f"todo {n}", "status": "pending"} for n in range(14)]})
        for _ in range(3):
            agent.step(2000)
        text = agent.reset()
        wanted = (
            TASK,
            "Ship it (blocked: no key)",
            "todo 11",
            "2 more at seq",
            notebook,
            "first line\nsecond line",
            "context_read",
        )
        assert all(part in text for part in wanted) and "todo 12" not in text
        assert "\n".join(texts(agent.log)).count(notebook) == 1


def test_requests_fit_a_budget_and_a_cut_names_its_seq(home):
    agent = Agent(home, 'strategy = "handoff"')
    seqs = []
    for number in range(60):
        agent.made.reply()
        seqs.append(agent.made.user(f"Request {number}. " + "detail " * 400))
    text = agent.reset()
    assert TASK in text and "Request 59. " + "detail " * 400 in text and "Request 3." not in text
    assert f"the rest is at seq {seqs[-2]}" in text and f"left out, at seqs {seqs[0]} to" in text


def test_memory_comes_back_after_the_hosts_own_compaction(home):
    agent = Agent(home, 'strategy = "notebook"')
    agent.call("context_notes", text="My plan.")
    assert "My plan." not in agent.step(3000)
    agent.made.compact()
    assert "My plan." in agent.step(3000) and "My plan." not in agent.step(3000)


def test_the_notebook_and_the_notes_tools(home):
    agent = Agent(home, 'strategy = "notebook"\nmaxNotes = 2\nmaxNoteChars = 5')
    with pytest.raises(Refused, match="16386 bytes and the limit is 16384"):
        agent.call("context_notes", text="中" * 5462)
    assert agent.call("context_notes") == "The notebook is empty."
    assert "revision 1: 16383 of" in agent.call("context_notes", text="中" * 5461)
    assert (
        "revision 2" in agent.call("context_notes", text="") and agent.call("context_notes") == "The notebook is empty."
    )
    controller = agent.controller()
    controller.port.store(Record(1, memos=[memory.new_memo("note", "operator", "The operator's.")]))
    agent.catch_up(controller)
    replies = [agent.call("notes", note=note) for note in (" ", "one", "two", "three and more")]
    assert [reply[:11] for reply in replies] == ["Nothing was", "Saved (1/2)", "Saved (2/2)", "Saved (2/2)"]
    assert re.findall("^- (.*)", agent.reset(), re.MULTILINE) == ["The operator's.", "two", "three…"]
    with pytest.raises(BadInput, match="wrong arguments"):
        agent.call("notes")


def test_tools_follow_the_config(home):
    agent = Agent(home, 'resetMode = "handoff"\ntoolName = "fresh"\nnotesToolEnabled = false')
    names = [tool["name"] for tool in definitions(agent.controller().opened.config, True)]
    assert "fresh" in names and not {"notes", "new_context"} & set(names)
    for usage in (3000, 4000):
        agent.step(usage)
    agent.call("fresh")
    agent.step(5000)
    agent.step(3000)
    assert [(anchor.kind, anchor.trigger) for anchor in agent.session.anchors] == [("handoff", "model")]


@pytest.mark.parametrize(
    "reply",
    [
        "<think>TITLE: leak</think>",
        "<think>\nTITLE: leak",
        "TITLE: leak\n</think>",
        "## Primary Request and Intent\nleak",
        "",
    ],
)
def test_an_index_title_is_never_reasoning_or_stray_prose(home, reply):
    agent = Agent(home, 'strategy = "index"')
    agent.reply = reply
    for _ in range(3):
        agent.step(2000)
    agent.call("context_compact")
    agent.step(3000)
    text = "\n".join(texts(agent.log))
    assert f"### T1 {TASK}" in text and "leak" not in text and agent.prompts == [session_index.PROMPT]
    assert "built from the log" in agent.session.anchors[0].reason


def test_index_numbers_come_from_the_log(home):
    agent = Agent(home, 'strategy = "index"')
    agent.step(2000)
    agent.made.compact("By another engine.")
    agent.made.fail("no")
    agent.made.user("## Session index\n### T40 quoted")
    agent.reply = "<think>hm</think>**TITLE:** ### T99 mine " + "x" * 80
    for _ in range(3):
        agent.step(2000)
    agent.call("new_context")
    agent.step(3000)
    assert sorted(agent.session.memory.entries) == [1, 2]
    assert session_index.stored_entry(agent.log, 1).startswith(f"### T1 {TASK}")
    assert session_index.stored_entry(agent.log, 2).partition("\n")[0] == "### T2 ### T99 mine " + "x" * 47 + "…"


def test_deliverables_are_the_path_arguments_of_calls_that_succeeded(home):
    agent = Agent(home, 'strategy = "index"')
    made = agent.made
    (home / "report.md").touch()
    for window in (1, 2):
        if window == 1:
            made.tool("ok", name="write", file_path="/srv/a.py", content="see /etc/body.txt")
            made.tool("ok", name="edit", file_path="Makefile")
            made.tool("denied", name="write", failed=True, file_path="failed.py")
            made.tool("ok", name="read", file_path="only-read.py")
        made.add("deliverables/presented", {"files": [{"path": "report.md"}, {"path": "gone.md"}]})
        for _ in range(3):
            agent.step(2000)
        agent.call("new_context")
        agent.step(3000)
    first, second = (session_index.stored_entry(agent.log, number).rpartition("Deliverables: ")[2] for number in (1, 2))
    assert re.sub(r"#\d+, ", "", first) == "`report.md` (on disk), `gone.md` (missing), `/srv/a.py`, `Makefile`"
    assert second == "none"


def pages(agent, tool, **arguments):
    found = [agent.call(tool, **arguments)]
    while cursor := re.search(r'\n\[More follows\. Repeat the call with cursor "(.*)"\.\]\Z', found[-1]):
        found[-1] = found[-1][: cursor.start()]
        found.append(agent.call(tool, **arguments, cursor=cursor[1]))
    return found


def test_reading_is_paged_also_inside_one_event(home):
    agent, text = Agent(home, "maxHistoryBytes = 2000"), "".join(f"{number} 中文😀\n" for number in range(900))
    seq = agent.made.tool(text)
    found = pages(agent, "context_read", seqs=[seq, 9999])
    assert len(found) > 5 and max(len(page.encode()) for page in found) <= 2000 and "Not in the log: 9999" in found[0]
    quoted = (re.fullmatch(rf'(?s)[^\n]*\n<(quote-\w+) seq="{seq}" from="tool">\n(.*)\n</\1>', page) for page in found)
    assert "".join(piece[2] for piece in quoted) == text


def test_a_page_does_not_refill_a_nearly_full_window(home):
    agent = Agent(home, 'strategy = "handoff"')
    seq = agent.made.tool("x" * 60_000, usage=3000)
    agent.made.tool("", usage=90_000)
    assert len(agent.call("context_read", seqs=[seq])) < 8000


def test_history_pages_forward_and_previews_results(home):
    agent = Agent(home, "maxHistoryEntries = 7\nhistoryDefaultLimit = 3")
    for number in range(10):
        agent.made.tool(f"result {number} " + "y" * 300)
    agent.made.compact()
    agent.made.fail("it broke")
    listed = "\n".join(pages(agent, "context_history", **{"from": 0, "to": 999}))
    assert list(map(int, re.findall(r"^#(\d+)", listed, re.MULTILINE))) == list(range(agent.made.seq))
    assert "tool/result: result 0 yyy" in listed and "y" * 201 not in listed and "[ROLLOVER BOUNDARY]" in listed
    assert len(re.findall("^#", agent.call("context_history"), re.MULTILINE)) == 3
    assert "\n".join(pages(agent, "context_history", query="result", anchor="T1")).count("hidden by T1") == 10
    assert [line.split()[0] for line in agent.call("context_anchors").split("\n")[2:-1]] == ["T1", "failed"]
    for wrong in ({"from": 5, "to": 1}, {"cursor": "x"}, {"from": "soon"}):
        with pytest.raises(BadInput):
            agent.call("context_history", **wrong)


def test_a_provider_that_reports_no_usage_still_gets_its_resets(home):
    agent = Agent(home, 'strategy = "handoff"', window=20_000)
    for _ in range(12):
        agent.step({}, bulk("work", 200))
    assert agent.session.used is None and agent.session.numbered()
