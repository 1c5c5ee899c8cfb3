"""`search: true`, against whole grids and plain runs."""

import json
import logging
from pathlib import Path

import pandas as pd
import pytest
from running import metric_bytes, records, synthetic_rows, write_config, write_rows

from kpn_cli import api
from kpn_cli.config.load import load_config, setting_named
from kpn_cli.experiment import search
from kpn_cli.models.ease import Ease

LOSS = 0.1
CHOOSE = {"choose": {"loss": LOSS, "l": 4}, "split": {"validation_fraction": 0.25}, "k": [5]}
EASE = {"EASE": {"algorithm": "ease", "l2": [1, 2.5]}}
SEARCH = CHOOSE | {
    "search": True,
    "model": {"balance": [0, 1], "popularity_discount": [0, 0.15]},
    "methods": {
        "k-NN": {"select": "nearest", "svd": [0, 0.3]},
        "RP3beta": {"algorithm": "rp3beta"},
        "random": {"select": "random"},
    }
    | EASE,
}


def table(name, folder="results/small"):
    return pd.read_csv(f"{folder}/tables/shop/{name}.csv").fillna({"k": 0})


def notes():
    return json.loads(Path("results/small/manifest.json").read_text())["splits"][0]["notes"]


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(search, "_FEWEST_USERS", 60)
    monkeypatch.setattr(search, "_MOST_USERS", 60)


def test_it_steps_past_the_edge_to_the_best_of_the_whole_range(kpn, shop):
    kpn("run", write_config(**CHOOSE, methods=EASE))
    assert any("on the edge of the grid in `l2`" in note for note in notes())
    assert len(table("validation")) == 2
    whole = {"EASE": {"algorithm": "ease", "l2": list(Ease.Parameters.ranges["l2"])}}
    kpn("run", write_config(**CHOOSE, methods=whole), "--out", "whole")
    kpn("run", write_config(**CHOOSE, methods=EASE, search=True), "--overwrite")
    found, grid = table("validation"), table("validation", "whole")
    assert not notes()
    assert 2 < len(found) < len(grid)
    assert found.ndcg.max() >= 0.99 * grid.ndcg.max() > 1.1 * grid.ndcg[:2].max()
    assert list(found.ndcg) == list(grid.ndcg[: len(found)])


def test_a_pick_within_its_grid_or_at_the_end_of_its_range_has_no_note(kpn, shop):
    method = {"algorithm": "ease", "l2": 600, "popularity_discount": [0, 1]}
    kpn("run", write_config(**CHOOSE | {"choose": {"loss": 0}}, methods={"EASE": method}))
    assert table("choice").method[0] == "EASE:popularity_discount=0"
    assert not notes()


def test_the_balance_just_keeps_the_loss(kpn, shop):
    methods = {"EASE": {"algorithm": "ease", "l2": 600, "balance": [0, 0.3]}}
    kpn("run", write_config(**CHOOSE, methods=methods, search=True))
    tried, pick = table("validation"), table("choice").method[1]
    least = (1 - LOSS) * tried.ndcg.max()
    tried["balance"] = tried.method.str.extract(r"balance=([\d.]+)").astype(float)
    tried["fit"] = tried.method.str.replace(r"balance=[\d.]+", "", regex=True)
    own = tried[tried.method == pick].iloc[0]
    beyond = tried[(tried.fit == own.fit) & (tried.balance > own.balance)].sort_values("balance")
    assert own.balance > 0.3 and own.ndcg >= least > beyond.ndcg.iloc[0]
    assert beyond.balance.iloc[0] <= 1.1 * own.balance


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_single_balance_stays(kpn, shop, request, is_sampled):
    if is_sampled:
        request.getfixturevalue("sampled")
    methods = {"a": {"select": "nearest", "balance": 2}, "b": {"select": "random", "balance": 1}}
    config = load_config(write_config(**CHOOSE, methods=methods, search=True))
    kpn("run", "small.yaml")
    names = {*table("validation").method, *pd.read_csv("results/small/metrics.csv").method}
    assert {(name[0], config.method(name).balance) for name in names} == {("a", 2), ("b", 1)}


def test_it_steps_beside_lists_of_a_distributions_parameters(kpn, shop):
    method = {"select": ["exponential", "uniform"], "rate": ["1/k", "2/k"], "balance": [0.5, 1]}
    config = load_config(write_config(**CHOOSE, methods={"p": method}, search=True))
    kpn("run", "small.yaml")
    names = {*table("validation").method}
    assert {config.method(name).balance for name in names} > {0, 0.5, 1}
    for name in names:
        stored, typed = config.method(name), setting_named(config, name, 0).parameters
        assert (stored.unbalanced, stored.balance) == (typed.unbalanced, typed.balance)


def test_a_name_needs_no_key_that_means_nothing_in_it():
    method = {"algorithm": "ease", "svd": [0.2, 0.4], "svd_factors": [4, 8]}
    config = load_config(write_config(**CHOOSE, methods={"e": method}, search=True))
    assert config.changed(config.settings[0], "svd", 0).method == "e:svd=0"
    assert setting_named(config, "e:svd=0", 0).parameters.svd == 0


def test_a_key_without_a_range_has_its_edge_named_too(kpn, shop):
    method = {"select": "exponential", "rate": ["1/k", "2/k"], "rescale": [False, True]}
    kpn("run", write_config(**CHOOSE, methods={"p": method}))
    assert "on the edge of the grid in `rate`. " in notes()[0]


def test_the_printed_command_has_the_seed_of_its_pick(kpn, shop):
    method = {"select": "exponential", "rate": "2/k"}
    printed = kpn("run", write_config(**CHOOSE, methods={"p": method}), "--seed", 3).stdout
    command = next(line for line in printed.splitlines() if "kpn recommend" in line).split()
    assert kpn(*command[1:]).stdout == kpn("recommend", "results/small", "-l", 4).stdout


def test_what_is_behind_stays_on_the_sample_and_is_still_tested(kpn, shop, sampled):
    kpn("run", write_config(**SEARCH))
    tried = table("validation")
    families = tried.method.str.split(":").str[0]
    everyone = tried[tried.users > 60]
    assert set(tried.users[families == "random"]) == {60}
    assert 0 < len(everyone) < len(tried) and everyone.users.nunique() == 1
    assert everyone.gini.notna().all() and tried.gini[tried.users == 60].isna().all()
    assert table("choice").method[0] == everyone.method[everyone.ndcg.idxmax()]
    assert tried.method.str.contains(":beta=").any()
    tested = {row["method"].split(":")[0] for row in records(Path("results/small/metrics.csv"))}
    assert tested == set(SEARCH["methods"])


def test_a_sample_that_is_the_whole_first_cut_is_not_picked_from(kpn, shop, monkeypatch):
    monkeypatch.setattr(search, "_SAMPLED_RATINGS", 100)
    kpn("run", write_config(**SEARCH))
    tried = table("validation")
    assert tried.users.max() > 2 * tried.users.min()
    complete = tried[tried.users == tried.users.max()]
    assert table("choice").method[0] == complete.method[complete.ndcg.idxmax()]


def test_a_pick_is_served_as_it_was_tested(kpn, shop, sampled):
    kpn("run", write_config(**SEARCH))
    kpn("report", "results/small")
    kpn("export", "results/small", "splits", "--out", "out")
    kpn("export", "results/small", "lists", "--out", "out")
    train, test = (pd.read_csv(f"out/shop/seed-0/{part}.csv") for part in ("train", "test"))
    tested = pd.read_csv("results/small/metrics.csv").fillna({"k": 0}).query("l == 5")
    relevant = test.groupby("user").item.agg(set)
    for row in tested[tested.metric == "precision"].itertuples():
        lists = api.fit("small.yaml", train, method=row.method, k=int(row.k) or None).recommend(l=5)
        listed = lists.groupby("user").item.agg(set)
        hits = [len(items & listed.get(user, set())) for user, items in relevant.items()]
        assert sum(hits) / len(hits) / 5 == pytest.approx(row.value), row.method


def test_it_repeats_exactly_and_sees_no_test_rating(kpn, shop, sampled):
    rows = pd.read_csv("shop.csv")
    train, later = rows[rows.index % 5 > 0], rows[rows.index % 5 == 0]
    train.to_csv("train.csv", index=False)
    given = [{"name": "shop", "train": "train.csv", "test": "test.csv"}]
    write_config(**SEARCH, datasets=given)
    for folder, jobs, test in (("a", 1, later), ("b", 2, later), ("c", 2, later[::3])):
        test.to_csv("test.csv", index=False)
        kpn("run", "small.yaml", "--out", folder, "--jobs", jobs)
    assert metric_bytes("a") == metric_bytes("b") != metric_bytes("c")
    assert len({Path(f, "tables/shop/validation.csv").read_bytes() for f in "abc"}) == 1


def test_it_resumes_where_it_was_stopped(kpn, shop, sampled, monkeypatch, caplog):
    write_config(**SEARCH)
    calls, usual, last = [], search.Search._evaluate, None

    def counted(*arguments):
        if len(calls) == last:
            raise KeyboardInterrupt
        calls.append(arguments)
        return usual(*arguments)

    monkeypatch.setattr(search.Search, "_evaluate", counted)
    with caplog.at_level(logging.INFO, "kpn_cli"):
        api.run("small.yaml", out="whole")
    assert "Best so far on 60 users" in caplog.text
    total, last = len(calls), len(calls) - 3
    calls.clear()
    with pytest.raises(KeyboardInterrupt):
        api.run("small.yaml", out="stopped")
    (journal,) = Path("stopped").glob(".kpn-search-*")
    journal.write_bytes(journal.read_bytes()[:-20])
    calls.clear()
    api.run("small.yaml", out="stopped")
    assert total > 10 and len(calls) == 4 and not journal.exists()
    for file in ("metrics.csv", "tables/shop/validation.csv"):
        assert Path("whole", file).read_bytes() == Path("stopped", file).read_bytes()


def test_tune_searches_too(kpn, shop):
    keys = {"split": CHOOSE["split"], "tune": {"metric": "recall", "l": 5}, "search": True}
    kpn("run", write_config(**keys, k=[2], methods={"k-NN": {"select": "nearest"}} | EASE))
    kpn("report", "results/small")
    assert table("validation").k.max() > 10
    kpn("run", write_config(**keys, methods={"EASE": {"algorithm": "ease"}}), "--overwrite")
    assert len(table("validation")) > 2
    keys["tune"]["metric"] = "gini"
    assert "compares users' accuracy" in kpn("run", write_config(**keys), fails=True).stderr
    assert "needs `tune` or `choose`" in kpn("run", write_config(search=True), fails=True).stderr


def test_balance_top_follows_the_length_of_choose_unless_it_is_given():
    methods = {"a": {"select": "popular"}, "b": {"select": "popular", "balance_top": 7}}
    config = load_config(write_config(**CHOOSE, model={"balance": [0, 1]}, methods=methods))
    names = "a:balance=1", "a:balance=0.77", "b:balance=1"
    assert [setting_named(config, name, 0).parameters.balance_top for name in names] == [4, 4, 7]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("k-NN:popularity_discount=0.5:balance=1.6:orientation=item", {"orientation": "item"}),
        ("k-PN:half_life=7d:popularity_discount=0:balance=0", {"half_life": "7d"}),
        ("k-DN:popularity_discount=0.15:balance=0.3:idf=0.25", {"idf": 0.25, "svd": 0}),
        ("item-k-DN:popularity_discount=0.3:balance=0", {"rescale": True, "svd": 0}),
        ("EASE:half_life=null:popularity_discount=0:balance=1:l2=100", {"l2": 100}),
        ("EASE", {"l2": 250, "balance": 0}),
        ("item-k-DN", {"k": (100,), "svd": 0}),
        ("n-EASE:popularity_discount=0:balance=0.6:l2=250", {"l2": 250, "idf": 0.2, "svd": 0}),
        ("RP3beta:popularity_discount=0:balance=0:alpha=0.8", {"alpha": 0.8, "beta": 0, "svd": 0}),
    ],
)
def test_the_names_that_the_grid_of_0_2_printed_mean_the_same(name, expected):
    parameters = setting_named(load_config("diversify"), name, 0).parameters
    assert {key: getattr(parameters, key) for key in expected} == expected


def test_a_dry_run_estimates_more_for_more_data(kpn):
    found = []
    for users in (200, 20_000):
        write_rows("ratings.csv", synthetic_rows(users, users // 10 + 50, 15 * users))
        printed = kpn("run", "diversify", "--data", "ratings.csv", "--dry-run").stdout
        found.append(printed.split("Estimate: about ")[1].split())
    assert (
        "half_life"
        not in kpn(
            "run", "diversify", "--data", "ratings.csv", "--read", "time=null", "--dry-run"
        ).stdout
    )
    assert found[0][1] == found[1][1] == "s" and int(found[0][0]) < int(found[1][0])
