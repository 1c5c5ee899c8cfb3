"""The paper's claims, their test, and the answer of a run of its grid: which of them hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper import cells
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis, analyses
from kpn_cli.report.answer import Answer, answer
from kpn_cli.report.comparison import Comparison
from kpn_cli.report.gains import gain_of
from kpn_cli.report.published import departures, paper_rows, published_cells
from kpn_cli.report.run import Run, Values
from kpn_cli.report.statistics import Estimate, estimate
from kpn_cli.report.table import Column, Table

# The paper sets no threshold for "very different". Its own figure on MT is 64%.
LARGEST_OVERLAP = 75


class Claim(NamedTuple):
    """`quoted` is the figure in the paper's text for MT: a gain, or else the metric's mean."""

    name: str
    metric: str
    quoted: str = ""
    quotes_gain: bool = True

    def measure(self, own: Values, base: Values) -> Estimate:
        """From [seed, l], in percent: the overlap itself, and of any other metric the gain."""
        if self.metric == "overlap":
            return estimate(100 * own.mean(axis=1))
        return gain_of(own, base, self.metric)

    def supported_by(self, low: Values, high: Values) -> bool:
        return bool(high < LARGEST_OVERLAP if self.metric == "overlap" else low > 0)


CLAIMS = (
    Claim("Orthogonality", "overlap", "64.17%", quotes_gain=False),
    Claim("Diversity", "aggregate_diversity", "46.09%", quotes_gain=False),
    Claim("Dispersion", "gini", "3.67%"),
    Claim("Mobility", "mobility_balanced", "0.95%"),
    Claim("F1", "f1_pooled", "0.0050", quotes_gain=False),
    Claim("nDCG", "ndcg_pooled", "20.05%"),
)


def published_means(
    source: str, metric: str, rows: Sequence[str], lengths: Sequence[int] = cells.LENGTHS
) -> Values:
    """[1, l]: the mean of these rows. k-NN has none in the tables of overlap with itself."""
    table, known = cells.table_number(metric, source), published_cells()
    values = [[known.get((table, row, l), np.nan) for l in lengths] for row in rows]
    return np.mean(values, axis=0, keepdims=True)


def summary(run: Run) -> str:
    """What `kpn run` ends with."""
    return "\n\n".join((on_claims(a) or answer(Comparison(a))).as_text() for a in analyses(run))


def on_claims(a: Analysis) -> Answer | None:
    """None unless the run has the paper's rows and baseline, and a value for some claim."""
    run, dataset, base = a.run, a.dataset, a.run.baseline
    if run.config.picks or a.baseline_name != "k-NN" or not set(cells.ROWS) <= set(run.names):
        return None
    kpn = [at for at in a.kpn if run.names[at] in cells.ROWS]
    lengths, found = _published_lengths(a, kpn), {}
    places = [dataset.lengths.index(l) for l in lengths or dataset.lengths]
    for claim in (claim for claim in CLAIMS if kpn and claim.metric in run.metrics):
        values = dataset.by_seed(claim.metric)[..., places]
        found[claim] = claim.measure(values[:, kpn].mean(axis=1), values[:, base])
    if not (found := {claim: one for claim, one in found.items() if one.mean == one.mean}):
        return None
    one_seed = len(dataset.seeds) == 1
    mixed = any(run.methods[at].scope != run.methods[base].scope for at in kpn)
    held = [c for c, (m, *ends) in found.items() if c.supported_by(*([m, m] if one_seed else ends))]
    where = ", across scopes" * mixed + ", in one seed" * one_seed
    headline = f"{len(held)} of the paper's {len(found)} claims hold{where}."
    if failed := [claim.name for claim in found if claim not in held]:
        headline += f" Not supported: {wording.listed(failed)}."
    notes = [
        a.synthetic_note,
        "One seed cannot rule out chance: add more with --seed." * one_seed,
        "k-NN chooses neighbours for each prediction and k-PN once per user. That difference of "
        "scope alone can make such gains: `kpn run like-for-like` removes it."
        * (mixed and run.methods[base].scope == "per_prediction"),
    ]
    return Answer(headline, _table(a, found, held, kpn, lengths), notes=list(filter(None, notes)))


def _published_lengths(a: Analysis, kpn: list[int]) -> list[int]:
    """The run's list lengths that the paper tabulates; none unless it is the paper's experiment."""
    run, rows = a.run, paper_rows(a.run)
    if a.dataset.info["source"] not in cells.DATASETS or departures(run):
        return []
    if any(rows.get(at) != run.names[at] for at in kpn):
        return []
    return [l for l in a.dataset.lengths if l in cells.LENGTHS]


def _table(
    a: Analysis, found: dict[Claim, Estimate], held: list[Claim], kpn: list[int], lengths: list[int]
) -> Table:
    ours, source = Estimate(*np.array(list(found.values())).T), a.dataset.info["source"]
    columns = [
        Column("claim", "claim", [claim.name for claim in found]),
        Column("holds", "holds", ["yes" if claim in held else "no" for claim in found]),
        Column("ours", "ours", ours.mean, ".1f", ours.interval),
    ]
    if lengths:
        groups = [a.run.names[at] for at in kpn], ["k-NN"]
        theirs = [
            c.measure(*(published_means(source, c.metric, g, lengths) for g in groups))
            for c in found
        ]
        columns.append(Column("published", "published", [float(e.mean) for e in theirs], ".1f"))
    columns.append(Column("metric", "metric", [METRICS[claim.metric].title for claim in found]))
    judged = "95% interval over seeds" if a.intervals else "gain"
    over = f"l = {', '.join(map(str, lengths))}" if lengths else "list lengths"
    note = (
        "The gain in percent of sampled neighbours (k-PN) over the nearest (k-NN), in the mean "
        f"over k and {over}. A claim holds if its {judged} is above 0; "
        f"orthogonality, if the lists' overlap is below {LARGEST_OVERLAP}%."
    )
    return Table(f"{a.dataset.tables}/claims", f"The paper's claims on {a.label}", note, columns)
