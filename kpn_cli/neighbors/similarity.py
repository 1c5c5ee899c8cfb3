"""Correlations between profiles. A profile is a user's ratings or, item-based, an item's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.data.rows import Rows, blank_rows
from kpn_cli.kernels import inlined, kernel, subkernel
from kpn_cli.neighbors.cells import (
    Cells,
    CellSpace,
    aligned_zeros,
    cell_space,
    close_cells,
    fetch_ahead,
    in_cells,
    open_cells,
    row,
)
from kpn_cli.neighbors.intrinsics import add_to_cell
from kpn_cli.neighbors.ordering import Sorter, sort_best, sorter
from kpn_cli.neighbors.shortlist import Sieve, sieve

# Correlations and weights are whole multiples of 1 / UNITS, so that equal ones tie exactly.
UNITS = 1e12

# As a `min_overlap`: overlaps need not be counted, and may all be given as 1.
UNCOUNTED = 0

_DOT, _JACCARD, _PEARSON = range(3)
_SPARSITY = 16


class Profiles(NamedTuple):
    """Ratings as one similarity reads them, by profile and by the column that profiles share."""

    formula: int
    by_profile: Rows
    by_column: Rows
    defined: NDArray[np.bool_]
    sizes: NDArray[np.float64]


class Correlations(NamedTuple):
    """Per profile, the others in ascending order with r in UNITS, and the co-rated counts."""

    others: Rows
    overlaps: NDArray[np.float32]


class SimilarityRoom(NamedTuple):
    sums: NDArray[np.float64]
    r: NDArray[np.float64]
    overlaps: NDArray[np.float32]
    cells: CellSpace
    sieve: Sieve
    sorter: Sorter


def similarity_room(profiles: int) -> SimilarityRoom:
    sums, overlaps = aligned_zeros(8 * profiles), np.empty(profiles, np.float32)
    return SimilarityRoom(
        sums, np.empty(profiles), overlaps, cell_space(profiles), sieve(profiles), sorter(profiles)
    )


def _unit_length(ratings: Rows, values: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths = np.sqrt(ratings.per_row(np.add, values**2))
    return values / np.repeat(np.where(lengths > 0, lengths, 1), ratings.sizes)


def _centered(ratings: Rows) -> NDArray[np.float64]:
    # Measured from the profile's first rating, a constant profile is exactly 0.
    values = ratings.values - np.repeat(ratings.values[ratings.starts[:-1]], ratings.sizes)
    return values - np.repeat(ratings.with_values(values).means(), ratings.sizes)


SIMILARITIES = {
    "pearson": (_PEARSON, lambda ratings: ratings.values),
    "cosine": (_DOT, lambda ratings: _unit_length(ratings, ratings.values)),
    "centered_cosine": (_DOT, lambda ratings: _unit_length(ratings, _centered(ratings))),
    "jaccard": (_JACCARD, lambda ratings: np.ones(len(ratings.values))),
}


def profiles_for(similarity: str, ratings: Rows, width: int) -> Profiles:
    formula, transform = SIMILARITIES[similarity]
    by_profile = ratings.with_values(transform(ratings))
    defined = by_profile.per_row(np.logical_or, by_profile.values != 0) | (formula != _DOT)
    sizes = ratings.sizes.astype(np.float64)
    return Profiles(formula, by_profile, by_profile.transposed(width), defined, sizes)


def correlate(
    profiles: Profiles,
    batch: NDArray[np.int64],
    reach: NDArray[np.int64],
    min_overlap: int,
    room: SimilarityRoom,
) -> Correlations:
    """`reach` is an upper bound on the number of others that each profile of the batch meets."""
    others = blank_rows(reach + 1)
    found = Correlations(others, np.empty(len(others.columns), np.float32))
    _correlate(profiles, batch, min_overlap, room, found)
    return found


@inlined
def _raters(matrix: Rows, columns: NDArray[np.uint32], at: int, cells: Cells, done: int) -> Any:
    """The cells of the profiles that share one of these columns, and their values there."""
    fetch_ahead(matrix, matrix.starts[columns[min(at + 2, len(columns) - 1)]])
    return in_cells(matrix, matrix.starts[columns[at]], matrix.starts[columns[at] + 1], cells, done)


@inlined
def _products(
    profiles: Profiles, profile: int, counted: bool, cells: Cells, room: SimilarityRoom
) -> None:
    """cosine: r = sum of x y, over profiles of length 1. jaccard: r = c / (|x| + |y| - c)."""
    sums, size = room.sums, len(cells.columns)
    columns, own = row(profiles.by_profile, profile)
    done = 0
    for at in range(len(columns)):
        (others, theirs), x = _raters(profiles.by_column, columns, at, cells, done), own[at]
        done += len(others)
        if counted:
            for other in range(len(others)):
                add_to_cell(sums, others[other], (x * theirs[other], 1.0))
        else:
            for other in range(len(others)):
                sums[others[other]] += x * theirs[other]
    if counted:
        for cell in range(size):
            room.r[cell], room.overlaps[cell] = sums[2 * cell], sums[2 * cell + 1]
    else:
        for cell in range(size):
            room.r[cell], room.overlaps[cell] = sums[cell], sums[cell] != 0
    if profiles.formula == _JACCARD:
        for cell in range(size):
            room.r[cell] /= len(columns) + profiles.sizes[cells.columns[cell]] - room.r[cell]
    for at in range((1 + counted) * size):
        sums[at] = 0


@inlined
def _pearson(profiles: Profiles, profile: int, cells: Cells, room: SimilarityRoom) -> None:
    """r = (c Sxy - Sx Sy) / sqrt((c Sxx - Sx^2) (c Syy - Sy^2)), over the c co-rated columns.

    Each side is measured from its first co-rated value, so a constant side gives exactly 0 / 0.
    """
    sums = room.sums
    columns, own = row(profiles.by_profile, profile)
    done = 0
    for at in range(len(columns)):
        others, theirs = _raters(profiles.by_column, columns, at, cells, done)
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
        room.r[cell] = (c * xy - x * y) / np.sqrt(spread) if spread > 0 else np.nan
        room.overlaps[cell] = c
    for at in range(8 * len(cells.columns)):
        sums[at] = 0


@subkernel
def _sort_by_column(cells: Cells, room: Sorter) -> None:
    """So that draws don't depend on how the cells were numbered."""
    size = len(cells.columns)
    for cell in range(size):
        room.values[cell], room.ties[cell] = 0, cells.columns[cell]
    sort_best(room, size, size)


@kernel
def _correlate(
    profiles: Profiles,
    batch: NDArray[np.int64],
    min_overlap: int,
    room: SimilarityRoom,
    found: Correlations,
) -> None:
    count, needed = np.uint64(0), np.float32(max(min_overlap, 1))
    for at in range(len(batch)):
        profile = batch[at]
        if profiles.defined[profile]:
            columns = row(profiles.by_profile, profile)[0]
            cells = open_cells(profiles.by_column, columns, _SPARSITY, room.cells)
            if profiles.formula == _PEARSON:
                _pearson(profiles, profile, cells, room)
            else:
                _products(profiles, profile, min_overlap != UNCOUNTED, cells, room)
            room.overlaps[cells.of_column[profile]] = 0
            order = cells.columns
            if cells.renumbered:
                _sort_by_column(cells, room.sorter)
                order = room.sorter.order[: len(order)]
            for cell in order:
                other, r, overlap = cells.columns[cell], room.r[cell], room.overlaps[cell]
                found.others.columns[count] = other
                found.others.values[count] = np.rint(r * UNITS)
                found.overlaps[count] = overlap
                count += np.uint64((overlap >= needed) & (r == r) & profiles.defined[other])
            close_cells(cells)
        found.others.starts[at + 1] = count
