"""One split of a whole config: metrics, tuning, rank correlation and the error decomposition."""

import itertools
import math
from collections import Counter
from functools import cached_property

from scipy.stats import spearmanr

from reference import measures, splitting
from reference.recommender import Recommender, Training


class Experiment:
    """`config` is a mapping as kpn takes it, without `model`. `ks` replaces each method's k."""

    def __init__(self, config, train, test, seed, given=None, ks=None):
        self.config, self.training = config, Training(train, seed)
        self.test = splitting.usable(test, self.training)
        relevant = config.get("relevant", "positive")
        self.gains = measures.relevant_gains(self.test, self.training, relevant)
        self.baseline = config.get("baseline", next(iter(config["methods"])))
        self.recommenders = {
            (name, k): Recommender(self.training, method, k, given)
            for name, method in config["methods"].items()
            for k in ([ks[name]] if ks else method.get("k", config["k"]))
        }

    @cached_property
    def lists(self):
        length = max(100, *self.config["list_lengths"])
        return {
            setting: {user: recommender.top_list(user, length) for user in self.training.users}
            for setting, recommender in self.recommenders.items()
        }

    def evaluated(self, k):
        if self.config.get("evaluate_users", "all") == "all":
            return self.training.users
        baseline = Recommender(self.training, self.config["methods"][self.baseline], k)
        return [user for user in self.training.users if len(baseline.candidates(user)) > k]

    def metrics(self):
        """{(method, k, l, metric): value}"""
        values = {}
        for (name, k), everyone in self.lists.items():
            lists = {user: everyone[user] for user in self.evaluated(k)}
            baseline = self.lists.get((self.baseline, k))
            for l in self.config["list_lengths"]:
                found = measures.all_metrics(lists, baseline, self.gains, self.training, l)
                values |= {(name, k, l, metric): value for metric, value in found.items()}
        return values

    def _rivals(self, k):
        """The settings at k, or all of them where each method has a single k."""
        one_each = len(self.recommenders) == len(self.config["methods"])
        return [setting for setting in self.recommenders if one_each or setting[1] == k]

    def _merits(self, setting, user, items):
        recommender = self.recommenders[setting]
        merits = recommender.merits(user)
        if recommender.select in (None, "random"):
            merits = {item: merits[item] for item in self.lists[setting][user][:100]}
        return [float(merits.get(item, -(10**18))) for item in items]

    def rank_correlation(self, own, other, users=200):
        coefficients = []
        for name, k in self.lists:
            rivals = dict(self._rivals(k))
            if name == own and other in rivals:
                for user in self.evaluated(k)[:users]:
                    items = self.lists[own, k][user][:100]
                    sides = [self._merits((one, rivals[one]), user, items) for one in (own, other)]
                    if all(len(set(side)) > 1 for side in sides):
                        coefficients.append(spearmanr(*sides).statistic)
        return measures.average(coefficients)

    def decomposition(self):
        pairs = [(user, item) for user, own in self.test.items() for item in own]
        votes = {
            setting: {pair: v for pair in pairs if (v := recommender.lone_predictions(*pair))}
            for setting, recommender in self.recommenders.items()
            if recommender.has_neighbors and recommender.averages
        }
        records = []
        for (name, k), predicted in votes.items():
            rivals = [votes[setting] for setting in self._rivals(k) if setting in votes]
            parts = [
                _error_parts(predicted[user, item], self.test[user][item])
                for user, item in pairs
                if all((user, item) in theirs for theirs in rivals)
            ]
            squared, own, shared = (measures.average([p[at] for p in parts]) for at in range(3))
            records.append(
                {"method": name, "k": k, "predicted": len(predicted) / len(pairs)}
                | {"compared": len(parts), "rmse": math.sqrt(squared), "own": own, "shared": shared}
            )
        return records


def _error_parts(votes, rating):
    """The squared error, its own part and its shared part, none derived from the others."""
    total = sum(weight for weight, _ in votes)
    prediction = sum(weight * value for weight, value in votes) / total
    terms = [weight / total * (value - rating) for weight, value in votes]
    shared = sum(a * b for a, b in itertools.permutations(terms, 2))
    return (prediction - rating) ** 2, sum(term**2 for term in terms), shared


def tuned_ks(config, train, times, seed):
    """Each method's best k on validation, the smaller in a tie. Others take the baseline's."""
    metric, l = config["tune"]["metric"], config["tune"]["l"]
    values, sign, best = Counter(), 1 if metric in ("gini", "overlap") else -1, {}
    # So few users are cut three times.
    for cut in range(3):
        parts = splitting.train_and_validation(train, times, config["split"], seed, cut)
        trial = Experiment(config | {"list_lengths": [l]}, *parts, seed)
        values.update(trial.metrics())
        train = parts[0] if config["split"].get("kind") == "temporal" else train
    for name, k in sorted(trial.lists, key=lambda s: (round(sign * values[*s, l, metric], 12), s)):
        if trial.recommenders[name, k].has_neighbors:
            best.setdefault(name, k)
    usual = best.get(trial.baseline, config["k"][0])
    return {name: best.get(name, usual) for name in config["methods"]}
