"""A floor for the paper's grid: the additions that no order of work avoids, at their best speed.

Every rating that enters a correlation or a score is added to a running sum at least once. The
floor leaves out start-up, reading, ranking, drawing, cutting lists, metrics and storage.
"""

from collections.abc import Iterator

import numba
import numpy as np

from benchmarks.bench import Bench, Cost, Row, side_by_side, timed
from kpn_cli._kernels.simd import add_to_bucket
from kpn_cli.config.datasets import DatasetSpec
from kpn_cli.config.load import load_config
from kpn_cli.data.load import load_dataset
from kpn_cli.data.splits import numbered, train_and_test
from kpn_cli.models.learned import Learned
from kpn_cli.models.neighborhood.passes import plan_passes
from kpn_cli.models.neighborhood.population import Population
from kpn_cli.models.neighborhood.selection import batches_of
from kpn_cli.workers import Threads


@numba.njit
def _add_in_cache(cells, values, sums, times):
    for _ in range(times):
        for at in range(len(cells)):
            add_to_bucket(sums, np.uint64(cells[at]), (0.5 * values[at], 0.5))


def _seconds_per_addition() -> float:
    """With everything in the first-level cache."""
    count, times = 1024, 200_000
    arrays = np.random.default_rng(0).permutation(count).astype(np.uint32), np.ones(count)
    costs = [timed(lambda: _add_in_cache(*arrays, np.zeros(2 * count), times)) for _ in range(5)]
    return min(costs).seconds / (count * times)


def floor(bench: Bench) -> Iterator[Row]:
    config = load_config("paper")
    dataset = load_dataset(DatasetSpec.of_file(bench.hetrec), bench.scratch)
    split = numbered(*train_and_test(dataset, config.split, 0), 0)
    train, popularity = split.train.ratings, split.train.catalog.popularity
    counts = {"correlations": (popularity * (popularity - 1) // 2).sum()}
    counts |= {"fixed scores": 0, "per-prediction scores": 0}
    for one in plan_passes(config.settings):
        if one.sizes.per_item:
            # Up to k raters of each item that a user has not rated.
            raters = np.minimum(popularity, one.ks[-1])
            counts["per-prediction scores"] += (raters * (train.height - popularity)).sum()
            continue
        for batch in batches_of(
            Population(split.train, "user", [one.method], Threads(1), Learned()),
            np.arange(train.height),
        ):
            neighbors = batch.choose(one.method, one.to_choose)
            counts["fixed scores"] += train.sizes[neighbors.columns].sum()
    each = _seconds_per_addition()
    for name, count in counts.items():
        yield Row(f"additions for {name}", "", result=f"{count / 1e9:.2f} billion")
    least = Cost(sum(counts.values()) * each / 2)
    (ours,) = side_by_side(3, lambda: bench.run("paper", bench.hetrec))
    job = f"the paper's grid against the floor, at {each * 1e9:.2f} ns an addition on two cores"
    yield Row(job, ours, least, f"{ours.seconds / least.seconds:.1f}x")
