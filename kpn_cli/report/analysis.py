"""One dataset's statistics, each computed once for the tables, figures and findings."""

from collections.abc import Sequence
from functools import cached_property

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.cells import table_numbers
from kpn_cli.report import wording
from kpn_cli.report.from_splits import Errors, error_decomposition
from kpn_cli.report.frontier import Point, against_baseline, against_controls, beside_sampling
from kpn_cli.report.gains import kpn_methods
from kpn_cli.report.published import Pair, pairs
from kpn_cli.report.run import DatasetResults, Run
from kpn_cli.report.statistics import Friedman, friedman


class Analysis:
    """`l` is the list length that methods are compared at, and `at` its index."""

    def __init__(self, run: Run, dataset: DatasetResults) -> None:
        self.run, self.dataset = run, dataset
        self.label, self.baseline_name = wording.dataset_label(dataset), run.config.baseline
        self.methods = range(len(dataset.methods))
        self.at = dataset.nearest_length()
        self.l = dataset.lengths[self.at]
        self.splits = run.stored_splits(dataset)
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
    def published(self) -> list[Pair]:
        return pairs(self.run, self.dataset)

    @cached_property
    def errors(self) -> list[Errors]:
        return error_decomposition(self.run, self.splits)

    @cached_property
    def plain_kpn(self) -> list[int]:
        """The k-PN methods that differ from the baseline by sampling alone."""
        methods, base = self.run.methods, self.run.methods[self.run.baseline]
        return [at for at in kpn_methods(self.run) if not beside_sampling(methods[at], base)]

    @property
    def f1_metric(self) -> str | None:
        """The paper's pooled F1 on its datasets, and the usual one elsewhere."""
        names = (
            ("f1_pooled", "f1")
            if table_numbers(self.dataset.info["source"], self.run.metrics)
            else ("f1", "f1_pooled")
        )
        return self.run.first_metric(names)

    def name_with_scope(self, method: int) -> str:
        return wording.with_scope(self.run, method, self.dataset.methods[method])

    def note(self, *parts: str) -> str:
        """A caption's sentences, and then the warning about scopes, if it applies."""
        return wording.sentences(*parts, wording.scope_note(self.run))

    @property
    def averaging(self) -> str:
        return wording.averaging(self.run, self.dataset)

    @property
    def intervals(self) -> str:
        return "Margins are 95% t intervals over seeds." if len(self.dataset.seeds) > 1 else ""
