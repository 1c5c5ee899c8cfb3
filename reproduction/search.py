"""The rule of search.yaml: choose on some seeds, and measure on others."""

from typing import NamedTuple

import numpy as np

from kpn_cli.report.frontier import AXES, gaps
from kpn_cli.report.run import DatasetResults, Run, Values
from kpn_cli.report.statistics import Estimate, estimate
from reproduction.runs import SEARCH, Keys, search_config


class Choice(NamedTuple):
    dataset: str
    model: str
    method: str
    k: int
    gap: float


class Outcome(NamedTuple):
    """A choice on the fresh seeds."""

    choice: Choice
    diversity: float
    ndcg: float
    gap: Estimate
    gap_to_any: Estimate


def axes_of(dataset: DatasetResults) -> tuple[Values, Values]:
    """Aggregate diversity and nDCG, each as [seed, method, k]."""
    diversity, ndcg = (dataset.values[name][..., dataset.nearest_length()] for name in AXES)
    return diversity, ndcg


def gaps_to(dataset: DatasetResults, model: str) -> Values:
    """[seed, method, k]: the gaps to the frontier of this model's k-NN."""
    return gaps(*axes_of(dataset), dataset.methods.index(f"{model} k-NN"))


def gaps_to_any(dataset: DatasetResults, setting: tuple[slice, int, int]) -> Values:
    """[seed]: one setting's gap to the joint frontier of every model's k-NN."""
    nearest = [dataset.methods.index(f"{model} k-NN") for model in SEARCH["models"]]
    # As two methods: all the k-NN points, and the setting repeated to match.
    diversity, ndcg = (
        np.stack(
            np.broadcast_arrays(axis[:, nearest].reshape(len(axis), -1), axis[setting][:, None]), 1
        )
        for axis in axes_of(dataset)
    )
    return gaps(diversity, ndcg, 0)[:, 1, 0]


def candidates(dataset: DatasetResults, model: str) -> list[Choice]:
    """Every sampled setting of one model. Its gap is NaN unless all seeds have one."""
    means = gaps_to(dataset, model).mean(axis=0)
    methods = [dataset.methods.index(f"{model} {sampler}") for sampler in SEARCH["samplers"]]
    return [
        Choice(dataset.name, model, dataset.methods[method], dataset.ks[at], means[method, at])
        for method in methods
        for at in np.flatnonzero(dataset.present[0, method])
    ]


def choose(choosing: Run) -> list[Choice]:
    return [
        max(
            (one for one in candidates(dataset, model) if not np.isnan(one.gap)),
            key=lambda one: one.gap,
        )
        for dataset in choosing.datasets
        for model in SEARCH["models"]
    ]


def frontier_config(choosing: Run) -> Keys:
    chosen = dict.fromkeys(choice.method for choice in choose(choosing))
    return search_config("frontier", SEARCH["fresh_seeds"], chosen)


def outcomes(choices: list[Choice], fresh: Run) -> list[Outcome]:
    """The intervals are Bonferroni-corrected for the number of choices."""
    found, datasets = [], {dataset.name: dataset for dataset in fresh.datasets}
    for choice in choices:
        dataset = datasets[choice.dataset]
        at = slice(None), dataset.methods.index(choice.method), dataset.ks.index(choice.k)
        diversity, ndcg = (values[at].mean() for values in axes_of(dataset))
        gap = estimate(gaps_to(dataset, choice.model)[at], len(choices))
        to_any = estimate(gaps_to_any(dataset, at), len(choices))
        found.append(Outcome(choice, diversity, ndcg, gap, to_any))
    return found
