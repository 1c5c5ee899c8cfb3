"""`choose`, `memory_limit` and `kind: auto`."""

import itertools
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from running import records, synthetic_rows, write_config, write_rows

from kpn_cli import api
from kpn_cli.config.methods import Method, Setting
from kpn_cli.experiment.trials import Goal, Part, Trial, select

LOSS = 0.15
CHOOSE = {"choose": {"loss": LOSS, "l": 4}, "split": {"validation_fraction": 0.25}, "k": [5, 30]}
GRID = CHOOSE | {
    "model": {"balance": [0, 3, 30]},
    "methods": {
        "k-NN": {"select": "nearest"},
        "EASE": {"algorithm": "ease", "l2": [100, 2000]},
        "popular": {"select": "popular"},
    },
}
AUTO = {"kind": "auto", "validation_fraction": 0.2}
AGED = {"k-NN": {"select": "nearest", "shrinkage": [0, 9]}, "popular": {"select": "popular"}}


def table(name, folder="results/small", dataset="shop"):
    return pd.read_csv(f"{folder}/tables/{dataset}/{name}.csv").fillna({"k": 0})


def splits(folder="results/small"):
    return json.loads(Path(folder, "manifest.json").read_text())["splits"]


def two_picks(tried):
    rows = list(tried.itertuples())
    accurate = min(rows, key=lambda row: (-row.ndcg, row.gini))
    close = [row for row in rows if row.ndcg >= (1 - LOSS) * accurate.ndcg]
    return [(row.method, row.k) for row in (accurate, min(close, key=lambda r: (r.gini, -r.ndcg)))]


def test_the_picks_follow_from_the_validation_figures(kpn, shop):
    write_config(**GRID, seeds=[0, 1])
    kpn("run", "small.yaml")
    choice, tested = table("choice"), pd.read_csv("results/small/metrics.csv").fillna({"k": 0})
    for seed, tried in table("validation").groupby("seed"):
        assert len(tried) == 3 * (2 + 2 + 1)
        own = choice[choice.seed == seed]
        assert list(own.goal) == ["accurate", "diverse"]
        assert list(zip(own.method, own.k, strict=True)) == two_picks(tried)
        assert len(set(two_picks(tried))) == 2
        families = tried.groupby(tried.method.str.split(":").str[0])
        expected = {*two_picks(tried), *(pick for _, own in families for pick in two_picks(own))}
        own = tested[tested.seed == seed]
        assert set(zip(own.method, own.k, strict=True)) == expected


def test_the_figures_are_those_of_plain_runs_on_the_exported_parts(kpn, shop):
    write_config(**GRID)
    kpn("run", "small.yaml")
    kpn("export", "results/small", "splits", "--out", "out")
    config = {key: GRID[key] for key in ("k", "model", "methods")} | {"list_lengths": 4}
    config["model"] = GRID["model"] | {"balance_top": 4}
    cuts = ["validation", "validation-2", "validation-3"]
    for name, parts in (
        ("validation", [(f"train-without-{cut}", cut) for cut in cuts]),
        ("choice", [("train", "test")]),
    ):
        frames = [[pd.read_csv(f"out/shop/seed-0/{file}.csv") for file in one] for one in parts]
        assert len({test.to_csv() for _, test in frames}) == len(frames)
        runs = pd.concat(api.run(config, train, test=test) for train, test in frames)
        plain = runs.groupby(["method", "k", "metric"]).value.mean()
        for row in table(name).itertuples():
            for metric in ("ndcg", "aggregate_diversity", "gini"):
                assert getattr(row, metric) == pytest.approx(plain[row.method, row.k or 5, metric])


@pytest.mark.parametrize("given", [True, False])
def test_no_test_rating_changes_a_pick(kpn, given):
    rows = pd.DataFrame(synthetic_rows(), columns=["user", "item", "rating", "time"])
    late = rows.time >= rows.time.sort_values().iloc[len(rows) * 4 // 5]
    split = CHOOSE["split"] | ({} if given else {"kind": "temporal", "by": "global"})
    config = GRID | {"list_lengths": 4, "split": split}
    config["model"] = GRID["model"] | {"half_life": [None, "90d"]}
    other = rows[late].assign(item=rows["item"][late].to_numpy()[::-1], rating=6 - rows.rating)
    for out, test in (("one", rows[late]), ("other", other)):
        parts = (rows[~late], test) if given else (pd.concat([rows[~late], test]), None)
        api.run(config, parts[0], test=parts[1], out=out, dataset={"name": "shop"})
    pd.testing.assert_frame_equal(table("validation", "one"), table("validation", "other"))
    one, other = (table("choice", out) for out in ("one", "other"))
    pd.testing.assert_frame_equal(one[["method", "k"]], other[["method", "k"]])
    assert (one.ndcg != other.ndcg).all()


@pytest.mark.parametrize(
    ("ndcg", "gini", "picks"),
    [
        ([0.5, 0.49, 0.4899], [0.9, 0.8, 0.1], (0, 1)),
        ([0.3, 0.294], [0.9, 0.8], (0, 1)),
        ([0.17, 0.1666], [0.9, 0.8], (0, 1)),
        ([0.5, 0.5, 0.5], [0.9, 0.8, 0.8], (1, 1)),
        ([0.5, 0.491, 0.495], [0.9, 0.8, 0.8], (0, 2)),
        ([np.nan, 0, 0], [0.1, np.nan, 0.9], (2, 2)),
    ],
)
def test_a_loss_of_exactly_2_percent_and_ties(ndcg, gini, picks):
    trials = [
        Trial(Setting("m", k, Method()), Part(0, "validation"), {("ndcg", 5): a, ("gini", 5): g})
        for k, (a, g) in enumerate(zip(ndcg, gini, strict=True))
    ]
    goals = (Goal("", "ndcg", 5, "gini", loss) for loss in (None, 0.02))
    assert tuple(select(trials, goal).k for goal in goals) == picks


def test_memory_limit_leaves_out_and_names(kpn, shop):
    """On 120 items, EASE takes 2.0 MB, and RP3beta 0.024 MB at k = 5 and 0.14 MB at k = 30."""
    methods = GRID["methods"] | {"RP3beta": {"algorithm": "rp3beta"}}
    write_config(**CHOOSE, methods=methods, memory_limit=1e-4)
    output = kpn("run", "small.yaml").output
    assert "EASE is left out as too large for this data: it needs 2.0 MB" in output
    assert "RP3beta is partly left out" in output
    tried = table("validation")
    expected = [("k-NN", 5), ("k-NN", 30), ("popular", 0), ("RP3beta", 5)]
    assert list(zip(tried.method, tried.k, strict=True)) == expected
    write_config(**CHOOSE, methods=methods, memory_limit=1e-4, baseline="EASE")
    assert (
        "the baseline EASE is left out" in kpn("run", "small.yaml", "--out", "x", fails=True).stderr
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"choose": {}}, "go together"),
        (CHOOSE | {"tune": {}}, "keep one"),
        (CHOOSE | {"choose": {"loss": 1}}, "less than 1"),
        ({"memory_limit": 1}, "needs `tune` or `choose`"),
        ({"split": {"kind": "auto", "by": "user"}}, "`by` has no meaning"),
    ],
)
def test_keys_that_make_no_sense_together(kpn, shop, keys, message):
    assert message in kpn("run", write_config(**keys), fails=True).stderr


def write_logs():
    """Everyone is active throughout; each user has a day of their own; and no times."""
    rows = synthetic_rows()
    times = 1_600_000_000 + np.random.default_rng(0).permutation(len(rows)) * 30
    write_rows("global.csv", [(*row[:3], t) for row, t in zip(rows, times, strict=True)])
    days = [t + 86_400 * int(row[0][1:]) for row, t in zip(rows, times, strict=True)]
    write_rows("user.csv", [(*row[:3], t) for row, t in zip(rows, days, strict=True)])
    write_rows("timeless.csv", [row[:3] for row in rows])


@pytest.mark.parametrize(
    ("name", "kind", "by", "said"),
    [
        ("global", "temporal", "global", "at one moment, with later rows"),
        ("user", "temporal", "user", "by time within each user"),
        ("timeless", "holdout", "global", "at random, since the data has no times"),
    ],
)
@pytest.mark.parametrize("goal", ["choose", "tune"])
def test_auto_tries_half_lives_only_on_a_split_at_one_moment(kpn, name, kind, by, said, goal):
    write_logs()
    keys = {goal: {}, "methods": AGED, "datasets": [{"name": "shop", "path": f"{name}.csv"}]}
    baseline, model = "k-NN:shrinkage=9", {"half_life": ["2h", None]}
    aged = baseline.replace(":", ":half_life=null:")
    write_config(**keys, split=AUTO, model=model, baseline=aged)
    assert said in kpn("run", "small.yaml").stderr
    assert splits()[0]["split"] == {"kind": kind, "by": by}
    assert "Reusing 1 finished" in kpn("run", "small.yaml").stderr
    kpn("export", "results/small", "lists", "--out", "out")
    config = json.loads(Path("results/small/manifest.json").read_text())["config"]
    assert config["baseline"] == (aged if name == "global" else baseline)

    split = AUTO | {"kind": kind, "by": by}
    write_config(**keys, split=split, **({"model": model} if name == "global" else {}))
    kpn("run", "small.yaml", "--out", "stated")
    assert records(Path("stated/metrics.csv")) == records(Path("results/small/metrics.csv"))
    for method, k in {(row["method"], row["k"]) for row in records(Path("stated/metrics.csv"))}:
        kpn("fit", "small.yaml", "--method", method, *["--k", k] * bool(k), "--out", "model")


@pytest.mark.parametrize("goal", ["choose", "tune"])
def test_auto_on_datasets_with_and_without_times(kpn, goal):
    write_logs()
    datasets = [{"name": name, "path": f"{name}.csv"} for name in ("global", "timeless")]
    keys = {"split": AUTO, "datasets": datasets, "methods": AGED, goal: {}}
    write_config(**keys, model={"half_life": ["2h", None]})
    kpn("run", "small.yaml")
    kpn("export", "results/small", "users", "--out", "out")
    metrics = pd.read_csv("results/small/metrics.csv").set_index("dataset")
    assert not metrics.method["timeless"].str.contains("2h").any()
    assert "2h" in Path("results/small/splits/global/seed-0/results.json").read_text()
    assert metrics[metrics.metric == "overlap"].value["timeless"].max() == 1

    write_config(**keys, model={"half_life": "2h"})
    message = kpn("run", "small.yaml", "--out", "other", fails=True).stderr
    assert "k-NN needs a split at one moment for its `half_life`, and timeless" in message
    write_config(
        **keys | {"split": {"kind": "auto"}, goal: None}, model={"half_life": ["2h", None]}
    )
    assert "run it apart" in kpn("run", "small.yaml", "--out", "other", fails=True).stderr


def test_auto_tries_no_half_life_where_times_only_number_the_orders(kpn):
    rows = [(*row[:3], 1 + at % 20) for at, row in enumerate(synthetic_rows(ratings=4000))]
    write_rows("shop.csv", rows)
    write_config(methods=AGED, split=AUTO, choose={}, model={"half_life": ["2h", None]})
    assert "at one moment" in kpn("run", "small.yaml").stderr
    assert not table("validation").method.str.contains("half_life").any()


def test_tune_where_the_half_life_was_all_there_was_to_pick(kpn):
    write_logs()
    methods = {"popular": {"select": "popular", "half_life": ["2h", None]}}
    write_config(methods=methods, split=AUTO, tune={})
    kpn("run", "small.yaml", "--data", "timeless.csv")
    assert {row["method"] for row in records(Path("results/small/metrics.csv"))} == {"popular"}


def test_diversify_prints_commands_that_work(kpn):
    write_rows("ratings.csv", [row[:3] for row in synthetic_rows(60, 40, 700)])
    output = kpn("run", "diversify", "--data", "ratings.csv", "--seed", 0).stdout
    picks = table("choice", "results/diversify", "ratings")
    commands = [
        shlex.split(line[line.index("kpn ") :])
        for line in output.splitlines()
        if "kpn recommend" in line
    ]
    assert {command[command.index("--method") + 1] for command in commands} == set(picks.method)
    for command in commands:
        assert len({row["user"] for row in records(kpn(*command[1:]).stdout)}) > 50


@pytest.mark.parametrize(("users", "cuts"), [(1000, 3), (2500, 2), (5000, 1)])
def test_validation_is_cut_until_it_judges_3000_users(kpn, users, cuts):
    write_rows("shop.csv", synthetic_rows(users, 60, 12 * users))
    kpn("run", write_config(**CHOOSE, methods={"popular": {"select": "popular"}}))
    kpn("export", "results/small", "splits", "--out", "out")
    assert len(list(Path("out").rglob("validation*.csv"))) == cuts


def test_cuts_by_time_go_back_one_after_another(kpn, shop):
    split = {"kind": "temporal", "by": "global", "validation_fraction": 0.2}
    kpn("run", write_config(**CHOOSE | {"split": split}))
    kpn("export", "results/small", "splits", "--out", "out")
    names = ["train-without-validation-3", "validation-3", "validation-2", "validation", "test"]
    times = [pd.read_csv(f"out/shop/seed-0/{name}.csv").time for name in names]
    assert all(early.max() < late.min() for early, late in itertools.pairwise(times))
