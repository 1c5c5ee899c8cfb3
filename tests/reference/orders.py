"""The tasks, and the models of orders, on plain rows of (order, user, item, quantity, day)."""

import math
import random
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from scipy.optimize import minimize

START = pd.Timestamp("2024-01-01")
KEYS = {
    "columns": {"rating": "quantity", "order": "invoice"},
    "incomplete": "drop",
    "repeats": "sum",
    "min_rating": 1,
    "transform": "binary",
}


def log(seed=0, users=60, items=50, orders=700, days=84):
    """Customers reorder and some come late. A sixth of the orders are guests', a few returns."""
    rng, rows = random.Random(seed), []
    weights = [1 / (3 + item) for item in range(items)]
    tastes = [rng.choices(range(items), weights, k=6) for _ in range(users)]
    for order in range(orders):
        day, is_guest = order * days // orders, order % 6 == 0
        user = rng.randrange(users // 2 + users * order // orders // 2)
        bought = rng.choices(range(items), weights, k=rng.choice([1, 1, 2, 4, 16]))
        bought += rng.sample(tastes[user], rng.randrange(4))
        quantity = -1 if order % 25 == 1 else 1
        rows += [
            (f"o{order}", None if is_guest else f"u{user}", f"i{i}", quantity, day) for i in bought
        ]
    return rows


def frame(rows):
    table = pd.DataFrame(rows, columns=["invoice", "user", "item", "quantity", "time"])
    return table.assign(time=START + pd.to_timedelta(table.time, "D"))


def bought(rows):
    """{user: items}, by the net quantities."""
    totals, found = Counter(), defaultdict(set)
    for _, user, item, quantity, _ in rows:
        totals[user, item] += quantity
    for (user, item), total in totals.items():
        if user and total >= 1:
            found[user].add(item)
    return dict(found)


def lines(rows):
    """{user: [(day, order, item)]}: purchases that were not all returned."""
    kept, found = bought(rows), defaultdict(set)
    for order, user, item, quantity, day in rows:
        if quantity > 0 and item in kept.get(user, ()):
            found[user].add((day, order, item))
    return {user: sorted(own) for user, own in found.items()}


def decayed(own, now, half_life):
    counts = Counter()
    for day, _, item in own:
        counts[item] += 2 ** (-max(now - day, 0) / half_life)
    return counts


def favorites(everyone, own, half_life, ties):
    """The whole list for the lines `own`."""
    all_lines = [line for theirs in everyone.values() for line in theirs]
    now = max(all_lines)[0]
    counts, sales = decayed(own, now, half_life), decayed(all_lines, now, 7)
    return sorted(sales, key=lambda i: (-round(counts[i], 9), -round(sales[i], 9), ties[i]))


def features(everyone, catalog, half_life, order_rank):
    """{user: {item: features}}, where every item is a candidate and every user a neighbour."""
    all_lines = [line for theirs in everyone.values() for line in theirs]
    now = max(all_lines)[0]
    recent, overall = decayed(all_lines, now, 7), Counter(item for *_, item in all_lines)
    counts = {user: Counter(item for *_, item in own) for user, own in everyone.items()}
    buyers = Counter(item for own in counts.values() for item in own)
    again = Counter(item for own in counts.values() for item in own if own[item] > 1)
    usual = again.total() / buyers.total()
    weights = {user: decayed(own, now, half_life) for user, own in everyone.items()}
    x = np.array([[math.log1p(own[item]) for item in catalog] for own in weights.values()])
    units = x / np.linalg.norm(x, axis=1, keepdims=True)
    near = (units @ units.T - np.eye(len(x))) @ x

    def share(sales, item):
        return math.log((sales[item] + 0.1) / (sales.total() / len(catalog) + 0.1))

    found = {}
    for (user, own), scores in zip(everyone.items(), near, strict=True):
        orders = sorted({(day, order_rank[order]) for day, order, _ in own}, reverse=True)
        found[user] = {}
        for item, score in zip(catalog, scores, strict=True):
            its = [(day, order_rank[order]) for day, order, other in own if other == item]
            of_had = its and [
                1,
                math.log1p(len(its)),
                math.log1p(weights[user][item]),
                math.log1p(sum(2 ** (-orders.index(one) / 3) for one in its)),
                len(its) / len(orders),
                2 ** (-(now - max(its)[0]) / half_life),
                (again[item] + 5 * usual) / (buyers[item] + 5),
                share(recent, item),
                math.log(len(orders)),
                math.log(len(counts[user])),
            ]
            knn = math.log1p(10 * score / scores.max())
            sizes = math.log1p(len(orders)), math.log1p(len(counts[user]))
            others = [knn, share(recent, item), share(overall, item), *sizes, knn * bool(its), 1]
            found[user][item] = (of_had or [0] * 10) + others
    return found


def next_order(everyone, catalog, half_life, order_rank):
    """{user: {item: chance}}"""
    days = sorted(day for own in everyone.values() for day, *_ in own)
    start = days[int(0.8 * len(days))]
    before = {user: [line for line in own if line[0] < start] for user, own in everyone.items()}
    before = {user: own for user, own in before.items() if own}
    after = {user: {item for day, _, item in everyone[user] if day >= start} for user in before}
    table = features(before, catalog, half_life, order_rank)
    pairs = [(user, item) for user in before if after[user] for item in catalog]
    x = np.array([table[user][item] for user, item in pairs])
    y = np.array([item in after[user] for user, item in pairs])

    def loss(w):
        slopes = x.T @ (1 / (1 + np.exp(-x @ w)) - y) + w
        return np.logaddexp(0, x @ w).sum() - y @ x @ w + w @ w / 2, slopes

    w = minimize(loss, np.zeros(x.shape[1]), jac=True, tol=1e-9).x
    return {
        user: {item: 1 / (1 + math.exp(-np.dot(values, w))) for item, values in own.items()}
        for user, own in features(everyone, catalog, half_life, order_rank).items()
    }


def ndcg(listed, sought, l):
    found = sum(1 / math.log2(rank + 2) for rank, item in enumerate(listed[:l]) if item in sought)
    return found / sum(1 / math.log2(rank + 2) for rank in range(min(l, len(sought))))
