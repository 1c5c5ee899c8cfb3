"""Which methods lose to a list of the most popular items."""

from collections import defaultdict

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.run import ACCURACY_METRICS, DatasetResults, Run


def losses(
    run: Run, dataset: DatasetResults, metric: str, popular: int
) -> dict[str, dict[int | None, bool]]:
    """By method and k: whether the mean over seeds is below that of the method `popular`.

    k is None for a tuned method and for given lists. Empty values and random lists are left out.
    """
    at = dataset.nearest_length()
    overall, by_k = dataset.table(metric)[:, at], dataset.values[metric][..., at].mean(axis=0)
    # The users evaluated can depend on k, so the bar is taken at the same k where there is one.
    bar = np.where(dataset.present[:, popular].all(axis=0), by_k[popular], overall[popular])
    found = {}
    for number, (name, method) in enumerate(run.config.methods.items()):
        leads: dict[int | None, float] = {None: overall[number] - overall[popular]}
        if method.has_neighbors and not run.config.tune:
            leads = dict(zip(dataset.ks, by_k[number] - bar, strict=True))
        known = {k: bool(round(lead, 12) < 0) for k, lead in leads.items() if lead == lead}
        if known and method.select not in ("popular", "random"):
            found[name] = known
    return found


def against_popularity(run: Run, dataset: DatasetResults) -> str:
    """A sentence; empty unless the run has `select: popular` and a metric of accuracy."""
    metric = run.first_metric(ACCURACY_METRICS)
    popular = next((at for at, m in enumerate(run.methods) if m.select == "popular"), None)
    if metric is None or popular is None or not (found := losses(run, dataset, metric, popular)):
        return ""
    measure = f"{METRICS[metric].title} at l = {dataset.lengths[dataset.nearest_length()]}"
    losers = defaultdict(list)
    for name, loses in found.items():
        if any(loses.values()):
            losers[_where(loses)].append(name)
    if not losers:
        aside = ", random lists aside" if any(m.select == "random" for m in run.methods) else ""
        return f"No method loses to the most popular items on {measure}{aside}."
    clauses = [
        f"{wording.listed(names)} {'loses' if len(names) == 1 else 'lose'}"
        f"{'' if at else ' to the most popular items'}{where}"
        for at, (where, names) in enumerate(sorted(losers.items(), key=_partial_last))
    ]
    return f"On {measure}, {'; '.join(clauses)}."


def _where(loses: dict[int | None, bool]) -> str:
    ks = [k for k, lost in loses.items() if lost]
    if ks == [None]:
        return ""
    if len(ks) < len(loses):
        return f" only at k = {wording.listed(ks)}"
    return " at every k" if len(ks) > 1 else f" at k = {ks[0]}, the one k tried"


def _partial_last(group: tuple[str, list[str]]) -> bool:
    return group[0].startswith(" only")
