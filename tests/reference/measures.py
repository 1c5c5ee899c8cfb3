"""The metrics. One with nothing to average over is NaN."""

import functools
import itertools
import math
from collections import Counter

from scipy.stats import entropy

from reference.recommender import exact


def divided(above, below):
    return above / below if below else math.nan


def average(values):
    return divided(math.fsum(values), len(values))


def relevant_gains(test, training, relevant="all"):
    def counts(user, rating):
        if relevant == "above_mean":
            return exact(rating) > training.user_mean[user]
        if relevant == "positive":
            return rating > 0
        return relevant == "all" or rating >= relevant

    return {u: {i: max(r, 0) for i, r in own.items() if counts(u, r)} for u, own in test.items()}


def _dcg(gains):
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def of_one_user(items, gains, l):
    """For a user with a relevant item. nDCG is left out if the ideal is 0."""
    ranks = [rank for rank, item in enumerate(items[:l], 1) if item in gains]
    values = {
        "precision": len(ranks) / l,
        "recall": len(ranks) / len(gains),
        "f1": 2 * len(ranks) / (l + len(gains)),
        "hit_rate": 1 if ranks else 0,
        "mrr": 1 / ranks[0] if ranks else 0,
        "map": sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(gains),
    }
    if ideal := _dcg(sorted(gains.values(), reverse=True)[:l]):
        values["ndcg"] = _dcg([gains.get(item, 0) for item in items[:l]]) / ideal
    return values


def _pooled_ndcg(lists, gains, l):
    means = []
    for at in range(max(100, l)):
        hits = [gains[u][own[at]] for u, own in lists.items() if own[at:] and own[at] in gains[u]]
        means.append(average(hits) if hits else 0)
    found, ideal = (
        sum(gain / math.log2(max(rank, 2)) for rank, gain in enumerate(order[:l], 1))
        for order in (means, sorted(means, reverse=True))
    )
    return found / ideal if ideal else 0


def _accuracy(lists, gains, l):
    graded = len({gain for own in gains.values() for gain in own.values()}) > 1
    users = [of_one_user(own, gains[user], l) for user, own in lists.items() if gains[user]]
    names = "precision", "recall", "f1", "hit_rate", "mrr", "map", "ndcg"
    hits = sum(item in gains[user] for user, own in lists.items() for item in own[:l])
    relevant = sum(len(gains[user]) for user in lists)
    return {name: average([one[name] for one in users if name in one]) for name in names} | {
        "f1_pooled": 2 * hits / (l * len(lists) + relevant) if relevant else math.nan,
        "ndcg_pooled": _pooled_ndcg(lists, gains, l) if relevant and graded else math.nan,
    }


def _spread(listed, training):
    counts, catalogue = Counter(listed), set(training.items)
    size = len(catalogue)

    def most(amounts, among):
        order = sorted(amounts, key=lambda item: (-amounts[item], training.item_tie[item]))
        return set(order[: math.ceil(among / 5)])

    head = most(training.popularity, size)
    tail, after, balanced = catalogue - head, most(counts, size), most(counts, len(counts))
    stays = len(head & balanced) / len(head) + divided(len(tail - balanced), len(tail))
    upward = enumerate(sorted(counts[item] for item in catalogue), 1)
    shares = [training.popularity[item] / len(training.users) for item in listed]
    return {
        "aggregate_diversity": len(counts) / size,
        "gini": divided(sum((2 * j - size - 1) * c for j, c in upward), size * len(listed)),
        "mobility": len(head ^ after) / size,
        "mobility_balanced": 1 - stays / 2,
        "mobility_up": divided(len(tail & after), len(tail)),
        "mobility_down": len(head - after) / len(head),
        "novelty": average([-math.log2(share) for share in shares]),
        "average_popularity": average([training.popularity[item] for item in listed]),
        "entropy": entropy(list(counts.values()), base=2) if listed else math.nan,
        "tail_share": average([item in tail for item in listed]),
    }


def _cosine(one, other):
    lengths = math.hypot(*one.values()) * math.hypot(*other.values())
    return sum(one[user] * other[user] for user in one.keys() & other.keys()) / (lengths or 1)


def _within_lists(lists, training, l):
    @functools.cache
    def cosine(one, other):
        return _cosine(training.by_item[one], training.by_item[other])

    pairs = [list(itertools.combinations(own[:l], 2)) for own in lists.values()]
    return average([1 - average([cosine(*pair) for pair in own]) for own in pairs if own])


def _by_activity(lists, gains, training, l):
    users = sorted(training.users, key=lambda user: len(training.by_user[user]))
    values = {}
    for third, name in enumerate(["light", "medium", "heavy"]):
        members = [u for at, u in enumerate(users) if 3 * at // len(users) == third and u in lists]
        values[f"ndcg_{name}"] = _accuracy({u: lists[u] for u in members}, gains, l)["ndcg"]
    return values


def all_metrics(lists, baseline, gains, training, l):
    """`lists` are the evaluated users' whole lists; `baseline` is None where there is none."""
    listed = [item for own in lists.values() for item in own[:l]]
    pairs = [(set(lists[user][:l]), set(baseline[user][:l])) for user in lists if baseline]
    values = {
        "overlap": divided(sum(len(a & b) for a, b in pairs), sum(len(b) for _, b in pairs)),
        "list_fill": divided(len(listed), l * len(lists)),
        **_accuracy(lists, gains, l),
        **_spread(listed, training),
        **_by_activity(lists, gains, training, l),
        "intra_list_diversity": _within_lists(lists, training, l),
    }
    return values if lists else dict.fromkeys(values, math.nan)
