"""Picking settings on the validation part. Nothing here sees a test rating."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.data.splits import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.listing import stored_length, write_lists
from kpn_cli.experiment.stored import ListsFile
from kpn_cli.metrics.registry import METRICS
from kpn_cli.workers import Workers, in_order

CHOICE_METRICS = ("ndcg", "aggregate_diversity", "gini")
GOALS = ("accurate", "diverse")

Values = NDArray[np.float64]


class Tuned(NamedTuple):
    """The `settings` to test, and a record of each that was tried.

    Under `choose`, each of `picks` names a setting, its `goal`, and the method that it is best
    `among`, which is None for the best of all.
    """

    settings: list[Setting]
    records: list[dict[str, Any]]
    picks: list[dict[str, Any]]


def tuned(
    config: Config,
    settings: Sequence[Setting],
    inner: Split,
    scratch: ListsFile,
    workers: Workers,
    advance: Callable[[float], Any],
) -> Tuned:
    """`settings` are those of the config that can be run."""
    goal = config.tune or config.choose
    assert goal
    metrics = (config.tune.metric,) if config.tune else CHOICE_METRICS
    distinct = list(
        dict.fromkeys(one._replace(k=one.k * one.parameters.uses_k) for one in settings)
    )
    # Another tool's lists were made for the whole training part.
    tried = [one for one in distinct if one.parameters.role != "given"]
    if config.tune:
        tried = [one for one in tried if one.k or one.parameters.variant_of]
    trial = config.model_copy(update={"metrics": metrics, "list_lengths": (goal.l,)})
    items = len(inner.item_ids)
    length = stored_length(trial, items) if "ndcg_pooled" in metrics else min(goal.l, items)
    listing = write_lists(inner.train, tried, length, scratch, workers, advance, quiet=True)
    evaluation = Evaluation(trial, inner, [one.key for one in tried], scratch, listing.candidates)
    rows = in_order(workers.local, Evaluation.values, evaluation, range(len(tried)))
    values = np.reshape(rows, (len(tried), len(metrics)))

    names = [config.family(one.method) for one in tried]
    members = {name: np.flatnonzero(np.array(names) == name) for name in dict.fromkeys(names)}
    for name, slots in members.items():
        if np.isnan(values[slots, 0]).all():
            reasons = evaluation.notes or [f"{metrics[0]} is empty on validation."]
            raise KpnError(f"cannot tune {name}: {reasons[0]}")
    untried = [one for one in distinct if config.family(one.method) not in members]
    pick = _best_of_each if config.tune else _two_goals
    return pick(config, tried, values, members, untried)


def _best_of_each(
    config: Config,
    tried: list[Setting],
    values: Values,
    members: dict[str, Any],
    untried: list[Setting],
) -> Tuned:
    """The earlier setting wins a tie."""
    assert config.tune
    costs = values[:, 0] * (1 if METRICS[config.tune.metric].lower_is_better else -1)
    best = [tried[slots[np.nanargmin(costs[slots])]] for slots in members.values()]
    records = [
        {"method": one.method, "k": one.k, "value": _stored(value), "chosen": one in best}
        for one, value in zip(tried, values[:, 0].tolist(), strict=True)
    ]
    by_name = {config.family(one.method): one for one in (*best, *untried)}
    # Lists that don't depend on k stand beside the baseline's, so that overlap is defined.
    usual = by_name[config.family(config.baseline)].k or config.ks_of(config.baseline)[0]
    picks = [by_name[name] for name in config.families if name in by_name]
    return Tuned([one._replace(k=one.k or usual) for one in picks], records, [])


def _two_goals(
    config: Config,
    tried: list[Setting],
    values: Values,
    members: dict[str, Any],
    untried: list[Setting],
) -> Tuned:
    assert config.choose
    found: dict[str | None, Sequence[Setting]] = {one.method: [one, one] for one in untried}
    for name, slots in (*members.items(), (None, np.arange(len(tried)))):
        best = accurate_and_diverse(values[slots, 0], values[slots, 2], config.choose.loss)
        found[name] = [tried[slots[at]] for at in best]
    order = [name for name in (*config.families, None) if name in found]
    picks = [
        {"among": name, "goal": goal, "method": one.method, "k": one.k}
        for name in order
        for goal, one in zip(GOALS, found[name], strict=True)
    ]
    records = [
        {"method": one.method, "k": one.k} | figures(own)
        for one, own in zip(tried, values.tolist(), strict=True)
    ]
    return Tuned(list(dict.fromkeys(one for name in order for one in found[name])), records, picks)


def accurate_and_diverse(ndcg: Values, gini: Values, loss: float) -> tuple[int, int]:
    """The best nDCG; and the lowest Gini among those that lose at most that share of it.

    A tie goes to the better in the other measure, and then to the earlier.
    """
    ndcg, gini = np.nan_to_num(ndcg, nan=-1).round(12), np.nan_to_num(gini, nan=2).round(12)
    too_poor = ndcg < (1 - loss) * ndcg.max()
    return int(np.lexsort((gini, -ndcg))[0]), int(np.lexsort((-ndcg, gini, too_poor))[0])


def figures(values: Sequence[float]) -> dict[str, float | None]:
    return dict(zip(CHOICE_METRICS, map(_stored, values), strict=True))


def _stored(value: float) -> float | None:
    return None if np.isnan(value) else value
