"""`task: basket`: later orders, guests' too, with some items shown and the rest sought."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import orders
from running import metric_bytes, metric_values, records

from kpn_cli import api

METHODS = {
    "EASE": {"algorithm": "ease", "l2": 20},
    "even": {"algorithm": "ease", "l2": 20, "balance": 2, "half_life": "30d", "svd": 0.2},
    "k-NN": {"select": "nearest", "shrinkage": 3},
}


def exported(name):
    found = {}
    (file,) = Path("out").rglob(name)
    for row in records(file):
        found.setdefault(row["user"], []).append(row["item"])
    return found


def run(kpn, config, **keys):
    printed = kpn("run", config(task="basket", methods=METHODS, **keys), "--overwrite").stdout
    for what in ("splits", "lists"):
        kpn("export", "results/small", what, "--out", "out")
    return printed, exported("test-shown.csv"), exported("test.csv")


def whole_orders(shown, sought):
    return Counter((len(shown[one]), frozenset(shown[one] + sought[one])) for one in shown)


def expected_baskets(later, catalog):
    """Each order as a user of its own."""
    bought = orders.bought((order, order, *rest) for order, _, *rest in later).values()
    known = [frozenset(items & catalog) for items in bought]
    return Counter((size, items) for items in known for size in (1, 2, 5, 10) if len(items) > size)


def test_every_later_order_is_tested_at_each_size_that_leaves_an_item(kpn, rows, config):
    _, shown, sought = run(kpn, config)
    catalog = set().union(*orders.bought(row for row in rows if row[-1] < 70).values())
    expected = expected_baskets([row for row in rows if row[-1] >= 70], catalog)
    assert whole_orders(shown, sought) == expected and {size for size, _ in expected} == {
        1,
        2,
        5,
        10,
    }
    assert any(one.startswith("#") for one in shown)
    for one, items in shown.items():
        assert not {*items} & {*sought[one]} and {*shown[f"{one.partition(':')[0]}:1"]} <= {*items}


def test_the_figures_are_those_of_the_served_lists(kpn, rows, config):
    printed, shown, sought = run(kpn, config)
    assert "by the basket's size" in printed and "intervals over orders" in printed
    earlier, values = (
        orders.frame([row for row in rows if row[-1] < 70]),
        metric_values("results/small"),
    )
    sizes = pd.read_csv("results/small/tables/shop/baskets.csv").query("metric == 'ndcg'")
    for method in METHODS:
        model, lists = api.fit("small.yaml", earlier, method=method), exported(f"{method}-k10.csv")
        served = {one: [item for item, _ in model.recommend_for(shown[one])] for one in shown}
        assert served == {one: lists[one][:10] for one in shown}
        figures = {one: orders.ndcg(served[one], sought[one], 5) for one in shown}
        mean = float(values["shop", "0", method, "10", "5", "ndcg"])
        assert mean == pytest.approx(np.mean([*figures.values()]))
        for _, row in sizes[sizes.method == method].iterrows():
            own = [figures[one] for one in shown if len(shown[one]) == row["size"]]
            assert (row.baskets, row.value) == (len(own), pytest.approx(np.mean(own)))
    assert len(sizes) == 4 * len(METHODS)


def test_an_order_counts_once_in_a_test(kpn, config):
    _, shown, _ = run(kpn, config)
    kpn("report", "results/small")
    pairs = records(Path("results/small/tables/shop/pairs.csv"))
    assert {int(row["users"]) for row in pairs} == {len({one.partition(":")[0] for one in shown})}


@pytest.mark.parametrize("split", [{"kind": "auto"}, {"kind": "holdout", "test_fraction": 0.2}])
def test_without_orders_or_times_whole_users_are_held_out(kpn, rows, config, split):
    pairs = [(user, item) for user, items in orders.bought(rows).items() for item in items]
    pd.DataFrame(pairs, columns=["user", "item"]).to_csv("plain.csv", index=False)
    methods = {"EASE": METHODS["EASE"]}
    plain = [{"name": "shop", "path": "plain.csv"}]
    kpn("run", config(task="basket", methods=methods, split=split, datasets=plain))
    kpn("export", "results/small", "splits", "--out", "out")
    shown, sought, trained = (exported(f"{name}.csv") for name in ("test-shown", "test", "train"))
    everyone, held_out = orders.bought(rows), {one.split()[0] for one in shown}
    assert held_out == everyone.keys() - trained.keys() and len(held_out) == round(
        0.2 * len(everyone)
    )
    assert all({*shown[one], *sought[one]} == everyone[one.split()[0]] for one in shown)


def test_guests_of_one_day_are_not_taken_for_one_order(kpn, rows, config):
    dataset = (
        {"name": "shop", "path": "orders.csv"} | orders.KEYS | {"columns": {"rating": "quantity"}}
    )
    _, shown, _ = run(kpn, config, datasets=[dataset])
    assert shown and not any(one.startswith("#") for one in shown)
    assert "order: invoice" in kpn("inspect", "orders.csv").stdout


def test_a_placeholder_for_guests_and_the_order_of_rows_change_nothing(kpn, rows, config):
    run(kpn, config)
    table = orders.frame(rows).fillna({"user": "guest"}).sample(frac=1, random_state=0)
    keys = {"name": "shop", "drop_users": ["guest"]} | orders.KEYS
    api.run("small.yaml", table, dataset=keys, out="other", jobs=3)
    assert metric_bytes("other") == metric_bytes("results/small")


def test_a_guests_unreadable_row_stops_only_the_task_that_tests_it(kpn, rows, config):
    with Path("orders.csv").open("a") as file:
        file.write("o9999,,i1,many,2024-03-20\n")
    assert "A guest's row cannot be read" in kpn("run", config()).stderr
    refusal = kpn("run", config(task="basket"), "--overwrite", fails=True).stderr
    assert "tests guests' orders too" in refusal and "'many'" in refusal.partition("Error")[2]


@pytest.mark.parametrize("task", ["new", "next", "basket"])
def test_the_answer_says_what_the_task_covers(kpn, rows, config, task):
    earlier = [row for row in rows if row[-1] < 70 and row[1]]
    later = [row for row in rows if row[-1] >= 70 and row[3] > 0]
    pairs, sizes = {row[1:3] for row in earlier}, Counter(row[0] for row in later)
    assert {item for _, item in pairs} >= {row[2] for row in later}
    known = [row for row in later if row[1] in {user for user, _ in pairs}]
    repeats = sum(row[1:3] in pairs for row in known)
    own = {
        "new": len(known) - repeats,
        "next": len(known),
        "basket": sum(n for n in sizes.values() if n > 1),
    }
    printed = " ".join(kpn("run", config(), "--task", task).stdout.split())
    assert (
        f"`task: {task}` covers {own[task] / len(later):.0%} of the {len(later):,} later rows"
        in printed
    )
    visitors = (
        f"`task: basket` is for the {1 - len(known) / len(later):.0%} by guests and new users"
    )
    assert (visitors in printed) == (task != "basket")
    assert (f"the {repeats / len(later):.0%} that repeat" in printed) == (task == "new")
    assert f"`task: {task}` covers" in kpn("inspect", "orders.csv", "--task", task).stdout
