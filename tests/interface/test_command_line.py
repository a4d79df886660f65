import os
import subprocess
import sys

import pytest

from ctxtop.engine.hosts.dsh.writer import owning
from support.any_log import PLAIN
from support.common import CTXTOP, ctxtop, ctxtop_json
from support.dsh_log import DshLog, bulk, story
from support.other_logs import CodexLog, PiLog


def test_status_json_has_the_documented_shape(home):
    made = story()
    status = ctxtop_json("status", made.write(home))
    assert (status["host"], status["id"], status["events"], status["visible"]) == (
        "dsh",
        made.session,
        made.seq,
        made.surface,
    )
    assert (
        status["meter"]["sources"].items() >= {"used": "reported", "window": "reported", "trigger": "assumed"}.items()
    )
    first, second, _ = status["windows"]
    assert (first["previous_id"], second["previous_id"], second["crossed"], second["sent"]) == (
        None,
        first["id"],
        [],
        [],
    )
    assert [(a["label"], a["status"]) for a in status["anchors"]] == [
        (None, "pruned"),
        (None, "failed"),
        ("T1", "ok"),
        ("T2", "ok"),
    ]
    assert ctxtop_json("anchors", made.session) == status["anchors"]
    assert "WINDOW" in ctxtop("status", made.session).out


def test_naming_a_session(home):
    for name in ("abc", "abc-1", "abd"):
        path = story(session=name).write(home)
    assert [ctxtop_json("status", name)["id"] for name in ("abc", "abc-", path, path.parent)] == [
        "abc",
        "abc-1",
        "abd",
        "abd",
    ]
    assert "fits 3 sessions" in ctxtop("status", "ab", status=2).err
    assert "no session" in ctxtop("status", "zzz", status=1).err
    assert "no such file" in ctxtop("status", home / "missing.jsonl", status=2).err
    assert "no session log" in ctxtop("status", home, status=2).err
    assert "did you mean `ctxtop status`" in ctxtop("stauts", status=2).err
    assert "needs a terminal" in ctxtop("abd", status=2).err


def test_folders_with_one_lossy_name_are_told_apart_by_the_header(home):
    for name in ("项目", "测试"):
        (home / name).mkdir()
        made = story(session=f"in-{len(name)}{ord(name[0])}", cwd=str(home / name))
        made.folder = "--lossy--"
        made.write(home)
    assert ctxtop_json("status", cwd=home / "项目")["cwd"].endswith("项目")
    assert "All good." in ctxtop("read", "W3", cwd=home / "测试").out
    assert "no session has worked in" in ctxtop("status", cwd=home, status=1).err


def test_list_has_every_host_with_live_sessions_first(home):
    assert "ctxtop demo" in ctxtop("list", status=1).err and "ctxtop demo" in ctxtop(status=1).err
    live = story(session="old-but-live").write(home)
    for name, make in PLAIN.items():
        made = make()
        made.user(f"Work in {name}")
        os.utime(made.write(home), (9e8, 9e8))
    os.utime(live, (1, 1))
    with owning(live):
        listed = ctxtop_json("list")
        assert (listed[0]["id"], listed[0]["state"], listed[0]["window_number"]) == ("old-but-live", "idle", 3)
    assert {each["title"] for each in listed[1:]} == {f"Work in {each['host']}" for each in listed[1:]}
    assert sorted(each["host"] for each in listed[1:]) == sorted(PLAIN) and not any(
        e["live"] for e in ctxtop_json("list")
    )


def test_the_hosts_own_variables_are_honoured(home, tmp_path, monkeypatch):
    elsewhere = tmp_path / "elsewhere"
    for made in (DshLog(), CodexLog(), PiLog("pi"), PLAIN["claude-code"]()):
        made.user("Hello.")
        made.write(elsewhere)
    places = {
        "DSH_HOME": ".dsh",
        "CODEX_HOME": ".codex",
        "PI_CODING_AGENT_DIR": ".pi/agent",
        "CLAUDE_CONFIG_DIR": ".claude",
    }
    for variable, place in (places | {"XDG_CACHE_HOME": "cache"}).items():
        monkeypatch.setenv(variable, str(elsewhere / place))
    assert sorted(each["host"] for each in ctxtop_json("list")) == ["claude-code", "codex", "dsh", "pi"]
    assert (elsewhere / "cache/ctxtop").is_dir() and not any(home.iterdir())


def test_log_text_is_inert_on_a_terminal(home):
    pty = pytest.importorskip("pty")
    hostile = "\x1b]52;c;aGk=\x07\x1b[2J\u202e\x9b"
    made = DshLog(f"id{hostile}", f"/{hostile}")
    made.user(f"Never {hostile}")
    made.tool(hostile + bulk("a"))
    made.fail(hostile)
    made.compact(model=hostile)
    made.tool(bulk("b"))
    made.reply()
    path = made.write(home)
    commands = [
        "status",
        "anchors",
        "read all",
        "read all --raw",
        "read all --json",
        "lost",
        "handoff --dry-run",
        "status --json",
    ]
    for arguments in [
        *([c.split()[0], path, *c.split()[1:]] for c in commands),
        ["list"],
        ["search", "52", path],
        ["status", path / "x"],
    ]:
        ours, theirs = pty.openpty()
        command, shown = subprocess.Popen([*CTXTOP, *arguments], stdout=theirs, stderr=theirs), b""
        os.close(theirs)
        with pytest.raises(OSError):
            while True:
                shown += os.read(ours, 65536)
        os.close(ours)
        command.wait()
        assert "aGk=" in shown.decode() and not any(
            each in shown.decode() for each in ("\x1b]", "\x07", "\x1b[2J", "\u202e", "\x9b")
        )


def imported(code):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    )


def test_only_the_app_imports_textual_and_nothing_posix_only_loads_at_start_up(home):
    status = imported(
        f"from ctxtop.tui.cli import cli\ncli(['status', {str(story().write(home))!r}], standalone_mode=False)"
    )
    assert not status & {"textual", "rich", "tiktoken", "yaml", "websockets"}
    engine = imported(
        "import importlib, pkgutil, ctxtop.engine as engine\n"
        "sys.modules.update(fcntl=None, termios=None, resource=None)\n"
        "for module in pkgutil.walk_packages(engine.__path__, 'ctxtop.engine.'): importlib.import_module(module.name)\n"
        "from ctxtop.tui.cli import cli; cli(['--help'], standalone_mode=False)"
    )
    assert "ctxtop.engine.hosts.dsh.writer" in engine and not engine & {"textual", "rich"}
