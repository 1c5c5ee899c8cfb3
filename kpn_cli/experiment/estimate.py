"""What a search will roughly take, from the sizes of the data alone.

The factors are seconds on one core, from the machine of docs/performance.md. No result uses them.
"""

from typing import NamedTuple

import numpy as np

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting, model_class
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.experiment.capacity import memory_needed, within_limit
from kpn_cli.experiment.listing import MOST_KEPT, fit_key
from kpn_cli.experiment.search import MOST_CANDIDATES, fitted_keys, sample_size
from kpn_cli.models.low_rank import RESCORED, rank_of

# The shares of the ratings that a validation cut trains on and judges by, with the usual fifths.
_TRAINED, _JUDGED = 0.64, 0.16
_STEPS_PER_KEY, _BALANCES, _FINALISTS = 3, 40, 2
# A fit for the test part has more ratings than one for validation.
_TEST_FACTOR = 1.4
_INTERPRETER_BYTES = 300_000_000


class _Sizes(NamedTuple):
    """A pair of users is two who rated one item, and a pair of items two that one user rated."""

    ratings: float
    users: int
    items: int
    user_pairs: float
    item_pairs: float


def _seconds(setting: Setting, sizes: _Sizes) -> tuple[float, float]:
    """For its fit, and for everyone's lists."""
    (_, k, method), (ratings, users, items, user_pairs, item_pairs) = setting, sizes
    side, lists = min(users, items), 2e-5 * users
    solving = 8e-9 * bool(getattr(method, "decorrelate", 0))
    if method.algorithm == "ease":
        return 3.3e-11 * side**3 + 2e-9 * item_pairs, lists + 3.5e-10 * ratings * side
    if method.counts_candidates:
        ranking = (1e-8 if getattr(method, "samples", False) else 4e-9) * user_pairs
        return 0, lists + ranking + (1e-9 + solving) * users * k * item_pairs / ratings
    if method.uses_k:
        fit = 3e-9 * item_pairs + items * k * (1e-7 + solving * user_pairs / ratings)
        return fit, lists + 1e-9 * ratings * k
    return 0, lists + 1e-9 * users * items


def search_cost(config: Config, dataset: Dataset, jobs: int) -> tuple[float, int]:
    """The seconds for one seed, and the bytes at the peak."""
    rows, counts = dataset.ratings, dataset.ratings.counts()
    ratings, users, items = counts.values()
    pairs = ((np.bincount(side) ** 2.0).sum() * _TRAINED**2 for side in (rows.items, rows.users))
    sizes = _Sizes(ratings * _TRAINED, users, items, *pairs)
    sample = min(sample_size(np.full(users, _JUDGED * ratings / users)) / users, 1)
    settings, work, passes = within_limit(config, counts)[0], 1.2e-5 * users * _BALANCES, []
    for family in dict.fromkeys(one.family for one in settings):
        given = [one for one in settings if one.family == family]
        fits = {fit_key(one): one for one in given}
        fit, lists = np.mean([_seconds(one, sizes) for one in fits.values()], axis=0)
        work += (len(fits) + _STEPS_PER_KEY * len(fitted_keys(given))) * (fit + sample * lists)
        passes.append(fit + lists)
    work += _FINALISTS * np.mean(passes) + _TEST_FACTOR * sum(passes) * config.split.windows
    for rank in {rank_of(one.parameters, users, items) for one in settings if one.parameters.svd}:
        solving = 6e-9 * rank * sizes.ratings + 1.6e-10 * rank**2 * min(users, items)
        work += (1 + _TEST_FACTOR) * (solving + 1e-9 * users * RESCORED * rank)
    largest = max(model_class(one.parameters.algorithm).memory(counts, [one]) for one in settings)
    kept = max(min(MOST_KEPT, 4 * largest), 12 * min(MOST_CANDIDATES, 12 * RESCORED * users))
    memory = _INTERPRETER_BYTES + memory_needed(config, dataset, jobs) + kept
    # Reading and splitting use one core.
    return 2 + 2.5e-6 * ratings + work / jobs, memory
