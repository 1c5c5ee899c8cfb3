"""Rescaling ratings, so that no result depends on the unit that they came in."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

_WIDEST_RANGE = 1e12
_FINEST_DIVISION = 10**6


def in_natural_unit(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """The values over a unit that puts the smallest of them from 1 to 2, and that unit.

    Multiples of a common step, as stars and counts are, become the same exact numbers whatever
    they were multiplied by.
    """
    sizes = np.abs(values)
    if not (largest := float(sizes.max(initial=0))):
        return values, 1.0
    smallest = max(float(sizes.min(where=sizes > 0, initial=largest)), largest / _WIDEST_RANGE)
    ratios, steps = values / smallest, 1
    while True:
        scaled = ratios * steps
        whole = np.rint(scaled)
        # Most ratings are exact multiples, and need no tolerance.
        if (inexact := scaled != whole).any():
            inexact = np.abs(scaled - whole) > 2.0**-49 * np.abs(scaled)
        if not inexact.any():
            # Dividing by a power of two is exact.
            power = 2.0 ** math.floor(math.log2(steps))
            return whole / power, smallest / steps * power
        nearest = float(sizes.min(where=inexact, initial=largest)) / smallest * steps
        division = Fraction(nearest).limit_denominator(_FINEST_DIVISION // steps).denominator
        if division == 1:
            return ratios, smallest
        steps *= division
