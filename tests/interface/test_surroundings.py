"""The commands among broken folders, outputs and logs, and which session a bare command means."""

import os
import shutil
import subprocess
import sys

import pytest
import zstandard

from ctxtop.engine.catalog.listing import Catalog
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.storage import cache
from support.common import CTXTOP, ctxtop, ctxtop_json, json_lines
from support.dsh_log import DshLog, bulk
from support.other_logs import ClaudeLog, CodexLog, PiLog

linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's devices and shell")


def session(home, name="one", cwd="/srv/shop", text="Go."):
    made = PiLog("pi", name)
    made.rows[0]["cwd"] = str(cwd)
    made.user(text)
    made.reply()
    return made.write(home)


def in_shell(line, *arguments):
    ran = subprocess.run(["bash", "-c", line, "bash", *CTXTOP, *map(str, arguments)], capture_output=True, text=True)
    return ran.returncode, ran.stderr.splitlines()


@linux
def test_an_unreadable_folder_is_one_warning_and_the_others_are_listed(home):
    session(home)
    (home / ".dsh").mkdir()
    (home / ".dsh/sessions").symlink_to("sessions")  # a loop, which even root cannot read
    ran = ctxtop("list")
    assert " one " in ran.out and ran.err.count("\n") == 1 and ".dsh/sessions" in ran.err
    catalog = Catalog(ConfigFile())
    assert len(catalog.survey()) == len(catalog.warnings) == 1


@linux
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("command", ["list", "read one all", "status one --json", "--help"])
def test_output_that_cannot_be_written_is_one_line(home, command, redirection):
    session(home)
    status, lines = in_shell(f'"$@" {redirection}', *command.split())
    assert status == 2 and len(lines) == 1 and lines[0].startswith("ctxtop: ")


@linux
@pytest.mark.parametrize("command", ["search needle", "read {} all"])
def test_a_reader_that_stops_early_is_no_failure(home, command):
    made = PiLog("pi", "long")
    for _ in range(3000):
        made.user("needle " * 20)
    made.write(home)
    words = command.format("long").split() + ["long"] * ("{}" not in command)
    assert in_shell('set -o pipefail; "$@" | head -1', *words) == (0, [])


@linux
@pytest.mark.parametrize(("command", "status"), [("status", 1), ("status one", 0), ("list", 0)])
def test_a_deleted_working_folder(home, command, status):
    session(home)
    found, lines = in_shell('mkdir ~/gone; cd ~/gone; rmdir ~/gone; "$@"', *command.split())
    assert (found, len(lines)) == (status, status)


def test_a_repaired_log_is_read_again(home):
    path = session(home)
    good = path.read_bytes()
    path.write_bytes(b"PK\x03\x04 broken")
    assert ctxtop_json("list")[0]["state"] == "unreadable"
    path.write_bytes(good)
    assert [(each["error"], each["title"]) for each in ctxtop_json("list")] == [(None, "Go.")]


def test_a_deleted_session_leaves_the_cache_at_the_next_listing(home):
    made = DshLog()
    made.user("SECRET-TITLE")
    last = [made.tool(bulk(number, 200)) for number in range(600)][-1]
    path, rows = made.path_in(home / ".dsh"), made.take(False)
    path.write_bytes(zstandard.compress(rows[0]) + zstandard.compress(b"".join(rows[1:])))
    session(home)
    ctxtop("list"), ctxtop("list", "--window", 9000), ctxtop("read", path, last)
    for name in ("0a.index", "0b.pack"):  # as the last release wrote them, with no word of whose they are
        (cache.folder() / name).write_bytes(b"SECRET-TITLE")
    assert len(list(cache.folder().glob("*.pack"))) == 2
    ctxtop("list")
    assert len(list(cache.folder().glob("*.pack"))) == 1, "that of a log which is still there stays"
    shutil.rmtree(path.parent)
    ctxtop("list")
    assert {(each.suffix, b"SECRET" in each.read_bytes()) for each in cache.folder().iterdir()} == {(".index", False)}


@pytest.mark.parametrize("make", [PiLog, ClaudeLog, CodexLog])
@pytest.mark.parametrize("before", [b"", b'{"type":"x","text":"cut {\\" \xe8\xae', b'{"type":"x","a":{"b":1}', b"\0\0"])
def test_a_whole_row_glued_to_another_is_read_and_the_damage_listed(home, make, before):
    made = make()
    made.user("First.")
    made.user('Glued } " \\')
    made.user("Last.")
    path = made.write(home)
    lines = path.read_bytes().splitlines(keepends=True)
    at = next(at for at, line in enumerate(lines) if b"Glued" in line)
    head = b"".join(lines[:at])
    path.write_bytes((head + before if before else head[:-1]) + b"".join(lines[at:]))
    assert len(ctxtop_json("status", path)["problems"]) == 1
    for text in ("First.", "Last.", "Glued"):
        [hit] = json_lines(ctxtop("search", text, path, "--json").out)
        assert hit["state"] == "visible"
    assert ctxtop("read", path, hit["seq"], "--raw").stdout == lines[at]


def test_an_object_inside_a_torn_row_is_no_row(home):
    path = session(home)
    path.write_bytes(path.read_bytes() + b'{"type":"message","message":{"content":[{"type":"text","text":"INNER"}\n')
    assert len(ctxtop_json("status", path)["problems"]) == 1
    ctxtop("search", "INNER", path, status=1)


def test_a_bare_command_finds_the_projects_newest_session_and_never_a_subagent(home):
    project = home / "shop"
    for folder in ("shop/.git", "shop/src/cart", "shop/vendor/lib/.git", "elsewhere"):
        (home / folder).mkdir(parents=True)
    os.utime(session(home, "old", project), (1, 1))
    os.utime(parent := session(home, "new", project), (2, 2))
    session(home, "at-home", home)
    parent.with_suffix("").mkdir()
    session(home, "helper", project / "src").rename(parent.with_suffix("") / "helper.jsonl")
    assert ctxtop_json("status", cwd=project / "src/cart")["id"] == "new"
    assert "nothing has been compacted" in ctxtop("lost", cwd=project / "src", status=1).err
    for other in (project / "vendor/lib", home / "elsewhere"):
        assert "no session" in ctxtop("status", cwd=other, status=1).err


def test_a_forks_inherited_rows_are_marked(home):
    made = PiLog("pi")
    made.rows[0] |= {"parentSession": "/s/2027_elder.jsonl", "timestamp": "2027-01-02T00:00:00Z"}
    for day in (1, 3):
        made.add("message", timestamp=f"2027-01-0{day}T00:00:00Z", message={"role": "user", "content": f"Day {day}"})
    path = made.write(home)
    for command in (("read", path, "all"), ("search", "Day", path)):
        assert [row["inherited"] for row in json_lines(ctxtop(*command, "--json").out)] == [True, False]
        old, new = ctxtop(*command).out.split("Day 1")
        assert "inherited" in old and "inherited" not in new


def test_doctor_counts_the_rows_that_are_not_known(home):
    for name in ("a", "b"):
        made = PiLog("pi", name)
        made.add("novelty")
        made.write(home)
    report = ctxtop_json("doctor", status=None)
    assert report["unknown_rows"] == {"pi": {"novelty": 2}}
    assert [each["level"] for each in report["findings"] if "novelty (2)" in each["message"]] == ["note"]


def test_status_says_why_control_is_off(home):
    made = DshLog()
    made.user("Go.")
    path = made.write(home)
    detail = ctxtop_json("status", path)["control_detail"]
    assert detail and f"control   {detail}" in ctxtop("status", path).out
