"""The section of speed.py that times a year of history: about a thousand sessions made from real logs."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from functools import partial
from random import Random
from statistics import median

import psutil
from harness import CTXTOP, Terminal, isolate, peak_megabytes, seconds, table, taking_turns

# isort: split
import year

from ctxtop.engine.catalog.registry import open_log
from ctxtop.engine.storage import cache

QUERIES = 5
COMMON_WORD = "error"


def rare_words(written, random, fits):
    """Each from the messages of another session, drawn at random."""
    for path in random.sample(list(written), len(written)):
        if words := [word for word in written[path] if fits(word)]:
            log = open_log(path)
            text = "\n".join(log.message(row).text for row in log.session.messages)
            if said := [word for word in words if f" {word}" in text]:
                yield random.choice(said)


def piped(command):
    """Output is read, as a pager would read it."""
    return ["bash", "-o", "pipefail", "-c", f"{shlex.join(map(str, command))} | cat"]


def rare_searches(written, grep):
    def latin(word):
        return word.isascii() and word.isalpha() and len(word) >= 8 and not word.islower()

    kinds = {
        "a rare word": (latin, lambda word: ([word], ["-Fe", word])),
        "any case": (latin, lambda word: ([word.lower()], ["-iFe", word])),
        "Chinese": (lambda word: not word.isascii(), lambda word: ([word], ["-Fe", word])),
        "a regex with a literal inside": (latin, lambda word: (["--regex", p := rf"\s+{word[:-2]}\w+"], ["-e", p])),
    }
    random = Random(7)
    for name, (fits, arguments) in kinds.items():
        pairs = []
        for _, word in zip(range(QUERIES), rare_words(written, random, fits), strict=False):
            ours, theirs = arguments(word)
            commands = [piped([CTXTOP, "search", "--all", *ours]), piped([*grep, *theirs])]
            pairs.append(taking_turns([partial(seconds, command, runs=1) for command in commands], 3))
        ours, theirs = map(median, zip(*pairs, strict=True))
        worst = min(theirs / ours for ours, theirs in pairs)
        yield (
            f"`search --all`, {name}",
            ours,
            f"rg, {theirs:.2f} s",
            f"{theirs / ours:.2f}x the speed; worst {worst:.2f}x",
        )


def watched(command, pattern):
    """Seconds to the first output that matches, seconds in all, and peak megabytes."""
    with Terminal(command) as terminal:
        memory = peak_megabytes(terminal.process.pid, lambda: terminal.process.poll() is not None, pause=0.1)
        whole = time.perf_counter() - terminal.began
        return terminal.painted(pattern) - terminal.began, whole, memory


def first_times(written, release):
    newest = max(written, key=lambda path: path.stat().st_mtime)
    word = next(rare_words({newest: written[newest]}, Random(8), str.isalpha), COMMON_WORD)
    commands = {"`list`": (["list"], r"[0-9a-f]{8}"), "`search --all`": (["search", "--all", word], r"#\d+")}
    for name, (arguments, pattern) in commands.items():
        shutil.rmtree(cache.folder(), ignore_errors=True)
        before = watched([release, *arguments], pattern)[1] if release else None
        shutil.rmtree(cache.folder(), ignore_errors=True)
        first, whole, memory = watched([CTXTOP, *arguments], pattern)
        yield f"{name}, no cache: first rows", first, "", ""
        compared = (f"`--release`, {before:.1f} s", f"{whole / before:.2f}x the time") if before else ("", "")
        yield f"{name}, no cache: all of it, in {memory:.0f} MB", whole, *compared


def common_search(grep):
    command = [CTXTOP, "search", "--all", COMMON_WORD]
    with Terminal(command) as terminal:
        yield f"`search --all {COMMON_WORD}`: first hits", terminal.painted(r"#\d+") - terminal.began, "", ""
        terminal.process.terminate()
    ours, theirs = seconds(piped(command), runs=1), seconds(piped([*grep, "-iFe", COMMON_WORD]))
    yield f"`search --all {COMMON_WORD}`: all of them", ours, f"rg, {theirs:.2f} s", f"{ours / theirs:.1f}x the time"


def one_session(written):
    usual = sorted(written, key=lambda path: path.stat().st_size)[len(written) // 2]
    commands = {
        "`status`": ["status", usual],
        "`status`, by id": ["status", open_log(usual).header.id],
        "`status --line`": ["status", "--line", usual],
        "`breakdown`": ["breakdown", usual],
        "`cost`": ["cost", usual],
        "`lost`": ["lost", usual],
        "`list`, cached": ["list"],
    }
    runs = [[sys.executable, "-c", "pass"], *([CTXTOP, *arguments] for arguments in commands.values())]
    python, *times = taking_turns([partial(seconds, run, runs=1) for run in runs], 11)
    for name, taken in zip(commands, times, strict=True):
        yield name, taken, f"`python -c pass`, {python:.3f} s", f"{taken / python:.1f}x the time"


def costs(ccusage):
    seconds([CTXTOP, "cost", "--all"], runs=1)
    ours = seconds([CTXTOP, "cost", "--all"])
    theirs = seconds([*shlex.split(ccusage), "session", "--offline"], runs=1) if ccusage else None
    compared = (f"ccusage, {theirs:.1f} s", f"{theirs / ours:.0f}x the speed") if theirs else ("", "")
    yield "`cost --all`, cached", ours, *compared


def idle_share(written):
    for path in Random(9).sample([path for path in written if ".claude" in path.parts], 10):
        path.touch()
    with Terminal([CTXTOP]) as terminal:
        terminal.painted("quit")
        time.sleep(8)
        process, began = psutil.Process(terminal.process.pid), time.perf_counter()
        before = sum(process.cpu_times()[:2])
        time.sleep(20)
        return (sum(process.cpu_times()[:2]) - before) / (time.perf_counter() - began)


def section(work, options):
    if not options.history:
        print("\nThe year of history needs --history FOLDER.")
        return
    isolate(home := work / "year")
    written = year.write(home, options.history, options.history_mb)
    for age, path in enumerate(written, 1):
        os.utime(path, (moment := time.time() - age * 365 * 86_400 / len(written), moment))
    os.sync()
    size = sum(path.stat().st_size for path in written)
    grep = ["rg", "--no-ignore", *{home / path.relative_to(home).parts[0] for path in written}]

    def rows():
        yield from first_times(written, options.release)
        subprocess.run([CTXTOP, "list"], stdout=subprocess.DEVNULL, check=True)
        yield from rare_searches(written, grep)
        yield from common_search(grep)
        yield from one_session(written)
        yield from costs(options.ccusage)

    heads = [f"{len(written):,} sessions, {size / 1e9:.1f} GB", "time", "against", "ratio"]
    table(heads, ([name, f"{taken:.2f} s", *rest] for name, taken, *rest in rows()))
    print(f"\nThe cache is {sum(path.stat().st_size for path in cache.folder().iterdir()) / size:.1%} of the logs.")
    print(f"The idle app, with ten sessions live, takes {idle_share(written):.2%} of a core.")
    shutil.rmtree(home)
