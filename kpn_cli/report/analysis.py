"""One dataset of a run: its statistics, each computed once, and the phrases that qualify them."""

from collections.abc import Sequence
from functools import cached_property

from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.from_splits import Errors, error_decomposition
from kpn_cli.report.frontier import Point, against_baseline, against_controls, beside_sampling
from kpn_cli.report.gains import kpn_methods
from kpn_cli.report.run import DatasetResults, Run
from kpn_cli.report.statistics import Friedman, friedman

_SCOPES = {
    "fixed": "fixed = k neighbours chosen once per user or item",
    "per_prediction": "per prediction = k chosen among each item's raters",
    "draw": "draw = an item's first k raters in one larger draw",
}


class Analysis:
    """`l` is the list length that methods are compared at, and `at` its index."""

    def __init__(self, run: Run, dataset: DatasetResults) -> None:
        # What is picked, and so a row's scope and role, may differ from dataset to dataset.
        self.run = run = run.only(dataset)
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
        self._tests: dict[tuple[str, int], Friedman] = {}

    def friedman(self, metric: str, at: int | None = None) -> Friedman:
        """One block per seed, holding each method's mean over k at one list length."""
        at = self.at if at is None else at
        if (metric, at) not in self._tests:
            blocks = self.dataset.by_seed(metric)[..., at]
            self._tests[metric, at] = friedman(blocks, METRICS[metric].lower_is_better)
        return self._tests[metric, at]

    def differing(self, metric: str, at: int) -> Sequence[int]:
        return self.friedman(metric, at).differing_from(self.run.baseline)

    @property
    def one_split(self) -> bool:
        """Whether all seeds share one split, and so repeat only the draws and the ties."""
        given = self.dataset.info["test_sha256"] is not None
        return given or self.run.config.split.kind == "temporal"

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

    def name_with_scope(self, method: int, name: str = "") -> str:
        """Its name, or this one, with its scope whenever the run's scopes differ."""
        name, scope = name or self.dataset.methods[method], self.run.methods[method].scope_label
        return f"{name} ({scope})" if scope and self.run.scopes_differ else name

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
