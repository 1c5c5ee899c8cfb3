"""Running a task over blocks of work, on this machine's cores."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")


class Workers(Protocol):
    @property
    def local(self) -> "Threads":
        """This machine's cores, for work that cannot be sent away."""

    def map(
        self, task: Callable[[Any, Any], Result], shared: Any, blocks: Sequence[Any]
    ) -> Iterator[tuple[int, Result]]:
        """`(i, task(shared, blocks[i]))` for every block, as each is finished."""


@functools.cache
def _cores() -> int:
    """Those that this process may use, which in a container are fewer than the machine's."""
    import joblib

    return joblib.cpu_count()


class Threads:
    """Kernels release the GIL, so threads use every core while the ratings exist once."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs, self.local = jobs or _cores(), self

    def map(
        self, task: Callable[[Any, Any], Result], shared: Any, blocks: Sequence[Any]
    ) -> Iterator[tuple[int, Result]]:
        waiting = enumerate(blocks)
        if self.jobs == 1 or len(blocks) == 1:
            yield from ((at, task(shared, block)) for at, block in waiting)
            return
        pool = ThreadPoolExecutor(self.jobs)
        running: dict[Future[Result], int] = {}
        try:
            # Only a few blocks are under way at a time, so that results cannot pile up.
            while running := running | {
                pool.submit(task, shared, block): at
                for at, block in islice(waiting, 3 * self.jobs - len(running))
            }:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def in_order(
    workers: Workers, task: Callable[[Any, Any], Result], shared: Any, blocks: Sequence[Any]
) -> list[Result]:
    results = dict(workers.map(task, shared, blocks))
    return [results[at] for at in range(len(blocks))]


def block_size(count: int, entries_each: int = 1) -> int:
    """Large enough to hide Python's share of the work; small enough for many cores, and memory."""
    return min(max(count // 64, 64), 512, max(5_000_000 // entries_each, 4))


def blocks_of(count: int, size: int | None = None) -> list[NDArray[np.int64]]:
    """Runs of consecutive users or items. They depend on their number alone.

    The last ones shrink, so that no core is left waiting long for another.
    """
    size, ends = size or block_size(count), [0]
    while ends[-1] < count:
        ends.append(ends[-1] + min(max((count - ends[-1]) // 3, size // 4, 1), size))
    return np.split(np.arange(count), ends[1:-1])
