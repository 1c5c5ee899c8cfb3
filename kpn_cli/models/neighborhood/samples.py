"""An example neighbourhood, for the paper's Figures 1 and 2."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.models.neighborhood.parameters import Parameters
from kpn_cli.models.neighborhood.population import Population
from kpn_cli.models.neighborhood.selection import batches_of
from kpn_cli.models.neighborhood.weights import EVERYONE


def sample(
    population: Population, member: int, method: Parameters, k: int
) -> dict[str, NDArray[Any]]:
    """Ranks start at 1. A per-prediction method is shown for an item that all candidates rated."""
    batch, k = next(batches_of(population, np.array([member]))), method.draw or k
    ranked = batch.ranked(method, EVERYONE)
    if not len(ranked.values):
        return {}
    chances = np.zeros(len(ranked.values))
    eligible: NDArray[Any] = ranked.values[: method.pool]
    if method.by_rank:
        logs = population.rank_weights(method, k).logs(len(eligible))
        eligible = np.exp(logs - logs.max())
    elif method.select != "empirical":
        eligible = np.arange(len(eligible)) < (len(eligible) if method.samples else k)
    chances[: method.pool] = eligible
    chosen = np.isin(ranked.columns, batch.choose(method, k).columns)
    probabilities = (chances / chances.sum()).astype(np.float32)
    return {"probabilities": probabilities, "ranks": np.flatnonzero(chosen) + 1, "k": np.array(k)}
