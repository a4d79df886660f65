"""Invariants over generated sessions of every host, whole and damaged."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxtop.engine.catalog.registry import open_log, open_session, operator_of
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.meter.snapshot import anchor_json, shadowed_runs, take
from ctxtop.engine.model.errors import CtxtopError
from ctxtop.engine.reading import log as log_module
from ctxtop.engine.recall.export import render
from ctxtop.engine.recall.loss import lost_by
from ctxtop.engine.recall.query import Query
from ctxtop.engine.recall.search import hits
from ctxtop.engine.storage import cache, workers
from support.any_log import PLAIN, every_host, every_plain_host
from support.common import SHARED, ctxtop, ctxtop_json, json_lines, texts
from support.dsh_log import DshLog, bulk, line, story
from support.other_logs import PiLog

TEXT = st.text('ab AB中é"\\/\n:.[😀\x1b\u2028', max_size=12)
ACTIONS = st.lists(st.tuples(st.sampled_from(["user", "tool", "tool", "reply", "compact", "twist"]), TEXT), max_size=20)


def play(make, actions):
    made = make()
    said = [made.user("Start.")]
    for action, text in actions:
        if action == "tool":
            made.tool(text, command=text[::-1])
        elif action != "twist":
            said.append(getattr(made, action)(text or "x"))
        elif isinstance(made, DshLog):
            made.tool(text * 2)
            made.prune(text)
        elif hasattr(made, "leaf"):
            made.leaf = said[len(text) % len(said)]
            said.append(made.user("A branch."))
    return made


def in_folder():
    return TemporaryDirectory(dir=Path.home())


@every_host
@given(actions=ACTIONS, cuts=st.lists(st.floats(0, 1), max_size=6))
def test_any_chunking_equals_reading_it_whole(make, actions, cuts):
    with in_folder() as folder:
        path = play(make, actions).write(Path(folder))
        whole, data, log = open_log(path), path.read_bytes(), None
        path.write_bytes(b"")
        for end in [*sorted(int(cut * len(data)) for cut in cuts), len(data)]:
            with path.open("ab") as file:
                file.write(data[file.tell() : end])
            with suppress(CtxtopError):  # until its header is whole
                log = log.refresh()[0] if log else open_log(path)
        assert log.session == whole.session


@every_host
@given(actions=ACTIONS, share=st.floats(0.3, 1))
def test_cached_equals_uncached(make, actions, share):
    with in_folder() as folder, pytest.MonkeyPatch.context() as patch:
        path = play(make, actions).write(Path(folder))
        uncached, data = open_log(path), path.read_bytes()
        patch.setattr(log_module, "CACHE_FROM", 0)
        path.write_bytes(data[: int(share * len(data))])
        with suppress(CtxtopError):
            open_log(path)
        with path.open("ab") as file:
            file.write(data[file.tell() :])
        assert open_log(path).session == uncached.session
        patch.setattr(log_module, "scan", None)
        assert open_log(path).session == uncached.session


@every_host
@given(actions=ACTIONS)
def test_every_message_is_in_exactly_one_place(make, actions):
    with in_folder() as folder:
        session = open_log(play(make, actions).write(Path(folder))).session
    shadowed = [row for anchor in session.anchors if not anchor.undone for row in anchor.shadowed]
    abandoned = [row for row in session.messages if session.state(row) == "abandoned"]
    assert sorted([*session.surface, *shadowed, *abandoned]) == list(session.messages)
    assert session.surface_at(session.last_row) == session.surface and not session.problems
    for anchor in session.anchors:
        runs = shadowed_runs(session, anchor.shadowed)
        covered = {
            session.table.seq[row] for row in session.messages if any(a <= session.table.seq[row] <= b for a, b in runs)
        }
        assert covered == set(session.seqs(anchor.shadowed))


@every_plain_host
@given(actions=ACTIONS)
def test_time_travel_equals_the_log_cut_there(make, actions):
    with in_folder() as folder:
        path = play(make, actions).write(Path(folder))
        whole, rows = open_log(path).session, path.read_bytes().splitlines(True)
        path.write_bytes(b"".join(rows[:2]))
        log = open_log(path)
        for row in rows[2:]:
            with path.open("ab") as file:
                file.write(row)
            session = log.refresh()[0].session
            assert whole.surface_at(session.last_row) == session.surface


@every_host
@given(actions=ACTIONS, query=TEXT.filter(bool).map(lambda text: text[:3]), ascii_only=st.booleans())
def test_search_equals_looking_at_every_message(make, actions, query, ascii_only):
    with in_folder() as folder:
        log = open_log(play(make, actions).write(Path(folder), ascii_only=ascii_only))
        session, folded = log.session, query == query.lower()
        # Labels of our own, such as "[call bash]", are not part of what was said.
        said = {row: "\0".join(block.text for block in log.message(row).blocks) for row in session.messages}
        holding = {row for row, text in said.items() if query in (text.lower() if folded else text)}
        found = [hit.row for hit in hits(log, Query(query))]
        assert found == sorted(set(found))
        assert set(found) >= {row for row in holding if session.copies.get(row) not in holding}
        assert all(query.lower() in log.message(row).text.lower() for row in found)


@given(
    chunk=st.integers(40, 600),
    damage=st.lists(st.tuples(st.floats(0.02, 1), st.binary(min_size=1, max_size=9)), max_size=3),
    compressed=st.booleans(),
)
def test_how_a_file_is_cut_into_stretches_changes_nothing(chunk, damage, compressed):
    with in_folder() as folder, pytest.MonkeyPatch.context() as patch:
        path = story().write(Path(folder), compressed)
        data = bytearray(path.read_bytes())
        for place, junk in damage:
            data[int(place * len(data)) : int(place * len(data)) + len(junk)] = junk
        path.write_bytes(data)
        whole = open_log(path).session
        patch.setattr(log_module, "CHUNK", chunk)
        assert open_log(path).session == whole


@every_host
def test_helper_processes_give_the_same_answers(home, make, monkeypatch):
    made = play(make, [(action, bulk(number, 9)) for number in range(60) for action in ("user", "tool", "compact")])
    path = made.write(home)
    alone = open_log(path)
    expected = list(hits(alone, Query("7 line 3")))
    for name, value in (
        ("reading.log.CHUNK", 5000),
        ("reading.log.PARALLEL_FROM", 0),
        ("recall.search.PARALLEL_FROM", 0),
        ("recall.search.CHUNK", 3000),
    ):
        monkeypatch.setattr(f"ctxtop.engine.{name}", value)
    log = open_log(path)
    assert log.session == alone.session and list(hits(log, Query("7 line 3"))) == expected != []


@pytest.mark.parametrize("compressed", [False, True])
def test_a_command_on_a_log_long_enough_for_helpers_agrees_with_one_process(home, monkeypatch, compressed):
    made, random = DshLog(), Random(1)
    for number in range(300):
        made.user(f"Request {number}.")
        made.tool(random.randbytes(random.choice([100, 9000, 150_000])).hex() + f" mark-{number}", usage=5000)
        if number % 20 == 0:
            made.compact()
    path = made.write(home, compressed)
    assert path.stat().st_size > log_module.PARALLEL_FROM
    status, found = ctxtop_json("status", path), json_lines(ctxtop("search", "mark-2", path, "--json").out)
    cached = open_log(path).session
    shutil.rmtree(cache.folder())
    monkeypatch.setattr(workers, "MOST_WORKERS", 1)
    log = open_log(path)
    assert log.session == cached and status["visible"] == made.surface and not status["problems"]
    assert [hit["seq"] for hit in found] == log.session.seqs([hit.row for hit in hits(log, Query("mark-2"))])
    assert len(found) == 111


@pytest.mark.parametrize("harm", ["flip", "cut", "empty", "edit the log", "edit and grow the log"])
def test_a_bad_or_stale_cache_is_never_believed(home, monkeypatch, harm):
    monkeypatch.setattr(log_module, "CACHE_FROM", 0)
    made = PiLog()
    for number in range(20):
        made.tool(bulk(number), usage=1000 + number)
    path = made.write(home)
    open_log(path)
    [entry] = cache.folder().iterdir()
    assert entry.stat().st_mode & 0o077 == cache.folder().stat().st_mode & 0o077 == 0
    data, stat = entry.read_bytes(), path.stat()
    entry.write_bytes({"flip": data[:900] + b"\xff" + data[901:], "cut": data[:-9], "empty": b""}.get(harm, data))
    if "log" in harm:
        path.write_bytes(path.read_bytes().replace(b'"input":1010', b'"input":7777') + b"\n" * ("grow" in harm))
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    cached = open_log(path).session
    entry.unlink()
    assert cached == open_log(path).session and (7777 in cached.steps.prompts) == ("log" in harm)


def test_several_processes_share_one_cache(home):
    made = PiLog()
    with ThreadPoolExecutor(4) as pool:
        for round_number in range(3):
            made.tool(bulk(round_number, 40_000), usage=1000 + round_number)
            answers = list(pool.map(partial(ctxtop_json, "status"), [made.write(home)] * 4))
            assert [(each["events"], each["meter"]["used"]) for each in answers] == [
                (made.count, 1000 + round_number)
            ] * 4
    assert len(list(cache.folder().iterdir())) == 2  # the index, and the windows of models


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 5000)
    for number in range(9):
        cache.save(str(number), b"x" * 1000)
    assert sum(path.stat().st_size for path in cache.folder().iterdir()) <= 5000 and cache.load("8", bytes)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2**70)
    | st.floats(allow_nan=False)
    | st.sampled_from(["", "x", "\ud83d", "append", "text"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 3)):
            yield value, key
            yield from places(value[key]) if key not in ("stream", "tools", "toolsAdded") else ()


def exercise(path):
    """All that reads. It may refuse, but nothing else may go wrong."""
    with suppress(CtxtopError):
        log = open_log(path)
        opened, session = open_session(log, ConfigFile()), log.session
        rows = list(range(len(session.fate)))
        take(opened.gauge(), opened.sizes, False)
        take(opened.gauge(), opened.sizes, False, len(rows) // 2 - 1)
        assert len(texts(log, rows)) == len(list(render(log, rows, "jsonl")))
        list(hits(log, Query("a")))
        for anchor in session.anchors:
            json.dumps(anchor_json(session, anchor))
            if anchor.shadowed:
                lost_by(log, anchor, 5)
        operator_of(opened).preview_reset("handoff")


def seeds():
    everything = [
        (action, "a b") for action in ("tool", "twist", "compact", "user", "tool", "reply", "compact", "tool")
    ]
    made = {name: play(make, everything) for name, make in PLAIN.items()}
    found = {
        name: [r for frame in log.frames for r in frame] if name == "dsh" else log.rows for name, log in made.items()
    }
    for pattern in ("dsh/v4-plain/sessions/*/*/*.jsonl", "codex/revert-fork/*01-37*", "omp/notes/2*", "pi/summary/2*"):
        for path in SHARED.glob(f"recordings/{pattern}"):
            rows = path.read_bytes().splitlines()[:110]
            found[f"recorded {pattern.partition('/')[0]}"] = [json.loads(row, object_hook=shortened) for row in rows]
    return found


def shortened(row):
    return {key: value[:60] if isinstance(value, str) else value for key, value in row.items()}


@pytest.mark.soak
@pytest.mark.parametrize("rows", seeds().values(), ids=seeds())
@given(changes=st.lists(st.tuples(st.integers(0, 10**6), st.just(...) | JSON), min_size=1, max_size=12))
def test_fuzzed_fields_never_crash_a_reader(rows, changes):
    rows = json.loads(json.dumps(rows))
    spots = [spot for row in rows for spot in places(row)]
    for position, value in changes:
        holder, key = spots[position * 7919 % len(spots)]
        with suppress(LookupError):
            if value is ...:
                del holder[key]
            else:
                holder[key] = value
    with in_folder() as folder:
        (path := Path(folder, "fuzzed.jsonl")).write_bytes(b"".join(map(line, rows)))
        exercise(path)


@given(changes=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), st.binary(max_size=8)), min_size=1, max_size=5))
def test_fuzzed_zstd_never_crashes_a_reader(changes):
    data = bytearray(b"".join(story().take()))
    for place, removed, junk in changes:
        data[int(place * len(data)) : int(place * len(data)) + removed] = junk
    with in_folder() as folder:
        (path := Path(folder, "fuzzed.jsonl.zstd")).write_bytes(data)
        exercise(path)
