"""Paired tests over users."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.run import Key, Run, Values
from kpn_cli.report.statistics import holm, paired_t


class PairedTest(NamedTuple):
    """`difference` is the mean over `users` of the setting's value minus the other's."""

    metric: str
    method: int
    k: int | None
    users: int
    difference: float
    t: float
    p: float
    p_holm: float


def per_user_metrics(run: Run) -> list[str]:
    return [name for name in run.metrics if METRICS[name].per_user]


def user_means(
    run: Run,
    splits: Sequence[StoredSplit],
    l: int,
    metrics: Sequence[str] = (),
    keys: Collection[Key] = (),
) -> dict[Key, Values]:
    """[metric, user]: each user's mean over the seeds that evaluate the user, else NaN."""
    metrics = metrics or per_user_metrics(run)
    config = run.config.model_copy(update={"list_lengths": (l,)})
    evaluations = [Evaluation.of_stored(config, stored) for stored in splits]
    # A user's number differs from split to split.
    everyone = sorted({user for one in evaluations for user in one.split.user_ids})
    place = {user: at for at, user in enumerate(everyone)}
    totals: dict[Key, Values] = {}
    for stored, evaluation in zip(splits, evaluations, strict=True):
        users, slots = np.array([place[u] for u in evaluation.split.user_ids]), run.slots(stored)
        for key in keys or slots:
            values = np.array([*evaluation.per_user(slots[key], metrics).values()])[..., 0]
            sums, counts = totals.setdefault(key, np.zeros((2, len(metrics), len(place))))
            sums[:, users] += np.nan_to_num(values)
            counts[:, users] += ~np.isnan(values)
    return {key: ratio(*totals.pop(key)) for key in list(totals)}


def paired_test(metric: str, key: Key, differences: Values) -> PairedTest:
    known = differences[~np.isnan(differences)]
    mean = float(ratio(known.sum(), len(known)))
    return PairedTest(metric, *key, len(known), mean, *paired_t(known), np.nan)


def corrected(tests: Sequence[PairedTest]) -> list[PairedTest]:
    adjusted = holm(np.array([test.p for test in tests])).tolist()
    return [test._replace(p_holm=p) for test, p in zip(tests, adjusted, strict=True)]


def paired_tests(run: Run, splits: Sequence[StoredSplit], l: int) -> list[PairedTest]:
    """Against the baseline at the same k, if it has that k. Holm's family is one metric's tests."""
    means, found = user_means(run, splits, l), []
    # A baseline that has no k at all stands against every k.
    bases = {k: means.get((run.baseline, k), means.get((run.baseline, 0))) for _, k in means}
    keys = [(m, k, base) for m, k in means if m != run.baseline and (base := bases[k]) is not None]
    for at, metric in enumerate(per_user_metrics(run)):
        found += corrected(
            [paired_test(metric, (m, k), means[m, k][at] - b[at]) for m, k, b in keys]
        )
    return found
