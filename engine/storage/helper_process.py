"""Starting a helper process, and the pipe that its results come through.

Not `multiprocessing`, whose spawning imports the main program again. A fork starts at once, but is safe only
where there is no other thread: in a command, and not in the app.
"""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, TypeVar

from ..model.errors import BadInput, CtxtopError

T = TypeVar("T")
Job = Callable[..., Iterator[T]]
Arguments = Sequence[tuple[Any, ...]]
_PIPE_BYTES = 1 << 20


def _spawn(stack: ExitStack, job: Job[T], arguments: Arguments) -> IO[bytes]:
    import subprocess

    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    stack.enter_context(worker)
    stack.callback(worker.kill)
    assert worker.stdin and worker.stdout
    with worker.stdin:
        pickle.dump((job, arguments), worker.stdin)
    return worker.stdout


def _end(pid: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # reaped already, if we were started with SIGCHLD ignored
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _fork(stack: ExitStack, job: Job[T], arguments: Arguments) -> IO[bytes]:
    ours, theirs = os.pipe()
    if not (pid := os.fork()):
        try:
            os.dup2(theirs, 1)
            # Neither a lock nor another helper's pipe may outlive its owner here.
            os.closerange(2, 1 + max(map(int, os.listdir("/proc/self/fd"))))
            _work(job, arguments, open(1, "wb"))  # noqa: SIM115
        finally:
            os._exit(0)
    os.close(theirs)
    stack.callback(_end, pid)
    return stack.enter_context(open(ours, "rb"))


def start(stack: ExitStack, job: Job[T], arguments: Arguments) -> IO[bytes]:
    if sys.platform != "linux":
        return _spawn(stack, job, arguments)
    import fcntl

    only_thread = len(os.listdir("/proc/self/task")) == 1
    pipe = (_fork if only_thread else _spawn)(stack, job, arguments)
    with suppress(OSError):  # a wider pipe lets a worker run ahead of the reader
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return pipe


def results(pipe: IO[bytes]) -> Iterator[Any]:
    while True:
        try:
            result = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise BadInput("a helper process died while reading it") from None
        if result is None:
            return
        if isinstance(result, Exception):
            raise result
        yield result


def _work(job: Job[T], arguments: Arguments, pipe: IO[bytes]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.disable()

    def send(result: object) -> None:
        pickle.dump(result, pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()

    for given in arguments:
        try:
            for result in job(*given):
                send(result)
        except (CtxtopError, OSError) as error:
            send(error)
        send(None)
        gc.collect(0)


def serve() -> None:
    job, arguments = pickle.load(sys.stdin.buffer)
    _work(job, arguments, sys.stdout.buffer)
