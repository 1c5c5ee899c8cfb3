"""The paper's claims, the statistics that it quotes for them, and the rule for a verdict."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kpn_cli.paper.cells import LENGTHS, METRICS, table_number
from kpn_cli.report.gains import gain_of
from kpn_cli.report.published import paper_config, published_cells
from kpn_cli.report.run import Values
from kpn_cli.report.statistics import Estimate, estimate

KPN = [name for name, method in paper_config().methods.items() if method.role == "k-PN"]
# The paper sets no threshold for "very different". Its own figure on MT is 64%.
LARGEST_OVERLAP = 75


class Claim(NamedTuple):
    """`quoted` is the figure in the paper's text for MT: a gain, or else the metric's mean."""

    name: str
    metric: str
    quoted: str = ""
    quotes_gain: bool = True


CLAIMS = (
    Claim("Orthogonality", "overlap", "64.17%", quotes_gain=False),
    Claim("Diversity", "aggregate_diversity", "46.09%", quotes_gain=False),
    Claim("Dispersion", "gini", "3.67%"),
    Claim("Mobility", "mobility_balanced", "0.95%"),
    Claim("F1", "f1_pooled", "0.0050", quotes_gain=False),
    Claim("nDCG", "ndcg_pooled", "20.05%"),
)
# The metrics that the paper's text describes, where its tables seem to hold others.
AS_DESCRIBED = (Claim("Mobility, by its formula", "mobility"), Claim("nDCG, per user", "ndcg"))
VARIANTS = {
    "cosine": "with cosine",
    "uncentred": "without mean-centring",
    "all-users": "over all users",
}


class Cells:
    """One run on one dataset, from rows like those of cells.csv."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows

    @classmethod
    def of(cls, cells: pd.DataFrame, run: str, dataset: str) -> "Cells":
        # A missing run raises here, and so cannot pass for a claim that fails.
        return cls(cells.groupby(["run", "dataset"]).get_group((run, dataset)))

    @classmethod
    def published(cls, dataset: str) -> "Cells":
        """The paper's tables, as a single seed."""
        rows, cells = [], published_cells()
        for group, methods in {"k-NN": ["k-NN"], "E": ["E"], "U": ["U"], "k-PN": KPN}.items():
            for l in LENGTHS:
                row = {"group": group, "seed": 0, "l": l}
                for metric in METRICS:
                    table = table_number(metric, dataset)
                    # k-NN has no row in the tables of overlap with itself.
                    row[metric] = np.mean([cells.get((table, one, l), np.nan) for one in methods])
                rows.append(row)
        return cls(pd.DataFrame(rows))

    def values(self, metric: str, group: str) -> Values:
        """[seed, l]. The group `ten` is the paper's average: the nine k-PN methods and U."""
        if group == "ten":
            total = len(KPN) * self.values(metric, "k-PN") + self.values(metric, "U")
            return total / (len(KPN) + 1)
        rows = self.rows[self.rows.group == group]
        return rows.pivot(index="seed", columns="l", values=metric).to_numpy()

    def gain(self, metric: str, group: str) -> Estimate:
        return gain_of(self.values(metric, group), self.values(metric, "k-NN"), metric)

    def as_quoted(self, claim: Claim) -> str:
        if claim.quotes_gain:
            return f"{self.gain(claim.metric, 'ten').mean:.2f}%"
        mean = self.values(claim.metric, "ten").mean()
        return f"{mean:.2%}" if claim.quoted.endswith("%") else f"{mean:.4f}"

    def measure(self, claim: Claim, group: str = "k-PN") -> Estimate:
        """In percent: the overlap itself, and of any other metric the gain."""
        if claim.metric == "overlap":
            return estimate(100 * self.values("overlap", group).mean(axis=1))
        return self.gain(claim.metric, group)

    def supports(self, claim: Claim) -> bool:
        found = self.measure(claim)
        return bool(found.high < LARGEST_OVERLAP if claim.metric == "overlap" else found.low > 0)

    def supported(self, claims: Sequence[Claim] = CLAIMS) -> list[Claim]:
        return [claim for claim in claims if self.supports(claim)]


def verdict(as_published: bool, like_for_like: bool) -> str:
    if like_for_like:
        return "holds"
    return "holds only across scopes" if as_published else "doesn't hold"
