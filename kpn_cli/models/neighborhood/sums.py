"""The two sums of Equation 1. One pass over the contributions, in their order, serves every k."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import (
    NO_BUCKET,
    Buckets,
    BucketSpace,
    aligned_zeros,
    bucket_space,
    close_buckets,
    fetch_ahead,
    in_buckets,
    open_buckets,
    row,
)
from kpn_cli._kernels.compiling import inlined, kernel, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.simd import add_to_bucket, prefetch
from kpn_cli.models.neighborhood.contributions import Contributions
from kpn_cli.models.neighborhood.raters import SPARSITY, DrawnRaters, order_terms
from kpn_cli.models.neighborhood.scores import Output, ScoreFormula, finish
from kpn_cli.ranking.top_n import RankingWorkspace, ranking_workspace

_NEVER = 2**31 - 1


class Sizes(NamedTuple):
    """For each k, an item's score counts the first k rows or, `per_item`, k of its terms."""

    ks: NDArray[np.int64]
    per_item: bool


class Progress(NamedTuple):
    """Per bucket: the sizes that it has `passed`, and the terms `due` before the next.

    Per size: the `gaps` to the next, the `counts` of buckets that passed it, those `buckets`,
    and their `sums` at that time.
    """

    passed: NDArray[np.uint32]
    due: NDArray[np.int32]
    arrivals: NDArray[np.uint32]
    gaps: NDArray[np.int32]
    counts: NDArray[np.uint32]
    buckets: NDArray[np.uint32]
    sums: NDArray[np.float64]


class SumsWorkspace(NamedTuple):
    sums: NDArray[np.float64]
    ranking: RankingWorkspace
    buckets: BucketSpace
    progress: Progress
    cursors: NDArray[np.uint32]


def sums_workspace(items: int, steps: int) -> SumsWorkspace:
    progress = Progress(
        passed=np.empty(items, np.uint32),
        due=np.empty(items, np.int32),
        arrivals=np.empty(items + 1, np.uint32),
        gaps=np.empty(steps, np.int32),
        counts=np.empty(steps, np.uint32),
        buckets=np.empty((steps, items), np.uint32),
        sums=np.empty((steps, items, 2)),
    )
    sums, cursors = aligned_zeros(2 * items), np.empty((items, 3), np.uint32)
    return SumsWorkspace(sums, ranking_workspace(items), bucket_space(items), progress, cursors)


@inlined
def _add_terms(
    row_buckets: NDArray[np.uint32],
    values: NDArray[np.float64],
    row_weights: NDArray[np.float64],
    weight: float,
    sums: NDArray[np.float64],
) -> None:
    for at in range(len(row_buckets)):
        w = row_weights[at] if len(row_weights) else weight
        add_to_bucket(sums, row_buckets[at], (w * values[at], abs(w)))


@subkernel
def _add_rows(
    given: Contributions,
    user: int,
    start: int,
    stop: int,
    buckets: Buckets,
    done: int,
    sums: NDArray[Any],
) -> int:
    """`done` terms come before source `start`. Returns the number before source `stop`."""
    (sources, weights), starts = row(given.sources, user), given.terms.starts
    for at in range(start, min(stop, len(sources))):
        fetch_ahead(given.terms, starts[sources[min(at + 1, len(sources) - 1)]])
        first = starts[sources[at]]
        row_buckets, values = in_buckets(given.terms, first, starts[sources[at] + 1], buckets, done)
        if given.swapped:
            term = weights[at]
            for entry in range(len(row_buckets)):
                add_to_bucket(sums, row_buckets[entry], (values[entry] * term, abs(values[entry])))
        else:
            _add_terms(row_buckets, values, given.term_weights[first:], weights[at], sums)
        done += len(row_buckets)
    return done


@inlined
def _start(ks: NDArray[np.int64], size: int, sums: NDArray[np.float64], progress: Progress) -> None:
    for bucket in range(size):
        excluded = sums[2 * bucket + 1] < 0
        progress.passed[bucket] = len(ks) if excluded else 0
        progress.due[bucket] = _NEVER if excluded else ks[0]
    for index in range(len(ks)):
        progress.gaps[index] = ks[index + 1] - ks[index] if index + 1 < len(ks) else _NEVER
        progress.counts[index] = 0


@inlined
def _count_down(row_buckets: NDArray[np.uint32], progress: Progress) -> Any:
    """Notes the buckets that reach a size with these terms; returns how many."""
    arrived = np.uint64(0)
    for at in range(len(row_buckets)):
        bucket = row_buckets[at]
        due = np.int32(progress.due[bucket] - 1)
        progress.due[bucket], progress.arrivals[arrived] = due, bucket
        arrived += np.uint64(due == 0)
    return arrived


@inlined
def _record(bucket: Any, sums: NDArray[np.float64], progress: Progress) -> None:
    index = progress.passed[bucket]
    at = progress.counts[index]
    progress.counts[index], progress.buckets[index, at] = at + 1, bucket
    progress.sums[index, at, 0], progress.sums[index, at, 1] = (
        sums[2 * bucket],
        sums[2 * bucket + 1],
    )
    progress.passed[bucket], progress.due[bucket] = index + 1, progress.gaps[index]


@inlined
def _first_needed(terms: CSR, source: Any, finished: int) -> int:
    """Roughly where a source's terms pass the `finished` items. Fetches the terms after that."""
    start, first = terms.starts[source], terms.starts[source + 1]
    while first > start and terms.columns[np.uint64(first - 1)] >= finished:
        first -= 16
        prefetch(terms.values, first)
        prefetch(terms.values, first + 8)
    return max(first, start)


@subkernel
def _add_and_record(
    given: Contributions,
    user: int,
    ks: NDArray[np.int64],
    buckets: Buckets,
    sums: NDArray[np.float64],
    progress: Progress,
) -> None:
    """Adds all the rows, and records a bucket's sums whenever it has k terms, for each k."""
    size = len(buckets.columns)
    # Popular items have low numbers and fill first, so ascending rows can skip their beginning.
    can_skip = not buckets.renumbered and not len(given.term_weights)
    finished = following = done = 0
    (sources, weights), terms = row(given.sources, user), given.terms
    for at in range(len(sources)):
        while can_skip and finished < size and progress.passed[finished] == len(ks):
            finished += 1
        first, last = terms.starts[sources[at]], terms.starts[sources[at] + 1]
        if can_skip:
            first = max(first, following)
            end = terms.starts[sources[min(at + 2, len(sources) - 1)] + 1]
            for back in range(1, 192, 16):
                prefetch(terms.columns, end - back)
            following = _first_needed(terms, sources[min(at + 1, len(sources) - 1)], finished)
        row_buckets, values = in_buckets(terms, first, last, buckets, done)
        done += len(row_buckets)
        _add_terms(row_buckets, values, given.term_weights[first:], weights[at], sums)
        for bucket in progress.arrivals[: _count_down(row_buckets, progress)]:
            _record(bucket, sums, progress)


@subkernel
def _add_drawn(
    drawn: DrawnRaters, user: int, sums: NDArray[np.float64], progress: Progress
) -> None:
    """The same for terms that are in order by bucket."""
    counts, at = drawn.counts[drawn.starts[user] : drawn.starts[user + 1]], np.uint64(0)
    for bucket in range(len(counts)):
        end = at + counts[bucket]
        while at < end:
            stop = min(end, at + np.uint64(progress.due[bucket]))
            total, weight = sums[2 * bucket], sums[2 * bucket + 1]
            for term in range(at, stop):
                total, weight = total + drawn.terms[term, 0], weight + drawn.terms[term, 1]
            sums[2 * bucket], sums[2 * bucket + 1], at = total, weight, stop
            if at < end:
                _record(bucket, sums, progress)
        at += np.uint64(1)


@inlined
def _rewind(index: int, sums: NDArray[np.float64], progress: Progress) -> None:
    """Takes the buckets that passed a size back to their sums at that time."""
    buckets, recorded = progress.buckets[index], progress.sums[index]
    for at in range(progress.counts[index]):
        sums[2 * buckets[at]], sums[2 * buckets[at] + 1] = recorded[at, 0], recorded[at, 1]


@kernel
def add_up(
    given: Contributions,
    sizes: Sizes,
    formula: ScoreFormula,
    excluded: CSR,
    work: SumsWorkspace,
    output: Output,
) -> None:
    """Fills `output` for each user of a batch. `excluded` holds the items not to list for each."""
    sums, progress, ks = work.sums, work.progress, sizes.ks
    for user in range(len(given.sources.starts) - 1):
        sources = row(given.sources, user)[0]
        buckets = open_buckets(given.terms, sources, SPARSITY, work.buckets)
        for item in row(excluded, user)[0]:
            if buckets.of_column[item] != NO_BUCKET:
                sums[2 * buckets.of_column[item] + 1] = -np.inf
        if sizes.per_item:
            _start(ks, len(buckets.columns), sums, progress)
            if len(given.drawn.starts):
                order_terms(given.sources, given.terms, given.drawn, user, buckets, work.cursors)
                _add_drawn(given.drawn, user, sums, progress)
            else:
                _add_and_record(given, user, ks, buckets, sums, progress)
        previous, done = -1, 0
        for step in range(len(ks)):
            if sizes.per_item:
                index = len(ks) - 1 - step
                changed = progress.counts[index] > 0
                _rewind(index, sums, progress)
            else:
                index, added = step, ks[previous] if step else 0
                changed = added < len(sources)
                done = _add_rows(given, user, added, ks[index], buckets, done, sums)
            same_as = -1 if changed else previous
            finish(formula, sums, buckets, user, index, same_as, work.ranking, output)
            previous = index
        for at in range(2 * len(buckets.columns)):
            sums[at] = 0
        close_buckets(buckets)
