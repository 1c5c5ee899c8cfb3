"""Runs with `choose`: their rows, tables and answer."""

import shlex
from collections import Counter

import pandas as pd
import pytest

from kpn_cli.report.run import load_run

FIGURES = ["ndcg", "aggregate_diversity", "gini"]


def test_choice_csv_has_the_picks_that_validation_csv_implies(chosen):
    folder, _ = chosen
    choice, tried = (pd.read_csv(folder / f"tables/shop/{n}.csv") for n in ("choice", "validation"))
    assert list(choice) == ["seed", "goal", "method", "k", *FIGURES]
    assert list(tried) == ["seed", "method", "k", *FIGURES]
    tested = pd.read_csv(folder / "metrics.csv").fillna({"k": 0})
    tested = tested.pivot_table("value", ["seed", "method", "k"], "metric")
    assert len(choice) == 6
    for pick in choice.fillna({"k": 0}).itertuples():
        own = tried[tried.seed == pick.seed].fillna({"k": 0}).set_index(["method", "k"])
        allowed = own[own.ndcg >= 0.8 * own.ndcg.max()]
        key, best = (
            ("ndcg", own.ndcg.max()) if pick.goal == "accurate" else ("gini", allowed.gini.min())
        )
        assert own.loc[(pick.method, pick.k), key] == best
        assert list(pick[-3:]) == pytest.approx(
            list(tested.loc[pick.seed, pick.method, pick.k][FIGURES])
        )


def test_each_pick_is_a_row_and_a_method_left_out_has_empty_ones(chosen):
    folder, _ = chosen
    dataset = load_run(folder).datasets[0]
    ndcg = pd.Series(dataset.table("ndcg")[:, 0], dataset.methods)
    assert list(ndcg.index[ndcg.isna()]) == ["big (accurate)", "big (diverse)"]
    means = pd.read_csv(folder / "tables/shop/choice.csv").groupby("goal").ndcg.mean()
    assert list(ndcg[["accurate pick", "diverse pick"]]) == pytest.approx(list(means))
    settings = pd.read_csv(folder / "tables/shop/settings.csv")
    assert not settings.duplicated(["seed", "method", "k"]).any()


def test_the_commands_are_those_of_the_most_frequent_picks(chosen):
    folder, printed = chosen
    choice = pd.read_csv(folder / "tables/shop/choice.csv").fillna({"k": 0})
    expected = []
    for _, own in choice.groupby("goal"):
        [((method, k), _)] = Counter(zip(own.method, own.k, strict=True)).most_common(1)
        expected.append(["--method", method, *["--k", f"{k:.0f}"] * bool(k), "-l", "10"])
    commands = [shlex.split(line) for line in printed.splitlines() if "kpn recommend" in line]
    assert [command[3:] for command in commands] == expected
    words = " ".join(printed.split())
    assert "Left out as too large: big." in words and "each seed's own pick" in words
    assert "Picked on the test part" not in words
    assert all(f"{mean:.4f}" in words for mean in choice.groupby("goal").ndcg.mean())


def test_the_trade_off_is_that_of_the_validation_part(chosen):
    folder, _ = chosen
    tried, losses = (pd.read_csv(folder / f"tables/shop/{n}.csv") for n in ("validation", "losses"))
    for row in losses.itertuples():
        allowed = tried[tried.ndcg >= (1 - row.loss) * tried.groupby("seed").ndcg.transform("max")]
        assert row.evenness == pytest.approx(1 - allowed.groupby("seed").gini.min().mean())
    means = tried.fillna({"k": 0}).groupby(["method", "k"]).mean()
    beaten = [
        ((means.ndcg > one.ndcg) & (means.gini <= one.gini)).any() for one in means.itertuples()
    ]
    found = pd.read_csv(folder / "tables/shop/unbeaten.csv").fillna({"k": 0})
    assert set(zip(found.method, found.k, strict=True)) == set(means.index[[not b for b in beaten]])
