"""The sparse matrix that kernels read and write."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class CSR(NamedTuple):
    """Compressed sparse rows: row r is `columns[starts[r]:starts[r + 1]]`, with its `values`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.uint32]
    values: NDArray[np.float64]

    @classmethod
    def identity(cls, size: int) -> "CSR":
        return cls(np.arange(size + 1), np.arange(size, dtype=np.uint32), np.ones(size))

    @classmethod
    def of_dense(cls, matrix: NDArray[np.float64]) -> "CSR":
        filled = matrix != 0
        return cls(
            starts_of(filled.sum(axis=1)), filled.nonzero()[1].astype(np.uint32), matrix[filled]
        )

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.starts[1:] - self.starts[:-1]

    def checked(self, height: int, width: int) -> "CSR":
        """For arrays from a file, since kernels check no bounds. Raises ValueError."""
        kinds = [(array.dtype, array.ndim, array.flags.c_contiguous) for array in self]
        if not (
            kinds == [(kind, 1, True) for kind in (np.int64, np.uint32, np.float64)]
            and (self.height, self.starts[0]) == (height, 0)
            and self.starts[-1] == len(self.columns) == len(self.values)
            and self.sizes.min(initial=0) >= 0
            and self.columns.max(initial=0) < width
        ):
            raise ValueError("a sparse matrix is malformed")
        return self

    def owners(self) -> NDArray[np.uint32]:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.uint32), self.sizes)

    def per_row(self, operation: np.ufunc, entries: NDArray[Any]) -> NDArray[Any]:
        """Each row's entries reduced by `operation`; 0 for an empty row."""
        filled = self.sizes > 0
        result = np.zeros(self.height, entries.dtype)
        result[filled] = operation.reduceat(entries, self.starts[:-1][filled])
        return result

    def means(self) -> NDArray[np.float64]:
        return self.per_row(np.add, self.values) / np.maximum(self.sizes, 1)

    def lengths(self) -> NDArray[np.float64]:
        return np.sqrt(self.per_row(np.add, self.values**2))

    def normalized(self) -> "CSR":
        """Each row at length 1, unless it is all 0."""
        lengths = self.lengths()
        return self.with_values(
            self.values / np.repeat(np.where(lengths > 0, lengths, 1), self.sizes)
        )

    def with_values(self, values: NDArray[np.float64]) -> "CSR":
        return CSR(self.starts, self.columns, values)

    def only(self, keep: NDArray[np.bool_]) -> "CSR":
        """The same rows, with the entries that `keep` marks."""
        return CSR(starts_of(keep)[self.starts], self.columns[keep], self.values[keep])

    def entries_of(self, rows: NDArray[np.int64], most: int = 2**62) -> tuple[Any, Any]:
        """The `starts` of a matrix of these rows, each cut at `most` entries, and those entries."""
        first = self.starts[rows]
        sizes = np.minimum(self.starts[rows + 1] - first, most)
        starts = starts_of(sizes)
        entries = np.repeat(first - starts[:-1], sizes)
        entries += np.arange(starts[-1])
        return starts, entries

    def select(self, rows: NDArray[np.int64], most: int = 2**62) -> "CSR":
        starts, entries = self.entries_of(rows, most)
        return CSR(starts, self.columns[entries], self.values[entries])

    def spread(self, present: NDArray[np.bool_]) -> "CSR":
        """These rows at the places where `present` is true, and empty ones between."""
        return self._replace(starts=self.starts[starts_of(present)])

    def first(self, count: int) -> "CSR":
        return self.select(np.arange(self.height), count)

    def find(self, other: "CSR") -> NDArray[np.int64]:
        """For each entry of `other`, the entry here with the same row and column, or -1."""
        here = np.append(pair_keys(self.owners(), self.columns), np.iinfo(np.int64).max)
        wanted = pair_keys(other.owners(), other.columns)
        order = np.argsort(here, kind="stable")
        found = order[np.searchsorted(here[order], wanted)]
        return np.where(here[found] == wanted, found, -1)


def pair_keys(rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.int64]:
    """One number per pair, which sorts by row and then column: row x 2^32 + column."""
    keys = rows.astype(np.int64)
    keys <<= 32
    keys |= columns
    return keys


def starts_of(sizes: NDArray[Any]) -> NDArray[np.int64]:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def positions_in(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """0, 1, ... within each of consecutive groups of these sizes."""
    starts = starts_of(sizes)
    return np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)


def blank_csr(sizes: NDArray[Any]) -> CSR:
    """Rows of these sizes for a kernel to fill."""
    starts = starts_of(sizes)
    return CSR(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1]))


def sort_with_order(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sorts keys of 0 or more in place, and returns where each was. Equal ones keep their order."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)) << bits >= 2**63:
        order = np.argsort(keys, kind="stable")
        keys.sort()
        return order
    # Sorting numbers that end in their place is several times as fast as `argsort`.
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    order = keys & (1 << bits) - 1
    keys >>= bits
    return order


def csr_of(rows: NDArray[Any], columns: NDArray[Any], values: NDArray[Any], height: int) -> CSR:
    """From distinct (row, column) pairs in any order, with each row's columns ascending."""
    return sorted_csr(rows, columns, values, height)[0]


def sorted_csr(rows: Any, columns: Any, values: Any, height: int) -> tuple[CSR, NDArray[np.int64]]:
    """The same, and the pair that each entry came from."""
    bits = int(columns.max(initial=0)).bit_length()
    order = sort_with_order(keys := rows.astype(np.int64) << bits | columns)
    starts = np.searchsorted(keys, np.arange(height + 1) << bits)
    keys &= (1 << bits) - 1
    return CSR(starts, keys.astype(np.uint32), values[order].astype(np.float64, copy=False)), order


def stacked(parts: Sequence[CSR]) -> CSR:
    return CSR(
        starts_of(np.concatenate([part.sizes for part in parts])),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.values for part in parts]),
    )
