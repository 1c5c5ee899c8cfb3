"""The sentences that a report opens with: its findings, and their caveats."""

from collections.abc import Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.frontier_findings import frontier_findings
from kpn_cli.report.gains import gain
from kpn_cli.report.run import ACCURACY_METRICS
from kpn_cli.report.seed_tables import too_few_seeds
from kpn_cli.report.summary import against_popularity
from kpn_cli.report.table import best_rows, decimals
from kpn_cli.report.wording import Finding


def findings(a: Analysis) -> list[Finding]:
    found = [
        Finding("Empty cells.", _empty(a)),
        *frontier_findings(a),
        Finding("Against popularity.", against_popularity(a)),
        Finding("After tuning." if a.run.config.picks else "Averaged over k.", _kpn_gains(a)),
        Finding("Best of the run." if len(a.methods) > 1 else "Results.", _leaders(a)),
    ]
    return [finding for finding in found if finding.text]


def _empty(a: Analysis) -> str:
    if not np.isnan([a.dataset.table(name)[:, a.at] for name in _headline_metrics(a)]).all():
        return ""
    return (
        "The main metrics have no mean, since some k or seed had nothing to average over. "
        f"{a.dataset.tables}/settings.csv has each setting's users and values."
    )


def _headline_metrics(a: Analysis) -> list[str]:
    """One of accuracy and one of diversity, as far as the run has them."""
    families = (ACCURACY_METRICS, ("aggregate_diversity", "gini", "novelty", "tail_share"))
    return list(filter(None, map(a.run.first_metric, families))) or a.run.metrics[:1]


def across_scopes(a: Analysis, methods: Sequence[int]) -> str:
    base = a.run.methods[a.run.baseline]
    others = [a.run.methods[at] for at in methods if a.run.methods[at].scope != base.scope]
    if not others or not base.scope:
        return ""
    scopes = wording.listed(dict.fromkeys(method.scope_label for method in others))
    return f"This compares across scopes: {scopes} against {base.scope_label}."


def _across_k(a: Analysis, methods: Sequence[int]) -> str:
    present = a.dataset.present
    if a.run.config.picks or (present[:, methods] == present[:, [a.run.baseline]]).all():
        return ""
    return "The means are over different values of k, which alone can make such a difference."


def _kpn_gains(a: Analysis) -> str:
    """Of the k-PN methods that differ from the baseline by sampling alone, if there are any."""
    kpn, clauses = a.kpn, []
    for metric in _headline_metrics(a) if kpn else ():
        mean, low, high = map(float, gain(a.run, a.dataset, metric, kpn, a.l))
        if mean == mean:
            change = wording.with_interval(mean, low, high, "+.1f", "%")
            clauses.append(f"{change} in {METRICS[metric].title}")
    if not clauses:
        return ""
    names = wording.listed(a.dataset.methods[at] for at in kpn)
    return wording.sentences(
        f"The gain of k-PN ({names}) over {a.baseline_name} at l = {a.l} is "
        f"{wording.listed(clauses)}.",
        across_scopes(a, kpn),
        _across_k(a, kpn),
    )


def _leaders(a: Analysis) -> str:
    clauses = []
    for metric in _headline_metrics(a):
        values, title = a.dataset.table(metric)[:, a.at], METRICS[metric].title
        if len(values) > 1:
            # Random lists are the most diverse of all, which tells nobody anything.
            values = np.where(np.array(a.roles) == "random", np.nan, values)
        known, lowest = np.flatnonzero(~np.isnan(values)).tolist(), METRICS[metric].lower_is_better
        if rows := best_rows(values, lowest) or known:
            names = wording.listed(map(a.name_with_scope, rows))
            claim = f"the {'lowest' if lowest else 'highest'} {title}," if len(known) > 1 else title
            verb = "has" if len(rows) == 1 else "have"
            clauses.append(f"{names} {verb} {claim} {values[rows[0]]:{decimals(values)}}")
    aside = ", random ones aside" if "random" in a.roles[1:] else ""
    return f"For lists of {a.l}{aside}, {'; '.join(clauses)}. {a.averaging}" if clauses else ""


def caveats(a: Analysis) -> list[str]:
    synthetic = "These ratings are synthetic. The results say nothing about real data."
    found = (synthetic if a.dataset.info["synthetic"] else "", a.scope_note, _seeds(a))
    return list(filter(None, [*found, too_few_seeds(a)]))


def _seeds(a: Analysis) -> str:
    if a.has_folds:
        return (
            "The folds of the k-fold split appear as seeds. Their training parts overlap, so "
            "intervals and p-values are optimistic."
        )
    if len(a.dataset.seeds) == 1:
        return "One seed gives no interval: any difference may be chance."
    if a.one_split:
        kind = "given" if a.dataset.info["test_sha256"] else "temporal"
        return (
            f"The split is {kind}, so seeds repeat the draws, not the split. Intervals over seeds "
            "leave out the luck of the split; the paired tests over users are the better guide."
        )
    return "The seeds re-split the same ratings, so intervals and p-values are optimistic."


def coverage(a: Analysis) -> str:
    """How much of the data could be evaluated."""
    info, splits = a.dataset.info, a.dataset.splits
    ratings, users, dropped = (
        wording.span([split[key] for split in splits])
        for key in ("test_ratings", "test_users", "test_ratings_dropped")
    )
    text = (
        f"{info['ratings']:,} ratings of {info['items']:,} items by {info['users']:,} users. "
        f"Per split, {ratings} test ratings of {users} users could be evaluated, and {dropped} "
        "could not."
    )
    if any(irrelevant := [split.get("test_ratings_irrelevant", 0) for split in splits]):
        relevant = a.run.config.relevant
        text += f" Another {wording.span(irrelevant)} do not count under `relevant: {relevant}`."
    if a.run.config.evaluate_users == "all":
        return text
    counts = [count for split in splits for count in split["evaluated_users"].values()]
    varies = any(len(set(split["evaluated_users"].values())) > 1 for split in splits)
    return wording.sentences(
        f"{text} Only users with more than k candidates count: {wording.span(counts)} of them.",
        "So values at different k, as on a frontier, are of different users." if varies else "",
    )
