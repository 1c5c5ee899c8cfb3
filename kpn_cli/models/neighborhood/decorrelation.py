"""Decorrelated weights, so that neighbours who resemble each other share their vote.

    ((1 - d) I + d C) w = s

s are the neighbours' usual weights, and C = P P' the cosines among their profiles P. Conjugate
gradients need only products with P, so C is never formed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.buckets import (
    Buckets,
    BucketSpace,
    bucket_space,
    close_buckets,
    in_buckets,
    open_buckets,
    row,
)
from kpn_cli._kernels.compiling import kernel, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.workspace import thread_workspace

_RESIDUAL, _MOST_STEPS = 1e-3, 1000
_SPARSITY = 1


class SolverWorkspace(NamedTuple):
    buckets: BucketSpace
    totals: NDArray[np.float64]


def solver_workspace(width: int) -> SolverWorkspace:
    return SolverWorkspace(bucket_space(width), np.empty(width))


def decorrelated(neighbors: CSR, profiles: CSR, width: int, d: float) -> CSR:
    """`profiles` have length 1, and `width` columns."""
    solved = neighbors.with_values(np.zeros(len(neighbors.values)))
    vectors = np.empty((3, neighbors.sizes.max(initial=0)))
    _solve(neighbors, profiles, d, thread_workspace(solver_workspace, width), vectors, solved)
    return solved


@subkernel
def _multiply(
    profiles: CSR, chosen: Any, d: float, x: Any, buckets: Buckets, totals: Any, product: Any
) -> float:
    """product = (1 - d) x + d P (P' x). Returns x' product."""
    for bucket in range(len(buckets.columns)):
        totals[bucket] = 0
    done = 0
    for at in range(len(chosen)):
        first, last = profiles.starts[chosen[at]], profiles.starts[chosen[at] + 1]
        (buckets_of_row, values), weight = in_buckets(profiles, first, last, buckets, done), x[at]
        done += len(buckets_of_row)
        for entry in range(len(buckets_of_row)):
            totals[buckets_of_row[entry]] += weight * values[entry]
    done, form = 0, 0.0
    for at in range(len(chosen)):
        first, last = profiles.starts[chosen[at]], profiles.starts[chosen[at] + 1]
        buckets_of_row, values = in_buckets(profiles, first, last, buckets, done)
        done += len(buckets_of_row)
        # Two sums, so that an addition need not wait for the one before.
        even = odd = 0.0
        for pair in range(len(buckets_of_row) // 2):
            even += totals[buckets_of_row[2 * pair]] * values[2 * pair]
            odd += totals[buckets_of_row[2 * pair + 1]] * values[2 * pair + 1]
        if len(buckets_of_row) % 2:
            even += (
                totals[buckets_of_row[len(buckets_of_row) - 1]] * values[len(buckets_of_row) - 1]
            )
        product[at] = (1 - d) * x[at] + d * (even + odd)
        form += x[at] * product[at]
    return form


@kernel
def _solve(
    neighbors: CSR, profiles: CSR, d: float, work: SolverWorkspace, vectors: Any, solved: CSR
) -> None:
    residual, direction, product = vectors[0], vectors[1], vectors[2]
    for member in range(len(neighbors.starts) - 1):
        (chosen, weights), solution = row(neighbors, member), row(solved, member)[1]
        buckets, squares = open_buckets(profiles, chosen, _SPARSITY, work.buckets), 0.0
        for at in range(len(chosen)):
            residual[at] = direction[at] = weights[at]
            squares += weights[at] ** 2
        # The error of w is up to the residual / (1 - d), so a large d needs a smaller one.
        enough = (_RESIDUAL * min(2 * (1 - d), 1.0)) ** 2 * squares
        for _ in range(_MOST_STEPS):
            if squares <= enough:
                break
            step = squares / _multiply(
                profiles, chosen, d, direction, buckets, work.totals, product
            )
            before, squares = squares, 0.0
            for at in range(len(chosen)):
                solution[at] += step * direction[at]
                residual[at] -= step * product[at]
                squares += residual[at] ** 2
            for at in range(len(chosen)):
                direction[at] = residual[at] + squares / before * direction[at]
        close_buckets(buckets)
