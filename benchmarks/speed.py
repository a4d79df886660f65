"""Every speed target beside its baseline, in one run. Linux only; needs zstd and rg on the PATH.

python benchmarks/speed.py [--mb 10 100 1000] [--only dsh hosts control list year] [--log FILE --needle TEXT]
                           [--history FOLDER [--release CTXTOP] [--ccusage COMMAND]]
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

import psutil
from harness import CTXTOP, Terminal, isolate, milliseconds, p95, peak_megabytes, seconds, table, taking_turns

# isort: split
import logs
import speed_views
import speed_year

from ctxtop.engine.catalog.registry import operator_of
from ctxtop.engine.control.recall_tools import History, Read, Recall
from ctxtop.engine.meter.snapshot import take
from ctxtop.engine.model.config import Config
from ctxtop.engine.storage import cache
from support.common import configure, follow
from support.dsh import SESSION, Rig, cat
from support.dsh_log import blocks, line, pack, story
from support.model import Reply, call

BARE_APP = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("first frame")
Bare().run()
"""


def forget():
    shutil.rmtree(cache.folder(), ignore_errors=True)


def against(value, baseline, faster=False):
    return f"{value:.2f} s, " + (
        f"{baseline / value:.2f}x the speed" if faster else f"{value / baseline:.2f}x the time"
    )


class Appender:
    """Grows a log as DSH does, one frame a write."""

    def __init__(self, path):
        self.path, self.seqs, self.lock = path, count(follow(path).log.session.events), threading.Lock()

    def say(self, text):
        message = {"id": "m", "role": "user", "content": blocks(text), "source": {"kind": "time-context"}}
        with self.lock, self.path.open("ab") as file:
            file.write(
                pack(
                    line(
                        {
                            "type": "user/message",
                            "seq": next(self.seqs),
                            "time": 1,
                            "data": message,
                            "surfaceOp": "append",
                        }
                    )
                )
            )


def dsh_resume(path):
    """On a copy in a new home, since a resume appends to the log."""
    with TemporaryDirectory(dir=Path.home()) as folder:
        home = Path(folder)
        shutil.copytree(path.parent, home / ".dsh/sessions" / Path(*path.parts[-3:-1]))
        os.sync()
        with Rig(home, Path.home() / "native") as rig:
            dsh = rig.sdk()
            began = time.perf_counter()
            dsh.rpc("session/resume", sessionId=path.parent.name)
            return time.perf_counter() - began


def command_line(path, needle):
    status, length = [CTXTOP, "status", path], path.stat().st_size

    def after_growth():
        grower = Appender(path)
        taken = seconds(status, lambda: [grower.say("grown " * 200) for _ in range(20)])
        os.truncate(path, length)
        return taken

    resume, floor, cold, cached, grown = taking_turns(
        [
            lambda: dsh_resume(path),
            lambda: seconds(["zstd", "-q", "--no-asyncio", "-t", path], runs=1),
            lambda: seconds(status, forget, runs=1),
            lambda: seconds(status),
            after_growth,
        ],
        3,
    )
    yield "`zstd --no-asyncio -t`", f"{floor:.2f} s"
    yield "`status`, no cache; against zstd", against(cold, floor)
    yield "DSH's `session/resume`", f"{resume:.2f} s"
    yield "`status`, no cache; against DSH", against(cold, resume, True)
    yield "`status`, cached; against DSH", against(cached, resume, True)
    yield "`status`, cached, after growth", against(grown, resume, True)
    seconds(status, runs=1)  # to cache the index again
    yield "the first `search`, which makes the text index", f"{seconds([CTXTOP, 'search', needle, path], runs=1):.2f} s"
    yield "the cache", f"{sum(entry.stat().st_size for entry in cache.folder().iterdir()) / 1e6:.1f} MB"
    searches = [
        f"zstd --no-asyncio -dc {shlex.quote(str(path))} | rg -F {shlex.quote(needle)}",
        [CTXTOP, "search", needle, path],
        [CTXTOP, "search", needle.lower(), path],
    ]
    grep, exact, any_case = taking_turns([partial(seconds, search, runs=1) for search in searches], 5)
    yield "`zstd --no-asyncio -dc \\| rg -F`", f"{grep:.2f} s"
    yield "`search`, cached; against rg", against(exact, grep, True)
    yield "`search`, any case", against(any_case, grep, True)
    recall = Recall(follow(path).log, Config(), 48_000)
    began = time.perf_counter()
    assert needle in recall.history(History(query=needle))
    yield "`context_history` search; against rg", against(time.perf_counter() - began, grep, True)
    yield "`lost`, cached", f"{seconds([CTXTOP, 'lost', path]):.2f} s"
    forget()
    process = subprocess.Popen(status, stdout=subprocess.DEVNULL)
    yield "peak memory, `status`", f"{peak_megabytes(process.pid, lambda: process.poll() is not None):.0f} MB"


def in_process(path):
    opened, random = follow(path), Random(5)
    log, rows = opened.log, len(opened.log.session.fate)

    def slowest(action):
        times = []
        for row in random.sample(range(rows), 200):
            began = time.perf_counter()
            action(row)
            times.append(time.perf_counter() - began)
        return milliseconds(max(times))

    closed, recall = [], Recall(log, Config(), 48_000)
    take(opened.gauge(), opened.sizes, False, None, closed)
    yield "read any event, slowest of 200", slowest(log.message)
    yield (
        "jump to any step, slowest of 200",
        slowest(lambda row: take(opened.gauge(), opened.sizes, False, row, closed)),
    )
    yield "`context_read`, slowest of 200", slowest(lambda row: recall.read(Read(seqs=[row])))


def start_up(path):
    def frames(command, *patterns):
        with Terminal(command) as terminal:
            return [terminal.painted(pattern) - terminal.began for pattern in patterns]

    def bare_frame():
        return frames([sys.executable, "-c", BARE_APP], "first frame")[0]

    def uncached():
        """A short log has no early view, and is timed to its full screen."""
        forget()
        return max(frames([CTXTOP, path], "last request held|% of budget", "still reading|following"))

    runs = [[bare_frame(), *frames([CTXTOP, path], "quit", "following")] for _ in range(11)]
    bare, first, full = map(median, zip(*runs, strict=True))
    yield "a bare Textual app's first frame", f"{bare:.2f} s"
    yield "first frame", against(first, bare)
    yield "full screen, cached", against(full, bare)
    yield "the newest messages and request, no cache", against(*taking_turns([uncached, bare_frame], 11))


def live_app(path, needle):
    forget()
    with Terminal([CTXTOP, path]) as terminal, ThreadPoolExecutor() as pool:

        def open_and_search():
            terminal.painted("from reported usage")
            terminal.press(f"/{needle}\r")
            terminal.painted("1 hit ")

        working = pool.submit(open_and_search)
        yield (
            "peak memory, app: no cache, then a search",
            f"{peak_megabytes(terminal.process.pid, working.done):.0f} MB",
        )
        working.result()
    grower, random = Appender(path), Random(6)
    with Terminal([CTXTOP, path]) as terminal:
        terminal.painted("from reported usage")
        time.sleep(4)
        process, began = psutil.Process(terminal.process.pid), time.perf_counter()
        before = sum(process.cpu_times()[:2])
        time.sleep(15)
        yield "idle app", f"{(sum(process.cpu_times()[:2]) - before) / (time.perf_counter() - began):.2%} of a core"

        def latency(act, pattern):
            time.sleep(random.uniform(0.05, 0.15))
            began = terminal.mark()
            act()
            return terminal.painted(pattern, 10) - began

        appends = [latency(lambda n=n: grower.say(f"MARK{n}X"), f"MARK{n}X") for n in range(80)]
        yield "append to screen, p95", milliseconds(p95(appends))
        steps = [latency(lambda: terminal.press("["), "In context at #") for _ in range(40)]
        yield "step back, key to paint, p95", milliseconds(p95(steps))
        terminal.press("\x1b")  # back to the present
        time.sleep(0.5)

        def go_to(seq):
            terminal.mark()
            terminal.press("g")
            terminal.painted("Go to a seq")
            terminal.press(str(seq))
            terminal.painted(str(seq))
            time.sleep(0.2)  # a person's pace
            return latency(lambda: terminal.press("\r"), rf"#{seq} [\w/]+ · ")

        jumps = [go_to(seq) for seq in random.sample(range(follow(path).log.session.events), 40)]
        yield "go to any seq, key to paint", f"median {milliseconds(median(jumps))}, p95 {milliseconds(p95(jumps))}"
        terminal.press("f")
        time.sleep(0.5)
        terminal.press("\x1b[Z\x1b[Z")  # to the list of windows, while the history follows
        stop = threading.Event()

        def flood():
            due = time.perf_counter()
            while not stop.wait(max(0, (due := due + 0.005) - time.perf_counter())):
                grower.say(logs.passage(random, 300))

        threading.Thread(target=flood, daemon=True).start()
        terminal.press("\x1b[H")
        keys = [latency(lambda n=n: terminal.press("jk"[n % 2]), rf"▌[^\n…]*mW{2 - n % 2} ") for n in range(120)]
        stop.set()
        yield "key to paint at 200 events a second, p95", milliseconds(p95(keys))


def dsh_column(work, megabytes, given, needle):
    isolate(home := work / f"dsh-{megabytes}")
    if given:
        path = home / ".dsh/sessions" / Path(*given.parts[-3:])
        shutil.copytree(given.parent, path.parent)
    else:
        path = logs.write(home, "dsh", megabytes)
    os.sync()  # writing it back would take a core from the first measurements
    column = dict([*command_line(path, needle), *in_process(path), *start_up(path)])
    column.update([*speed_views.rows(path), *live_app(path, needle)])
    shutil.rmtree(home)
    return column


def dsh(work, options):
    sizes = ["given"] if options.log else options.mb
    columns = [dsh_column(work, megabytes, options.log, options.needle) for megabytes in sizes]
    table(
        ["DSH format 4", *(f"{size} MB" for size in sizes)],
        ([name, *(c[name] for c in columns)] for name in columns[0]),
    )


def hosts(work, options):
    def row(host):
        isolate(home := work / "host")
        path = logs.write(home, host, max(options.mb) / 2)
        os.sync()
        status = [CTXTOP, "status", path]
        search = [CTXTOP, "search", logs.NEEDLE, path]
        times = [seconds(status, forget), seconds(status), seconds(search, runs=1), seconds(search)]
        forget()
        process = subprocess.Popen(status, stdout=subprocess.DEVNULL)
        memory = peak_megabytes(process.pid, lambda: process.poll() is not None)
        shutil.rmtree(home)
        return [host, *(f"{each:.2f} s" for each in times), f"{memory:.0f} MB"]

    table(
        [f"{max(options.mb) // 2} MB", "`status`, no cache", "cached", "first `search`", "the next", "peak memory"],
        map(row, logs.MAKERS),
    )


def step_time(home, config):
    """The median time from one model request to the next, in a loop over a trivial tool."""
    isolate(home)
    with Rig(home, home.parent / "native") as rig:
        rig.window, moments = 1_000_000, []
        if config is not None:
            configure(config)
            rig.install()

        def step(request):
            moments.append(time.perf_counter())
            return call("get_goal") if len(moments) % 2 else call("job_list") if len(moments) < 200 else Reply("Done.")

        rig.model.default = step
        rig.sdk().run("Go.")
    shutil.rmtree(home)
    return median(later - earlier for earlier, later in pairwise(moments[40:]))


def control(work, options):
    configs = (None, "", 'strategy = "handoff"')
    plain, *others = taking_turns([partial(step_time, work / "control", config) for config in configs], 5)
    isolate(home := work / "control")
    with Rig(home, work / "native") as rig:
        rig.install()
        agent, times = rig.sdk(), []

        def fill():
            rig.model.script += map(cat, range(10))
            agent.run("More.")

        for _ in range(9):
            fill()
            operator = operator_of(follow(rig.path()))
            request, began = operator.reset("handoff").request, time.perf_counter()
            operator.send(request)
            times.append(time.perf_counter() - began)
        whole = seconds([CTXTOP, "handoff", SESSION, "--yes"], fill, 9)
    rows = [
        ["a DSH step without the plugin", milliseconds(plain)],
        ["added by the plugin, default settings", milliseconds(others[0] - plain)],
        ["added by the plugin, `handoff` strategy", milliseconds(others[1] - plain)],
        ["handoff when idle, from confirming to read back", milliseconds(median(times))],
        ["the whole `ctxtop handoff --yes` command", milliseconds(whole)],
    ]
    table(["Real DSH, scripted model", "median"], rows)


def listing(work, options):
    isolate(home := work / "list")
    for number in range(2000):
        story(session=f"session-{number}", cwd=f"/srv/project-{number % 50}").write(home)

    def row(name):
        with Terminal([CTXTOP, "list"]) as terminal:
            first = terminal.painted("session-") - terminal.began
            terminal.process.wait()
            return [name, f"{first:.2f} s", f"{time.perf_counter() - terminal.began:.2f} s"]

    table(["`list`, 2,000 sessions", "first rows", "all rows"], map(row, ("no cache", "cached")))


def main():
    sections = {"dsh": dsh, "hosts": hosts, "control": control, "list": listing, "year": speed_year.section}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=int, nargs="+", default=[10, 100, 1000], help="decoded sizes")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    parser.add_argument("--log", type=Path, help="time a copy of this DSH log instead of generated ones")
    parser.add_argument("--needle", default=logs.NEEDLE, help="text that one message of --log holds")
    parser.add_argument("--history", type=Path, help="a folder of real logs, to make a year of history from")
    parser.add_argument("--history-mb", type=int, default=3000)
    parser.add_argument("--release", help="another ctxtop, to compare the first `list` and search with")
    parser.add_argument("--ccusage", help="the command that runs ccusage, by its full path")
    options = parser.parse_args()
    with TemporaryDirectory() as work:
        for name in options.only:
            sections[name](Path(work), options)


if __name__ == "__main__":
    main()
