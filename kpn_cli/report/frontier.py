"""Whether a setting is more accurate than a reference method tuned to the same diversity."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.methods import Method
from kpn_cli.report.run import DatasetResults, Run, Values
from kpn_cli.report.statistics import FEWEST_SEEDS, estimate

AXES = ("aggregate_diversity", "ndcg")


class Point(NamedTuple):
    """A setting's means over seeds, and its gap to the frontier of the method `against`.

    `k` is None where it changes nothing. The gap is NaN unless all seeds have one.
    """

    method: int
    k: int | None
    against: int
    diversity: float
    ndcg: float
    gap: float
    low: float
    high: float
    verdict: str


def unbeaten_of(diversity: Values, ndcg: Values) -> NDArray[np.intp]:
    """The points that no other beats in nDCG at the same or a higher diversity, by rising one."""
    known = np.flatnonzero(~np.isnan(diversity + ndcg))
    order = known[np.lexsort((-ndcg[known], -diversity[known]))]
    return order[ndcg[order] >= np.maximum.accumulate(ndcg[order])][::-1]


def frontier_of(diversity: Values, ndcg: Values) -> tuple[Values, Values]:
    kept = unbeaten_of(diversity, ndcg)
    return diversity[kept], ndcg[kept]


def gaps(diversity: Values, ndcg: Values, reference: int) -> Values:
    """From [seed, method, k] to the same: nDCG minus the frontier's; NaN past its end."""
    found = np.full(ndcg.shape, np.nan)
    for seed in range(len(ndcg)):
        line = frontier_of(diversity[seed, reference], ndcg[seed, reference])
        if len(line[0]):
            found[seed] = ndcg[seed] - np.interp(diversity[seed], *line, right=np.nan)
    return found


def has_frontier(run: Run, dataset: DatasetResults, reference: int) -> bool:
    """It takes both metrics, at several k in every seed."""
    if run.config.picks or not set(AXES) <= set(run.metrics) or not run.methods[reference].uses_k:
        return False
    cells = dataset.values["ndcg"][:, reference, :, dataset.nearest_length()]
    return int(np.count_nonzero(~np.isnan(cells).any(axis=0))) > 1


def beside_sampling(method: Method, other: Method) -> list[str]:
    """The keys, other than those that choose neighbours, in which two methods differ."""
    return method.beside_sampling(other) if method.scope and other.scope else ["algorithm"]


def control_of(run: Run, method: int) -> int | None:
    """A k-NN method from which this one differs only by sampling: the baseline, if it is one."""
    for number in (run.baseline, *range(len(run.methods))):
        other = run.methods[number]
        if other.role == "k-NN" and not beside_sampling(run.methods[method], other):
            return number
    return None


def against_baseline(run: Run, dataset: DatasetResults) -> list[Point]:
    """Every setting, the baseline's own too; none if the baseline has no frontier."""
    return _points(run, dataset, dict.fromkeys(range(len(run.methods)), run.baseline))


def against_controls(run: Run, dataset: DatasetResults) -> list[Point]:
    """The k-PN settings whose control is not the baseline, against that control's frontier."""
    controls = {at: control_of(run, at) for at, m in enumerate(run.methods) if m.role == "k-PN"}
    others = {at: to for at, to in controls.items() if to is not None and to != run.baseline}
    return _points(run, dataset, others)


def _points(run: Run, dataset: DatasetResults, references: dict[int, int]) -> list[Point]:
    references = {at: to for at, to in references.items() if has_frontier(run, dataset, to)}
    if not references:
        return []
    diversity, ndcg = (dataset.values[name][..., dataset.nearest_length()] for name in AXES)
    gaps_to = {to: gaps(diversity, ndcg, to) for to in set(references.values())}
    settings = []
    for method, to in references.items():
        ks = np.flatnonzero(~np.isnan(diversity[:, method] + ndcg[:, method]).any(axis=0))
        varies = run.methods[method].uses_k or run.config.evaluate_users != "all"
        for at in ks if varies else ks[:1]:
            samples = gaps_to[to][:, method, at] * (np.nan if method == to else 1)
            settings.append((method, at, dataset.ks[at] if varies else None, samples))

    compared = sum(not np.isnan(samples).any() for *_, samples in settings)
    points = []
    for method, at, k, samples in settings:
        means = diversity[:, method, at].mean(), ndcg[:, method, at].mean()
        gap, low, high = map(float, estimate(samples, compared))
        to = references[method]
        verdict = "baseline" if method == to else _verdict(gap, low, high, len(samples))
        points.append(Point(method, k, to, means[0], means[1], gap, low, high, verdict))
    return points


def _verdict(gap: float, low: float, high: float, seeds: int) -> str:
    if np.isnan(gap):
        return "more diverse"
    if seeds < FEWEST_SEEDS:
        return "too few seeds"
    return "beyond" if round(low, 12) > 0 else "behind" if round(high, 12) < 0 else "unclear"
