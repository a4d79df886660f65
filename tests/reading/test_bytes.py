"""Logs as they really come: torn, damaged, re-saved, huge or hostile."""

import base64
import os
import subprocess
import sys
import zipfile
from random import Random

import pytest
import zstandard

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.model.errors import BadInput
from ctxtop.engine.recall.query import Query
from ctxtop.engine.recall.search import hits
from ctxtop.engine.storage import limits
from support.any_log import every_host, every_plain_host
from support.common import CTXTOP, ctxtop, ctxtop_json, json_lines, texts, visible
from support.dsh_log import DshLog, bulk, line, pack, story

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")


def small(make):
    made = make()
    made.user("第一 request\u2028with\u2029odd\x85breaks")
    made.result_seq = made.tool(bulk("a", 5))
    made.compact()
    made.user("Second.")
    made.reply("最后")
    return made


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_the_last_frame_cut_at_every_byte(home):
    made = story()
    *frames, last = made.take()
    path = made.path_in(home)
    for cut in range(1, len(last)):
        path.write_bytes(b"".join(frames) + last[:cut])
        log = open_log(path)
        assert (
            log.session.events == made.seq - 1
            and "torn" in str(log.problems(live=False))
            and not log.problems(live=True)
        )
        append(path, last[cut:])
        assert log.refresh() == (log, "") and log.session.events == len(log.session.fate) == made.seq


@every_plain_host
def test_a_row_split_inside_a_character_with_mtime_unchanged(home, make):
    path = small(make).write(home)
    data, stat = path.read_bytes(), path.stat()
    cut = data.index("最后".encode()) + 1
    path.write_bytes(data[:cut])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    log = open_log(path)
    assert "最后" not in texts(log)
    append(path, data[cut:])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert texts(log.refresh()[0]).count("最后") == 1 and not log.session.problems


@every_plain_host
@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n \n" + data.replace(b"\n", b"\n\r\n"),
        lambda data: data.rstrip(b"\n"),
    ],
    ids=["bom", "crlf", "blank lines", "no final newline"],
)
def test_a_file_as_editors_save_it(home, make, resave):
    path = small(make).write(home)
    clean = open_log(path)
    rows = range(len(clean.session.fate))
    expected = (clean.session.surface, clean.session.events, texts(clean, rows), [clean.raw(row) for row in rows])
    path.write_bytes(resave(path.read_bytes()))
    log = open_log(path)
    assert (log.session.surface, log.session.events, texts(log, rows), [log.raw(row) for row in rows]) == expected
    assert not log.problems(live=False) and len(list(hits(log, Query("with\u2029odd\x85b")))) == 1


@pytest.mark.parametrize(
    "damage", [lambda f: f[:9] + b"\xff" * 4 + f[13:], lambda f: f[: len(f) // 2], lambda f: bytes(len(f))]
)
def test_a_damaged_frame_in_the_middle(home, damage):
    made = story()
    frames = made.take()
    at = next(at for at, frame in enumerate(frames) if b"zeta line" in zstandard.decompress(frame, 1 << 20))
    frames[at] = damage(frames[at])
    (path := made.path_in(home)).write_bytes(b"".join(frames))
    log = open_log(path)
    assert texts(log)[-1] == "All good." and len(visible(log)) == len(made.surface) - 1
    assert f"bytes {sum(map(len, frames[:at]))}–" in str(log.session.problems[0]) and "missing" in str(
        log.session.problems[1]
    )
    assert len(list(hits(log, Query("All good")))) == 1


@every_plain_host
@pytest.mark.parametrize(
    ("junk", "reason"),
    [
        (b'{"type": "x', "not JSON"),
        (b'{"type":"\xff"}', "not UTF-8"),
        (b"[1]", "shape"),
        (b'{"a":' * 100_000, "nested"),
    ],
    ids=["cut", "bytes", "list", "deep"],
)
def test_a_damaged_row_in_the_middle(home, make, junk, reason):
    made = small(make)
    path = made.write(home)
    before = texts(open_log(path))
    path.write_bytes(
        b"".join(junk + b"\n" if b"a line 1" in row else row for row in path.read_bytes().splitlines(True))
    )
    log = open_log(path)
    assert texts(log) == before
    assert str(log.session.problems[0]).startswith(f"seq {made.result_seq}: ") and reason in str(
        log.session.problems[0]
    )


def test_a_lost_checkpoint_does_not_leave_old_messages_visible(home):
    made = story()
    rows = [row for frame in made.take(False) for row in frame.splitlines(True)]
    (path := made.path_in(home, False)).write_bytes(
        b"".join(row for row in rows if f'"seq":{made.checkpoint},'.encode() not in row)
    )
    assert visible(open_log(path)) == made.surface


@every_plain_host
def test_a_damaged_header_still_opens(home, make):
    path = small(make).write(home)
    path.write_bytes(b"garbage" + path.read_bytes())
    log = open_log(path)
    assert texts(log)[-1] == "最后" and log.session.problems


def test_two_writers(home):
    made = story()
    made.seq -= 1
    repeated = made.user("From the second writer.")
    made.seq += 5
    made.reply("After the gap.")
    path = made.write(home)
    before = path.read_bytes()
    problems = ctxtop_json("status", path)["problems"]
    assert "two programs" in problems[0] and "missing" in problems[1]
    assert ctxtop("read", path, repeated).out == "From the second writer."
    assert ctxtop("read", path, "all", "--raw").out.count("\n") == made.seq - 5 + 1
    assert "damaged" in ctxtop("handoff", path, "--yes", status=1).err and path.read_bytes() == before


@every_host
def test_half_a_surrogate_pair(home, make):
    made = make()
    made.user("Title \ud83d")
    seq = made.tool("before \ud83d after")
    path = made.write(home)
    assert ctxtop_json("status", path)["problems"] == []
    assert ctxtop_json("read", path, seq)["text"] == "before \ud83d after"
    assert json_lines(ctxtop("search", "after", path, "--json").out)[0]["seq"] == seq
    assert "before \\ud83d after" in ctxtop("read", path, "all", "--format", "markdown").out
    assert "Title" in ctxtop("list").out


@pytest.mark.parametrize("change", ["cut", "replace", "edit"])
@every_plain_host
def test_a_log_that_changes_under_the_reader(home, make, change):
    path = small(make).write(home)
    log, data = open_log(path), path.read_bytes()
    if change == "replace":
        path.unlink()
    path.write_bytes(data[: data.index(b"Second.")] if change == "cut" else data.replace(b"Second.", b"Changed"))
    fresh, reason = log.refresh()
    assert reason and "Second." not in texts(fresh) and ("Changed" in texts(fresh)) == (change != "cut")
    path.unlink()
    with pytest.raises(BadInput, match="No such file"):
        fresh.refresh()


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"hello\nworld\n", "not a session log"),
        (b'{"a": 1}\n', "not a session log of DSH"),
        ('{"type":"session_meta"}\n'.encode("utf-16"), "UTF-8"),
        (Random(1).randbytes(5000), "not a session log"),
        (pack(b'{"type":"session","version":9,"createdAt":1}\n'), "format 9"),
    ],
    ids=["empty", "text", "json", "utf-16", "noise", "future"],
)
def test_a_file_that_is_no_session_gets_one_line(tmp_path, content, reason):
    (path := tmp_path / "file.jsonl").write_bytes(content)
    error = ctxtop("status", path, status=2).err
    assert reason in error and str(path) in error and error.count("\n") == 1


def capped(megabytes, *arguments, status=0):
    import resource

    return ctxtop(
        *arguments, status=status, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)
    )


def stream(path, pieces, mode="ab"):
    with path.open(mode) as file, zstandard.ZstdCompressor(level=1).stream_writer(file) as writer:
        for piece in pieces:
            writer.write(piece)


@pytest.mark.soak
@linux_only
def test_big_image_rows_are_placeholders_and_memory_follows_the_largest(home):
    made, data = DshLog(), base64.b64encode(Random(1).randbytes(3000)).decode() * 5000
    made.user("Look.")
    for _ in range(20):
        seq = made.tool([{"type": "image", "data": data}], usage=3000)
        path = made.write(home)
    assert capped(300, "read", path, seq).out == "[image]"
    assert '"used": 30' in capped(300, "status", path, "--json").out


@linux_only
def test_one_huge_frame_is_read_in_bounded_memory_and_then_by_seeking(home):
    made = DshLog()
    made.user("Go.")
    path = made.write(home)

    def history():
        for number in range(5000):
            made.newest = made.tool(f"row {number} " + bulk("x", 1200))
            if number % 50 == 0:
                made.compact()
            yield from made.take(False)

    stream(path, history())
    assert capped(160, "read", path, made.newest).out.startswith("row 4999 ")
    [packed] = home.glob(".cache/ctxtop/*.pack")
    assert packed.stat().st_mode & 0o077 == 0
    packed.write_bytes(packed.read_bytes()[:-99])
    assert capped(160, "read", path, made.newest).out.startswith("row 4999 ")
    assert f"#{made.newest} " in capped(160, "search", "row 4999", path).out


@linux_only
@pytest.mark.parametrize(
    ("pieces", "reason"),
    [
        ([b"x" * (1 << 20)] * 200, "limit of 128 MiB"),
        ([b"\n" * (1 << 20)] * 300, "blank"),
        ([b"\n" * (1 << 24)] * 140, "times its size"),
    ],
    ids=["row", "blank", "ratio"],
)
def test_past_a_limit_the_refusal_is_clear(home, pieces, reason):
    path = story().write(home)
    stream(path, pieces)
    assert reason in capped(400, "status", path, status=2).err


@linux_only
def test_a_zip_bomb_and_a_frame_that_lies_about_its_size(home, tmp_path, monkeypatch):
    with zipfile.ZipFile(bomb := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("session.v4.jsonl", b"".join(story().take(False)) + b"x" * (140 << 20))
    assert "limit of 128 MiB" in capped(400, "status", bomb, status=2).err
    monkeypatch.setattr(limits, "FRAME_BYTES", 100 << 20)
    with pytest.raises(BadInput, match="unpacks to more than"):
        open_log(bomb)
    path = story().write(home)
    append(
        path,
        b"\x28\xb5\x2f\xfd\xe0"
        + (1 << 40).to_bytes(8, "little")
        + b"\x09\x00\x00x"
        + pack(line({"type": "a/b", "seq": 0})),
    )
    assert "damaged zstd frame" in capped(200, "status", path).out


def test_the_limit_on_rows(home, monkeypatch):
    path = (made := story()).write(home)
    monkeypatch.setattr("ctxtop.engine.reading.log.ROWS", made.seq)
    assert open_log(path).session.events == made.seq
    made.reply()
    with pytest.raises(BadInput, match=r"more than the limit of \d+ rows"):
        open_log(made.write(home))


@every_plain_host
def test_nesting_within_the_limit_is_read(home, make):
    path = small(make).write(home)
    *rows, last = path.read_bytes().splitlines(True)
    path.write_bytes(b"".join(rows) + b'{"deep":' + b"[" * 900 + b"]" * 900 + b"," + last[1:])
    assert ctxtop_json("status", path)["problems"] == [] and "最后" in ctxtop("read", path, "all", "--events").out


def test_a_closed_pipe_is_no_error(home):
    made = story()
    made.tool(bulk("long", 50_000))
    command = subprocess.Popen(
        [*CTXTOP, "read", made.write(home), "all"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    command.stdout.close()
    assert command.stderr.read() == b""


def test_a_log_that_is_replaced_while_it_loads(home):
    path, other = story().write(home), story(session="other", cwd="/elsewhere")
    other.user("Only in the new file.")
    replacements = [other.write(home)]
    log = open_log(path, lambda _: replacements and replacements.pop().replace(path))
    assert (log.header.id, texts(log)[-1]) == ("other", "Only in the new file.")
