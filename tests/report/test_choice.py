"""Runs with `choose`: their rows, tables and answer."""

import re
import shlex

import pandas as pd
import pytest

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


def by_setting(path):
    """A table's rows by seed, method and k."""
    return pd.read_csv(path).fillna({"k": 0}).set_index(["seed", "method", "k"]).sort_index()


def test_each_seeds_pick_has_its_own_figures_and_the_mean_names_no_setting(chosen):
    folder, _ = chosen
    tested = by_setting(folder / "tables/shop/settings.csv")
    picks = pd.read_csv(folder / "tables/shop/picks.csv", dtype={"seed": str}).fillna({"k": 0})
    assert list(picks.among.unique()) == ["k-NN", "it's $EASE", "any"]
    for pick in picks[picks.method.notna()].itertuples():
        seeds = [0, 1, 2] if pick.seed == "mean" else [int(pick.seed)]
        own = tested.loc[[(seed, pick.method, pick.k) for seed in seeds]]
        assert (pick.ndcg, pick.gini) == pytest.approx((own.ndcg.mean(), own.gini.mean()))
    differing = [rows for _, rows in picks.groupby(["among", "goal"]) if len(rows) > 1]
    assert differing
    for rows in differing:
        assert list(rows.seed) == ["0", "1", "2", "mean"] and rows.method.isna().iloc[3]
        assert rows.ndcg.iloc[3] == pytest.approx(rows.ndcg[:3].mean())


def test_the_answer_has_each_seeds_pick_beside_its_own_figures(chosen):
    folder, printed = chosen
    choice = pd.read_csv(folder / "tables/shop/choice.csv").fillna({"k": 0})
    said = {}
    for lines, command in re.findall(r"((?:^Most .*\n)+)(.*)", printed, re.MULTILINE):
        said |= dict.fromkeys(lines.splitlines(), shlex.split(command)[3:])
    answer = pd.read_csv(folder / "tables/shop/answer.csv", index_col="role")
    assert choice.groupby("goal").method.nunique().max() > 1
    for pick in choice.itertuples():
        role = "most accurate" if pick.goal == "accurate" else "most even"
        same_goal = choice[choice.goal == pick.goal]
        shared = len(same_goal.drop_duplicates(["method", "k"])) == 1
        figures = f"seed {pick.seed} (test nDCG {pick.ndcg:.4f}, evenness {1 - pick.gini:.4f}):"
        [line] = [x for x in said if x.lower().startswith(role) and (shared or figures in x)]
        k = ["--k", f"{pick.k:.0f}"] * bool(pick.k)
        seed = choice.seed[(choice.method == pick.method) & (choice.k == pick.k)].min()
        seeded = ["--seed", str(seed)] * bool(seed)
        assert said[line] == ["--method", pick.method, *k, *seeded, "-l", "10"]
        assert answer.ndcg[role] == pytest.approx(same_goal.ndcg.mean())
        assert (f"{role}, mean of 3 picks" in printed) == answer.method.isna()[role] != shared
    words = " ".join(printed.split())
    assert "Left out as too large: big." in words and "Chosen on a validation part." in words


def test_each_row_of_losses_is_one_setting_on_one_seeds_validation_part(chosen):
    folder, _ = chosen
    tried = by_setting(folder / "tables/shop/validation.csv")
    losses = pd.read_csv(folder / "tables/shop/losses.csv").fillna({"k": 0})
    assert list(losses.loss) == [0, 0.01, 0.02, 0.05, 0.1, 0.2] * 3
    assert set(losses.part) == {"validation"}
    for row in losses.itertuples():
        own, seed = tried.loc[row.seed, row.method, row.k], tried.loc[row.seed]
        assert (row.ndcg, row.evenness) == pytest.approx((own.ndcg, 1 - own.gini))
        assert row.lost == pytest.approx(1 - own.ndcg / seed.ndcg.max()) and row.lost <= row.loss
        assert own.gini == seed.gini[seed.ndcg >= (1 - row.loss) * seed.ndcg.max()].min()


def test_nothing_in_its_seed_beats_an_unbeaten_setting(chosen):
    folder, _ = chosen
    tried = by_setting(folder / "tables/shop/validation.csv")
    expected = {
        one.Index
        for one in tried.itertuples()
        if not len(tried.loc[one.Index[0]].query(f"ndcg > {one.ndcg} and gini <= {one.gini}"))
    }
    assert set(by_setting(folder / "tables/shop/unbeaten.csv").index) == expected


def test_a_dataset_has_a_dozen_tables_and_nothing_of_the_paper(chosen):
    folder, _ = chosen
    assert len(list(folder.glob("tables/shop/*.csv"))) == 12
    text = re.sub(r'(?s)<style>.*</style>|"data:.*?"', "", (folder / "report.html").read_text())
    assert not re.search("paper|scope|on test data", text)
