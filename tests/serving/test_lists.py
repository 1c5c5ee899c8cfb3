"""A saved model of every kind: known users, visitors, explanations and similar items."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import dense, examples
from reference.bridge import as_frame, rows_of
from running import records, write_config, write_plugin, write_rows

from kpn_cli import api, plugins
from kpn_cli.models.fitting import fit_setting
from kpn_cli.models.learned import Learned
from kpn_cli.workers import Threads

K = 6
# Without ties, so that a dense formula needs no tie order.
TABLE = {
    user: {item: round(1 + abs(rating), 6) for item, rating in own.items()}
    for user, own in examples.ratings(1, 70, 40, 40, "floats", skew=1.3).items()
}
ITEMS = sorted({item for _, item, _ in rows_of(TABLE)})
VISITORS = {f"v{user}": own for user, own in examples.ratings(5, 6, 40, 6).items()}
NEAREST, BY_ITEM = {"select": "nearest"}, {"select": "nearest", "orientation": "item"}
METHODS = {
    "user": NEAREST,
    "item": BY_ITEM,
    "k-PN": examples.SAMPLERS["Exp2"] | {"balance": 1},
    "Eq1": examples.SAMPLERS["W2"] | examples.PER_PREDICTION | examples.PAPER_MODEL,
    "z": BY_ITEM | {"combiner": "z_score"},
    "drawn": {"select": "uniform", "orientation": "item", "draw": 12},
    "k-DN": NEAREST | {"decorrelate": 0.5, "half_life": "1d"},
    "item-k-DN": BY_ITEM | {"decorrelate": 0.5, "rescale": True, "balance": 1, "half_life": "2d"},
    "factors": NEAREST | {"similarity": "factors", "factors": 3},
    "EASE": {"algorithm": "ease", "l2": 90},
    "wide-EASE": {"algorithm": "ease", "l2": 90, "idf": 0.3, "activity_discount": 0.2},
    "RP3beta": {"algorithm": "rp3beta", "beta": 0.3, "popularity_discount": 0.2},
    "iALS": {"algorithm": "ials", "factors": 3, "l2": 1, "iterations": 3},
    "popular": {"select": "popular", "half_life": "1d"},
    "random": {"select": "random"},
    "plug-in": {"algorithm": "together"},
}
SILENT = ("iALS", "popular", "random", "plug-in")
BY_NEIGHBORS = ("user", "k-PN", "Eq1", "drawn", "k-DN", "factors")
EVERY_MODEL = pytest.mark.parametrize("name", METHODS)


def matrix(table):
    return np.array([[own.get(item, 0) for item in ITEMS] for own in table.values()], float)


def table_for(name):
    """EASE takes another path where there are fewer users than items."""
    return dict(list(TABLE.items())[:25]) if name == "wide-EASE" else TABLE


@pytest.fixture
def model(kpn, name):
    """As loaded from `model`, which `kpn fit` wrote."""
    table = table_for(name)
    frame = as_frame(table, examples.times(table, 0, 500_000))
    frame.assign(title="The " + frame["item"]).to_csv("shop.csv", index=False)
    plugins.load_file(write_plugin("together.py"))
    dataset = {"name": "shop", "path": "shop.csv", "items": {"name": "title"}}
    write_config(datasets=[dataset], methods={name: METHODS[name]}, k=K, seeds=[3])
    kpn("fit", "small.yaml", "--method", name, "--out", "model")
    return api.load("model")


def pairs_of(lists, user):
    own = lists[lists.user == user]
    return list(zip(own["item"], own.score, strict=True))


@EVERY_MODEL
def test_known_users_get_the_lists_of_the_config(kpn, name, model):
    expected = kpn("recommend", "small.yaml", "--method", name, "-l", 12).stdout
    Path("shop.csv").unlink()
    model.save("again")
    assert Path("again").read_bytes() == Path("model").read_bytes()
    assert kpn("recommend", "model", "-l", 12, "--jobs", 3).stdout == expected
    rows = records(expected)
    assert len(rows) > 150 and all(row["name"] == f"The {row['item']}" for row in rows)
    alone = records(kpn("recommend", "model", "-l", 12, "--user", "u7").stdout)
    assert alone == [row for row in rows if row["user"] == "u7"] != []
    assert pairs_of(model.recommend(l=12), "u7") == [(r["item"], float(r["score"])) for r in alone]
    assert model.item_names["i3"] == "The i3"


@EVERY_MODEL
def test_a_visitor_gets_one_list_by_every_way_of_asking(kpn, name, model):
    """A basket draws as the visitor `basket` would."""
    fresh, own = api.fit("small.yaml", method=name), {"i1": 5, "i2": 1, "i8": 4, "i30": 2}
    write_rows("visitors.csv", rows_of(VISITORS | {"basket": own}))
    lists = model.recommend(l=5, histories="visitors.csv")
    pd.testing.assert_frame_equal(
        lists, fresh.recommend(l=5, histories=pd.read_csv("visitors.csv"))
    )
    assert model.recommend_for(own, l=5) == pairs_of(lists, "basket") != []
    assert model.recommend_for(own | {"nothing": 3}, l=5) == pairs_of(lists, "basket")
    assert not own.keys() & dict(model.recommend_for(own, l=99)).keys()

    write_rows("plain.csv", [("basket", item) for item in own])
    basket = kpn("recommend", "model", "-l", 5, *(f"--basket={item}" for item in own)).stdout
    assert basket == kpn("recommend", "model", "-l", 5, "--histories", "plain.csv").stdout
    expected = [(row["item"], float(row["score"])) for row in records(basket)]
    assert model.recommend_for(list(own), l=5) == expected
    # Equal ratings have no Pearson correlation.
    assert bool(expected) == (name != "Eq1")


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("user", lambda x, rows: dense.user_knn(x, rows, K)),
        ("item", lambda x, rows: dense.item_knn(x, rows, K, np.arange(len(ITEMS)))),
        ("EASE", lambda x, rows: dense.ease(x, rows, 90)),
        ("wide-EASE", lambda x, rows: dense.normalized_ease(x, rows, 90, 0.3, 0.2)),
    ],
)
def test_a_basket_is_scored_by_the_formula(name, model, formula):
    own = {"i1": 5, "i2": 1, "i8": 4}
    for basket, ratings in ((own, own), (list(own), dict.fromkeys(own, 1))):
        (scores,) = formula(matrix(table_for(name)), matrix({"v": ratings}))
        expected = {i: s for i, s in zip(ITEMS, scores, strict=True) if s > 0 and i not in own}
        assert dict(model.recommend_for(basket, l=99)) == pytest.approx(expected)


@pytest.mark.parametrize("name", [name for name in METHODS if "balance" not in METHODS[name]])
def test_only_limits_the_lists_before_they_are_cut(kpn, name, model):
    stock = ITEMS[::3]
    Path("stock.txt").write_text("\n".join([*stock, "nothing"]))
    result = kpn("recommend", "model", "-l", 3, "--only", "stock.txt")
    assert f"1 of {len(stock) + 1} allowed items" in result.stderr
    whole = model.recommend(l=99)
    expected = whole[whole["item"].isin(stock)].groupby("user").head(3)
    assert [(row["user"], row["item"]) for row in records(result.stdout)] == list(
        zip(expected.user, expected["item"], strict=True)
    )
    allowed = [item for item, _ in model.recommend_for(["i1", "i2"], l=99) if item in stock]
    limited = model.recommend_for(["i1", "i2"], l=3, only=stock, exclude=allowed[:1])
    assert [item for item, _ in limited] == allowed[1:4]
    assert model.recommend(only=[], fallback="popular").empty


@EVERY_MODEL
def test_unknown_items_and_empty_baskets(kpn, name, model):
    command = ["recommend", "model", "-l", 3, "--basket", "I1"]
    assert "'I1' is spelt 'i1'" in kpn(*command, "--basket", "i2", fails=True).stderr
    assert "'I1' is spelt 'i1'" in kpn(*command, "--fallback", "popular").stderr
    passed_over = kpn(*command[:-1], "new", "--basket", "i2").stderr
    assert "1 of the basket's 2 items, such as 'new'" in passed_over
    with pytest.raises(api.KpnError, match=r"the basket has no items\. `fallback='popular'`"):
        model.recommend_for([])
    keys = {key: value for key, value in METHODS[name].items() if key == "half_life"}
    config = {"list_lengths": 1, "methods": {"p": {"select": "popular"} | keys}}
    visitor = pd.read_csv("shop.csv").head(1).assign(user="new", item="other", rating=0)
    ratings = pd.concat([pd.read_csv("shop.csv"), visitor])
    best = list(api.recommend(config, ratings, method="p", l=3, users=["new"], seed=3)["item"])
    filled = model.recommend_for([], l=3, fallback="popular")
    assert [item for item, score in filled if np.isnan(score)] == best
    rows = records(kpn(*command, "--fallback", "popular").stdout)
    assert [(row["item"], row["source"]) for row in rows] == [(item, "popular") for item in best]


@EVERY_MODEL
def test_an_explanation_changes_no_list_and_names_no_other_user(kpn, name, model):
    command = ["recommend", "model", "-l", 38, "--user", "u7", "--user", "new"]
    command += ["--fallback", "popular"]
    result = kpn(*command, "--explain", fails=name in SILENT)
    if name in SILENT:
        assert "cannot explain its lists" in result.stderr
        return
    rows, plain = records(result.stdout), records(kpn(*command).stdout)
    assert [{key: row[key] for key in plain[0]} for row in rows] == plain
    added = ["neighbors"] if name in BY_NEIGHBORS else ["because", "because_names"]
    assert list(rows[0]) == [*plain[0], *added]
    for row in rows:
        if row["source"] == "popular":
            assert not row[added[0]]
        elif name in BY_NEIGHBORS:
            assert 1 <= int(row["neighbors"]) <= K
        elif row["because"] or name != "z":
            assert set(row["because"].split("; ")) <= TABLE["u7"].keys()
            assert row["because_names"] == row["because"].replace("i", "The i")
    nobody = model.recommend(["new"], fallback="popular", explain=True)
    assert list(nobody)[-len(added) :] == added


@pytest.mark.parametrize("name", ["item", "EASE", "wide-EASE"])
def test_the_reasons_are_the_largest_terms_of_the_score(name, model):
    x, each = matrix(table_for(name)), np.eye(len(ITEMS))
    weights = {
        "item": lambda: dense.item_knn(x, each, K, np.arange(len(ITEMS))),
        "EASE": lambda: dense.ease(x, each, 90),
        "wide-EASE": lambda: dense.normalized_ease(x, each, 90, 0.3, 0.2),
    }[name]()
    for histories in (None, as_frame(VISITORS)):
        for row in model.recommend(l=4, histories=histories, explain=True).itertuples():
            own = matrix({"": (TABLE | VISITORS)[row.user]})[0]
            terms = own * weights[:, ITEMS.index(row.item)]
            assert terms.sum() == pytest.approx(row.score)
            best = [ITEMS[at] for at in np.argsort(-terms)[:3] if terms[at] > 0]
            assert row.because == "; ".join(best)


@pytest.mark.parametrize("name", ["item", "EASE", "wide-EASE", "RP3beta"])
def test_all_the_contributions_add_up_to_the_score_before_its_discount(name, model):
    fitted, plain, _ = fit_setting(model.setting, model.train, Threads(1), Learned())
    lists, catalog = fitted.top_n(model.train, 5).as_csr(0), model.train.catalog
    terms = plain.explain(model.train, lists).items
    discount = catalog.popularity[lists.columns] ** METHODS[name].get("popularity_discount", 0)
    assert terms.per_row(np.add, terms.values) / discount == pytest.approx(lists.values)


@pytest.mark.parametrize("name", ["user"])
def test_the_number_of_neighbours_who_rated_the_item(name, model):
    x, users = matrix(TABLE), list(TABLE)
    nearest = dense.largest(dense.cosines(x, x) * (1 - np.eye(len(x))), K, np.arange(len(x)))
    counts = np.sign(nearest) @ np.sign(x)
    lists = model.recommend(l=9, explain=True)
    assert list(lists.neighbors) == [
        counts[users.index(row.user), ITEMS.index(row.item)] for row in lists.itertuples()
    ]


@EVERY_MODEL
def test_similar_items(kpn, name, model):
    nearest = model.similar("i3", l=4)
    assert nearest == api.fit("small.yaml", method=name).similar("i3", l=4)
    assert len(nearest) == 4 and "i3" not in dict(model.similar("i3", l=99))
    rows = records(kpn("similar", "model", "--item", "i3", "-l", 4).stdout)
    assert [(row["item"], float(row["score"]), row["name"]) for row in rows] == [
        (item, score, f"The {item}") for item, score in nearest
    ]
    assert "spelt 'i3'" in kpn("similar", "model", "--item", "I3", "-l", 4, fails=True).stderr
    x, at = matrix(TABLE), ITEMS.index("i3")
    if name in ("user", "item", "k-DN", "popular", "random", "EASE"):
        weights = (
            dense.ease(x, np.eye(len(ITEMS)), 90) if name == "EASE" else dense.cosines(x.T, x.T)
        )
        best = [other for other in np.argsort(-weights[at]) if other != at][:4]
        assert nearest == [(ITEMS[other], pytest.approx(weights[at, other])) for other in best]


@EVERY_MODEL
def test_threads_share_a_freshly_loaded_model(name, model):
    def ask(own, n):
        return (
            own.similar(ITEMS[n], l=5),
            own.recommend_for(ITEMS[n : n + 4], l=5 + n),
            own.recommend_for(ITEMS[n : n + 4], only=ITEMS[n::2]),
            own.recommend([f"u{n}"], explain=name not in SILENT).to_csv(),
        )

    shared, requests = api.load("model"), [*range(8)] * 2
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda n: ask(shared, n), requests))
    assert answers == [ask(model, n) for n in range(8)] * 2
