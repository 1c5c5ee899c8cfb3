"""`task: next`: what may be listed, what is a hit, and its two models."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import dense, orders
from running import metric_values, records

from kpn_cli import api
from kpn_cli.data.randomness import hashes

METHODS = {
    "favorites": {"algorithm": "favorites"},
    "next_order": {"algorithm": "next_order"},
    "k-NN": {"select": "nearest", "k": 10},
    "item": {"select": "nearest", "orientation": "item", "k": 10, "svd": 0.3},
    "EASE": {"algorithm": "ease", "l2": 20, "balance": 1},
    "RP3beta": {"algorithm": "rp3beta", "k": 10},
    "iALS": {"algorithm": "ials", "factors": 3, "iterations": 2},
    "popular": {"select": "popular", "half_life": "7d"},
    "random": {"select": "random"},
}
ROWS = orders.log()


def fitted(method, rows=ROWS, table=None, **keys):
    table = orders.frame(rows) if table is None else table
    config = {"methods": METHODS}
    return api.fit(config, table, method=method, task="next", dataset=orders.KEYS | keys, jobs=2)


def by_user(table, column="item"):
    return table.groupby("user")[column].agg(list).to_dict()


def ties_of(model):
    return dict(zip(model.train.catalog.ids, model.train.catalog.ties, strict=True))


def test_a_hit_is_any_later_item_of_a_known_user(kpn, rows, config):
    kpn("run", config(task="next", methods=METHODS))
    kpn("export", "results/small", "lists", "--out", "out")
    before = orders.bought(row for row in rows if row[-1] < 70)
    later, catalog = (
        orders.bought(row for row in rows if row[-1] >= 70),
        set().union(*before.values()),
    )
    sought = {user: later[user] & catalog for user in later.keys() & before.keys()}
    assert any(sought[user] & before[user] for user in sought) and later.keys() - before.keys()
    values = metric_values("results/small")
    for method in METHODS:
        (file,), lists = Path("out").rglob(f"{method}-k10.csv"), {}
        for row in records(file):
            lists.setdefault(row["user"], []).append(row["item"])
        assert any(before[user] & {*lists[user][:5]} for user in lists), method
        expected = np.mean([orders.ndcg(lists[user], sought[user], 5) for user in sought])
        assert float(values["shop", "0", method, "10", "5", "ndcg"]) == pytest.approx(expected)


@pytest.mark.parametrize(("text", "days"), [("null", math.inf), ("10d", 10)])
def test_favorites_are_the_most_ordered_and_then_what_sells_now(text, days):
    model, lines = fitted(f"favorites:half_life={text}"), orders.lines(ROWS)
    assert by_user(model.recommend(l=30)) == {
        user: orders.favorites(lines, own, days, ties_of(model))[:30] for user, own in lines.items()
    }


def test_without_dates_an_age_is_the_number_of_later_orders():
    bought = [(1, "tea"), (2, "tea"), (3, "tea"), (7, "jam"), (8, "jam"), (9, "pot")]
    rows = [(f"o{time}", "ann", item, 1, time) for time, item in bought]
    table = orders.frame(rows).assign(time=[time for time, _ in bought])
    # At one order, pot has 1, jam 1/2 + 1/4, and tea 1/8 + 1/16 + 1/32.
    for half_life, expected in (("1d", ["pot", "jam", "tea"]), ("null", ["tea", "jam", "pot"])):
        model = fitted(f"favorites:half_life={half_life}", table=table)
        assert model.recommend(l=3).item.tolist() == expected


def test_an_order_is_told_by_its_column_or_else_by_its_time():
    rows = [("a", "ann", "tea", 1, 0), ("b", "ann", "tea", 1, 0), ("c", "ann", "tea", 1, 0)]
    rows += [("d", "ann", "jam", 1, 1), ("e", "ann", "jam", 1, 2)]
    assert fitted("favorites", rows).recommend(l=1).item.tolist() == ["tea"]
    by_time = fitted("favorites", rows, columns={"rating": "quantity"})
    assert by_time.recommend(l=1).item.tolist() == ["jam"]


def test_next_order_is_a_logistic_regression_on_its_last_stretch():
    rows = orders.log(1, users=100, items=35, orders=1300)
    model = fitted("next_order:half_life=20d", rows)
    names = sorted({row[0] for row in rows})
    rank = dict(zip(names, hashes(names).tolist(), strict=True))
    expected = orders.next_order(orders.lines(rows), model.train.catalog.ids, 20, rank)
    found = model.recommend(l=35)
    assert len(found) == 35 * len(expected)
    chances = [expected[user][item] for user, item in zip(found.user, found.item, strict=True)]
    np.testing.assert_allclose(found.score, chances, rtol=1e-4)


@pytest.mark.parametrize("items", [30, 200])
def test_ease_scores_an_item_that_was_had_from_the_others_alone(items):
    model = fitted("EASE:balance=0:idf=0.3:activity_discount=0.4", orders.log(items=items))
    train = model.train
    x = train.matrix.toarray()
    assert (len(x) > x.shape[1]) == (items == 30)
    scores = dense.normalized_ease(x, x, 20, 0.3, 0.4)
    visitors = train.visitors(train.user_ids, train.ratings)
    for users in (train, replace(visitors, excluded=train.excluded)):
        lists = model._fitted.top_n(users, 10)
        dense.assert_lists_follow(lists, scores, x < 0)
        parts = model.explainer.explain(users, listed := lists.as_csr(0)).items
        np.testing.assert_allclose(parts.per_row(np.add, parts.values), listed.values, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_lists_say_what_was_bought_before_and_can_keep_to_it(method, tmp_path):
    fitted(method).save(tmp_path / "m.kpn")
    model, had = api.load(tmp_path / "m.kpn"), orders.bought(ROWS)
    whole = model.recommend(l=50)
    assert model.task == "next" and whole.equals(fitted(method).recommend(l=50))
    assert whole.bought_before.tolist() == [
        i in had[u] for u, i in zip(whole.user, whole.item, strict=True)
    ]
    again = model.recommend(l=4, bought_before=True)
    assert again.bought_before.all() and again.user.nunique() == len(had)
    if method not in ("item", "EASE"):
        # `svd` and `balance` depend on which items may be listed.
        assert by_user(again) == by_user(whole[whole.bought_before].groupby("user").head(4))
    for user in list(had)[::20]:
        assert [item for item, _ in model.recommend_for(user=user, l=50)] == by_user(whole)[user]


def test_the_fallback_keeps_to_what_was_bought_too():
    lists = fitted("k-NN:k=1").recommend(l=50, bought_before=True, fallback="popular")
    assert {*lists.source} == {"k-NN:k=1", "popular"}
    assert {user: set(own) for user, own in by_user(lists).items()} == orders.bought(ROWS)


def test_a_return_takes_away_only_an_item_of_one_order():
    rows = [(f"o{day}", "ann", "tea", 2, day) for day in range(3)] + [("o3", "ann", "jam", 1, 3)]
    returns = orders.frame([("back", "ann", item, -1, 9) for item in ("tea", "jam")])
    found = fitted("favorites", rows).recommend(histories=returns, bought_before=True)
    assert found.item.tolist() == ["tea"]


def test_an_exported_split_has_the_orders_and_gives_the_same_figures(kpn, rows, config):
    methods = {name: METHODS[name] for name in ("favorites", "k-NN")}
    kpn("run", config(task="next", methods=methods))
    kpn("export", "results/small", "splits", "--out", "out")
    parts = {part: f"out/shop/seed-0/window-1/{part}.csv" for part in ("train", "test")}
    lines = orders.lines([row for row in rows if row[-1] < 70])
    assert Counter((row["user"], row["item"]) for row in records(Path(parts["train"]))) == Counter(
        (user, item) for user, own in lines.items() for _, _, item in own
    )
    Path("test.csv").write_text(pd.read_csv(parts["test"]).assign(order=0).to_csv(index=False))
    again = {"name": "shop", "columns": {"order": "order"}} | parts | {"test": "test.csv"}
    kpn("run", config(task="next", methods=methods, datasets=[again], split={}), "--out", "again")
    assert metric_values("again") == metric_values("results/small")


def test_a_pick_leaves_next_order_out_where_validation_has_no_second_order(kpn, config):
    rows = [(f"o{u}-{n}", f"u{u}", f"i{u * n % 7}", 1, n) for u in range(40) for n in range(3)]
    orders.frame(rows).to_csv("orders.csv", index=False)
    keys = {"task": "next", "split": {"kind": "last"}, "choose": {"l": 5}}
    result = kpn("run", config(methods=dict([*METHODS.items()][:3]), **keys))
    assert "next_order is left out" in result.stderr and "before the validation" in result.stderr
    assert {key[2] for key in metric_values("results/small")} == {"favorites", "k-NN"}
    assert "Left out: next_order" in " ".join(kpn("report", "results/small").stdout.split())


def test_todays_rows_add_orders_and_a_whole_history_changes_nothing():
    model, lines = fitted("favorites"), orders.lines(ROWS)
    own = orders.frame([row for row in ROWS if row[1] == "u3"])
    for one in (model, fitted("next_order")):
        assert one.recommend(histories=own).equals(one.recommend(["u3"]))
    today = [(f"n{n}", user, "i40", 1, 90) for n in range(30) for user in ("u3", "new")]
    found = by_user(model.recommend(histories=orders.frame(today), l=9))
    added = [(90, f"n{n}", "i40") for n in range(30)]
    for user, earlier in (("u3", lines["u3"]), ("new", [])):
        assert found[user] == orders.favorites(lines, earlier + added, math.inf, ties_of(model))[:9]


@pytest.mark.parametrize("method", ["favorites", "next_order", "k-NN"])
def test_a_baskets_own_items_are_never_listed(method):
    model = fitted(method)
    usual = [item for item, _ in model.recommend_for(user="u3")]
    for user in ("u3", None):
        listed = [item for item, _ in model.recommend_for(usual[:2], user=user)]
        assert len(listed) == 10 and not {*listed} & {*usual[:2]}


def test_the_command_line_fits_and_serves_it(kpn, rows, config):
    kpn("fit", config(methods=METHODS), "--method", "favorites", "--task", "next", "--out", "m")
    lists = records(kpn("recommend", "m", "-l", 50, "--user", "u3", "--bought-before").stdout)
    assert {(row["item"], row["bought_before"]) for row in lists} == {
        (item, "true") for item in orders.bought(rows)["u3"]
    }


def test_another_task_leaves_out_the_models_of_orders(kpn, config):
    result = kpn("run", config(methods={key: METHODS[key] for key in ("favorites", "k-NN")}))
    assert "Only `task: next` may list what a user has had, as favorites would" in result.stderr
    assert {key[2] for key in metric_values("results/small")} == {"k-NN"}


@pytest.mark.parametrize(
    ("command", "keys", "cause"),
    [
        ("fit small.yaml --method favorites --out m", {}, "so it needs --task next"),
        ("recommend small.yaml --method k-NN -l 3 --bought-before", {}, "a model for `task: next`"),
        ("run small.yaml", {"methods": {"f": METHODS["favorites"]}}, "--task next"),
        ("run small.yaml --task next", {"split": {"kind": "holdout"}}, "tests later rows"),
        ("run small.yaml --task next --data orders.csv --read time=null", {}, "a time column"),
        (
            "fit small.yaml --task next --method k-NN --data orders.csv --read time=null --out m",
            {},
            "a time column",
        ),
        ("run small.yaml", {"task": "later"}, "'new', 'next' or 'basket'"),
    ],
)
def test_refusals(kpn, config, command, keys, cause):
    config(**{"methods": METHODS} | keys)
    assert cause in kpn(*command.split(), fails=True).stderr


def test_next_order_needs_someone_who_ordered_again():
    with pytest.raises(api.KpnError, match="none did"):
        fitted("next_order", [(f"o{n}", f"u{n}", f"i{n % 3}", 1, n) for n in range(9)])


@pytest.mark.parametrize("task", ["next", "basket"])
def test_diversify_serves_its_pick_for_the_task(kpn, config, task):
    config()
    read = [f"--read={key}" for key in ("rating=null", "order=invoice", "incomplete=drop")]
    printed = kpn("run", "diversify", "--data", "orders.csv", *read, "--task", task).stdout
    assert ("tuned favorites" in printed) == (task == "next")
    command = next(line for line in printed.splitlines() if "kpn recommend" in line).split()
    assert ("bought_before" in kpn(*command[1:]).stdout) == (task == "next")
