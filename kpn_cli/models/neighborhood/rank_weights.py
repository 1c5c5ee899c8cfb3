"""A method's distribution over ranks, tabulated for the numbers of candidates that occur."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import starts_of
from kpn_cli.config.distributions import Distribution
from kpn_cli.config.formula import parse_formula
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.sampling import SamplingWeights

_MOST_KEPT = 1_500_000


class RankWeights:
    """Threads may share one: at worst, two of them tabulate the same n."""

    def __init__(self, method: Parameters, distribution: Distribution, k: int) -> None:
        by_mass = method.discretize == "cdf"
        self._function = distribution.log_mass if by_mass else distribution.log_density
        self._method, self._k, self._depends_on_n = method, k, method.depends_on("n")
        self._tables: dict[int, NDArray[np.float64]] = {}
        self._kept = 0

    def logs(self, n: int) -> NDArray[np.float64]:
        """The logs of the sampling weights of the ranks 1..n."""
        given = {
            name: parse_formula(text).value(n, self._k) for name, text in self._method.parameters
        }
        ranks = np.arange(1.0, n + 1)
        with np.errstate(all="ignore"):
            logs = self._function(ranks, **given)
        # Even a log overflows far down a steep tail. Those ranks come last, one after another.
        return np.where(np.isfinite(logs), logs, -1e290 * ranks)

    def for_sizes(self, sizes: NDArray[np.int64]) -> SamplingWeights:
        if not self._depends_on_n:
            # One table serves every size; a power of two keeps the tables few.
            weights, logs = self._table(1 << int(sizes.max(initial=1)).bit_length())
            return SamplingWeights(np.zeros(len(sizes), np.int64), sizes, weights, logs)
        distinct, which = np.unique(np.append(sizes, 1).clip(1), return_inverse=True)
        weights, logs = np.concatenate([self._table(n) for n in distinct.tolist()], axis=1)
        return SamplingWeights(starts_of(distinct)[which[:-1]], sizes, weights, logs)

    def _table(self, n: int) -> NDArray[np.float64]:
        table = self._tables.get(n)
        if table is None:
            logs = self.logs(n)
            # A density is never near overflow, and the sampler rescales tiny ones.
            table = np.stack([np.exp(logs), logs])
            if self._kept + n <= _MOST_KEPT:
                self._tables[n], self._kept = table, self._kept + n
        return table
