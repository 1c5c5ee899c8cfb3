"""A method's distribution over ranks, tabulated for the numbers of candidates that occur."""

import numpy as np
from numpy.typing import NDArray

from kpn_cli._kernels.csr import starts_of
from kpn_cli.config.distributions import Distribution
from kpn_cli.config.formula import parse_formula
from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.sampling import TINY, SamplingWeights

_MOST_KEPT = 8_000_000
# The weights of the ranks, and their logs if the sampler may need them.
_Table = tuple[NDArray[np.float64], NDArray[np.float64]]


class RankWeights:
    """Threads may share one: at worst, two of them tabulate the same n."""

    def __init__(self, method: Parameters, distribution: Distribution, k: int) -> None:
        by_mass = method.discretize == "cdf"
        self._function = distribution.log_mass if by_mass else distribution.log_density
        self._method, self._k, self._depends_on_n = method, k, method.depends_on("n")
        self._tables: dict[int, _Table] = {}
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
        tables = [self._table(n) for n in distinct.tolist()]
        weights, logs = np.concatenate([plain for plain, _ in tables]), np.empty(0)
        if any(len(its) for _, its in tables):
            # Where no log is ever read, the weights only keep the others' places.
            logs = np.concatenate([its if len(its) else plain for plain, its in tables])
        return SamplingWeights(starts_of(distinct)[which[:-1]], sizes, weights, logs)

    def _table(self, n: int) -> _Table:
        table = self._tables.get(n)
        if table is None:
            # A density is never near overflow, and the sampler rescales tiny ones.
            weights = np.exp(logs := self.logs(n))
            table = weights, logs if weights.min() < TINY else np.empty(0)
            if (kept := self._kept + n + len(table[1])) <= _MOST_KEPT:
                self._tables[n], self._kept = table, kept
        return table
