"""The paper's section 3.3: a prediction's squared error, in its own and its shared part."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR
from kpn_cli.models.neighborhood.scores import ScoreFormula

# The sums of w^a x term^b that `error_parts` takes, as (a, b).
POWERS = ((1, 1), (2, 1), (2, 2))


def error_parts(
    moments: NDArray[np.float64], test: CSR, formula: ScoreFormula
) -> NDArray[np.float64]:
    """The squared error; own = the sum of (a_m e_m)^2; shared = that of a_m a_j e_m e_j, m != j.

    Neighbour m has the share a_m = w_m / (sum of w), and errs by e_m = term_m - target.
    `moments[power, ..., 0]` is the sum of w^a x term^b, and `[..., 1]` that of w^a.
    """
    targets, scales = test.values / formula.unit, np.full(len(test.values), formula.unit)
    for table, rows in ((formula.users, test.owners()), (formula.items, test.columns)):
        if len(table):
            means, deviations = table[rows].T
            targets, scales = (targets - means) / deviations, scales * deviations
    (terms, weight), (weighted, squared_weight), (squares, _) = np.moveaxis(moments, -1, 1)
    weight = np.where(weight > 0, weight, np.nan)
    squared = (terms / weight - targets) ** 2
    own = (squares - 2 * targets * weighted + targets**2 * squared_weight) / weight**2
    return np.array([squared, own, squared - own]) * scales**2
