"""Whether k-PN is more accurate than k-NN tuned to the same diversity, in words and tables."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.frontier import Point
from kpn_cli.report.statistics import FEWEST_SEEDS
from kpn_cli.report.table import Column, Table, best_rows, decimals
from kpn_cli.report.tables import k_column, method_columns

_GAPS = (
    "A gap is a setting's nDCG minus the frontier's at the same aggregate diversity, per seed. "
    "Margins are 95% t intervals over seeds, Bonferroni-corrected for the {} with a gap. "
    "A setting that is more diverse than the frontier's end, in any seed, has none."
)


def finding(a: Analysis) -> str:
    """k-PN is judged only against k-NN with the same model, so that only sampling is credited."""
    found = ["A method's frontier is the best nDCG that a choice of k gives it at each diversity."]
    points = [*(p for p in a.frontier if p.method in a.plain_kpn), *a.control_frontier]
    # A grid has a k-NN for each model, and one sentence covers them all.
    counts: dict[str, Counter[str]] = {}
    for point in points:
        name = a.run.methods[point.against].variant_of or a.run.names[point.against]
        counts.setdefault(name, Counter())[point.verdict] += 1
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


def frontier(a: Analysis) -> Table | None:
    title = f"Gaps to the frontier of {a.baseline_name} on {a.label}, lists of {a.l}"
    return _gap_table(a, a.frontier, "frontier", title)


def control_frontier(a: Analysis) -> Table | None:
    title = f"Sampling alone: k-PN against k-NN with the same model on {a.label}, lists of {a.l}"
    return _gap_table(a, a.control_frontier, "frontier_controls", title)


def _gap_table(a: Analysis, points: Sequence[Point], name: str, title: str) -> Table | None:
    if not points:
        return None
    diversity, ndcg, gap, low, high = np.array(
        [(p.diversity, p.ndcg, p.gap, p.low, p.high) for p in points]
    ).T
    against = [a.dataset.methods[point.against] for point in points]
    columns = [
        *method_columns(a.run, [point.method for point in points]),
        Column("kpn", None, [int(a.roles[point.method] == "k-PN") for point in points]),
        Column("against", None if set(against) == {a.baseline_name} else "against", against),
        k_column([point.k for point in points]),
        Column("l", None, [a.l] * len(points)),
        Column("aggregate_diversity", "diversity", diversity, decimals(diversity)),
        Column("ndcg", "nDCG", ndcg, decimals(ndcg)),
        Column("gap", "gap", gap, f"+{decimals(ndcg)}", (low, high), best_rows(gap)),
        Column("verdict", "verdict", [point.verdict for point in points]),
    ]
    note = a.note(gap_note(points))
    return Table(f"{a.dataset.tables}/{name}", title, note, columns)
