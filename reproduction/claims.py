"""The paper's claims on the committed cells, and the verdict that two scopes give together."""

from collections.abc import Sequence

import pandas as pd

from kpn_cli.paper.cells import LENGTHS, METRICS
from kpn_cli.paper.claims import CLAIMS, Claim, published_means
from kpn_cli.paper.published import paper_config
from kpn_cli.report.gains import gain_of, samples_neighbors
from kpn_cli.report.statistics import Estimate, Values

KPN = [name for name, method in paper_config().methods.items() if samples_neighbors(method)]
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
        groups = {"k-NN": ["k-NN"], "E": ["E"], "U": ["U"], "k-PN": KPN}
        frames = (
            pd.DataFrame(
                {"group": group, "seed": 0, "l": LENGTHS}
                | {metric: published_means(dataset, metric, rows)[0] for metric in METRICS}
            )
            for group, rows in groups.items()
        )
        return cls(pd.concat(frames))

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
        return claim.measure(self.values(claim.metric, group), self.values(claim.metric, "k-NN"))

    def supports(self, claim: Claim) -> bool:
        return claim.supported_by(*self.measure(claim).interval)

    def supported(self, claims: Sequence[Claim] = CLAIMS) -> list[Claim]:
        return [claim for claim in claims if self.supports(claim)]


def verdict(as_published: bool, like_for_like: bool) -> str:
    if like_for_like:
        return "holds"
    return "holds only across scopes" if as_published else "doesn't hold"
