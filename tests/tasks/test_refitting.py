"""`kpn fit RUN_DIR`: a run's pick, on the data as it is now."""

from pathlib import Path

import pytest
from reference import orders
from running import records

from kpn_cli import api

METHODS = {
    "k-PN": {"select": "exponential", "rate": "2/k", "k": [5, 20], "popularity_discount": [0, 0.3]},
    "EASE": {"algorithm": "ease", "l2": [5, 50], "balance": [0, 3]},
}
CHOOSING = {"methods": METHODS, "choose": {"l": 5, "loss": 0.3}, "search": True, "seeds": [4]}


@pytest.fixture
def picks(kpn, config):
    kpn("run", config(**CHOOSING), "--task", "next")
    return {row["goal"]: row for row in records(Path("results/small/tables/shop/choice.csv"))}


def lists(kpn, *arguments):
    return kpn("recommend", *arguments, "-l", 5).stdout


def test_it_fits_each_pick_on_todays_rows_from_any_folder(kpn, picks, monkeypatch):
    with Path("orders.csv").open("a") as file:
        file.write("o9999,newcomer,i1,1,2024-03-25\n")
    expected = {}
    for goal, row in picks.items():
        k = ["--k", row["k"]] if row["k"] else []
        expected[goal] = lists(kpn, "small.yaml", "--task", "next", "--method", row["method"], *k)
    assert expected["accurate"] != expected["diverse"] and "newcomer" in expected["diverse"]
    Path("small.yaml").unlink()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    for goal, option in (("diverse", []), ("accurate", ["--pick", "accurate"])):
        kpn("fit", "../results/small", *option, "--out", "m")
        assert lists(kpn, "m") == expected[goal]
        api.fit("../results/small", pick=goal).save("m")
        assert lists(kpn, "m") == expected[goal]


@pytest.mark.parametrize("method", METHODS)
def test_a_tuned_run_from_python_has_one_pick(kpn, rows, config, method):
    config(methods={method: METHODS[method]}, tune={})
    figures = api.run("small.yaml", out="run")
    expected = api.fit("small.yaml", method=figures.method[0], k=int(figures.k[0])).recommend()
    assert api.fit("run").recommend().equals(expected)
    assert api.fit("run", orders.frame(rows), pick="accurate").recommend().equals(expected)
    with pytest.raises(api.KpnError, match="is accurate for run, not 'diverse'"):
        api.fit("run", pick="diverse")


def test_it_says_that_the_files_have_moved(kpn, picks):
    expected = lists(kpn, "results/small")
    Path("orders.csv").rename("moved.csv")
    message = kpn("fit", "results/small", "--out", "m", fails=True).stderr
    assert all(words in message for words in ("have moved", "orders.csv", "--data"))
    assert lists(kpn, "results/small", "--data", "moved.csv") == expected


def test_without_its_commands_it_looks_for_the_files_here(kpn, picks):
    expected = lists(kpn, "results/small")
    Path("results/small/commands.json").unlink()
    assert lists(kpn, "results/small") == expected


def test_refusals(kpn, picks, rows, config):
    kpn("run", config(), "--out", "grid")
    api.run("small.yaml", orders.frame(rows), out="frame")
    config(**CHOOSING)
    api.run("small.yaml", orders.frame(rows), out="frame", overwrite=True)
    for arguments, cause in {
        "grid": "no pick that was made on validation",
        "frame": "was run on a DataFrame",
        "results/small --method EASE": "Leave out --method",
        "results/small --task new": "Leave out --task",
        "results/small --seed 0": "has no seed 0",
        "results/small --dataset shops": "Did you mean",
        "small.yaml --pick diverse": "needs a run's folder",
    }.items():
        assert cause in kpn("fit", *arguments.split(), "--out", "m", fails=True).stderr
    assert (
        "would replace the input"
        in kpn("fit", "results/small", "--out", "orders.csv", fails=True).stderr
    )
    for own in ("results/small/manifest.json", "results/small/splits/shop/seed-4/lists.npy"):
        assert "a part of the run" in kpn("fit", "results/small", "--out", own, fails=True).stderr
    kpn("fit", "results/small", "--out", "results/small/model.kpn")
    with pytest.raises(api.KpnError, match="accurate or diverse"):
        api.fit("results/small", pick=["diverse"])


def test_a_picks_model_has_the_names_that_its_run_found(kpn, rows, config):
    log = orders.frame(rows)
    log.assign(title="Thing " + log["item"]).to_csv("orders.csv", index=False)
    kpn("run", config(tune={"metric": "ndcg", "l": 5}))
    kpn("fit", "results/small", "--out", "m")
    for model in (api.load("m"), api.fit("results/small")):
        assert model.item_names["i3"] == "Thing i3"
