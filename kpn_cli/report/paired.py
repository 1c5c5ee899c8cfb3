"""Paired tests over users, of each setting against the baseline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.run import Run, Values
from kpn_cli.report.statistics import holm, paired_t

# A method's number and its k, which is None in a tuned run, where it varies by seed.
Key = tuple[int, int | None]


class PairedTest(NamedTuple):
    """`difference` is the mean over `users` of the setting's value minus the baseline's."""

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


def user_means(run: Run, splits: Sequence[StoredSplit], l: int) -> dict[Key, Values]:
    """[metric, user]: each user's mean over the seeds that evaluate the user, else NaN."""
    metrics = per_user_metrics(run)
    config = run.config.model_copy(update={"list_lengths": (l,)})
    # A user's number differs from split to split.
    everyone = sorted({user for stored in splits for user in stored.split().user_ids})
    place = {user: at for at, user in enumerate(everyone)}
    totals: dict[Key, Values] = {}
    for stored in splits:
        evaluation = Evaluation.of_stored(config, stored)
        users = np.array([place[user] for user in evaluation.split.user_ids])
        for row, slot in run.slots(stored):
            values = np.array([*evaluation.per_user(slot, metrics).values()])[..., 0]
            key = row, None if config.picks else evaluation.settings[slot][1]
            sums, counts = totals.setdefault(key, np.zeros((2, len(metrics), len(place))))
            sums[:, users] += np.nan_to_num(values)
            counts[:, users] += ~np.isnan(values)
    return {key: ratio(*totals.pop(key)) for key in list(totals)}


def paired_tests(run: Run, splits: Sequence[StoredSplit], l: int) -> list[PairedTest]:
    """Against the baseline at the same k, if it has that k. Holm's family is one metric's tests."""
    means, found = user_means(run, splits, l), []
    # A baseline that has no k at all stands against every k.
    bases = {k: means.get((run.baseline, k), means.get((run.baseline, 0))) for _, k in means}
    keys = [(m, k, base) for m, k in means if m != run.baseline and (base := bases[k]) is not None]
    for at, metric in enumerate(per_user_metrics(run)):
        tests = []
        for method, k, base in keys:
            differences = means[method, k][at] - base[at]
            differences = differences[~np.isnan(differences)]
            mean = float(ratio(differences.sum(), len(differences)))
            t, p = paired_t(differences)
            tests.append(PairedTest(metric, method, k, len(differences), mean, t, p, np.nan))
        adjusted = holm(np.array([test.p for test in tests])).tolist()
        found += [test._replace(p_holm=p) for test, p in zip(tests, adjusted, strict=True)]
    return found
