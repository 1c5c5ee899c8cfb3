"""Runs with `choose`: their rows, tables and answer."""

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
