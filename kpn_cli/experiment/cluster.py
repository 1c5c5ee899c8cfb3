"""Running the same tasks and blocks on an existing Dask cluster."""

import asyncio
import concurrent.futures
import contextlib
import itertools
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import cloudpickle
import numpy as np

from kpn_cli.errors import Argument, KpnError, pasteable, quoted
from kpn_cli.workers import Result, Threads, Workers

log = logging.getLogger(__name__)

_RESUME = "Finished splits are kept, and the same command resumes."
# Enough to keep every thread busy, and for Dask to spread the blocks over all workers.
_BLOCKS_PER_THREAD = 3


@dataclass(frozen=True)
class Scheduler:
    """`wait` is how many seconds the scheduler may be silent, or without a worker."""

    address: str
    wait: float = 30

    def __post_init__(self) -> None:
        # Without a whole address, Dask would guess one, or start a cluster of its own.
        if not str(self.address).rpartition(":")[2].isdigit():
            address = quoted(self.address, 200)
            raise KpnError(f"{address} is no scheduler's address. Give one as tcp://HOST:PORT.")


@contextlib.contextmanager
def connected(scheduler: Scheduler, threads: Threads) -> Iterator[Workers]:
    try:
        import dask.config
        import distributed
    except ImportError:
        raise KpnError(
            Argument("scheduler"),
            f" needs Dask. In kpn's source folder, run: pip install {pasteable('.[cluster]')}",
        ) from None
    address = quoted(scheduler.address, 200)

    # The ratings travel in the graph on purpose: the scheduler can then give them out again.
    large_graphs = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with dask.config.set(large_graphs), _without_dask_tracebacks():
        try:
            client = distributed.Client(
                scheduler.address, timeout=scheduler.wait, set_as_default=False, name="kpn"
            )
        except (ValueError, TypeError, OverflowError) as error:
            raise KpnError(f"cannot use the scheduler's address {address}: {error}") from None
        except OSError:
            raise KpnError(
                f"no Dask scheduler answered at {address} within {scheduler.wait:g} s. "
                f"Check the address, and that it runs. {_RESUME}"
            ) from None
        try:
            yield _Cluster(client, scheduler, threads)
        finally:
            with contextlib.suppress(TimeoutError):
                client.close(timeout=1)


@contextlib.contextmanager
def _without_dask_tracebacks() -> Iterator[None]:
    """Dask logs each lost connection at length. Here, a failure gets one short message."""
    with contextlib.ExitStack() as restoring:
        for dask_log in map(logging.getLogger, ("distributed", "distributed.client")):
            restoring.callback(dask_log.setLevel, dask_log.level)
            dask_log.setLevel(logging.CRITICAL + 1)
        yield


def _checked_call() -> Callable[..., Any]:
    """What a worker runs. It returns what is wrong with the worker, if anything, and the result.

    A local function travels as code, so the scheduler needs no kpn.
    """
    from kpn_cli.experiment.remote import IDENTITY

    def call(*arguments: Any) -> tuple[str | None, Any]:
        try:
            from kpn_cli.experiment import remote
        except ImportError as error:
            found = f"no working kpn ({error})"
        else:
            if (found := remote.IDENTITY) == IDENTITY:
                return remote.serve(*arguments) if arguments else (None, None)
        return f"has {found}, and this is {IDENTITY}. Install the same kpn there", None

    return call


class _Cluster:
    def __init__(self, client: Any, scheduler: Scheduler, threads: Threads) -> None:
        self.local = threads
        self._client, self._scheduler, self._call = client, scheduler, _checked_call()
        self._loop = client.loop.asyncio_loop
        self._threads, self._last_seen, self._said_waiting = 0, time.monotonic(), False
        with self._explaining_failures():
            while not self._count_threads():
                time.sleep(0.2)
            answers = self._ask(client.run, self._call, on_error="ignore")
        for address, (problem, _) in answers.items():
            if problem:
                _refuse([address], problem)
        log.info(f"Using {self._threads} thread(s) on {len(answers)} worker(s).")

    def map(
        self, task: Callable[[Any, Any], Result], shared: Any, blocks: Sequence[Any]
    ) -> Iterator[tuple[int, Result]]:
        """Sends `shared` once. Only a few blocks are out at a time, so results cannot pile up."""
        stage, waiting = uuid.uuid4().hex, enumerate(blocks)
        pending: dict[Any, int] = {}
        self._last_seen = time.monotonic()
        with self._explaining_failures():
            # A task's result, unlike scattered data, outlives the workers that hold it.
            packed = np.frombuffer(cloudpickle.dumps((task, shared), protocol=5), np.uint8)
            parcel = self._client.submit(np.asarray, packed, key=f"kpn-ratings-{stage}")
            del packed
        while True:
            with self._explaining_failures():
                room = max(_BLOCKS_PER_THREAD * self._count_threads(), 1) - len(pending)
                for at, block in itertools.islice(waiting, max(room, 0)):
                    arguments = stage, parcel, pickle.dumps(block, protocol=5)
                    key = f"kpn-block-{stage}", at
                    pending[self._client.submit(self._call, *arguments, key=key)] = at
                if not pending:
                    return
                future, (problem, result) = self._first_finished(list(pending))
                if problem:
                    _refuse(self._ask(self._client.who_has, [future])[future.key], problem)
            future.release()
            yield pending.pop(future), result

    def _first_finished(self, futures: list[Any]) -> tuple[Any, Any]:
        """Dask would wait in silence for ever, for a result or for its transfer."""
        import distributed

        async def first() -> tuple[Any, Any]:
            with self._client.as_current():
                done, _ = await distributed.wait(futures, return_when="FIRST_COMPLETED")
                future = done.pop()
                return future, await future

        return self._awaited(first(), self._count_threads)

    def _ask(self, method: Any, *arguments: Any, **keys: Any) -> Any:
        async def answer() -> Any:
            return await asyncio.wait_for(method(*arguments, **keys), max(self._scheduler.wait, 30))

        return self._awaited(answer(), self._check_connection)

    def _awaited(self, work: Coroutine[Any, Any, Any], check: Callable[[], Any]) -> Any:
        """Runs `work` on the client's thread, for as long as `check` does not raise."""
        outcome = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not concurrent.futures.wait([outcome], timeout=0.5).done:
                check()
            return outcome.result()
        finally:
            outcome.cancel()

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise ConnectionError

    def _count_threads(self) -> int:
        """Raises if the cluster has been without a worker for too long."""
        self._check_connection()
        self._threads = sum(self._ask(self._client.nthreads).values())
        wait = self._scheduler.wait
        if self._threads:
            self._last_seen, self._said_waiting = time.monotonic(), False
        elif time.monotonic() - self._last_seen > wait:
            raise KpnError(
                f"the cluster has had no worker for {wait:g} s. Start one with `dask worker`, "
                "or allow more time with ",
                Argument("wait"),
                f". {_RESUME}",
            )
        elif not self._said_waiting:
            self._said_waiting = True
            log.warning(f"The cluster has no worker. Waiting up to {wait:g} s for one.")
        return self._threads

    @contextlib.contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise KpnError(
                f"{error.allowed_failures + 1} workers died in turn on the same task, the last at "
                f"{error.last_worker.address}. The likely cause is too little memory: see their "
                f"logs, and give each more, or fewer threads. {_RESUME}"
            ) from None
        except Exception as error:
            lost = isinstance(error, OSError | concurrent.futures.CancelledError)
            if isinstance(error, KpnError) or (not lost and self._client.status == "running"):
                raise
            raise KpnError(
                f"lost contact with the cluster at {quoted(self._scheduler.address, 200)}. "
                f"{_RESUME}"
            ) from None


def _refuse(addresses: Iterable[str], problem: str) -> NoReturn:
    worker = " at ".join(["the worker", *itertools.islice(addresses, 1)])
    raise KpnError(f"{worker} {problem}. {_RESUME}")
