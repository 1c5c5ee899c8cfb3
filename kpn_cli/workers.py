"""Running a task over blocks of work, on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import joblib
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


class Threads:
    """Kernels release the GIL, so threads use every core while the ratings exist once."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs, self.local = jobs or joblib.cpu_count(), self

    def map(
        self, task: Callable[[Any, Any], Result], shared: Any, blocks: Sequence[Any]
    ) -> Iterator[tuple[int, Result]]:
        def numbered(at: int) -> tuple[int, Result]:
            return at, task(shared, blocks[at])

        parallel = joblib.Parallel(self.jobs, backend="threading", return_as="generator_unordered")
        return parallel(joblib.delayed(numbered)(at) for at in range(len(blocks)))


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
