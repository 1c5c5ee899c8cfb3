"""`search: true`: finding good settings from the config's, without trying them all on everyone.

1. Each method is tuned on a sample of the validation users, without `balance`: from its best
   setting in the config, one key at a time, along the key's range while that helps.
2. The fits that are not clearly behind the best are tried on all the users.
3. For each of those, bisection finds the largest `balance` that keeps the allowed loss.

Every step counts work, never seconds, so a search repeats exactly. It sees no test rating.
"""

import functools
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.grid import stepped
from kpn_cli.config.methods import Setting, model_class
from kpn_cli.data.tasks import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.capacity import memory_allowed
from kpn_cli.experiment.edges import offset, searched_keys
from kpn_cli.experiment.evaluation import Evaluator
from kpn_cli.experiment.journal import Journal, Outcome
from kpn_cli.experiment.listing import Reusable, fit_key
from kpn_cli.experiment.trials import Goal, Part, Trial, means, measures_of, select
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.truth import relevant_ratings
from kpn_cli.ranking.balance import candidates_needed

log = logging.getLogger(__name__)

# The sample has as many users as have this many relevant ratings, within these bounds.
_SAMPLED_RATINGS, _FEWEST_USERS, _MOST_USERS = 20_000, 400, 3000
# A new fit must gain this share to be taken further, or the search would follow noise.
_LEAST_GAIN = 0.003
# A setting is clearly behind if its mean paired difference is this many standard errors below.
_STANDARD_ERRORS = 2
_FINALISTS = 3
# Bisection ends once the next higher `balance` is within this factor.
_MOST_BISECTIONS, _CLOSE_ENOUGH = 8, 1.1
# The finalists' candidates are kept for balancing, at 12 bytes each.
MOST_CANDIDATES = 50_000_000
# The keys that change no fit, so that their values are tried together.
_AFTER_SCORING = ("svd", "popularity_discount")


class Search:
    """One seed's. `goals` are the overall ones, and `share` is the search's part of the work."""

    def __init__(
        self,
        evaluator: Evaluator,
        cuts: list[Split],
        goals: list[Goal],
        journal: Journal,
        share: float,
    ) -> None:
        self._evaluator, self._cuts, self._journal, self._share = evaluator, cuts, journal, share
        self._config, self._goal, self._loss = evaluator.config, goals[0], goals[-1].loss
        self._measure = self._goal.metric, self._goal.l
        self._reusable = [Reusable() for _ in cuts]
        counts = [relevant_ratings(cut, self._config.relevant).sizes for cut in cuts]
        self._judged, self._sample = [sizes > 0 for sizes in counts], _sample_of(counts)
        self._sampled: dict[Setting, Outcome] = {}
        self._complete = self._sampled if self._sample is None else {}
        self._by_parameters: dict[Any, Setting] = {}
        self._memory, self._with = memory_allowed(self._config), functools.cache(self._changed)
        self._balances: dict[str, set[float]] = {}
        self._reported: tuple[Setting, float] | None = None

    def run(self, settings: Sequence[Setting]) -> list[Trial]:
        """Each setting's trials on the most users that it got."""
        self._by_parameters = {(one.parameters, one.k): one for one in settings}
        for one in settings:
            self._balances.setdefault(one.family, set()).add(one.parameters.balance)
        whom = "baskets" if self._config.task == "basket" else "users"
        sample = "validation" if self._sample is None else f"{len(self._sample):,} {whom}"
        for family in self._balances:
            self._tune([one for one in settings if one.family == family])
            self._report(self._sampled, sample, 0.7 / len(self._balances))
        finalists = self._finalists()
        # A sample cannot be balanced, so a method that must be has no trial yet.
        for family in self._balances:
            if self._has_fixed_balance(family) and all(one.family != family for one in finalists):
                finalists.append(self._best(one for one in self._sampled if one.family == family))
        if finalists:
            self._balance(finalists)
            self._report(self._complete, "validation", 0.3)
        # The test part needs the memory.
        self._reusable.clear()
        return self._trials(self._sampled | self._complete)

    def _has_fixed_balance(self, family: str) -> bool:
        return len(self._balances[family]) == 1 and 0 not in self._balances[family]

    def _trials(self, outcomes: dict[Setting, Outcome]) -> list[Trial]:
        """Those that may be picked."""
        return [
            trial
            for one, outcome in outcomes.items()
            if one.parameters.balance or not self._has_fixed_balance(one.family)
            for trial in outcome.trials
        ]

    # Trying settings.

    def _try(self, settings: Iterable[Setting], on_everyone: bool = False) -> None:
        outcomes = self._complete if on_everyone else self._sampled
        users = None if on_everyone else self._sample
        new = [one for one in dict.fromkeys(settings) if one not in outcomes]
        noted = self._journal.read(new, users is None)
        if missing := [one for one in new if one not in noted]:
            noted |= self._journal.write(self._evaluate(missing, users), users is None)
        outcomes |= {one: noted[one] for one in new}

    def _evaluate(self, settings: list[Setting], users: Any) -> dict[Setting, Outcome]:
        # How evenly lists spread shows only among all users.
        measures = measures_of(self._goal) if users is None else [self._measure]
        trials, values, metric = [], [], self._goal.metric
        for cut, split in enumerate(self._cuts if users is None else self._cuts[:1]):
            count = np.count_nonzero(self._judged[cut]) if users is None else len(users)
            part = Part(split.train.catalog.seed, "validation", cut, int(count))
            found, evaluation, _ = self._evaluator.evaluate(
                settings, part, split, measures, 0, users=users, reusable=self._reusable[cut]
            )
            judged = self._judged[cut] if users is None else slice(None)
            trials.append(found)
            values.append(
                [evaluation.per_user(at, [metric])[metric][judged, 0] for at in range(len(found))]
            )
        by_setting = zip(zip(*trials, strict=True), np.hstack(values), strict=True)
        return {found[0].setting: Outcome(list(found), by_user) for found, by_user in by_setting}

    def _accuracy(self, setting: Setting, outcomes: dict[Setting, Outcome]) -> float:
        value = means(outcomes[setting].trials, self._measure)[setting]
        return value if value == value else -np.inf

    def _best(self, settings: Iterable[Setting]) -> Setting:
        return max(settings, key=lambda one: self._accuracy(one, self._sampled))

    def _changed(self, setting: Setting, key: str, value: Any) -> Setting | None:
        """None if the keys do not go together, or the model would not fit in memory."""
        try:
            other = self._config.changed(setting, key, value)
        except (ValueError, KpnError):
            return None
        model = model_class(other.parameters.algorithm)
        if model.memory(self._cuts[0].train.counts, [other]) > self._memory:
            return None
        return self._by_parameters.setdefault((other.parameters, other.k), other)

    def _report(self, outcomes: dict[Setting, Outcome], whom: str, share: float) -> None:
        self._evaluator.advance(self._share * share)
        if best := select(self._trials(outcomes), self._goal):
            value, title = self._accuracy(best, outcomes), METRICS[self._goal.metric].title
            if (best, value) != self._reported:
                log.info(f"Best so far on {whom}: {title} {value:.4f}, {best.label}")
            self._reported = best, value

    # Step 1.

    def _tune(self, given: list[Setting]) -> None:
        plain = (self._with(one, "balance", 0) if one.parameters.balance else one for one in given)
        tried = list(dict.fromkeys(filter(None, plain)))
        self._try(tried)
        cheap = [key for key in _AFTER_SCORING if key in searched_keys(given)]
        best = self._polished(self._best(tried), cheap)
        for key in fitted_keys(given):
            for direction in (1, -1):
                # Where the config has a value on that side, the best is not on the edge.
                if not any(direction * offset(one, best, key) > 0 for one in tried):
                    start, best = best, self._walk(best, key, direction, cheap)
                    if best != start:
                        break
        self._polished(best, cheap)

    def _around(self, start: Setting, keys: list[str], reach: int) -> list[Setting]:
        """Every combination of the keys' values, up to `reach` steps from the start's."""
        found = [start]
        for key in keys:
            values = [*stepped(start, key, 1)[:reach], *stepped(start, key, -1)[:reach]]
            found += filter(None, [self._with(one, key, v) for one in found for v in values])
        return found

    def _polished(self, start: Setting, cheap: list[str]) -> Setting:
        """The best of its fit. Nothing is tried again if its neighbours are known to be worse."""
        for reusable in self._reusable:
            reusable.keep_fit_of(start)
        near = self._around(start, cheap, 1)
        if not all(one in self._sampled for one in near):
            self._try(near := self._around(start, cheap, 2))
        best = self._best(near)
        return start if best == start else self._polished(best, cheap)

    def _walk(self, start: Setting, key: str, direction: int, cheap: list[str]) -> Setting:
        """The last setting along the key's range that gained enough."""
        for value in stepped(start, key, direction):
            if not (step := self._with(start, key, value)):
                break
            self._try(near := self._around(step, cheap, 1))
            before, best = self._accuracy(start, self._sampled), self._best(near)
            if not self._accuracy(best, self._sampled) - before > _LEAST_GAIN * abs(before):
                break
            start = best
            for reusable in self._reusable:
                reusable.keep_fit_of(start)
        return start

    # Steps 2 and 3.

    def _is_behind(self, setting: Setting, leader: Setting) -> bool:
        """Whether it clearly loses over half of what the goals allow. `balance` needs the rest."""
        kept = 1 - (self._loss or 0) / 2
        differences = self._sampled[setting].by_user - kept * self._sampled[leader].by_user
        differences = differences[~np.isnan(differences)]
        if not len(differences):
            return True
        error = differences.std() / np.sqrt(len(differences))
        return bool(differences.mean() + _STANDARD_ERRORS * error < 0)

    def _finalists(self) -> list[Setting]:
        """The best of each of the best few fits, with each method's first, and their neighbours."""
        ranked = sorted(self._sampled, key=lambda one: -self._accuracy(one, self._sampled))
        close = [one for one in ranked if not self._is_behind(one, ranked[0])]
        of_methods = {one.family: one for one in reversed(close)}
        fits: dict[Any, Setting] = {}
        for one in sorted(close, key=lambda one: of_methods[one.family] != one):
            fits.setdefault(fit_key(one), one)
        # Every k above the number of candidates gives the same lists.
        distinct = {self._sampled[one].by_user.tobytes(): one for one in reversed(fits.values())}
        users = sum(len(cut.train) + len(cut.others or ()) for cut in self._cuts)
        room = MOST_CANDIDATES // (users * candidates_needed(ranked[0].parameters.balance_top))
        # Further cuts mean small data, where the sample is less sure and a fit costs little.
        finalists, count = [], min(max(room // 4, 1), _FINALISTS + len(self._cuts) - 1)
        for one in [one for one in fits.values() if one in distinct.values()][:count]:
            finalists.append(one)
            keys = searched_keys(self._config.settings_of(one.family))
            # A higher discount costs some accuracy, and may be the cheaper way to even lists.
            for key, direction, steps in (("popularity_discount", 1, 2), ("svd", -1, 1)):
                for value in stepped(one, key, direction)[:steps] if key in keys else ():
                    finalists += filter(None, [self._with(one, key, value)])
        return finalists

    def _balanced(self, base: Setting, values: list[float]) -> dict[float, Setting]:
        return {b: one for b in values if (one := self._with(base, "balance", b))}

    def _balance(self, finalists: list[Setting]) -> None:
        lines = {
            base: self._balanced(base, sorted(self._balances[base.family])) for base in finalists
        }
        for reusable in self._reusable:
            reusable.keeps_candidates = True
        self._try([*finalists, *(one for line in lines.values() for one in line.values())], True)
        for _ in range(_MOST_BISECTIONS if self._loss is not None else 0):
            trials = self._trials(self._complete)
            accuracy, gini = means(trials, self._measure), means(trials, ("gini", self._goal.l))
            least = (1 - (self._loss or 0)) * np.nanmax([*accuracy.values()])
            most_even = min(gini[one] for one in gini if accuracy[one] >= least)
            for base, line in lines.items():
                kept = [b for b, one in line.items() if accuracy[one] >= least]
                if len(self._balances[base.family]) < 2 or not kept:
                    continue
                low = max(kept)
                high = min((b for b in line if b > low), default=None)
                # Gini falls as `balance` rises, so nothing below `high` is more even than it.
                if high is None or (high > _CLOSE_ENOUGH * low and gini[line[high]] < most_even):
                    b = float(f"{2 * low if high is None else (low + high) / 2:.3g}")
                    line |= self._balanced(base, [b])
            self._try((one for line in lines.values() for one in line.values()), True)


def sample_size(relevant: NDArray[Any]) -> int:
    """From each judged user's number of relevant ratings."""
    size = int(np.searchsorted(np.cumsum(relevant), _SAMPLED_RATINGS))
    return min(max(size, _FEWEST_USERS), _MOST_USERS)


def _sample_of(relevant: list[NDArray[np.int64]]) -> NDArray[np.int64] | None:
    """The first cut's first users, whose order is random. None if too few, or nearly all."""
    judged = np.flatnonzero(relevant[0])
    sample = judged[: sample_size(relevant[0][judged])]
    is_enough = len(sample) < len(judged) or 2 * relevant[0].sum() >= _SAMPLED_RATINGS
    return (
        sample if is_enough and sum(map(np.count_nonzero, relevant)) > 1.5 * len(sample) else None
    )


def fitted_keys(given: Sequence[Setting]) -> list[str]:
    """The searched keys for which each step is a new fit."""
    return [key for key in searched_keys(given) if key not in (*_AFTER_SCORING, "balance")]
