"""Temporal splits of logs with repeats and whole orders. Nothing tested reaches training."""

import random
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import splitting
from reference.bridge import as_table, stored_lists
from running import ALL_KINDS, records, write_config

from kpn_cli import api
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.load import dataset_from_frame
from kpn_cli.data.splits import train_and_test, train_and_validation
from kpn_cli.experiment.folder import RunFolder

COLUMNS = ["user", "item", "rating", "time"]
SPLITS = [
    {},
    {"by": "user"},
    {"kind": "kfold", "folds": 3},
    {"kind": "temporal"},
    {"kind": "temporal", "by": "global"},
]


def exported(kpn, name):
    kpn("run", f"{name}.yaml")
    kpn("export", f"results/{name}", "splits", "--out", "out")
    return [records(Path(f"out/d/seed-0/{part}.csv")) for part in ("train", "test")]


def log(seed, rows=500):
    rng = random.Random(seed)
    return [
        (f"u{rng.randrange(25)}", f"i{int(40 * rng.random() ** 2)}", rng.randint(1, 5), time)
        for time in rng.choices(range(1_700_000_000, 1_700_000_030), k=rows)
    ]


def latest_of_each_pair(rows):
    table = {}
    for user, item, rating, _ in sorted(rows, key=lambda row: row[3]):
        table.setdefault(user, {})[item] = rating
    return table


def cut(rows, by, fraction):
    users = {row[0] for row in rows}
    groups = [[row for row in rows if row[0] == u] for u in users] if by == "user" else [rows]
    late = {row for group in groups for row in splitting.latest(group, lambda r: r[3], fraction)}
    return [row for row in rows if row not in late], [row for row in rows if row in late]


def test_what_was_bought_before_stays_in_training_and_is_no_hit(kpn):
    train, test = exported(kpn, "bought-again")
    (milk,) = (row for row in train if (row["user"], row["item"]) == ("ann", "milk"))
    assert milk["time"].startswith("2024-01-05")
    assert [(row["user"], row["item"], row["time"][:10]) for row in test] == [
        ("ann", "tea", "2024-06-02")
    ]


def test_an_order_stays_whole(kpn):
    train, test = exported(kpn, "one-order")
    assert {row["time"][:7] for row in train} == {"2024-03"}
    assert {row["time"][:7] for row in test} == {"2024-04"}


@pytest.mark.parametrize(
    ("times", "fraction", "tested"),
    [("11123", 0.2, "3"), ("11222", 0.2, "222"), ("11112", 0.6, "2"), ("12334", 0.4, "334")],
)
def test_a_cut_moves_back_to_a_change_of_time_or_else_forward(times, fraction, tested):
    rows = [("u", f"i{at}", int(time), int(time)) for at, time in enumerate(times)]
    dataset = dataset_from_frame(pd.DataFrame(rows, columns=COLUMNS))
    _, test = train_and_test(dataset, SplitSpec(kind="temporal", test_fraction=fraction), 0)
    assert sorted(test.values) == list(map(int, tested))


def test_a_log_of_one_moment_cannot_be_cut(kpn):
    Path("bought-again.csv").write_text("user,item,date\n" + "a,b,2024-01-05\nc,d,2024-01-05\n" * 5)
    assert "the same time" in kpn("run", "bought-again.yaml", fails=True).stderr


@pytest.mark.parametrize("by", ["user", "global"])
@pytest.mark.parametrize("seed", range(3))
def test_rows_are_cut_and_then_merged_as_in_the_reference(by, seed):
    rows, spec = log(seed), SplitSpec(kind="temporal", by=by, validation_fraction=0.25)
    train, test = train_and_test(dataset_from_frame(pd.DataFrame(rows, columns=COLUMNS)), spec, 0)
    early, late = cut(rows, by, 0.2)
    parts = (train, test, *train_and_validation(train, spec, 0))
    for part, expected in zip(parts, (early, late, *cut(early, by, 0.25)), strict=True):
        assert as_table(part.merged()) == latest_of_each_pair(expected)


@pytest.mark.parametrize("tuned", [False, True], ids=["plain", "tuned"])
@pytest.mark.parametrize("split", SPLITS, ids=str)
@settings(max_examples=2)
@given(seed=st.integers(0, 1000))
def test_changing_the_tested_rows_changes_no_list(split, tuned, seed):
    rows = log(seed)
    config = {"k": [2, 9], "list_lengths": [5], "methods": ALL_KINDS, "split": split}
    if tuned:
        config |= {"split": split | {"validation_fraction": 0.25}, "tune": {"l": 5}}
    if split.get("kind") == "temporal":
        tested = set(cut(rows, split.get("by", "user"), 0.2)[1])
    else:
        _, test = splitting.train_and_test(latest_of_each_pair(rows), None, split, 0)
        tested = {row for row in rows if row[1] in test.get(row[0], ())}
    rng = random.Random(seed)
    changed = [(*row[:2], rng.uniform(-9, 99), row[3]) if row in tested else row for row in rows]

    def outcome(rows):
        with tempfile.TemporaryDirectory() as folder:
            frame = pd.DataFrame(rows, columns=COLUMNS)
            api.run(config, frame, dataset={"transform": "none"}, out=folder, jobs=1)
            first = RunFolder(Path(folder)).finished_splits()[0]
            return stored_lists(first), first.results["tuning"], first.metric_rows()

    (*before, metrics), (*after, other_metrics) = outcome(rows), outcome(changed)
    assert before == after
    assert metrics != other_metrics


def test_no_test_pair_of_a_real_shop_was_bought_before(kpn, shared):
    path = shared / "data/online-retail.csv.gz"
    columns = {"user": "CustomerID", "item": "StockCode", "rating": None, "time": "InvoiceDate"}
    write_config(
        "shop.yaml",
        datasets=[{"name": "d", "path": str(path), "columns": columns, "incomplete": "drop"}],
        split={"kind": "temporal", "by": "global"},
        k=[80],
        methods={"k-NN": {"select": "nearest"}},
    )
    train, test = exported(kpn, "shop")
    rows = pd.read_csv(path, dtype={"StockCode": str}, parse_dates=["InvoiceDate"])
    rows = rows.dropna(subset="CustomerID").astype({"CustomerID": int}).astype({"CustomerID": str})
    start = rows.InvoiceDate.sort_values().iloc[-(len(rows) // 5)]
    earlier = rows[rows.InvoiceDate < start]
    bought = set(zip(earlier.CustomerID, earlier.StockCode, strict=True))
    assert {(row["user"], row["item"]) for row in train} == bought
    assert len(test) > 10_000
    assert not {(row["user"], row["item"]) for row in test} & bought
