"""Ending in good order when the terminal closes or the process is told to stop."""

import os
import signal
from collections.abc import Callable, Generator
from contextlib import contextmanager


@contextmanager
def ending_on_signals(end: Callable[[int], object]) -> Generator[None]:
    """`end` gets the exit status that a shell would report. It is called once, so that clean-up is not cut short."""
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    seen: list[int] = []

    def handle(number: int, _: object) -> None:
        seen.append(number)
        if len(seen) == 1:
            end(128 + number)

    before = {number: signal.signal(number, handle) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_IGN if seen else handler)
        if seen and signal.Signals(seen[0]).name == "SIGHUP":
            # Python would fail to write what is left to the closed terminal, and exit with a status of its own.
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
