"""Generator jobs run in helper processes, with their results in order."""

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from .helper_process import Arguments, Job

T = TypeVar("T")
MOST_WORKERS = 4


def available() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, MOST_WORKERS)


def run(job: "Job[T]", arguments: "Arguments", parallel: bool) -> Generator[Iterator[T]]:
    """One iterator for each tuple of arguments. Exhaust each before taking the next."""
    count = min(available(), len(arguments)) if parallel else 1
    if count < 2:
        yield from (job(*given) for given in arguments)
        return
    from .helper_process import results, start

    with ExitStack() as stack:
        pipes = [start(stack, job, arguments[index::count]) for index in range(count)]
        yield from (results(pipes[index % count]) for index in range(len(arguments)))
