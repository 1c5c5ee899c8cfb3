"""A dataset's settings side by side: which are best, and whether they differ."""

import itertools
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kpn_cli.config.experiment import Choice
from kpn_cli.experiment.commands import recommend_command
from kpn_cli.experiment.tuning import CHOICE_METRICS, GOALS, accurate_and_diverse
from kpn_cli.metrics.registry import METRICS
from kpn_cli.metrics.tally import ratio
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.paired import PairedTest, corrected, paired_test, user_means
from kpn_cli.report.run import ACCURACY_METRICS, Key, Values, pick_name
from kpn_cli.report.statistics import ALPHA

# A variant's name, and its k or 0.
Setting = tuple[str, int]

MOST_COMPARED = 30


class Pool(NamedTuple):
    """The settings that a pick is made from, with `accuracy` and `spread` as [seed, setting]."""

    settings: list[Setting]
    accuracy: Values
    spread: Values


class Comparison:
    """`keys` are the tested settings or, where each seed picks its own, the picks.

    `accuracy` and `spread` are their means on the test part. `picks` are the two that the run
    recommends, and `references` the baseline and popularity at their best; both are by label.
    """

    def __init__(self, a: Analysis) -> None:
        run, config = a.run, a.run.config
        self.a, self.loss = a, (config.choose or Choice()).loss
        self.l = config.choose.l if config.choose else a.l
        known = CHOICE_METRICS if config.choose else run.metrics
        self.metric = next((name for name in ACCURACY_METRICS if name in known), "")
        self.spread_metric = next((n for n in ("gini", "aggregate_diversity") if n in known), "")
        self.title = METRICS[self.metric].title if self.metric else ""
        self.spread_title = "evenness" if self.spread_metric == "gini" else "coverage"
        self.keys: list[Key] = []
        for row in a.methods:
            ks = [a.dataset.ks[at] for at in np.flatnonzero(a.dataset.present[0, row])]
            own = ks if run.methods[row].uses_k else ks[:1]
            self.keys += [(row, None if config.picks else k) for k in own]
        self.accuracy, spread = self._means(self.metric), self._means(self.spread_metric)
        flipped = self.spread_metric == "gini"
        self.spread = {key: 1 - value if flipped else value for key, value in spread.items()}
        self.keys = [key for key in self.keys if self.accuracy[key] == self.accuracy[key]]
        self.best = self._best_of_each()
        self.picks, self.references = self._picks(), self._references()
        self.featured = self.picks | self.references

    def by_seed(self, metric: str, key: Key) -> Values:
        """At the list length of the run's tables."""
        dataset, (row, k) = self.a.dataset, key
        ks = dataset.present[:, row].argmax(axis=1) if k is None else dataset.ks.index(k)
        return dataset.values[metric][range(len(dataset.seeds)), row, ks, self.a.at]

    def _means(self, metric: str) -> dict[Key, float]:
        if not metric:
            return dict.fromkeys(self.keys, np.nan)
        if not self.a.run.config.choose:
            return {key: float(self.by_seed(metric, key).mean()) for key in self.keys}
        # The manifest has these, whichever metrics and lengths the config asks for.
        seeds = [
            {pick_name(pick["among"], pick["goal"]): pick[metric] for pick in split["picks"]}
            for split in self.a.dataset.splits
        ]
        names = self.a.dataset.methods
        return {k: np.array([s.get(names[k[0]]) for s in seeds], float).mean() for k in self.keys}

    def _best_of_each(self) -> dict[str, Key]:
        """By method, its most accurate setting: on validation if the run has that part."""
        rows, best = set(self.a.run.rows.values()), dict[str, Key]()
        for key in (key for key in self.keys if key[0] in rows):
            if self.accuracy[key] > self.accuracy[best.setdefault(self.family(key), key)]:
                best[self.family(key)] = key
        return best

    def _picks(self) -> dict[str, Key]:
        names, keys = self.a.dataset.methods, self.contenders
        if self.a.run.config.choose:
            found: list[Key] = [(names.index(pick_name(None, goal)), None) for goal in GOALS]
        else:
            _, [accuracy], [spread] = self.tested
            places = accurate_and_diverse(accuracy, 1 - spread, self.loss) if keys else ()
            found = [keys[at] for at in places]
        labels = ("most accurate", "most even" if self.spread_metric == "gini" else "most diverse")
        pairs = zip(labels[: 2 if self.spread_metric else 1], found, strict=False)
        return {label: key for label, key in pairs if key in self.keys}

    def _references(self) -> dict[str, Key]:
        config = self.a.run.config
        base = config.family(config.baseline)
        found = {f"tuned {base}": self.best[base]} if base in self.best else {}
        if popular := [key for key in self.best.values() if self.role(key) == "popular"]:
            found = {label: key for label, key in found.items() if key not in popular}
            found["popularity"] = max(popular, key=self.accuracy.__getitem__)
        return found

    @property
    def contenders(self) -> list[Key]:
        """Random lists are the most even of all, which tells nobody anything."""
        return [key for key in self.keys if self.role(key) != "random"] or self.keys

    @property
    def tested(self) -> Pool:
        """The means on the test part, as if of one seed."""
        keys = self.contenders
        means = (np.array([[own[key] for key in keys]]) for own in (self.accuracy, self.spread))
        return Pool([self.setting(key) for key in keys], *means)

    @cached_property
    def pool(self) -> Pool | None:
        """Under `choose` only the picks are tested, so the trade-off is that on validation."""
        if not self.a.run.config.choose:
            return self.tested if len(self.picks) == 2 and len(self.contenders) > 1 else None
        seeds = [{(r["method"], r["k"]): r for r in one.results["tuning"]} for one in self.a.splits]
        settings = [one for one in seeds[0] if all(one in seed for seed in seeds)] if seeds else []
        ndcg, gini = (
            np.array([[seed[one][name] for one in settings] for seed in seeds], float)
            for name in ("ndcg", "gini")
        )
        return Pool(settings, ndcg, 1 - gini) if len(settings) > 1 else None

    def setting(self, key: Key) -> Setting:
        dataset, (row, k) = self.a.dataset, key
        name, k = dataset.picked(row) if k is None else (dataset.methods[row], k)
        return name, k * self.a.run.config.methods[name].uses_k

    def family(self, key: Key) -> str:
        return self.a.run.config.family(self.setting(key)[0])

    def role(self, key: Key) -> str:
        return self.a.roles[key[0]]

    def name(self, key: Key) -> str:
        return self.a.dataset.methods[key[0]] if key[1] is None else spelt(self.setting(key))

    def command(self, setting: Setting) -> str:
        """Empty for another tool's lists."""
        (name, k), run, dataset = setting, self.a.run, self.a.dataset
        if run.config.methods[name].role == "given":
            return ""
        typed = run.commands.get(dataset.name)
        known = dataset.name if dataset.info["source"] or dataset.info["synthetic"] else None
        return recommend_command(typed, known, name, k, self.l)

    def gain(self, key: Key, base: Key) -> float:
        return float(100 * (ratio(self.accuracy[key], self.accuracy[base]) - 1))

    @cached_property
    def chosen(self) -> list[Key]:
        """Each method's best and the picks; of too many methods, the most accurate."""
        ranked = sorted(self.best.values(), key=lambda key: -self.accuracy[key])
        kept = list(dict.fromkeys([*self.featured.values(), *ranked]))[:MOST_COMPARED]
        return [key for key in self.keys if key in kept]

    @cached_property
    def tests(self) -> dict[tuple[Key, Key], PairedTest]:
        """The accuracy of every two of `chosen`, the later minus the earlier, as one family."""
        a = self.a
        pairs = [(later, first) for first, later in itertools.combinations(self.chosen, 2)]
        if not (pairs and METRICS[self.metric].per_user and a.splits):
            return {}
        means = user_means(a.run, a.splits, self.l, [self.metric], self.chosen)
        tests = [paired_test(self.metric, one, means[one][0] - means[b][0]) for one, b in pairs]
        return dict(zip(pairs, corrected(tests), strict=True))

    def differ(self, key: Key, other: Key) -> bool:
        test = self.tests.get((key, other)) or self.tests.get((other, key))
        return bool(test and test.p_holm < ALPHA)


def spelt(setting: Setting) -> str:
    name, k = setting
    return f"{name}, k = {k}" if k else name
