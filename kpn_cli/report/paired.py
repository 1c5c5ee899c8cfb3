"""Each user's figures, from the stored lists, and the one test: paired over users."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.record import DatasetRecord
from kpn_cli.experiment.trials import Trial
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.rows import Row
from kpn_cli.report.statistics import ALPHA, Values, holm, paired_t


class StoredLists:
    """Every seed's test lists, window by window, to be judged at these list lengths."""

    def __init__(self, record: DatasetRecord, lengths: Sequence[int]) -> None:
        self.lengths = tuple(lengths)
        config = record.config.model_copy(update={"list_lengths": self.lengths})
        self.by_seed = {
            one.key[1]: [Evaluation.of_stored(config, window) for window in one.windows()]
            for one in record.splits
        }
        self.evaluations = [one for windows in self.by_seed.values() for one in windows]
        # A user's number differs from split to split. An order is in one window alone.
        ids = {
            one: [(at * bool(one.split.others), name) for name in one.split.subjects]
            for windows in self.by_seed.values()
            for at, one in enumerate(windows)
        }
        numbers = {name: at for at, name in enumerate(sorted(set().union(*ids.values())))}
        self._subjects = {one: np.array([numbers[name] for name in ids[one]]) for one in ids}
        self._count = len(numbers)

    def of(self, trials: Sequence[Trial]) -> Iterator[tuple[Evaluation, int]]:
        """For each trial and window: its split, and the index of its lists there."""
        for trial in trials:
            for evaluation in self.by_seed[trial.part.seed]:
                yield evaluation, evaluation.settings.index(trial.setting.key)

    def user_means(self, row: Row, metric: str) -> Values:
        """[user or order, l]: its figure, in the mean over the seeds that judge it. Else NaN."""
        figures = np.array([self._user_figures(trial, metric) for trial in row.trials])
        return ratio(np.nansum(figures, axis=0), (~np.isnan(figures)).sum(axis=0))

    def _user_figures(self, trial: Trial, metric: str) -> Values:
        """With one list each, these are the lists' figures.

        A user may have a list in each window, and an order several baskets. Each then gets
        F + n x the sum over its lists of w x (the list's figure - its window's mean), where w is
        a list's weight in the trial's figure F. The mean of the n is F, and their standard error
        is that of F with clusters by user.
        """
        windows = list(self.of([trial]))
        sums, counts = np.zeros((2, len(windows), self._count, len(self.lengths)))
        for at, (window, index) in enumerate(windows):
            values = window.per_user(index, [metric])[metric]
            np.add.at(sums[at], self._subjects[window], np.nan_to_num(values))
            np.add.at(counts[at], self._subjects[window], ~np.isnan(values))
        is_judged, lists = counts.any(axis=0), counts.sum(axis=1, keepdims=True)
        means = ratio(sums.sum(axis=1, keepdims=True), lists)
        weights = ratio(is_judged.sum(axis=0), len(windows) * lists)
        centre = means.mean(axis=0) - (weights * counts * means).sum(axis=0)
        return np.where(is_judged, (weights * sums).sum(axis=0) + centre, np.nan)


class PairedTest(NamedTuple):
    """`difference` is the mean over `users` of the figure of `row` minus that of `against`."""

    row: Row
    against: Row
    users: int
    difference: float
    t: float
    p: float
    p_holm: float = np.nan


class PairedTests:
    """Of every two rows, in one metric. At each list length, all pairs are one family for Holm.

    There are none without splits/, or for a metric that users do not have one by one.
    """

    def __init__(self, lists: StoredLists, rows: Sequence[Row], metric: str) -> None:
        rows = rows if lists.evaluations and METRICS[metric].per_user else []
        self.user_means = {row.key: lists.user_means(row, metric) for row in rows}
        self.at_length: dict[int, list[PairedTest]] = {}
        for at, l in enumerate(lists.lengths):
            tests = [self._test(row, first, at) for first, row in itertools.combinations(rows, 2)]
            corrected = zip(tests, holm(np.array([test.p for test in tests])), strict=True)
            self.at_length[l] = [test._replace(p_holm=float(p)) for test, p in corrected]

    def _test(self, row: Row, against: Row, at: int) -> PairedTest:
        differences = self.user_means[row.key][:, at] - self.user_means[against.key][:, at]
        known = differences[~np.isnan(differences)]
        mean = float(ratio(known.sum(), len(known)))
        return PairedTest(row, against, len(known), mean, *paired_t(known))

    def differ(self, row: Row, other: Row, l: int) -> bool:
        significant = (test for test in self.at_length[l] if test.p_holm < ALPHA)
        return any({one.row.key, one.against.key} == {row.key, other.key} for one in significant)
