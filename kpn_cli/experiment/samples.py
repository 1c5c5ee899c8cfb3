"""One example neighbourhood per method, for the paper's Figures 1 and 2."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Method
from kpn_cli.models.neighborhood.model import Engine
from kpn_cli.models.neighborhood.rank_weights import log_weights
from kpn_cli.models.neighborhood.selection import Batch
from kpn_cli.models.neighborhood.weights import EVERYONE


def sample_neighborhoods(engine: Engine, candidates: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """For the method numbered m, at its largest k, over one member's ranked candidates:

    `probabilities_m` of each rank at the first draw, the `ranks_m` chosen, from 1, and `k_m`. The
    member is the first user in tie order with at least the median number of `candidates`, or the
    most rated item. A per-prediction method is shown for an item that all the candidates rated.
    """
    typical = int(np.argmax(candidates >= np.median(candidates)))
    samples: dict[str, NDArray[Any]] = {}
    batches: dict[str, Batch] = {}
    for number, (name, method) in enumerate(engine.methods.items()):
        if not method.has_neighbors:
            continue
        k = method.draw or max(setting.k for setting in engine.settings if setting.method == name)
        member = np.array([typical if method.orientation == "user" else 0])
        batch = batches.setdefault(method.orientation, Batch(engine.population(method), member))
        ranked = batch.ranked(method, EVERYONE)
        if len(ranked.values):
            chosen = np.isin(ranked.columns, batch.choose(method, k).columns)
            weights = np.zeros(len(ranked.values))
            weights[: method.pool] = _sampling_weights(method, ranked.values[: method.pool], k)
            samples[f"probabilities_{number}"] = (weights / weights.sum()).astype(np.float32)
            samples[f"ranks_{number}"] = np.flatnonzero(chosen) + 1
            samples[f"k_{number}"] = np.array(k)
    return samples


def _sampling_weights(method: Method, weights: NDArray[np.float64], k: int) -> NDArray[Any]:
    if method.by_rank:
        logs = log_weights(method, len(weights), k)
        return np.exp(logs - logs.max())
    if method.select == "empirical":
        return weights
    return np.arange(len(weights)) < (len(weights) if method.samples else k)
