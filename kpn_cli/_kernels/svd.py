"""The largest singular vectors of a sparse matrix. The number of threads changes no bit of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.linear import gram, times_dense, transposed
from kpn_cli.workers import Threads, in_order

Single = NDArray[np.float32]

# Up to this size, solving exactly is as quick as iterating.
_EXACT_SIDE = 1000
# Five rounds. Once the basis is roughly in order, it stays sound for two at a time.
_ROUNDS, _TILE = (1, 2, 2), 2048


def right_singular(
    matrix: CSR, width: int, rank: int, start: Callable[[int], NDArray[Any]], threads: Threads
) -> tuple[Single, NDArray[np.float64]]:
    """The first `rank` right singular vectors as columns, and their values, the largest first.

    `start(n)` gives n uniform numbers. A vector whose value is 0 is all 0.
    """
    by_column, is_wide = transposed(matrix, width), matrix.height < width
    short, long = (matrix, by_column) if is_wide else (by_column, matrix)
    with threadpool_limits(1):
        if short.height <= max(_EXACT_SIDE, 2 * rank):
            squares, vectors = np.linalg.eigh(gram(short, long, threads))
        else:
            squares, vectors = _iterated(short, long, rank + rank // 16 + 8, start, threads)
    squares, vectors = squares[::-1][:rank], vectors[:, ::-1][:, :rank]
    values = np.sqrt(np.where(squares > 1e-10 * squares[0], squares, 0))
    # On the side of the rows, a vector u gives the right one as M'u / its value.
    scales = np.divide(1, values**is_wide, where=values > 0, out=np.zeros(rank))
    vectors = np.ascontiguousarray(vectors * scales, np.float32)
    return _product(long, vectors, threads) if is_wide else vectors, values


def _iterated(
    short: CSR, long: CSR, size: int, start: Callable[[int], NDArray[Any]], threads: Threads
) -> tuple[NDArray[np.float64], Single]:
    """Subspace iteration for the eigenvalues and vectors of short x long, the largest last."""
    count = short.height * size
    bits = np.unpackbits((start(count // 32 + 1) * 2**32).astype("<u4").view(np.uint8), count=count)
    basis = bits.reshape(-1, size) - np.float32(0.5)
    for rounds in _ROUNDS:
        for _ in range(rounds):
            basis = _product(short, _product(long, basis, threads), threads)
        basis = _orthonormal(basis, threads)
    squares, rotation = np.linalg.eigh(_products(_product(long, basis, threads), threads))
    return squares, _times(basis, rotation, threads)


def _orthonormal(columns: Single, threads: Threads) -> Single:
    """By the Cholesky factor of their cosines. The small ridge lets dependent columns pass."""
    products = _products(columns, threads)
    lengths = np.sqrt(products.diagonal()).clip(1e-30)
    factor = np.linalg.cholesky(
        products / lengths / lengths[:, None] + 3e-5 * np.eye(len(products))
    )
    return _times(columns, np.linalg.inv(factor).T / lengths[:, None], threads)


def _tiles(height: int) -> list[slice]:
    return [slice(first, min(first + _TILE, height)) for first in range(0, height, _TILE)]


def _products(columns: Single, threads: Threads) -> NDArray[np.float64]:
    """Each thread's tiles are added in order, a few at a time to bound the memory."""
    tiles, total = _tiles(len(columns)), np.zeros((columns.shape[1],) * 2)
    for first in range(0, len(tiles), 16):
        parts = [columns[rows] for rows in tiles[first : first + 16]]
        for part in in_order(threads, lambda _, tile: tile.T @ tile, None, parts):
            total += part
    return total


def _times(columns: Single, right: NDArray[np.float64], threads: Threads) -> Single:
    """In place."""

    def multiply(factor: Single, rows: slice) -> None:
        columns[rows] = columns[rows] @ factor

    in_order(threads, multiply, right.astype(np.float32), _tiles(len(columns)))
    return columns


def _product(left: CSR, right: Single, threads: Threads) -> Single:
    product = np.empty((left.height, right.shape[1]), np.float32)

    def multiply(single: CSR, rows: slice) -> None:
        tile = single._replace(starts=single.starts[rows.start : rows.stop + 1])
        product[rows] = times_dense(tile, right)

    in_order(
        threads,
        multiply,
        left._replace(values=left.values.astype(np.float32)),
        _tiles(len(product)),
    )
    return product
