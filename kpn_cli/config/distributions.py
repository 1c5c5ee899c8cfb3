"""The distributions over ranks that `select` can name, as NumPy functions to log weights.

They stay in logs because N1's density spans hundreds of orders of magnitude.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Distribution:
    """`log_density(x, **parameters)`, and `log_mass`: the log of F(x) - F(x - 1)."""

    parameters: tuple[str, ...]
    log_density: Callable[..., Floats]
    log_mass: Callable[..., Floats]
    may_be_negative_or_zero: tuple[str, ...] = ()


def _log_difference(larger: Floats, smaller: Floats) -> Floats:
    """log(exp(larger) - exp(smaller))"""
    return larger + np.log(-np.expm1(smaller - larger))


def _normal_density(x: Floats, mean: float, sd: float) -> Floats:
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def _normal_mass(x: Floats, mean: float, sd: float) -> Floats:
    from scipy.special import log_ndtr

    # By symmetry, in the lower tail, where the distribution function keeps its precision.
    middle = -np.abs(x - 0.5 - mean)
    return _log_difference(log_ndtr((middle + 0.5) / sd), log_ndtr((middle - 0.5) / sd))


def _folded(log_weight: Callable[..., Floats]) -> Callable[..., Floats]:
    """The distribution of |X|, for a normal X with mean theta x sigma."""
    return lambda x, theta, sigma: np.logaddexp(
        log_weight(x, theta * sigma, sigma), log_weight(x, -theta * sigma, sigma)
    )


def _weibull_density(x: Floats, shape: float, scale: float) -> Floats:
    return np.log(shape / scale) + (shape - 1) * np.log(x / scale) - (x / scale) ** shape


def _weibull_mass(x: Floats, shape: float, scale: float) -> Floats:
    mass = _log_difference(-(((x - 1) / scale) ** shape), -((x / scale) ** shape))
    # Far below the scale, F(x) = (x / scale)^shape, which may be too small for a float.
    upper, lower = shape * np.log(x / scale), shape * np.log((x - 1) / scale)
    return np.where(upper < -40, _log_difference(upper, lower), mass)


def _exponential(log_weight: Callable[..., Floats]) -> Callable[..., Floats]:
    """A Weibull distribution of shape 1."""
    return lambda x, rate: log_weight(x, 1.0, 1 / rate)


DISTRIBUTIONS = {
    "normal": Distribution(("mean", "sd"), _normal_density, _normal_mass, ("mean",)),
    "exponential": Distribution(
        ("rate",), _exponential(_weibull_density), _exponential(_weibull_mass)
    ),
    "weibull": Distribution(("shape", "scale"), _weibull_density, _weibull_mass),
    "folded_normal": Distribution(
        ("theta", "sigma"), _folded(_normal_density), _folded(_normal_mass), ("theta",)
    ),
}
