"""Timing commands, and a program on a real pseudo-terminal, all in a throwaway home."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
CTXTOP = str(Path(sys.executable).with_name("ctxtop"))


def isolate(home):
    """From here on, neither this process nor any that it starts sees the real home or a host's variables."""
    kept = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "xterm-256color", "COLORTERM": "truecolor"}
    os.environ.clear()
    os.environ.update(kept, HOME=str(home))
    home.mkdir(parents=True, exist_ok=True)


def seconds(command, before=lambda: None, runs=3):
    """The median wall time. A string is run by the shell."""
    times = []
    for _ in range(runs):
        before()
        began = time.perf_counter()
        subprocess.run(command, shell=isinstance(command, str), check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return median(times)


def taking_turns(measures, rounds):
    """The median of each, measured in turn, so that a slow spell of the machine falls on all alike."""
    runs = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(times) for times in zip(*runs, strict=True)]


def milliseconds(value):
    return f"{value * 1000:.0f} ms" if value >= 0.01 else f"{value * 1000:.1f} ms"


def p95(values):
    return sorted(values)[int(len(values) * 0.95)]


def peak_megabytes(pid, finished, pause=0.01):
    """Resident memory of a process and all its children together, sampled until `finished()`."""
    peak, process = 0, psutil.Process(pid)
    while not finished():
        with suppress(psutil.Error):
            own, children = process.memory_info().rss, process.children(recursive=True)
            # Between vfork and exec a child is still its parent, and would count the same memory twice.
            peak = max(peak, own + sum(size for child in children if (size := child.memory_info().rss) != own))
        time.sleep(pause)
    return peak / 1e6


class Terminal:
    def __init__(self, command, columns=160, lines=50):
        self.descriptor, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))
        self.chunks, self.arrived = [], threading.Condition()
        self.began = time.perf_counter()
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)
        threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self):
        with suppress(OSError):
            while data := os.read(self.descriptor, 1 << 20):
                with self.arrived:
                    self.chunks.append((time.perf_counter(), data))
                    self.arrived.notify_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.press("\x11")
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        os.close(self.descriptor)

    def press(self, keys):
        os.write(self.descriptor, keys.encode())

    def mark(self):
        with self.arrived:
            self.chunks.clear()
        return time.perf_counter()

    def painted(self, pattern, patience=120):
        """When output since the last mark first matched."""
        seen, at, pattern, deadline = b"", 0, re.compile(pattern.encode()), time.monotonic() + patience
        with self.arrived:
            while self.arrived.wait_for(lambda: at < len(self.chunks), deadline - time.monotonic()):  # noqa: B023
                moment, data = self.chunks[at]
                seen, at = seen[-2000:] + data, at + 1
                if pattern.search(seen):
                    return moment
        raise TimeoutError(f"{pattern.pattern!r} was never painted")


def table(heads, rows):
    print("\n| " + " | ".join(heads) + " |\n|" + "---|" * len(heads))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
