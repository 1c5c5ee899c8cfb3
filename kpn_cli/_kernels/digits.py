"""Numbers as they are shown."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.compiling import kernel

_POWERS = 10 ** np.arange(301.0)


def significant(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rounded to ten digits."""
    rounded = np.array(values, np.float64)
    _round(rounded, _POWERS)
    return rounded


@kernel
def _round(values: NDArray[np.float64], powers: NDArray[np.float64]) -> None:
    for at in range(len(values)):
        size = np.fmin(np.fmax(abs(values[at]), 1e-290), 1e300)
        decimals = 9 - int(np.floor(np.log10(size)))
        up, down = powers[max(decimals, 0)], powers[max(-decimals, 0)]
        values[at] = np.rint(values[at] * up / down) * down / up + 0.0
