"""The paper's claims, their test, and the answer of a run of its grid: which of them hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper import cells
from kpn_cli.paper.analysis import Analysis, scope
from kpn_cli.paper.published import departures, paper_rows, published_cells
from kpn_cli.report import wording
from kpn_cli.report.answer import Answer, answer
from kpn_cli.report.gains import gain, gain_of, kpn_methods
from kpn_cli.report.rows import Row
from kpn_cli.report.run import Run
from kpn_cli.report.statistics import Estimate, Values, estimate
from kpn_cli.report.table import Column, ReportTable, top_rows

# The paper sets no threshold for "very different". Its own figure on MT is 64%.
LARGEST_OVERLAP = 75
# The metrics with which a table of gains starts.
_FIRST = ("ndcg", "f1", "aggregate_diversity", "gini", "mobility", "overlap")


class Claim(NamedTuple):
    """`quoted` is the figure in the paper's text for MT: a gain, or else the metric's mean."""

    name: str
    metric: str
    quoted: str = ""
    quotes_gain: bool = True

    def measure(self, values: Values, base: Values) -> Estimate:
        """From [seed, l], in percent: the overlap itself, and of any other metric the gain."""
        if self.metric == "overlap":
            return estimate(100 * values.mean(axis=1))
        return gain_of(values, base, self.metric)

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
    analyses = (Analysis(run, dataset) for dataset in run.datasets)
    answers = (on_claims(a) or with_scopes(a, answer(a.dataset)) for a in analyses)
    return "\n\n".join(one.as_text() for one in answers)


def with_scopes(a: Analysis, found: Answer) -> Answer:
    return found._replace(notes=wording.sentences(found.notes, a.scope_note))


def on_claims(a: Analysis) -> Answer | None:
    """None unless the run has the paper's rows and baseline, and a value for some claim."""
    dataset, base = a.dataset, a.baseline
    if dataset.on_validation or base.name != "k-NN" or not set(cells.ROWS) <= set(dataset.methods):
        return None
    kpn = [row for row in a.kpn if row.name in cells.ROWS]
    lengths, found = _published_lengths(a, kpn), {}
    for claim in (claim for claim in CLAIMS if kpn and claim.metric in a.run.metrics):
        values = a.by_seed(claim.metric, [base, *kpn], lengths or dataset.lengths)
        found[claim] = claim.measure(values[:, 1:].mean(axis=1), values[:, 0])
    if not (found := {claim: one for claim, one in found.items() if one.mean == one.mean}):
        return None
    one_seed, mixed = len(dataset.seeds) == 1, any(scope(row) != scope(base) for row in kpn)
    held = [c for c, (m, *ends) in found.items() if c.supported_by(*([m, m] if one_seed else ends))]
    where = ", across scopes" * mixed + ", in one seed" * one_seed
    headline = f"{len(held)} of the paper's {len(found)} claims hold{where}."
    if failed := [claim.name for claim in found if claim not in held]:
        headline += f" Not supported: {wording.listed(failed)}."
    notes = wording.sentences(
        wording.SYNTHETIC * dataset.record.info["synthetic"],
        "One seed cannot rule out chance: run more `seeds`." * one_seed,
        "k-NN chooses neighbours for each prediction and k-PN once per user. That difference of "
        "scope alone can make such gains: `kpn run like-for-like` removes it."
        * (mixed and scope(base) == "per_prediction"),
    )
    return Answer(headline, _table(a, found, held, kpn, lengths), notes=notes)


def _published_lengths(a: Analysis, kpn: list[Row]) -> list[int]:
    """The run's list lengths that the paper tabulates; none unless it is the paper's experiment."""
    if a.dataset.record.info["source"] not in cells.DATASETS or departures(a):
        return []
    rows = paper_rows(a)
    if any(rows.get(row) != row.name for row in kpn):
        return []
    return [l for l in a.dataset.lengths if l in cells.LENGTHS]


def _table(
    a: Analysis, found: dict[Claim, Estimate], held: list[Claim], kpn: list[Row], lengths: list[int]
) -> ReportTable:
    ours, source = Estimate(*np.array(list(found.values())).T), a.dataset.record.info["source"]
    columns = [
        Column("claim", "claim", [claim.name for claim in found]),
        Column("holds", "holds", ["yes" if claim in held else "no" for claim in found]),
        Column("ours", "ours", ours.mean, ".1f", ours.interval),
    ]
    if lengths:
        groups = [row.name for row in kpn], ["k-NN"]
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
    return ReportTable(
        f"{a.dataset.tables}/claims", f"The paper's claims on {a.label}", note, columns
    )


def gains(a: Analysis, l: int | None) -> ReportTable | None:
    """Each method's over the baseline, and k-PN's as a whole: at one list length, or over all."""
    if a.dataset.on_validation or not a.kpn:
        return None
    rows, names = list(a.others), [row.name for row in a.kpn]
    if len(names) > 1:
        name = "all k-PN" if names == kpn_methods(a.run) else "k-PN, same model"
        rows.append(Row(name, a.dataset.seeds, [trial for row in a.kpn for trial in row.trials]))
    columns = a.method_columns(rows)
    for metric in dict.fromkeys([*(m for m in _FIRST if m in a.run.metrics), *a.run.metrics]):
        values = a.by_seed(metric, [a.baseline, *a.others], [l] if l else a.dataset.lengths)
        each = gain_of(values[:, 1:], values[:, :1], metric)
        found = Estimate(
            *np.column_stack([each, gain(a.run, a.dataset, metric, names, l)])[:, : len(rows)]
        )
        best, _ = top_rows(found.mean)
        columns.append(
            Column(metric, METRICS[metric].title, found.mean, "+.1f", found.interval, best)
        )
    which = f"lists of {l}" if l else "mean of all list lengths"
    meaning = "Above 0 is better, which for Gini and overlap means lower."
    return ReportTable(
        f"{a.dataset.tables}/{'gains' if l else 'gains_all_lengths'}",
        f"Gains over {a.baseline.name} in percent on {a.label}, {which}",
        wording.sentences(meaning, a.averaging, a.intervals, a.scope_note),
        columns,
    )
