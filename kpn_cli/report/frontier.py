"""Whether a setting is more accurate than a reference method tuned to the same diversity."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.report.rows import Row
from kpn_cli.report.run import Results, Run
from kpn_cli.report.statistics import FEWEST_SEEDS, Values, estimate

AXES = ("aggregate_diversity", "ndcg")


class Point(NamedTuple):
    """A setting's means over seeds, and its gap to the frontier of the method `against`.

    `k` is None where it changes nothing. The gap is NaN unless all seeds have one.
    """

    method: str
    k: int | None
    against: str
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


def positions(settings: Sequence[Row], l: int) -> Values:
    """[seed, axis, setting]: the aggregate diversity, and the nDCG."""
    return np.array([[row.by_seed(axis, [l])[:, 0] for axis in AXES] for row in settings]).T


def gaps(settings: Values, reference: Values) -> Values:
    """From `positions` to [seed, setting]: nDCG minus the frontier's; NaN past its end."""
    found = np.full(settings[:, 0].shape, np.nan)
    for seed, (diversity, ndcg) in enumerate(settings):
        if len(kept := unbeaten_of(*reference[seed])):
            x, y = reference[seed][:, kept]
            found[seed] = ndcg - np.interp(diversity, x, y, right=np.nan)
    return found


def against_baseline(run: Run, dataset: Results) -> list[Point]:
    """Every setting, the baseline's own too; none if the baseline has no frontier."""
    return against(dataset, dict.fromkeys(dataset.methods, run.config.baseline))


def against(dataset: Results, references: Mapping[str, str]) -> list[Point]:
    """Each method's settings against the frontier that its reference draws over several k."""
    if dataset.on_validation:
        return []
    curves = {name: _curve(dataset, name) for name in set(references.values())}
    settings = []
    for name, to in references.items():
        ks, line = curves[to]
        if len(ks) > 1 and dataset.config.methods[to].uses_k:
            ks, places = _curve(dataset, name)
            found = gaps(places, line) * (np.nan if name == to else 1)
            settings += [(name, k, to, places[..., at], found[:, at]) for at, k in enumerate(ks)]
    compared = sum(not np.isnan(by_seed).any() for *_, by_seed in settings)
    points = []
    for name, k, to, place, by_seed in settings:
        gap, low, high = map(float, estimate(by_seed, compared))
        verdict = "baseline" if name == to else _verdict(gap, low, high, len(by_seed))
        diversity, ndcg = place.mean(axis=0)
        points.append(Point(name, k, to, diversity, ndcg, gap, low, high, verdict))
    return points


def _curve(dataset: Results, method: str) -> tuple[list[int | None], Values]:
    """The values of k that have both figures in every seed, and their `positions`."""
    rows = dataset.methods[method].per_k()
    places = positions(list(rows.values()), dataset.l)
    known = np.flatnonzero(~np.isnan(places).any(axis=(0, 1)))
    if dataset.config.methods[method].uses_k or dataset.config.evaluate_users != "all":
        return [list(rows)[at] for at in known], places[..., known]
    return [None] * len(known[:1]), places[..., known[:1]]


def _verdict(gap: float, low: float, high: float, seeds: int) -> str:
    if np.isnan(gap):
        return "more diverse"
    if seeds < FEWEST_SEEDS:
        return "too few seeds"
    return "beyond" if round(low, 12) > 0 else "behind" if round(high, 12) < 0 else "unclear"
