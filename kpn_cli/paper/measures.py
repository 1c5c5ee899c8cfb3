"""What a run measures for the paper alone: Figures 1, 2 and 4, and the error decomposition."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.listing import Listing
from kpn_cli.experiment.one_split import Findings, Study
from kpn_cli.models.interface import ItemScorer, NeighborSampler, RatingPredictor
from kpn_cli.paper.agreement import agreement
from kpn_cli.paper.decomposition import decomposition
from kpn_cli.workers import Workers


def _measure(evaluation: Evaluation, listing: Listing, workers: Workers) -> Findings:
    config, split, errors, notes = evaluation.config, evaluation.split, [], []
    shown = {} if config.choose or config.task == "basket" else _shown(config, evaluation.settings)
    places = [place for of_method in shown.values() for place in of_method]
    correlations = agreement(places, listing.fits, evaluation, workers).tolist() if places else []
    if config.error_decomposition and np.ptp(split.train.ratings.values) == 0:
        notes.append(
            "There is no error decomposition: all the training ratings are equal, so every "
            "method predicts that rating."
        )
    elif config.error_decomposition:
        errors = decomposition(split, evaluation.settings, listing.fits, workers)
    results = {
        "compared": list(shown),
        "rank_correlation": [[r if r == r else None for r in row] for row in correlations],
        "error_decomposition": errors,
    }
    return Findings(results, _samples(config, shown, listing), notes)


def _protocols(config: Config) -> tuple[type, ...]:
    """A report of `choose` has none of the paper's figures."""
    figures = () if config.choose else (ItemScorer, NeighborSampler)
    return (*figures, *([RatingPredictor] if config.error_decomposition else ()))


STUDY = Study(_measure, _protocols)


def _shown(config: Config, keys: Sequence[tuple[str, int]]) -> dict[str, list[int]]:
    """A grid has too many pairs to compare, so a method is shown by its first variant or pick."""
    shown: dict[str, list[int]] = {}
    first: dict[str, str] = {}
    for place, (name, _) in enumerate(keys):
        is_first = first.setdefault(config.family(name), name) == name
        if is_first and not (config.picks and name in shown):
            shown.setdefault(name, []).append(place)
    return shown


def _samples(
    config: Config, shown: dict[str, list[int]], listing: Listing
) -> dict[str, NDArray[Any]]:
    """For the config's m-th method, or variant if none is picked, at its largest k: `k_m` etc.

    The user is the first in tie order with at least the median number of candidates.
    """
    typical = int(np.argmax(listing.candidates >= np.median(listing.candidates)))
    names = list(config.families if config.picks else config.methods)
    numbers = {
        places[-1]: names.index(config.family(name) if config.picks else name)
        for name, places in shown.items()
    }
    return {
        f"{key}_{numbers[place]}": array
        for group, fitted in listing.fits
        if isinstance(fitted, NeighborSampler)
        for place, base in group.sources.items()
        if place in numbers
        for key, array in fitted.sample(group.setting_behind(base), typical).items()
    }
