"""Picking settings on the validation part. Nothing here sees a test rating."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.data.splits import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.listing import stored_length, write_lists
from kpn_cli.experiment.stored import ListsFile
from kpn_cli.metrics.registry import METRICS
from kpn_cli.workers import Workers, in_order


def tuned(
    config: Config,
    inner: Split,
    scratch: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
) -> tuple[list[Setting], list[dict[str, Any]]]:
    """Each method's best setting, the earlier if two tie; and what every setting scored."""
    assert config.tune
    metric, l = config.tune.metric, config.tune.l
    tried = [
        Setting(name, k, method)
        for name, method in config.methods.items()
        if method.uses_k or method.variant_of
        for k in (config.ks_of(name) if method.uses_k else [0])
    ]
    trial = config.model_copy(update={"metrics": (metric,), "list_lengths": (l,)})
    items = len(inner.item_ids)
    length = stored_length(trial, items) if metric == "ndcg_pooled" else min(l, items)
    listing = write_lists(inner.train, tried, length, scratch, workers, advance)
    evaluation = Evaluation(trial, inner, [one.key for one in tried], scratch, listing.candidates)
    values = np.ravel(in_order(workers.local, Evaluation.values, evaluation, range(len(tried))))

    best: dict[str, Setting] = {}
    costs = values if METRICS[metric].lower_is_better else -values
    for slot in np.argsort(costs, kind="stable").tolist():
        family = config.family(tried[slot].method)
        if family not in best and np.isnan(values[slot]):
            raise KpnError(f"cannot tune {family}: {metric} is empty on validation.")
        best.setdefault(family, tried[slot])
    records = [
        {"method": one.method, "k": one.k, "value": None if np.isnan(value) else value}
        | {"chosen": best[config.family(one.method)] is one}
        for one, value in zip(tried, values.tolist(), strict=True)
    ]
    picks = [best.get(name) or Setting(name, 0, config.methods[name]) for name in config.families]
    # Lists that don't depend on k stand beside the baseline's, so that overlap is defined.
    baseline = picks[list(config.families).index(config.family(config.baseline))]
    usual = baseline.k or config.ks_of(baseline.method)[0]
    return [one._replace(k=one.k or usual) for one in picks], records
