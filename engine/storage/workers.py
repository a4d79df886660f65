"""Generator jobs run in helper processes, with their results in order.

Not `multiprocessing`: forking is unsafe beside the app's threads, and spawning imports the main program again.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from ..errors import BadInput, CtxtopError

T = TypeVar("T")
MOST_WORKERS = 4
_PIPE_BYTES = 1 << 20


def available() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, MOST_WORKERS)


def _start(stack: ExitStack) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    stack.enter_context(worker)
    stack.callback(worker.kill)
    if sys.platform == "linux" and worker.stdout:
        import fcntl

        with suppress(OSError):  # a wider pipe lets a worker run ahead of the reader
            fcntl.fcntl(worker.stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return worker


def _results(worker: subprocess.Popen[bytes]) -> Iterator[Any]:
    assert worker.stdout
    while True:
        try:
            result = pickle.load(worker.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise BadInput("a helper process died while reading it") from None
        if result is None:
            return
        if isinstance(result, Exception):
            raise result
        yield result


def run(
    job: Callable[..., Iterator[T]], arguments: Sequence[tuple[Any, ...]], parallel: bool
) -> Generator[Iterator[T]]:
    """One iterator for each tuple of arguments. Exhaust each before taking the next."""
    count = min(available(), len(arguments)) if parallel else 1
    if count < 2:
        yield from (job(*given) for given in arguments)
        return
    with ExitStack() as stack:
        workers = [_start(stack) for _ in range(count)]
        for index, worker in enumerate(workers):
            assert worker.stdin
            pickle.dump((job, arguments[index::count]), worker.stdin)
            worker.stdin.close()
        yield from (_results(workers[index % count]) for index in range(len(arguments)))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    job, arguments = pickle.load(sys.stdin.buffer)
    gc.disable()

    def send(result: object) -> None:
        pickle.dump(result, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()

    for given in arguments:
        try:
            for result in job(*given):
                send(result)
        except (CtxtopError, OSError) as error:
            send(error)
        send(None)
        gc.collect(0)
