"""The sentences that a report opens with."""

from collections.abc import Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import published, wording
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.from_splits import errors_by_method
from kpn_cli.report.frontier_findings import frontier_findings
from kpn_cli.report.gains import gain, kpn_methods
from kpn_cli.report.popularity import against_popularity
from kpn_cli.report.run import ACCURACY_METRICS
from kpn_cli.report.statistics import estimate
from kpn_cli.report.table import best_rows, decimals
from kpn_cli.report.wording import Finding


def findings(a: Analysis) -> list[Finding]:
    found = [
        Finding("Empty cells.", _empty(a)),
        *frontier_findings(a),
        Finding("Against popularity.", against_popularity(a.run, a.dataset)),
        Finding("At tuned k." if a.run.config.tune else "Averaged over k.", _kpn_gains(a)),
        Finding("Best of the run." if len(a.methods) > 1 else "Results.", _leaders(a)),
        Finding("Shared error.", _shared_error(a)),
        Finding("Against the paper.", _closeness(a)),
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


def _across_scopes(a: Analysis, methods: Sequence[int]) -> str:
    base = a.run.methods[a.run.baseline]
    others = [a.run.methods[at] for at in methods if a.run.methods[at].scope != base.scope]
    if not others or not base.scope:
        return ""
    scopes = wording.listed(dict.fromkeys(map(wording.scope_label, others)))
    return f"This compares across scopes: {scopes} against {wording.scope_label(base)}."


def _across_k(a: Analysis, methods: Sequence[int]) -> str:
    present = a.dataset.present
    if a.run.config.tune or (present[:, methods] == present[:, [a.run.baseline]]).all():
        return ""
    return "The means are over different values of k, which alone can make such a difference."


def _kpn_gains(a: Analysis) -> str:
    """Of the k-PN methods that differ from the baseline by sampling alone, if there are any."""
    kpn, clauses = a.plain_kpn or kpn_methods(a.run), []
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
        _across_scopes(a, kpn),
        _across_k(a, kpn),
    )


def _leaders(a: Analysis) -> str:
    clauses = []
    for metric in _headline_metrics(a):
        values, title = a.dataset.table(metric)[:, a.at], METRICS[metric].title
        if len(values) > 1:
            # Random lists are the most diverse of all, which tells nobody anything.
            values = np.where([m.select == "random" for m in a.run.methods], np.nan, values)
        known, lowest = np.flatnonzero(~np.isnan(values)).tolist(), METRICS[metric].lower_is_better
        if rows := best_rows(values, lowest) or known:
            names = wording.listed(map(a.name_with_scope, rows))
            claim = f"the {'lowest' if lowest else 'highest'} {title}," if len(known) > 1 else title
            verb = "has" if len(rows) == 1 else "have"
            clauses.append(f"{names} {verb} {claim} {values[rows[0]]:{decimals(values)}}")
    aside = ", random ones aside" if any(m.select == "random" for m in a.run.methods[1:]) else ""
    return f"For lists of {a.l}{aside}, {'; '.join(clauses)}. {a.averaging}" if clauses else ""


def _shared_error(a: Analysis) -> str:
    shared, own = (errors_by_method(a.errors, part) for part in ("shared", "own"))
    base = a.run.baseline
    # Errors at another k are taken on other test ratings.
    same_k = [
        at
        for at in a.plain_kpn or kpn_methods(a.run)
        if at in shared and (a.dataset.present[:, at] == a.dataset.present[:, base]).all()
    ]
    if base not in shared or not same_k:
        return ""
    changes = [
        estimate(np.mean([part[at] for at in same_k], axis=0) - part[base])
        for part in (shared, own)
    ]
    if np.isnan(changes[0].mean):
        return ""
    texts = [wording.with_interval(float(m), float(lo), float(hi), "+.4f") for m, lo, hi in changes]
    return wording.sentences(
        "The paper credits its gains to a smaller shared part of the squared error. From "
        f"{a.baseline_name}'s {shared[base].mean():.4f}, k-PN changes that part by {texts[0]}, "
        f"and the neighbours' own part by {texts[1]}.",
        _across_scopes(a, same_k),
    )


def _closeness(a: Analysis) -> str:
    if not a.published:
        return ""
    differences = (
        f"{published.mean_differences(pairs)[1]:.4f} in {METRICS[pairs[0].metric].title}"
        for pairs in published.by_table(a.published)
    )
    other_scope = not all(pair.same_scope for pair in a.published)
    return wording.sentences(
        f"The mean absolute difference from {wording.counted(len(a.published), 'published cell')} "
        f"is {wording.listed(differences)}.",
        "Some methods have another scope here than we infer for the paper." if other_scope else "",
    )
