"""`balance` against the exact optimum, and the same lists by every way to them."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import dense, examples
from reference.bridge import as_frame, engine_of
from running import records, write_config
from scipy import sparse
from scipy.optimize import linprog

from kpn_cli import api

K, TOP = 12, 4
NEAREST = {"select": "nearest"}


def welfare(scores, lists, unit, b):
    users, items = np.nonzero(lists)
    return scores[users, items].sum() / unit + b * np.log1p(lists.sum(axis=0)).sum()


def optimum(scores, unit, b):
    """A flow from users to items, where an item's c-th listing is worth log((1 + c) / c)."""
    users, items = np.nonzero(scores)
    steps = np.concatenate([np.arange(1, size + 1) for size in np.bincount(items)])
    pairs, ones = np.arange(len(users)), np.ones(len(users))
    of_users, of_items, of_steps = (
        sparse.csr_array((ones, (rows, pairs)), (height, len(pairs)))
        for rows, height in zip(
            (users, items, np.sort(items)), scores.shape + scores.shape[1:], strict=True
        )
    )
    solved = linprog(
        -np.append(scores[users, items] / unit, b * np.log1p(1 / steps)),
        A_eq=sparse.block_array([[of_users, None], [of_items, -of_steps]]),
        b_eq=np.append(np.count_nonzero(scores, axis=1).clip(0, TOP), np.zeros(scores.shape[1])),
        bounds=(0, 1),
    )
    assert solved.success
    return -solved.fun


def marked(items, width):
    lists = np.zeros((len(items), width + 1), bool)
    np.put_along_axis(lists, items, True, axis=1)
    return lists[:, :-1]


@pytest.mark.parametrize("b", [0.2, 1, 4])
@pytest.mark.parametrize(
    ("seed", "keys", "formula"),
    [
        (1, NEAREST, lambda x, _: dense.user_knn(x, x, K, np.arange(len(x)))),
        (2, NEAREST | {"orientation": "item"}, lambda x, ties: dense.item_knn(x, x, K, ties)),
        (3, {"algorithm": "ease", "l2": 50}, lambda x, _: dense.ease(x, x, 50)),
        (4, {"select": "popular"}, lambda x, _: 0 * x + (x > 0).sum(axis=0)),
    ],
    ids=["user k-NN", "item k-NN", "EASE", "popular"],
)
def test_it_reaches_95_percent_of_the_optimums_gain(seed, keys, formula, b):
    table = examples.ratings(seed, 60, 70, 16, skew=3)
    engine = engine_of(table, {"m": keys | {"balance": b, "balance_top": TOP}}, [K])
    x = engine.train.matrix.toarray()
    scores = np.where(x == 0, formula(x, engine.train.catalog.ties), 0)
    scores[scores < 1e-12] = 0
    plain = dense.largest(scores, TOP, engine.train.catalog.ties) > 0
    unit = scores[plain].mean()
    balanced = marked(engine.top_n(engine.train, TOP).items[0], len(x.T))
    np.testing.assert_array_equal(balanced.sum(axis=1), plain.sum(axis=1))
    start, reached = (welfare(scores, lists, unit, b) for lists in (plain, balanced))
    assert 0.95 <= (reached - start) / (optimum(scores, unit, b) - start) <= 1 + 1e-6


TABLE = examples.ratings(1, 150, 60, 14)
CONFIG = {"k": K, "list_lengths": 1, "methods": {"m": NEAREST}}


def by_user(frame):
    return {user: list(own) for user, own in frame.groupby("user")["item"]}


@pytest.fixture(scope="module")
def models():
    """Plain and balanced, and each item's price as the definition gives it."""
    plain, balanced = (
        api.fit(CONFIG, as_frame(TABLE), method=name, jobs=1)
        for name in ("m", f"m:balance=1.5:balance_top={TOP}")
    )
    scale, counts = (
        1.5 * plain.recommend(l=TOP).score.mean(),
        Counter(balanced.recommend(l=TOP)["item"]),
    )

    def price(item, scored):
        share = min(1, np.mean([score for _, score in scored[:TOP]]) / (scale / 1.5))
        return share * scale * np.log((2 + counts[item]) / (1 + counts[item]))

    return plain, balanced, price


def best_at_prices(scored, price, kept=()):
    """The first TOP by score and price, in the order of their scores, and then the others."""
    first = sorted(
        scored, key=lambda pair: (pair[0] not in kept, -pair[1] - price(pair[0], scored))
    )[:TOP]
    return sorted(scored, key=lambda pair: pair not in first)


def test_a_visitor_chooses_at_the_final_prices(models):
    plain, balanced, price = models
    changed = 0
    for basket in examples.ratings(9, 30, 40, 8).values():
        scored = plain.recommend_for(basket, l=60)
        assert balanced.recommend_for(basket, l=7) == best_at_prices(scored, price)[:7]
        changed += best_at_prices(scored, price) != scored
    assert changed > 10


def test_an_excluded_item_is_replaced_at_the_final_prices(models):
    plain, balanced, price = models
    chosen, gone = by_user(balanced.recommend(l=TOP)), [f"i{n}" for n in range(0, 60, 3)]
    lists = by_user(balanced.recommend(l=7, exclude=gone))
    for user, own in plain.recommend(l=60, exclude=gone).groupby("user"):
        scored = list(zip(own["item"], own.score, strict=True))
        assert lists[user] == [item for item, _ in best_at_prices(scored, price, chosen[user])[:7]]
    for user in ("u0", "u77"):
        assert by_user(balanced.recommend([user], l=7, exclude=gone)) == {user: lists[user]}


def test_recommend_gives_the_lists_of_a_run(kpn, shop):
    methods = {"k-PN": {"select": "empirical"}, "EASE": {"algorithm": "ease"}}
    model = {"balance": [0.5, 2], "balance_top": [3, 10], "popularity_discount": [0, 0.3]}
    write_config(methods=methods, model=model, k=8)
    kpn("run", "small.yaml")
    kpn("export", "results/small", "splits", "--out", "out")
    for name in ("k-PN:balance=2:balance_top=3", "EASE:balance=0.5:balance_top=10"):
        name += ":popularity_discount=0.3"
        kpn("export", "results/small", "lists", "--method", name, "--out", name[0])
        (file,) = Path(name[0]).rglob("*.csv")
        stored = sorted(tuple(row.values()) for row in records(file) if int(row["rank"]) <= 12)
        command = ["recommend", "small.yaml", "--data", "out/shop/seed-0/train.csv", "-l", 12]
        for users in ([], ["--user", "u7"]):
            lists = records(kpn(*command, "--method", name, *users).stdout)
            assert sorted(tuple(row.values())[:3] for row in lists) == [
                row for row in stored if not users or row[0] == "u7"
            ]


@pytest.mark.parametrize("b", [0.3, 1, 5])
def test_a_small_baskets_list_does_not_depend_on_the_size_of_its_scores(b):
    model = api.fit(
        CONFIG | {"methods": {"m": NEAREST | {"orientation": "item"}}},
        as_frame(TABLE),
        method=f"m:balance={b}",
    )
    for item in ("i1", "i8", "i30"):
        small, smaller = (model.recommend_for({item: rating}) for rating in (0.5, 0.001))
        assert [item for item, _ in small] == [item for item, _ in smaller] != []


def test_a_real_shops_one_item_baskets_keep_their_precision(shared):
    log = pd.read_csv(shared / "data/online-retail.csv.gz", dtype={"StockCode": str})
    log = log[log.Quantity > 0].assign(time=pd.to_datetime(log.InvoiceDate))
    early = log[log.time < "2011-11-07"].dropna(subset="CustomerID")
    later = log[log.time.between("2011-11-07", "2011-11-21") & log.StockCode.isin(early.StockCode)]
    baskets = later.sample(frac=1, random_state=0).groupby("InvoiceNo").StockCode.unique()
    config = {"methods": {"m": {"algorithm": "ease", "standardize": True, "half_life": "7d"}}}

    def hits(name):
        model = api.fit(config, early[["CustomerID", "StockCode", "time"]], method=name)
        lists = (({i for i, _ in model.recommend_for([one])}, rest) for one, *rest in baskets)
        return sum(len(listed.intersection(rest)) for listed, rest in lists)

    assert hits("m:balance=1") >= 0.92 * hits("m")
