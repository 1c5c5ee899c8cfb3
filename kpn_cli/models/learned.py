"""What a fit takes long to compute, by name. A saved model holds this beside its ratings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import CSR


class Learned:
    """A model is loaded by fitting it again with the `stored` arrays, which are checked first.

    Without those, each array is computed when it is first asked for. A `rough` fit only serves
    to compare settings, and may use single precision.
    """

    def __init__(self, stored: dict[str, NDArray[Any]] | None = None, rough: bool = False) -> None:
        self.arrays, self._is_stored, self.rough = dict(stored or {}), stored is not None, rough

    def dense(
        self,
        name: str,
        shape: tuple[int, ...],
        compute: Callable[[], NDArray[Any]],
        kind: Any = np.float64,
    ) -> NDArray[Any]:
        if not self._is_stored and name not in self.arrays:
            self.arrays[name] = compute()
        array = self.arrays[name]
        if (array.shape, array.dtype, array.flags.c_contiguous) != (shape, kind, True):
            raise ValueError(f"{name} is not an array of {np.dtype(kind)} with the shape {shape}")
        return array

    def sparse(self, name: str, shape: tuple[int, int], compute: Callable[[], CSR]) -> CSR:
        names = [f"{name}.{part}" for part in CSR._fields]
        if not self._is_stored and names[0] not in self.arrays:
            self.arrays |= dict(zip(names, compute(), strict=True))
        matrix = CSR(*(self.arrays[key] for key in names))
        return matrix.checked(*shape) if self._is_stored else matrix
