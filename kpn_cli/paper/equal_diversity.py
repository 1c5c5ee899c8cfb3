"""Whether k-PN is more accurate than k-NN tuned to the same diversity, in words and tables."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper.analysis import Analysis, model_of, parameters
from kpn_cli.report import wording
from kpn_cli.report.frontier import AXES, Point, against
from kpn_cli.report.gains import samples
from kpn_cli.report.statistics import FEWEST_SEEDS
from kpn_cli.report.table import Column, ReportTable, decimals, top_rows

_GAPS = (
    "A gap is a setting's nDCG minus the frontier's at the same aggregate diversity, per seed. "
    "Margins are 95% t intervals over seeds, Bonferroni-corrected for the {} with a gap. "
    "A setting that is more diverse than the frontier's end, in any seed, has none."
)


def against_controls(a: Analysis) -> list[Point]:
    """Each k-PN setting against the k-NN with the same model, where that is not the baseline."""
    controls: dict[str, str] = {}
    for row in (a.baseline, *a.others):
        if getattr(parameters(row), "select", "") == "nearest":
            controls.setdefault(model_of(parameters(row)), row.name)
    found = {row.name: controls.get(model_of(parameters(row))) for row in a.rows if samples(row)}
    return against(a.dataset, {n: to for n, to in found.items() if to and to != a.baseline.name})


def finding(a: Analysis, to_baseline: Sequence[Point], to_controls: Sequence[Point]) -> str:
    """k-PN is judged only against k-NN with the same model, so that only sampling is credited."""
    found = ["A method's frontier is the best nDCG that a choice of k gives it at each diversity."]
    names = {row.name for row in a.same_model}
    # A grid has a k-NN for each model, and one sentence covers them all.
    counts: dict[str, Counter[str]] = {}
    for point in (*(p for p in to_baseline if p.method in names), *to_controls):
        counts.setdefault(a.run.config.family(point.against), Counter())[point.verdict] += 1
    for name, count in counts.items():
        if len(a.dataset.seeds) < FEWEST_SEEDS:
            found.append(f"There are too few seeds to say whether k-PN beats {name}.")
        else:
            found.append(
                f"k-PN {'beats' if count['beyond'] else 'is not shown to beat'} {name}: of "
                f"{wording.counted(count.total(), 'setting')} with its model, {count['beyond']} "
                f"lie beyond its frontier, {count['behind']} behind it, and "
                f"{count['more diverse']} past its most diverse end."
            )
    if a.kpn and not counts:
        found.append("No k-NN with several k has k-PN's model, so sampling itself is not judged.")
    return wording.sentences(*found)


def gap_note(points: Sequence[Point]) -> str:
    return _GAPS.format(wording.counted(sum(p.gap == p.gap for p in points), "setting"))


def gap_table(a: Analysis, points: Sequence[Point], name: str, title: str) -> ReportTable | None:
    if not points:
        return None
    methods, ks, references, *figures, verdicts = zip(*points, strict=True)
    diversity, ndcg, gap, low, high = np.array(figures)
    rows = [a.dataset.methods[method] for method in methods]
    columns = [
        *a.method_columns(rows),
        Column("kpn", None, [int(samples(row)) for row in rows]),
        Column("against", None if set(references) == {a.baseline.name} else "against", references),
        Column("k", "k", ks),
        Column("l", None, [a.l] * len(points)),
        *(
            Column(axis, METRICS[axis].title, values, decimals(values))
            for axis, values in zip(AXES, (diversity, ndcg), strict=True)
        ),
        Column("gap", "gap", gap, f"+{decimals(ndcg)}", (low, high), top_rows(gap)[0]),
        Column("verdict", "verdict", verdicts),
    ]
    title, note = (
        f"{title} on {a.label}, lists of {a.l}",
        wording.sentences(gap_note(points), a.scope_note),
    )
    return ReportTable(f"{a.dataset.tables}/{name}", title, note, columns)
