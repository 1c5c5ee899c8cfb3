"""The squared error of a predicted rating, split into its neighbours' own and shared parts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# The sums of w^a x mark^b that `error_parts` takes, as (a, b).
POWERS = ((1, 1), (2, 1), (2, 2))


class ErrorParts(NamedTuple):
    squared: Values
    own: Values
    shared: Values


def error_parts(moments: Values, targets: Values) -> ErrorParts:
    """own = the sum of (a_m e_m)^2; shared = the sum of a_m a_j e_m e_j over m != j.

    Neighbour m has the share a_m = w_m / (sum of w), and errs by e_m = mark_m - target.
    `moments[power, ..., 0]` is the sum of w^a x mark^b, and `[..., 1]` that of w^a. NaN where
    there is no prediction.
    """
    (marks, weight), (weighted_marks, squared_weight), (squared_marks, _) = np.moveaxis(
        moments, -1, 1
    )
    weight = np.where(weight > 0, weight, np.nan)
    squared = (marks / weight - targets) ** 2
    own = (squared_marks - 2 * targets * weighted_marks + targets**2 * squared_weight) / weight**2
    return ErrorParts(squared, own, squared - own)
