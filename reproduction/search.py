"""The rule of search.yaml: choose on some seeds, and measure on others."""

from typing import NamedTuple

import numpy as np

from kpn_cli.report.frontier import gaps, positions
from kpn_cli.report.run import Results, Run
from kpn_cli.report.statistics import Estimate, Values, estimate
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


def curve(dataset: Results, method: str) -> Values:
    """[seed, axis, k]: the aggregate diversity, and the nDCG."""
    return positions(list(dataset.methods[method].per_k().values()), dataset.l)


def candidates(dataset: Results, model: str) -> list[Choice]:
    """Every sampled setting of one model. Its gap is NaN unless all seeds have one."""
    found, nearest = [], curve(dataset, f"{model} k-NN")
    for method in (f"{model} {sampler}" for sampler in SEARCH["samplers"]):
        means = gaps(curve(dataset, method), nearest).mean(axis=0)
        for k, gap in zip(dataset.methods[method].per_k(), means, strict=True):
            found.append(Choice(dataset.name, model, method, k, gap))
    return found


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
        place = positions([dataset.methods[choice.method].per_k()[choice.k]], dataset.l)
        nearest = {model: curve(dataset, f"{model} k-NN") for model in SEARCH["models"]}
        diversity, ndcg = place[..., 0].mean(axis=0)
        gap, to_any = (
            estimate(gaps(place, reference)[:, 0], len(choices))
            for reference in (nearest[choice.model], np.concatenate([*nearest.values()], axis=-1))
        )
        found.append(Outcome(choice, diversity, ndcg, gap, to_any))
    return found
