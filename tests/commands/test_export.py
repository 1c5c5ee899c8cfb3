"""`kpn export`, and scoring what it writes as another tool's lists."""

import math
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from running import ALL_KINDS, contents, metric_values, records, write_config, write_rows

PLAIN_ODD = ["007", "7", "7.0", "NA", "null", "Zoë", "9007199254740993", "=1+1", "a;b", "a|b", "#1"]
PLAIN_ODD += ["a\tb", "a::b", "two words", "user", "item", "½", "😀", "a\\", "a\u2028b"]
NEED_QUOTES = ["a,b", 'say "hi"', '"', '"x"']
GIVEN = [{"name": "shop", "train": "train.csv", "test": "test.csv"}]


def renamed(rows, names):
    def name(old):
        return names[int(old[1:])] if int(old[1:]) < len(names) else old

    return [(name(user), name(item), rating / 3, time) for user, item, rating, time in rows]


@pytest.fixture
def run(kpn, shop):
    write_config(seeds=[0, 1])
    kpn("run", "small.yaml", "--out", "run")


@pytest.mark.parametrize("names", [[], PLAIN_ODD, PLAIN_ODD + NEED_QUOTES], ids=len)
def test_an_exported_split_and_its_lists_score_the_same(kpn, shop, names):
    rows = renamed(shop, names)
    write_rows("shop.csv", rows)
    grid = {"seeds": [3], "k": [8], "list_lengths": [1, 5, 100]}
    kpn("run", write_config(methods=ALL_KINDS, **grid), "--out", "first")
    for what in ("splits", "lists"):
        kpn("export", "first", what, "--out", "out")
    place = Path("out/shop/seed-3")

    parts = [*records(place / "train.csv"), *records(place / "test.csv")]
    exported = sorted((row["user"], row["item"], float(row["rating"])) for row in parts)
    assert exported == sorted(row[:3] for row in rows)

    theirs = {name: {"lists": f"lists/{name}-k8.csv"} for name in ALL_KINDS}
    for out, methods in (("recomputed", ALL_KINDS), ("scored", theirs)):
        config = write_config(place / "again.yaml", datasets=GIVEN, methods=methods, **grid)
        kpn("run", config, "--out", out)
        assert metric_values(out) == metric_values("first")

    # `recommend` is the code that `run` evaluates.
    write_config(methods=ALL_KINDS, **grid)
    for name in ALL_KINDS:
        options = ["--data", place / "train.csv", "--method", name, "--k", 8, "-l", 100]
        served = records(kpn("recommend", "small.yaml", *options).stdout)
        stored = records(place / f"lists/{name}-k8.csv")
        assert sorted(tuple(row.values())[:3] for row in served) == sorted(
            tuple(row.values()) for row in stored
        )


def test_rated_and_unknown_items_in_given_lists_are_counted(kpn):
    write_rows("train.csv", [("u", "a", 1), ("v", "b", 1), ("v", "c", 1), ("w", "d", 1)])
    write_rows("test.csv", [("u", "b", 1), ("v", "a", 1)])
    listed = [("u", 4, "b"), ("u", 1, "a"), ("u", 2, "new"), ("u", 3, "c"), ("ghost", 1, "a")]
    write_rows("theirs.csv", listed, ("user", "rank", "item"))
    write_config(datasets=GIVEN, methods={"T": {"lists": "theirs.csv"}}, k=[1], list_lengths=[1, 2])
    assert (
        "of 5 listed items, 1 were rated in training, 1 are unknown and 1 are for unknown users. "
        "These are left out. 2 of 3 users have no list."
    ) in kpn("run", "small.yaml", "--out", "run").stderr
    # u's list is [c, b], and v has none.
    values = {key[4:]: value for key, value in metric_values("run").items()}
    assert (values["1", "precision"], values["2", "precision"]) == ("0", "0.25")

    assert "cannot recommend" in (
        kpn("recommend", "small.yaml", "--method", "T", "--k", 1, "-l", 1, fails=True).stderr
    )
    write_rows("theirs.csv", [("u", 1, "a")], ("user", "rank", "item"))
    assert "methods.T.lists" in kpn("run", "small.yaml", "--out", "run", fails=True).stderr
    assert "holds no unrated item" in kpn("run", "small.yaml", fails=True).stderr


def test_per_user_metrics_follow_from_the_lists_and_average_to_the_runs(kpn, run):
    kpn("export", "run", "splits", "--out", "out", "--seed", 1)
    for what in ("lists", "users"):
        kpn("export", "run", what, "--out", "out", "--seed", 1, "--method", "E", "--k", 8)
    place = Path("out/shop/seed-1")
    assert contents("out").keys() == {
        f"shop/seed-1/{name}.csv" for name in ("train", "test", "lists/E-k8", "users/E-k8")
    }
    relevant, lists = defaultdict(set), defaultdict(list)
    for row in records(place / "test.csv"):
        relevant[row["user"]].add(row["item"])
    for row in records(place / "lists/E-k8.csv"):
        lists[row["user"]].append(row["item"])

    rows = records(place / "users/E-k8.csv")
    assert len(rows) == 2 * 200
    for row in rows:
        if wanted := relevant[row["user"]]:
            hits = wanted & set(lists[row["user"]][: int(row["l"])])
            assert float(row["recall"]) == pytest.approx(len(hits) / len(wanted))
        else:
            assert row["recall"] == ""
    for metric in ("precision", "recall", "f1", "ndcg"):
        values = [float(row[metric]) for row in rows if row["l"] == "5" and row[metric]]
        mean = float(metric_values("run")["shop", "1", "E", "8", "5", metric])
        assert math.fsum(values) / len(values) == pytest.approx(mean, rel=1e-11)


def test_names_never_lead_out_of_the_folder(kpn, shop, tmp_path):
    methods = {
        name: {"select": "nearest"} for name in ("../../../../x", "a/b", "a:b", "knn", "KNN")
    }
    write_config(datasets=[{"name": "..", "path": "shop.csv"}], methods=methods, k=[3])
    kpn("run", "small.yaml", "--out", "run")
    before = contents(tmp_path)
    kpn("export", "run", "lists", "--out", "out")
    new = contents(tmp_path).keys() - before.keys()
    assert all(name.startswith("out/") and name.count("/") == 4 for name in new)
    # Some file systems ignore case.
    assert len({name.lower() for name in new}) == len(methods)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "lists", "--method", "Expo"], "no method 'Expo'. Did you mean 'Exp'?"),
        (["run", "lists", "--k", 4], "no k 4. Choose from: 3, 8."),
        (["run", "splits", "--seed", 9], "no seed 9"),
        (["run", "splits", "--dataset", "x"], "no dataset 'x'"),
        (["absent", "splits"], "holds no run"),
    ],
)
def test_a_selection_that_the_run_lacks(kpn, run, arguments, message):
    assert message in kpn("export", *arguments, "--out", "out", fails=True).stderr
    assert not Path("out").exists()


def test_a_run_without_its_splits_says_how_to_get_them(kpn, run):
    shutil.rmtree("run/splits")
    assert "has no splits/" in kpn("export", "run", "lists", "--out", "out", fails=True).stderr


@pytest.mark.parametrize("name", ["lists.npy", "split.npz", "metrics.csv", "results.json"])
def test_a_split_that_a_copy_cut_short_is_named_and_computed_again(kpn, run, name):
    whole, file = metric_values("run"), Path("run/splits/shop/seed-1", name)
    file.write_bytes(file.read_bytes()[:200])
    assert "seed 1 of 'shop'" in kpn("export", "run", "lists", "--out", "out", fails=True).stderr
    assert "Reusing 1 finished" in kpn("run", "small.yaml", "--out", "run").stderr
    assert metric_values("run") == whole
    kpn("export", "run", "lists", "--out", "out")


def test_a_run_without_per_user_metrics_has_no_users_to_export(kpn, shop):
    kpn("run", write_config(metrics=["gini"]), "--out", "run")
    assert "no per-user metric" in kpn("export", "run", "users", "--out", "o", fails=True).stderr
