"""Adding up sparse rows in dense buckets, at a cost that follows the entries touched.

Where the rows cover much of the matrix's width, each column is a bucket. Otherwise the columns
that occur get the buckets 0, 1, ..., and the loops over buckets stay the same.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import inlined, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.simd import prefetch

NO_BUCKET = np.uint32(0xFFFFFFFF)


class Buckets(NamedTuple):
    """If `renumbered`, `of_entries` holds the bucket of each entry, in the order of the rows."""

    of_column: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    of_entries: NDArray[np.uint32]
    renumbered: bool


class BucketSpace(NamedTuple):
    """Between uses, `of_column` is all NO_BUCKET, and `sums` all 0."""

    identity: NDArray[np.uint32]
    of_column: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    entries: NDArray[np.uint32]
    sums: NDArray[np.float64]


def bucket_space(width: int) -> BucketSpace:
    identity = np.arange(width, dtype=np.uint32)
    return BucketSpace(
        identity, np.full(width, NO_BUCKET), identity.copy(), identity.copy(), np.zeros(width)
    )


@inlined
def row(matrix: CSR, index: Any) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    start, stop = matrix.starts[index], matrix.starts[index + 1]
    return matrix.columns[start:stop], matrix.values[start:stop]


@inlined
def fetch_ahead(matrix: CSR, first: int) -> None:
    """Asks for the 64 entries from `first` on. The hardware follows on once a row is read."""
    for at in range(0, 64, 16):
        prefetch(matrix.columns, first + at)
        prefetch(matrix.values, first + at)
        prefetch(matrix.values, first + at + 8)


@inlined
def _entries_in(matrix: CSR, rows: NDArray[np.uint32]) -> int:
    entries = 0
    for index in rows:
        entries += matrix.starts[index + 1] - matrix.starts[index]
    return entries


@subkernel
def sum_rows(
    matrix: CSR,
    rows: NDArray[np.uint32],
    weights: NDArray[np.float64],
    skipped: NDArray[np.uint32],
    sparsity: int,
    space: BucketSpace,
    totals: NDArray[np.float64],
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """The weighted sum of these rows, in one pass: its columns in any order, and their `totals`.

    A column whose total is 0, as the `skipped` ones' are, may be left out.
    """
    sums, touched, count = space.sums, space.columns, np.uint64(0)
    is_dense = sparsity * _entries_in(matrix, rows) >= len(sums)
    for at in range(len(rows)):
        fetch_ahead(matrix, matrix.starts[rows[min(at + 2, len(rows) - 1)]])
        (columns, values), weight, noted = row(matrix, rows[at]), weights[at], touched[count:]
        for entry in range(len(columns)):
            column = columns[entry]
            sums[column] += weight * values[entry]
            if not is_dense:
                noted[entry] = column
        count += np.uint64(len(columns))
    for column in skipped:
        sums[column] = 0
    if is_dense:
        for at in range(len(sums)):
            totals[at], sums[at] = sums[at], 0
        return space.identity, totals[: len(sums)]
    # A column's first mention takes its total, and leaves 0 for the others.
    kept = np.uint64(0)
    for column in touched[:count]:
        total = sums[column]
        touched[kept], totals[kept], sums[column] = column, total, 0
        # As an integer, the comparison need not allow for NaN, and is quicker.
        kept += np.uint64(np.float64(total).view(np.int64) != 0)
    return touched[:kept], totals[:kept]


@subkernel
def open_buckets(
    matrix: CSR, rows: NDArray[np.uint32], sparsity: int, space: BucketSpace
) -> Buckets:
    """Buckets for these rows: renumbered if there are over `sparsity` columns for each entry."""
    entries = _entries_in(matrix, rows)
    if entries * sparsity >= len(space.identity):
        return Buckets(space.identity, space.identity, matrix.columns, False)
    # First all the entries' columns in one run, so that their look-ups can be fetched ahead.
    columns, filled = space.entries, np.uint64(0)
    for at in range(len(rows)):
        ahead = matrix.starts[rows[min(at + 8, len(rows) - 1)]]
        prefetch(matrix.columns, ahead)
        prefetch(matrix.values, ahead)
        prefetch(matrix.values, ahead + 8)
        for column in row(matrix, rows[at])[0]:
            columns[filled] = column
            filled += np.uint64(1)
    count = 0
    for at in range(entries):
        prefetch(space.of_column, columns[min(at + 24, entries - 1)])
        column = columns[at]
        bucket = space.of_column[column]
        space.of_column[column] = columns[at] = min(bucket, np.uint32(count))
        space.columns[np.uint64(count)] = column
        count += bucket == NO_BUCKET
    return Buckets(space.of_column, space.columns[:count], space.entries, True)


@subkernel
def close_buckets(buckets: Buckets) -> None:
    if buckets.renumbered:
        for column in buckets.columns:
            buckets.of_column[column] = NO_BUCKET


@inlined
def in_buckets(matrix: CSR, first: int, last: int, buckets: Buckets, done: int) -> tuple[Any, Any]:
    """The buckets and values of the entries first..last. `done` opened entries come before."""
    start = done if buckets.renumbered else first
    return buckets.of_entries[start : start + last - first], matrix.values[first:last]


def aligned_zeros(count: int) -> NDArray[np.float64]:
    """Zeros that start on a cache line, so that no bucket straddles two."""
    padded = np.zeros(count + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + count]
