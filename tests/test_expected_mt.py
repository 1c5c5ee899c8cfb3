"""On real ratings, results match what separate implementations of the protocol give."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kpn_cli import api

# From a separate implementation of the protocol: the mean over k, its mean and sd over 40 splits.
EXPECTED = Path(__file__).with_name("expected-mt.csv")


def test_the_papers_grid_on_movietweetings(movietweetings, kpn):
    kpn("download", "MT", "--from", movietweetings)
    seeds = [word for seed in range(10) for word in ("--seed", seed)]
    kpn("run", "paper", "--dataset", "MT", *seeds, "--jobs", 1, "--out", "run")
    rows = pd.read_csv("run/metrics.csv")
    assert rows["value"].notna().all()
    ours = rows.groupby(["metric", "method", "l"])["value"].mean()

    cells = pd.read_csv(EXPECTED, index_col=["metric", "method", "l"])
    cells["ours"] = ours
    assert len(cells) == 858
    missed = cells[~((cells["ours"] - cells["mean"]).abs() <= 2 * cells["sd"] + 0.0002)]
    assert missed.empty, missed.to_string()


@pytest.fixture(scope="module")
def movielens(shared):
    return pd.read_csv(shared / "data/ml-latest-small/ratings.csv")


def at_10(ratings, methods, **keys):
    config = {"k": [40], "list_lengths": [10], "metrics": ["ndcg", "aggregate_diversity"]}
    rows = api.run(config | {"methods": methods} | keys, ratings, jobs=1)
    return rows.groupby(["method", "metric"])["value"].mean()


@pytest.mark.parametrize("dropped", [[], ["rating"]], ids=["ratings", "log"])
def test_the_default_model_beats_popularity_on_movielens(movielens, dropped):
    methods = {"k-NN": {"select": "nearest"}, "popular": {"select": "popular"}}
    values = at_10(movielens.drop(columns=dropped), methods, seeds=[0, 1, 2, 3, 4])
    # The expected ranges are known to two decimals.
    assert 0.29 <= round(values["k-NN", "ndcg"], 2) <= 0.32
    assert 0.17 <= round(values["popular", "ndcg"], 2) <= 0.19


def test_a_temporal_split_of_movielens_without_ratings(movielens):
    cases = {
        "k-NN": ({"select": "nearest"}, 0.117, 0.036),
        "E": ({"select": "empirical"}, 0.102, 0.031),
        "discount": ({"select": "nearest", "k": [160], "popularity_discount": 0.6}, 0.122, 0.076),
        "items": ({"select": "nearest", "k": [20], "orientation": "item"}, 0.121, 0.095),
    }
    methods = {name: keys for name, (keys, *_) in cases.items()}
    split = {"kind": "temporal", "by": "user"}
    # The other implementation cuts between equal times too, so they are made to differ here.
    apart = movielens["timestamp"] * 10**6 + np.random.default_rng(0).permutation(len(movielens))
    log = movielens.drop(columns="rating").assign(timestamp=apart)
    values = at_10(log, methods, split=split, seeds=[0, 1, 2])
    # The other implementation has its own draws and tie orders, so 5% is as near as it can be.
    for name, (_, ndcg, diversity) in cases.items():
        assert values[name, "ndcg"] == pytest.approx(ndcg, rel=0.05)
        assert values[name, "aggregate_diversity"] == pytest.approx(diversity, rel=0.05)


def test_a_global_cut_says_how_few_users_are_left(shared, kpn):
    config = "{datasets: [], split: {kind: temporal, by: global}, k: 5, list_lengths: 10, "
    Path("cut.yaml").write_text(config + "methods: {popular: {select: popular}}}")
    result = kpn("run", "cut.yaml", "--data", shared / "data/ml-latest-small/ratings.csv")
    assert "test ratings of 28 users can be evaluated" in result.stderr
