"""One dataset of a run: its statistics, each computed once, and the phrases that qualify them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kpn_cli.config.splits import SplitSpec
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.from_splits import Errors, error_decomposition
from kpn_cli.report.frontier import Point, against_baseline, against_controls, beside_sampling
from kpn_cli.report.gains import kpn_methods
from kpn_cli.report.run import ACCURACY_METRICS, DatasetResults, Run
from kpn_cli.report.statistics import Friedman, friedman

# More rows than this make a figure that nobody can read.
MOST_DRAWN = 40
_SCOPES = {
    "fixed": "fixed = k neighbours chosen once per user or item",
    "per_prediction": "per prediction = k chosen among each item's raters",
    "draw": "draw = an item's first k raters in one larger draw",
}


class Analysis:
    """`l` is the list length that methods are compared at, and `at` its index."""

    def __init__(self, run: Run, dataset: DatasetResults) -> None:
        # What is picked, and so a row's scope and role, may differ from dataset to dataset.
        self.run = run = replace(run, datasets=[dataset])
        self.dataset, self.baseline_name = dataset, run.names[run.baseline]
        self.label = dataset.name + (" (synthetic data)" if dataset.info["synthetic"] else "")
        self.methods = range(len(dataset.methods))
        self.others = [at for at in self.methods if at != run.baseline]
        self.roles = [method.role for method in run.methods]
        self.at = dataset.nearest_length(run.config.choose.l if run.config.choose else 10)
        self.l = dataset.lengths[self.at]
        self.has_folds = run.config.split.kind == "kfold"
        self.over_seeds = wording.counted(len(dataset.seeds), "fold" if self.has_folds else "seed")
        self.intervals = "Margins are 95% t intervals over seeds." if len(dataset.seeds) > 1 else ""
        self.synthetic_note = wording.SYNTHETIC if dataset.info["synthetic"] else ""

    def friedman(self, metric: str) -> Friedman:
        """One block per seed, holding each method's mean over k."""
        return friedman(self.dataset.by_seed(metric)[..., self.at], METRICS[metric].lower_is_better)

    @cached_property
    def drawn(self) -> list[int]:
        """The rows of a figure: all, or the baseline and each method's most accurate variant."""
        if len(self.methods) <= MOST_DRAWN:
            return list(self.methods)
        run, best = self.run, dict[str, int]()
        means = self.dataset.table(run.first_metric(ACCURACY_METRICS) or run.metrics[0])
        for row in np.argsort(-means[:, self.at], kind="stable").tolist():
            best.setdefault(run.methods[row].variant_of or run.names[row], row)
        return sorted({run.baseline, *list(best.values())[: MOST_DRAWN - 1]})

    @property
    def seeds_note(self) -> str:
        """What an interval over seeds is worth, under the split that was really used."""
        used = self.dataset.splits[0].get("split") or {"kind": self.run.config.split.kind}
        if len(self.dataset.seeds) == 1:
            return "One seed gives no interval."
        if self.dataset.info["test_sha256"] or SplitSpec(kind=used["kind"]).cuts_by_time:
            return "All seeds share one split, so intervals leave out the luck of the split."
        cause = "The folds appear as seeds, and overlap in training" if self.has_folds else ""
        return f"{cause or 'The seeds re-split the same ratings'}, so intervals are optimistic."

    @property
    def other_users_note(self) -> str:
        varies = any(len({*split["evaluated_users"].values()}) > 1 for split in self.dataset.splits)
        return "Only users with more than k candidates count, so each k has other users." * varies

    @cached_property
    def frontier(self) -> list[Point]:
        return against_baseline(self.run, self.dataset)

    @cached_property
    def control_frontier(self) -> list[Point]:
        return against_controls(self.run, self.dataset)

    @cached_property
    def splits(self) -> list[StoredSplit]:
        return self.run.stored_splits(self.dataset)

    @cached_property
    def errors(self) -> list[Errors]:
        return error_decomposition(self.run, self.splits)

    @cached_property
    def plain_kpn(self) -> list[int]:
        """The k-PN methods that differ from the baseline by sampling alone."""
        methods, base = self.run.methods, self.run.methods[self.run.baseline]
        return [at for at in kpn_methods(self.run) if not beside_sampling(methods[at], base)]

    @property
    def kpn(self) -> list[int]:
        """Those that stand for k-PN. Another model's effect is not credited to sampling."""
        return self.plain_kpn or kpn_methods(self.run)

    def note(self, *parts: str) -> str:
        """A caption's sentences, and then the warning about scopes, if it applies."""
        return wording.sentences(*parts, self.scope_note)

    @property
    def scope_note(self) -> str:
        if not self.run.scopes_differ:
            return ""
        scopes = {method.scope for method in self.run.methods}
        used = "; ".join(text for scope, text in _SCOPES.items() if scope in scopes)
        return f"Scopes differ, and that alone changes the lists: {used}."

    @property
    def averaging(self) -> str:
        """What a table's cell is the mean of."""
        seeds, ks = self.over_seeds, self.dataset.ks
        if self.run.config.choose:
            return f"Mean over {seeds}, of each seed's own pick."
        if self.run.config.tune:
            return f"Mean over {seeds}, each method at its tuned {self.run.tuned}."
        if ks == [0]:
            return f"Mean over {seeds}."
        if not self.dataset.present.all():
            return f"Mean over each method's own k and {seeds}."
        if len(ks) == 1:
            return f"Mean over {seeds}, at k = {ks[0]}."
        return f"Mean over {len(ks)} values of k ({ks[0]} to {ks[-1]}) and {seeds}."


def analyses(run: Run) -> list[Analysis]:
    return [Analysis(run, dataset) for dataset in run.datasets]
