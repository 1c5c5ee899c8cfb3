"""What a run ends with: a short table, and which methods lose to the most popular items."""

from collections import defaultdict

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.analysis import Analysis, analyses
from kpn_cli.report.run import ACCURACY_METRICS, Run
from kpn_cli.report.table import Column, Table, decimals, wrapped
from kpn_cli.report.tables import method_columns


def summary(run: Run) -> str:
    texts = (
        f"{summary_table(a).as_text()}\n{wrapped(against_popularity(a))}" for a in analyses(run)
    )
    return "\n\n".join(text.rstrip() for text in texts)


def summary_table(a: Analysis) -> Table:
    columns = method_columns(a.run, a.methods)
    for metric in a.run.main_metrics:
        values = a.dataset.table(metric)[:, a.at]
        columns.append(Column(metric, wording.short_title(metric), values, decimals(values)))
    return Table("", f"{a.label}, lists of {a.l}", a.note(a.averaging), columns)


def against_popularity(a: Analysis) -> str:
    """A sentence; empty unless the run has `select: popular` and a metric of accuracy."""
    metric = a.run.first_metric(ACCURACY_METRICS)
    if metric is None or "popular" not in a.roles or not (found := _losses(a, metric)):
        return ""
    measure = f"{METRICS[metric].title} at l = {a.l}"
    losers = defaultdict(list)
    for name, loses in found.items():
        if any(loses.values()):
            losers[_where(loses)].append(name)
    if not losers:
        aside = ", random lists aside" if "random" in a.roles else ""
        return f"No method loses to the most popular items on {measure}{aside}."
    clauses = [
        f"{wording.listed(names)} {'loses' if len(names) == 1 else 'lose'}"
        f"{'' if at else ' to the most popular items'}{where}"
        for at, (where, names) in enumerate(sorted(losers.items(), key=_partial_last))
    ]
    return f"On {measure}, {'; '.join(clauses)}."


def _losses(a: Analysis, metric: str) -> dict[str, dict[int | None, bool]]:
    """By method and k: whether the mean over seeds is below that of the most popular items.

    k is None for a method that is tuned or has no k. Empty values and random lists are left out.
    """
    run, dataset, at, popular = a.run, a.dataset, a.at, a.roles.index("popular")
    overall, by_k = dataset.table(metric)[:, at], dataset.values[metric][..., at].mean(axis=0)
    # The users evaluated can depend on k, so the bar is taken at the same k where there is one.
    bar = np.where(dataset.present[:, popular].all(axis=0), by_k[popular], overall[popular])
    found = {}
    for number, (name, method) in enumerate(zip(run.names, run.methods, strict=True)):
        leads: dict[int | None, float] = {None: overall[number] - overall[popular]}
        if method.uses_k and not run.config.picks:
            leads = dict(zip(dataset.ks, by_k[number] - bar, strict=True))
        known = {k: bool(round(lead, 12) < 0) for k, lead in leads.items() if lead == lead}
        if known and method.role not in ("popular", "random"):
            found[name] = known
    return found


def _where(loses: dict[int | None, bool]) -> str:
    ks = [k for k, lost in loses.items() if lost]
    if ks == [None]:
        return ""
    if len(ks) < len(loses):
        return f" only at k = {wording.listed(ks)}"
    return " at every k" if len(ks) > 1 else f" at k = {ks[0]}, the one k tried"


def _partial_last(group: tuple[str, list[str]]) -> bool:
    return group[0].startswith(" only")
