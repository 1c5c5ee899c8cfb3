"""Correlations between profiles. A profile is a user's ratings or, item-based, an item's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import (
    Cells,
    CellSpace,
    aligned_zeros,
    cell_space,
    close_cells,
    fetch_ahead,
    in_cells,
    open_cells,
    row,
    sum_rows,
)
from kpn_cli._kernels.compiling import inlined, kernel, subkernel
from kpn_cli._kernels.csr import CSR, blank_csr
from kpn_cli._kernels.shortlist import ABSENT, Shortlist, shortlist, shortlist_workspace
from kpn_cli._kernels.simd import add_to_cell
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

    Under a `depth`, they are those that may be among so many best, in no order, of the `positive`.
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
    cells: CellSpace
    short: Shortlist
    sorter: Sorter


def similarity_workspace(profiles: int) -> SimilarityWorkspace:
    sums, overlaps = aligned_zeros(8 * profiles), np.empty(profiles, np.float32)
    return SimilarityWorkspace(
        sums,
        np.empty(profiles),
        overlaps,
        cell_space(profiles),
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
    turned: Profiles,
    reach: NDArray[np.int64],
    limits: Limits,
    work: SimilarityWorkspace,
) -> Correlations:
    """Each target with at most `reach` of the `turned` profiles, but for the one of its number."""
    others = blank_csr(reach + 1)
    found = Correlations(others, np.empty(len(others.columns), np.float32), np.zeros_like(reach))
    _correlate(targets, numbers, turned, limits, work, found)
    return found


@inlined
def _raters(matrix: CSR, columns: NDArray[np.uint32], at: int, cells: Cells, done: int) -> Any:
    """The cells of the profiles that share one of these columns, and their values there."""
    fetch_ahead(matrix, matrix.starts[columns[min(at + 2, len(columns) - 1)]])
    return in_cells(matrix, matrix.starts[columns[at]], matrix.starts[columns[at] + 1], cells, done)


@inlined
def _counted_products(
    columns: Any, own: Any, profiles: Profiles, cells: Cells, work: SimilarityWorkspace
) -> None:
    sums, done = work.sums, 0
    for at in range(len(columns)):
        (others, theirs), x = _raters(profiles.rows, columns, at, cells, done), own[at]
        done += len(others)
        for other in range(len(others)):
            add_to_cell(sums, others[other], (x * theirs[other], 1.0))
    for cell in range(len(cells.columns)):
        work.r[cell], work.overlaps[cell] = sums[2 * cell], sums[2 * cell + 1]
    for at in range(2 * len(cells.columns)):
        sums[at] = 0


@inlined
def _pearson(
    columns: Any, own: Any, profiles: Profiles, cells: Cells, work: SimilarityWorkspace
) -> None:
    """r = (c Sxy - Sx Sy) / sqrt((c Sxx - Sx^2) (c Syy - Sy^2)), over the c co-rated columns.

    Each side is measured from its first co-rated value, so a constant side gives exactly 0 / 0.
    """
    sums = work.sums
    done = 0
    for at in range(len(columns)):
        others, theirs = _raters(profiles.rows, columns, at, cells, done)
        done += len(others)
        for other in range(len(others)):
            cell = others[other]
            first = np.uint64(8) * cell
            if sums[first] == 0:
                sums[first + np.uint64(6)], sums[first + np.uint64(7)] = own[at], theirs[other]
            x = own[at] - sums[first + np.uint64(6)]
            y = theirs[other] - sums[first + np.uint64(7)]
            add_to_cell(sums, cell, (1.0, x, y, x * x, y * y, x * y, 0.0, 0.0))
    for cell in range(len(cells.columns)):
        c, x, y = sums[8 * cell], sums[8 * cell + 1], sums[8 * cell + 2]
        xx, yy, xy = sums[8 * cell + 3], sums[8 * cell + 4], sums[8 * cell + 5]
        spread = (c * xx - x * x) * (c * yy - y * y)
        work.r[cell] = (c * xy - x * y) / np.sqrt(spread) if spread > 0 else np.nan
        work.overlaps[cell] = c
    for at in range(8 * len(cells.columns)):
        sums[at] = 0


@subkernel
def _sort_by_column(others: NDArray[np.uint32], work: Sorter) -> None:
    """So that draws don't depend on how the cells were numbered."""
    size = len(others)
    for cell in range(size):
        work.values[cell], work.ties[cell] = 0, others[cell]
    sort_best(work, size, size)


@subkernel
def _mark_positive(size: int, needed: Any, work: SimilarityWorkspace) -> int:
    """Gives the rough value of each r that rounds to more than 0, and counts them."""
    count = np.int32(0)
    for cell in range(size):
        r = work.r[cell]
        positive = (work.overlaps[cell] >= needed) & (r * UNITS > 0.5)
        work.short.rough[cell] = np.float32(r) if positive else ABSENT
        count = np.int32(count + np.int32(positive))
    return count  # type: ignore[return-value]


@inlined
def _with_others(
    columns: Any,
    own: Any,
    itself: Any,
    profiles: Profiles,
    limits: Limits,
    work: SimilarityWorkspace,
) -> Any:
    """Each cell's profile and r. The overlaps are left in `work`.

    cosine: r = sum of x y, over profiles of length 1. jaccard: r = c / (|x| + |y| - c).
    """
    # All correlations go out in order, which dense cells give for free.
    sparsity = 2 if limits.depth else 16
    if limits.min_overlap != UNCOUNTED or profiles.formula == _PEARSON:
        cells = open_cells(profiles.rows, columns, sparsity, work.cells)
        if profiles.formula == _PEARSON:
            _pearson(columns, own, profiles, cells, work)
        else:
            _counted_products(columns, own, profiles, cells, work)
        for number in itself:
            work.overlaps[cells.of_column[number]] = 0
        close_cells(cells)
        others = cells.columns
    else:
        others, _ = sum_rows(profiles.rows, columns, own, itself, sparsity, work.cells, work.r)
        for cell in range(len(others)):
            work.overlaps[cell] = work.r[cell] != 0
    if profiles.formula == _JACCARD:
        for cell in range(len(others)):
            work.r[cell] /= len(columns) + profiles.sizes[others[cell]] - work.r[cell]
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
            columns, own = row(targets.rows, at)
            itself = work.cells.identity[max(numbers[at], 0) : numbers[at] + 1]
            others, rs = _with_others(columns, own, itself, profiles, limits, work)
            if shrinkage:
                # x y / (|x| |y| + h) is the cosine x |x| |y| / (|x| |y| + h).
                for cell in range(len(others)):
                    both = targets.lengths[at] * profiles.lengths[others[cell]]
                    rs[cell] *= both / (both + shrinkage)
            order = others
            if depth:
                found.positive[at] = _mark_positive(len(order), needed, work)
                rough = work.short.rough[: len(order)]
                order = work.short.places[: shortlist(work.short, rough, depth, 2 / UNITS, ABSENT)]
            elif len(others) < len(rs):
                _sort_by_column(others, work.sorter)
                order = work.sorter.order[: len(order)]
            for cell in order:
                other, r, overlap = others[cell], rs[cell], work.overlaps[cell]
                found.others.columns[count] = other
                found.others.values[count] = np.rint(r * UNITS)
                found.overlaps[count] = overlap
                count += np.uint64((overlap >= needed) & (r == r) & profiles.defined[other])
        found.others.starts[at + 1] = count
