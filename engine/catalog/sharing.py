"""Reading many logs at once, with their results in order."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

from ..reading.log import PARALLEL_FROM
from ..storage import workers

T = TypeVar("T")


def _job(read: Callable[..., T], *arguments: object) -> Iterator[T]:
    yield read(*arguments)


def shared_out(read: Callable[..., T], logs: Sequence[tuple[int, tuple[Any, ...]]]) -> Generator[T]:
    """`logs` has the size of each, and the arguments to `read` it with, which must give something other than None.

    Helpers take the short ones. A long one is read from here, since it has helpers of its own.
    """
    short = [(size, (read, *arguments)) for size, arguments in logs if size < PARALLEL_FROM]
    parallel = sum(size for size, _ in short) >= PARALLEL_FROM
    with closing(workers.run(_job, [job for _, job in short], parallel)) as results:
        for size, arguments in logs:
            yield from next(results) if size < PARALLEL_FROM else _job(read, *arguments)
