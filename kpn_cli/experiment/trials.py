"""The one record of a run, the trial, and the one way to pick a setting from trials."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting
from kpn_cli.metrics.registry import METRICS

# A metric's name, and a list length.
Measure = tuple[str, int]


class Part(NamedTuple):
    """Held-out ratings. A small validation part is cut several times, and `cut` counts those.

    In a search, `users` says how many were judged.
    """

    seed: int
    name: Literal["validation", "test"]
    cut: int = 0
    users: int = 0


class Trial(NamedTuple):
    """A setting's figures on one part. One that is undefined there is NaN."""

    setting: Setting
    part: Part
    metrics: Mapping[Measure, float]


class Goal(NamedTuple):
    """The best `metric` at the list length `l`, `among` one method's settings or else among all.

    With a `loss`, it is the best `spread` of the settings that lose at most that share of the best
    `metric`. Without, `spread` only breaks ties.
    """

    name: str
    metric: str
    l: int
    spread: str = ""
    loss: float | None = None
    among: str | None = None


def goals_of(config: Config) -> list[Goal]:
    """Each method's, and then the overall ones. A plain grid has none."""
    goals = []
    if config.tune:
        goals = [Goal("best", config.tune.metric, config.tune.l)]
    if config.choose:
        accurate = Goal("accurate", "ndcg", config.choose.l, "gini")
        goals = [accurate, accurate._replace(name="diverse", loss=config.choose.loss)]
    return [goal._replace(among=among) for among in (*config.families, None) for goal in goals]


def measures_of(goal: Goal) -> list[Measure]:
    """What is recorded of each setting that is tried for a goal. Coverage goes with Gini."""
    spreads = ["aggregate_diversity", goal.spread] if goal.spread else []
    return [(metric, goal.l) for metric in dict.fromkeys([goal.metric, *spreads])]


def means(trials: Iterable[Trial], measure: Measure) -> dict[Setting, float]:
    """Each setting's mean over its trials, in their order. NaN if one of them lacks the figure."""
    values = defaultdict(list)
    for trial in trials:
        values[trial.setting].append(trial.metrics.get(measure, np.nan))
    return {setting: sum(found) / len(found) for setting, found in values.items()}


def users_of(trials: Iterable[Trial]) -> Counter[Setting]:
    """How many users each setting was tried on, over all the cuts."""
    users: Counter[Setting] = Counter()
    for trial in trials:
        users[trial.setting] += trial.part.users
    return users


def on_most_users(trials: Sequence[Trial]) -> list[Trial]:
    """Figures on a sample do not compare with those on everyone."""
    users = users_of(trials)
    most = max(users.values(), default=0)
    return [trial for trial in trials if users[trial.setting] == most]


def select(trials: Iterable[Trial], goal: Goal) -> Setting | None:
    """By each setting's mean. A tie goes to the better in the other metric, then to the earlier.

    None if no setting has a figure.
    """
    trials = on_most_users([t for t in trials if goal.among in (None, t.setting.family)])
    settings = list(dict.fromkeys(trial.setting for trial in trials))

    def costs(metric: str) -> np.ndarray:
        """Lower is better, and rounding lets figures tie that are equal on paper."""
        values = np.array([*means(trials, (metric, goal.l)).values()], float)
        sign = 1 if metric and METRICS[metric].lower_is_better else -1
        return np.where(np.isnan(values), np.inf, sign * values).round(12)

    main, spread = costs(goal.metric), costs(goal.spread)
    if np.isinf(main).all():
        return None
    if goal.loss is None:
        return settings[np.lexsort((spread, main))[0]]
    loses_too_much = main > (1 - goal.loss) * main.min()
    return settings[np.lexsort((main, spread, loses_too_much))[0]]
