"""Decorrelated weights, so that neighbours who resemble each other share their vote.

    ((1 - d) I + d C) w = s

s are the neighbours' usual weights, and C = P P' the cosines among their profiles P. Conjugate
gradients need only products with P, so C is never formed.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.cells import (
    Cells,
    CellSpace,
    cell_space,
    close_cells,
    in_cells,
    open_cells,
    row,
)
from kpn_cli._kernels.compiling import kernel, subkernel
from kpn_cli._kernels.csr import CSR
from kpn_cli._kernels.workspace import own_workspace

_RESIDUAL, _MOST_STEPS = 1e-3, 1000
_SPARSITY = 1


class SolverWorkspace(NamedTuple):
    cells: CellSpace
    totals: NDArray[np.float64]


def solver_workspace(width: int) -> SolverWorkspace:
    return SolverWorkspace(cell_space(width), np.empty(width))


def decorrelated(neighbors: CSR, profiles: CSR, width: int, d: float) -> CSR:
    """`profiles` have length 1, and `width` columns."""
    solved = neighbors.with_values(np.zeros(len(neighbors.values)))
    vectors = np.empty((3, neighbors.sizes.max(initial=0)))
    _solve(neighbors, profiles, d, own_workspace(solver_workspace, width), vectors, solved)
    return solved


@subkernel
def _multiply(
    profiles: CSR, chosen: Any, d: float, x: Any, cells: Cells, totals: Any, product: Any
) -> float:
    """product = (1 - d) x + d P (P' x). Returns x' product."""
    for cell in range(len(cells.columns)):
        totals[cell] = 0
    done = 0
    for at in range(len(chosen)):
        first, last = profiles.starts[chosen[at]], profiles.starts[chosen[at] + 1]
        (own, values), weight = in_cells(profiles, first, last, cells, done), x[at]
        done += len(own)
        for entry in range(len(own)):
            totals[own[entry]] += weight * values[entry]
    done, form = 0, 0.0
    for at in range(len(chosen)):
        first, last = profiles.starts[chosen[at]], profiles.starts[chosen[at] + 1]
        own, values = in_cells(profiles, first, last, cells, done)
        done += len(own)
        # Two sums, so that an addition need not wait for the one before.
        even = odd = 0.0
        for pair in range(len(own) // 2):
            even += totals[own[2 * pair]] * values[2 * pair]
            odd += totals[own[2 * pair + 1]] * values[2 * pair + 1]
        if len(own) % 2:
            even += totals[own[len(own) - 1]] * values[len(own) - 1]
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
        cells, squares = open_cells(profiles, chosen, _SPARSITY, work.cells), 0.0
        for at in range(len(chosen)):
            residual[at] = direction[at] = weights[at]
            squares += weights[at] ** 2
        # The error of w is up to the residual / (1 - d), so a large d needs a smaller one.
        enough = (_RESIDUAL * min(2 * (1 - d), 1.0)) ** 2 * squares
        for _ in range(_MOST_STEPS):
            if squares <= enough:
                break
            step = squares / _multiply(profiles, chosen, d, direction, cells, work.totals, product)
            before, squares = squares, 0.0
            for at in range(len(chosen)):
                solution[at] += step * direction[at]
                residual[at] -= step * product[at]
                squares += residual[at] ** 2
            for at in range(len(chosen)):
                direction[at] = residual[at] + squares / before * direction[at]
        close_cells(cells)
