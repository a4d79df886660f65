"""The text index may make a search quicker, and may never change what it finds."""

import os
import re
import shutil
import sys
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxtop.engine.catalog import searching
from ctxtop.engine.catalog.listing import Catalog
from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.control.config_file import ConfigFile
from ctxtop.engine.model.errors import BadInput
from ctxtop.engine.recall import indexing, search, text_index
from ctxtop.engine.recall.literals import required_text
from ctxtop.engine.recall.query import Query
from ctxtop.engine.recall.text_index import TextIndex, folded
from ctxtop.engine.storage import cache
from support.any_log import every_host
from support.common import ctxtop, json_lines
from support.dsh_log import DshLog
from support.other_logs import ClaudeLog

WORDS = ["alpha", "Bravo", "CHARLIE", "金额舍入", "Straße", "журнал", 'say "hi"', "a/b\\c", "x\ny", "😀😀", "delta_9"]


@pytest.fixture
def small_blocks(monkeypatch):
    for name, value in (("AMONG_MANY_FROM", 1), ("ALONE_FROM", 1), ("_BLOCK_TEXT", 60), ("_CHUNK", 3000)):
        monkeypatch.setattr(indexing, name, value)
    monkeypatch.setattr(search, "CHUNK", 2000)


def phrase(random):
    return f"{random.choice(WORDS)}-{random.randrange(12)}"


def grow(made, random, steps):
    for _ in range(steps):
        made.user(phrase(random))
        made.tool(f"{phrase(random)} {phrase(random)}", command=phrase(random))


def by_reading_every_message(path, query):
    with suppress(BadInput):
        log = open_log(path)
        return [row for row in log.session.messages if next(query.spans(log.message(row).text), None)]
    return []


def everywhere(query, index=True):
    found = list(searching.search_all(Catalog(ConfigFile()).find(), query, lambda log, hit: b"%d " % hit.row))
    if index:
        deque(searching.index_all([each for each in found if isinstance(each, searching.Unindexed)]), 0)
    return [int(row) for each in found if isinstance(each, bytes) for row in each.split()]


@every_host
@pytest.mark.parametrize("seed", range(2))
def test_it_finds_what_reading_finds_while_a_log_grows_shrinks_and_is_rewritten(home, make, seed, small_blocks):
    random, made, matched = Random(seed), make(), 0
    grow(made, random, 12)
    path = made.write(home, ascii_only=bool(seed))
    for move in ["stay", *random.sample(["grow", "tear", "shrink", "rewrite", "edit", "grow"] * 2, 12)]:
        data, before = path.read_bytes(), path.stat()
        if move == "rewrite":
            grow(made := make(), random, random.randrange(5, 20))
        if move in ("grow", "tear", "rewrite"):
            grow(made, random, 2)
            path.unlink()
            data = made.write(home, ascii_only=bool(seed)).read_bytes()
        if move in ("tear", "shrink"):
            path.write_bytes(data[: -random.randrange(1, 60 if move == "tear" else len(data) // 2)])
        if move == "edit":  # in place, to the same size and time
            path.write_bytes(data.replace(b"alpha", b"omega"))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        queries = [Query("omega"), Query(r"\w+(a|o)-1[01]|charlie-\d", True)]
        queries += (Query(change(phrase(random))) for change in (str, str, str.lower, str.lower))
        for query in queries:
            expected = by_reading_every_message(path, query)
            assert everywhere(query, index=random.random() < 0.4) == expected, (move, query)
            log = open_log(path)
            rows = range(random.randrange(len(log.session.fate)), len(log.session.fate) - random.randrange(2))
            assert [hit.row for hit in search.hits(log, query, rows)] == [row for row in expected if row in rows]
            matched += len(expected)
    assert matched > 25


@every_host
def test_a_rare_word_is_looked_for_in_one_block_and_an_absent_one_in_none(home, make, small_blocks, monkeypatch):
    grow(made := make(), Random(1), 20)
    made.tool("the NEEDLE-7431")
    grow(made, Random(2), 20)
    log = open_log(made.write(home))
    assert len(everywhere(Query("needle-7431"))) == 1
    index = TextIndex.load(log.source, log.reader)
    assert len(index.ends) > 10
    for query in (Query("needle-7431"), Query(r"\w+ NEEDLE-\d+", True)):
        assert len(index.may_match(query, 0)) == 1
    monkeypatch.setattr(searching, "open_source", None)
    assert everywhere(Query("haystack")) == []


def test_text_in_a_side_file_is_followed(home, small_blocks):
    made = ClaudeLog()
    made.user("Go.")
    made.tool("<persisted-output>\nOutput too large. Full output saved to: /elsewhere/tool-results/one.txt\n\nPreview")
    path = made.write(home)
    (spilled := path.with_suffix("") / "tool-results/one.txt").parent.mkdir(parents=True)
    assert everywhere(Query("first words")) == []
    for words, gone in (("first words", "other text"), ("other text!!", "first words")):
        spilled.write_text(words)
        assert [len(everywhere(Query(text))) for text in (words, words, gone)] == [1, 1, 0]


def large(home, name):
    made, random = DshLog(name), Random(name)
    for number in range(40):
        made.tool(f"{random.randbytes(4000).hex()} {name}-mark-{number}")
    return made.write(home, compressed=False)


def test_two_at_once_a_damaged_index_and_a_deleted_session(home):
    paths = [large(home, name) for name in ("one", "two")]

    def sessions(text):
        return sorted(hit["session"] for hit in json_lines(ctxtop("search", "--all", text, "--json").out))

    def indexes():
        return [path for path in cache.folder().iterdir() if path.stat().st_size > text_index.BITMAP_BYTES]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(sessions, ["mark-39"] * 2)) == [["one", "two"]] * 2
    assert len(indexes()) == 2 and all(path.stat().st_mode & 0o077 == 0 for path in indexes())
    assert all(b"mark" not in path.read_bytes() for path in indexes())
    assert sum(path.stat().st_size for path in indexes()) < sum(path.stat().st_size for path in paths) / 10
    for path in indexes():
        path.write_bytes(path.read_bytes()[:-20_000].ljust(path.stat().st_size, b"\0"))
    assert sessions("mark-39") == ["one", "two"]
    shutil.rmtree(paths[0].parent)
    assert sessions("mark-39") == ["two"] and len(indexes()) == 1
    assert not any(os.fsencode(paths[0]) in path.read_bytes() for path in cache.folder().iterdir())


def test_letters_that_match_in_any_case_fold_alike():
    cased = [letter for letter in map(chr, range(sys.maxunicode + 1)) if letter.lower() != letter.upper()]
    alike, every = defaultdict(set), "".join(cased)
    for letter in cased:
        alike[folded(letter)].add(letter)
    for module in (re, regex):
        for letter in cased:
            assert set(module.findall(letter, every, module.IGNORECASE)) <= alike[folded(letter)], letter


@pytest.mark.parametrize(
    ("pattern", "choices"),
    [
        (r"\w+Error: bad", [["Error: bad"]]),
        (r"^\s*def (open|close)_log\(", [["def ", "open", "_log("], ["def ", "close", "_log("]]),
        (r"colou?r[]a-z]+ed\.x{2}y{0,2}z", [["colo", "r", "ed.x", "z"]]),
        (r"(?<!not )found(?:ed)?|\d", [["found"], []]),
        (r"(?:needle){e<=1}", [[]]),
        (r"(?x) a b", [[]]),
        (r"[[:alpha:]]+ing", [[]]),
    ],
)
def test_the_literals_of_a_pattern(pattern, choices):
    assert required_text(pattern)[0] == choices


PIECES = [*"aabbc|()?*+.^$]}-", "(?:", "(?!", "(?=", "(?i)", "{0}", "{,1}", "{1,2}", "{,}", "{", "[ab]", "[^a]", "[]a]"]
PIECES += [r"\b", r"\.", r"\w", r"\1", r"\x61", "A", "(?#", "{e<=1}", "[", "(?i:"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=7).map("".join))
def test_every_match_holds_the_literals_of_its_pattern(pattern):
    try:
        compiled = regex.compile(pattern)
    except regex.error:
        return
    (choices, any_case), random = required_text(pattern), Random(pattern)
    for text in ("".join(random.choices("aabbcAB.]}-{", k=random.randrange(7))) for _ in range(40)):
        if compiled.search(text):
            change = str.lower if any_case else str
            assert any(all(change(each) in change(text) for each in choice) for choice in choices), text
