"""Correlations between profiles. A profile is a user's ratings or, item-based, an item's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import (
    Buckets,
    BucketSpace,
    aligned_zeros,
    bucket_space,
    close_buckets,
    fetch_ahead,
    in_buckets,
    open_buckets,
    row,
    sum_rows,
)
from kpn_cli._kernels.compiling import inlined, kernel, subkernel
from kpn_cli._kernels.csr import CSR, blank_csr
from kpn_cli._kernels.shortlist import ABSENT, Shortlist, shortlist, shortlist_workspace
from kpn_cli._kernels.simd import add_to_bucket
from kpn_cli._kernels.sorting import Sorter, sort_best, sorter

# Correlations and weights are whole multiples of 1 / UNITS, so that equal ones tie exactly.
UNITS = 1e12

# As a `min_overlap`: overlaps need not be counted, and may all be given as 1.
UNCOUNTED = 0

_DOT, _JACCARD, _PEARSON = range(3)


class Profiles(NamedTuple):
    """Ratings as one similarity reads them; and per profile, its size and its former length."""

    formula: int
    rows: CSR
    defined: NDArray[np.bool_]
    sizes: NDArray[np.float64]
    lengths: NDArray[np.float64]


class Correlations(NamedTuple):
    """Per profile, the others in ascending order with r in UNITS, and the co-rated counts.

    If `depth` is set, only candidates for the top `depth` are kept, unsorted. `positive` then
    counts all those with r above 0.
    """

    others: CSR
    overlaps: NDArray[np.float32]
    positive: NDArray[np.int64]


class Limits(NamedTuple):
    """A `depth` of 0 keeps every correlation."""

    min_overlap: int
    shrinkage: float
    depth: int


class SimilarityWorkspace(NamedTuple):
    sums: NDArray[np.float64]
    r: NDArray[np.float64]
    overlaps: NDArray[np.float32]
    buckets: BucketSpace
    short: Shortlist
    sorter: Sorter


def similarity_workspace(profiles: int) -> SimilarityWorkspace:
    sums, overlaps = aligned_zeros(8 * profiles), np.empty(profiles, np.float32)
    return SimilarityWorkspace(
        sums,
        np.empty(profiles),
        overlaps,
        bucket_space(profiles),
        shortlist_workspace(profiles),
        sorter(profiles),
    )


def _centered(ratings: CSR) -> NDArray[np.float64]:
    # Measured from the profile's first rating, a constant profile is exactly 0.
    values = ratings.values - ratings.values[ratings.starts[ratings.owners()]]
    return values - np.repeat(ratings.with_values(values).means(), ratings.sizes)


def profiles_of(
    ratings: CSR, similarity: str, column_factors: NDArray[np.float64] | None
) -> Profiles:
    """A cosine's profiles have their columns multiplied by the factors, and then length 1."""
    formula = {"pearson": _PEARSON, "jaccard": _JACCARD}.get(similarity, _DOT)
    if similarity == "jaccard":
        ratings = ratings.with_values(np.ones(len(ratings.values)))
    elif similarity == "centered_cosine":
        ratings = ratings.with_values(_centered(ratings))
    if column_factors is not None:
        ratings = ratings.with_values(ratings.values * column_factors[ratings.columns])
    lengths, sizes = ratings.lengths(), ratings.sizes.astype(np.float64)
    rows = ratings.normalized() if formula == _DOT else ratings
    return Profiles(formula, rows, (lengths > 0) | (formula != _DOT), sizes, lengths)


def correlate(
    targets: Profiles,
    numbers: NDArray[np.int64],
    by_column: Profiles,
    reach: NDArray[np.int64],
    limits: Limits,
    work: SimilarityWorkspace,
) -> Correlations:
    """Correlates each target with all other profiles. `reach` bounds how many share a column."""
    others = blank_csr(reach + 1)
    found = Correlations(others, np.empty(len(others.columns), np.float32), np.zeros_like(reach))
    _correlate(targets, numbers, by_column, limits, work, found)
    return found


@inlined
def _raters(matrix: CSR, columns: NDArray[np.uint32], at: int, buckets: Buckets, done: int) -> Any:
    """The buckets of the profiles that share one of these columns, and their values there."""
    fetch_ahead(matrix, matrix.starts[columns[min(at + 2, len(columns) - 1)]])
    return in_buckets(
        matrix, matrix.starts[columns[at]], matrix.starts[columns[at] + 1], buckets, done
    )


@inlined
def _counted_products(
    columns: Any, target: Any, profiles: Profiles, buckets: Buckets, work: SimilarityWorkspace
) -> None:
    sums, done = work.sums, 0
    for at in range(len(columns)):
        (others, theirs), x = _raters(profiles.rows, columns, at, buckets, done), target[at]
        done += len(others)
        for other in range(len(others)):
            add_to_bucket(sums, others[other], (x * theirs[other], 1.0))
    for bucket in range(len(buckets.columns)):
        work.r[bucket], work.overlaps[bucket] = sums[2 * bucket], sums[2 * bucket + 1]
    for at in range(2 * len(buckets.columns)):
        sums[at] = 0


@inlined
def _pearson(
    columns: Any, target: Any, profiles: Profiles, buckets: Buckets, work: SimilarityWorkspace
) -> None:
    """r = (c Sxy - Sx Sy) / sqrt((c Sxx - Sx^2) (c Syy - Sy^2)), over the c co-rated columns.

    Each side is measured from its first co-rated value, so a constant side gives exactly 0 / 0.
    """
    sums = work.sums
    done = 0
    for at in range(len(columns)):
        others, theirs = _raters(profiles.rows, columns, at, buckets, done)
        done += len(others)
        for other in range(len(others)):
            bucket = others[other]
            first = np.uint64(8) * bucket
            if sums[first] == 0:
                sums[first + np.uint64(6)], sums[first + np.uint64(7)] = target[at], theirs[other]
            x = target[at] - sums[first + np.uint64(6)]
            y = theirs[other] - sums[first + np.uint64(7)]
            add_to_bucket(sums, bucket, (1.0, x, y, x * x, y * y, x * y, 0.0, 0.0))
    for bucket in range(len(buckets.columns)):
        c, x, y = sums[8 * bucket], sums[8 * bucket + 1], sums[8 * bucket + 2]
        xx, yy, xy = sums[8 * bucket + 3], sums[8 * bucket + 4], sums[8 * bucket + 5]
        spread = (c * xx - x * x) * (c * yy - y * y)
        work.r[bucket] = (c * xy - x * y) / np.sqrt(spread) if spread > 0 else np.nan
        work.overlaps[bucket] = c
    for at in range(8 * len(buckets.columns)):
        sums[at] = 0


@subkernel
def _sort_by_column(others: NDArray[np.uint32], work: Sorter) -> None:
    """So that draws don't depend on how the buckets were numbered."""
    size = len(others)
    for bucket in range(size):
        work.values[bucket], work.ties[bucket] = 0, others[bucket]
    sort_best(work, size, size)


@subkernel
def _mark_positive(size: int, needed: Any, work: SimilarityWorkspace) -> int:
    """Gives the rough value of each r that rounds to more than 0, and counts them."""
    count = np.int32(0)
    for bucket in range(size):
        r = work.r[bucket]
        positive = (work.overlaps[bucket] >= needed) & (r * UNITS > 0.5)
        work.short.rough[bucket] = np.float32(r) if positive else ABSENT
        count = np.int32(count + np.int32(positive))
    return count  # type: ignore[return-value]


@inlined
def _with_others(
    columns: Any,
    target: Any,
    itself: Any,
    profiles: Profiles,
    limits: Limits,
    work: SimilarityWorkspace,
) -> Any:
    """Each bucket's profile and r. The overlaps are left in `work`.

    cosine: r = sum of x y, over profiles of length 1. jaccard: r = c / (|x| + |y| - c).
    """
    # All correlations go out in order, which dense buckets give for free.
    sparsity = 2 if limits.depth else 16
    if limits.min_overlap != UNCOUNTED or profiles.formula == _PEARSON:
        buckets = open_buckets(profiles.rows, columns, sparsity, work.buckets)
        if profiles.formula == _PEARSON:
            _pearson(columns, target, profiles, buckets, work)
        else:
            _counted_products(columns, target, profiles, buckets, work)
        for number in itself:
            work.overlaps[buckets.of_column[number]] = 0
        close_buckets(buckets)
        others = buckets.columns
    else:
        others, _ = sum_rows(profiles.rows, columns, target, itself, sparsity, work.buckets, work.r)
        for bucket in range(len(others)):
            work.overlaps[bucket] = work.r[bucket] != 0
    if profiles.formula == _JACCARD:
        for bucket in range(len(others)):
            work.r[bucket] /= len(columns) + profiles.sizes[others[bucket]] - work.r[bucket]
    return others, work.r


@kernel
def _correlate(
    targets: Profiles,
    numbers: NDArray[np.int64],
    profiles: Profiles,
    limits: Limits,
    work: SimilarityWorkspace,
    found: Correlations,
) -> None:
    min_overlap, shrinkage, depth = limits
    count, needed = np.uint64(0), np.float32(max(min_overlap, 1))
    for at in range(len(numbers)):
        if targets.defined[at]:
            columns, target = row(targets.rows, at)
            itself = work.buckets.identity[max(numbers[at], 0) : numbers[at] + 1]
            others, rs = _with_others(columns, target, itself, profiles, limits, work)
            if shrinkage:
                # x y / (|x| |y| + h) is the cosine x |x| |y| / (|x| |y| + h).
                for bucket in range(len(others)):
                    both = targets.lengths[at] * profiles.lengths[others[bucket]]
                    rs[bucket] *= both / (both + shrinkage)
            order = others
            if depth:
                found.positive[at] = _mark_positive(len(order), needed, work)
                rough = work.short.rough[: len(order)]
                order = work.short.places[: shortlist(work.short, rough, depth, 2 / UNITS, ABSENT)]
            elif len(others) < len(rs):
                _sort_by_column(others, work.sorter)
                order = work.sorter.order[: len(order)]
            for bucket in order:
                other, r, overlap = others[bucket], rs[bucket], work.overlaps[bucket]
                found.others.columns[count] = other
                found.others.values[count] = np.rint(r * UNITS)
                found.overlaps[count] = overlap
                count += np.uint64((overlap >= needed) & (r == r) & profiles.defined[other])
        found.others.starts[at + 1] = count
