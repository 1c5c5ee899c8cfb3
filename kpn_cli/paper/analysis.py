"""One dataset as the paper compares it: each method in the mean over k, and with its scope."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kpn_cli.config.methods import Method
from kpn_cli.report import provenance, wording
from kpn_cli.report.gains import samples
from kpn_cli.report.rows import Row
from kpn_cli.report.run import Results, Run
from kpn_cli.report.statistics import Values
from kpn_cli.report.table import Column

# More rows than this make a figure that nobody can read.
MOST_DRAWN = 40
_SCOPES = {
    "fixed": "fixed = k neighbours chosen once per user or item",
    "per_prediction": "per prediction = k chosen among each item's raters",
    "draw": "draw = an item's first k raters in one larger draw",
}
_CHOOSING_NEIGHBORS = {"select", "parameters", "rank_from", "discretize", "pool", "draw", "k"}


def scope(row: Row) -> str:
    """Empty for a method that chooses no neighbours."""
    found = {getattr(trial.setting.parameters, "scope", "") for trial in row.trials}
    return found.pop() if len(found) == 1 else "mixed"


def parameters(row: Row) -> Any:
    return row.trials[0].setting.parameters


def model_of(method: Method) -> str:
    """Equal for two methods that differ only in how they choose neighbours, within one scope."""
    keys = method.model_dump_json(exclude={*_CHOOSING_NEIGHBORS, "variant_of"})
    return keys + getattr(method, "scope", "")


class Analysis:
    """`l` is the list length at which the `rows` are compared."""

    def __init__(self, run: Run, dataset: Results) -> None:
        self.run, self.dataset, self.baseline = run, dataset, dataset.baseline
        self.rows, self.label = list(dataset.methods.values()), dataset.label
        self.others = [row for row in self.rows if row is not self.baseline]
        self.l = dataset.nearest_length(dataset.l)
        self.scopes = {scope(row) for row in self.rows} - {""}
        self.intervals = "Margins are 95% t intervals over seeds." * (len(dataset.seeds) > 1)

    def by_seed(self, metric: str, rows: Sequence[Row], lengths: Sequence[int] = ()) -> Values:
        """[seed, row, l], by default at `l` alone."""
        return np.stack([row.by_seed(metric, lengths or [self.l]) for row in rows], axis=1)

    @cached_property
    def drawn(self) -> list[Row]:
        """The rows of a figure: all, or the baseline and each method's best variant."""
        if len(self.rows) <= MOST_DRAWN:
            return self.rows
        best = [row.trials[0].setting.method for row in self.dataset.best.values()]
        kept = [self.baseline, *map(self.dataset.row_of, best[: MOST_DRAWN - 1])]
        return [row for row in self.rows if row in kept]

    @cached_property
    def same_model(self) -> list[Row]:
        """The k-PN methods that differ from the baseline by sampling alone."""
        model = model_of(parameters(self.baseline))
        return [row for row in self.others if samples(row) and model_of(parameters(row)) == model]

    @cached_property
    def kpn(self) -> list[Row]:
        """Those that stand for k-PN. Another model's effect is not credited to sampling."""
        return self.same_model or list(filter(samples, self.others))

    def method_columns(self, rows: Sequence[Row], scope_in_csv: bool = True) -> list[Column]:
        """People see a method's scope beside it whenever the run's scopes differ."""
        scopes = [*map(scope, rows)]
        return [
            Column("method", "method", [row.name for row in rows]),
            Column("scope" if scope_in_csv else None, None, scopes),
            Column(
                None, "scope" if self.scope_note else None, [s.replace("_", " ") for s in scopes]
            ),
        ]

    @property
    def scope_note(self) -> str:
        used = "; ".join(text for name, text in _SCOPES.items() if name in self.scopes)
        return f"Scopes differ, and that alone changes the lists: {used}." * (len(self.scopes) > 1)

    @cached_property
    def averaging(self) -> str:
        """What a table's cell is the mean of."""
        ks = {trial.setting.k for trial in self.dataset.record.tested}
        what = "Each method is its mean over k." * (len(ks) > 1)
        what = "Each method is at its pick." if self.dataset.on_validation else what
        return wording.sentences(what, provenance.seeds_note(self.dataset))
