"""What `kpn run` does with each thing that it may find in its folder."""

import json
import shutil
from pathlib import Path

import pytest
from running import (
    METHODS,
    contents,
    finished,
    metric_bytes,
    metric_values,
    records,
    write_config,
    write_rows,
)

from kpn_cli.experiment import manifest

RUN = ["run", "small.yaml", "--out", "out"]


@pytest.fixture
def held(kpn, shop):
    """The files of a finished run in out/."""
    kpn(*RUN)
    return contents("out")


def read_manifest():
    return json.loads(Path("out/manifest.json").read_text())


def two_datasets(**keys):
    write_config(datasets=[{"name": n, "path": f"{n}.csv"} for n in ("shop", "other")], **keys)


def test_the_files_of_a_run(held, tmp_path):
    assert {"metrics.csv", "manifest.json", "tables/shop/settings.csv"} <= held.keys()
    assert held["metrics.csv"].startswith(b"dataset,seed,method,k,l,metric,value\nshop,0,k-NN,3,2,")
    written = read_manifest()
    assert written["datasets"]["shop"]["ratings"] == 2400
    assert written["splits"][0]["train_ratings"] == 1920
    assert written["config"]["methods"]["E"]["similarity"] == "cosine"
    assert {"kpn", "numpy", "numba"} <= written["versions"].keys()


def test_only_the_typed_command_tells_where_the_data_lies(kpn, shop, tmp_path):
    kpn(*RUN, "--data", tmp_path / "shop.csv")
    telling = [name for name, data in contents("out").items() if tmp_path.name.encode() in data]
    assert telling == ["commands.json"]


def test_git_ignores_the_splits_in_any_repository(held):
    finished(["git", "init", "--quiet"])
    untracked = finished(["git", "ls-files", "--others", "--exclude-standard"]).stdout
    assert "out/metrics.csv" in untracked
    assert "splits" not in untracked


def test_a_finished_run_is_reused_whatever_the_form_of_its_inputs(kpn, shop, held):
    write_rows("moved.csv", shop[::-1])
    write_config(name="other", k=[8, 3], datasets=[{"name": "shop", "path": "moved.csv"}])
    assert kpn(*RUN).stderr == "Reusing 1 finished split(s): shop, seed 0.\n"
    assert metric_bytes("out") == held["metrics.csv"]


def test_other_seeds_and_datasets_are_added(kpn, shop, held):
    write_rows("other.csv", shop[::2])
    kpn(*RUN, "--seed", 5)
    kpn(*RUN, "--data", "other.csv", "--seed", 3)
    splits = [("other", "3"), ("shop", "0"), ("shop", "5")]
    assert list(dict.fromkeys(key[:2] for key in metric_values("out"))) == splits
    assert {row["seed"] for row in records(Path("out/tables/shop/settings.csv"))} == {"0", "5"}
    config = read_manifest()["config"]
    assert [entry["name"] for entry in config["datasets"]] == ["shop", "other"]
    assert config["seeds"] == [0, 3, 5]


@pytest.mark.parametrize(
    ("keys", "difference"),
    [
        ({"k": [3, 9]}, "k: [3, 8] there, and [3, 9] here"),
        ({"list_lengths": [2]}, "list_lengths: [2, 5] there, and [2] here"),
        ({"model": {"similarity": "jaccard"}}, "methods.k-NN.similarity: 'cosine' there"),
        ({"methods": {"k-NN": METHODS["k-NN"]}}, "the methods: ['k-NN', 'E', 'Exp'] there"),
        ({"methods": METHODS | {"Exp": {"select": "exponential", "rate": "1/k"}}}, "'1/k'"),
        ({"split": {"test_fraction": 0.3}}, "split.test_fraction: 0.2 there, and 0.3 here"),
        ({"split": {"kind": "kfold"}}, "split.kind"),
        ({"baseline": "E"}, "baseline: 'k-NN' there, and 'E' here"),
        ({"relevant": 4}, "relevant"),
        ({"metrics": ["ndcg"]}, "metrics"),
        ({"evaluate_users": "more_than_k_candidates"}, "evaluate_users"),
        ({"datasets": [{"name": "SHOP", "path": "shop.csv"}]}, "'shop' is spelt 'SHOP' here"),
        (
            {"datasets": [{"name": "shop", "path": "shop.csv", "min_item_ratings": 15}]},
            "its dataset 'shop' has other ratings",
        ),
    ],
)
def test_another_experiment_is_refused_with_the_difference(kpn, held, keys, difference):
    write_config(**keys)
    for extra in ([], ["--dry-run"]):
        message = kpn(*RUN, *extra, fails=True).stderr
        assert difference in message
        assert "--overwrite" in message
    assert contents("out") == held


def test_one_changed_rating_is_other_data(kpn, shop, held):
    user, item, rating, time = shop[0]
    write_rows("shop.csv", [(user, item, rating + 0.5, time), *shop[1:]])
    assert "'shop' has other ratings" in kpn(*RUN, "--seed", 1, fails=True).stderr


def test_changed_times_are_other_data_for_a_temporal_split(kpn, shop):
    write_config(split={"kind": "temporal"})
    kpn(*RUN)
    write_rows("shop.csv", [(*row[:3], 3_200_000_000 - row[3]) for row in shop])
    assert "'shop' has other ratings" in kpn(*RUN, fails=True).stderr


def test_folds_of_another_seed_do_not_mix(kpn, shop):
    write_config(split={"kind": "kfold", "folds": 2})
    kpn(*RUN)
    assert "the seed of the folds: 0 there" in kpn(*RUN, "--seed", 1, fails=True).stderr


def test_another_results_version_is_refused(kpn, held, monkeypatch):
    version = manifest.RESULTS_VERSION
    monkeypatch.setattr(manifest, "RESULTS_VERSION", version + 1)
    assert f"its results version is {version}" in kpn(*RUN, fails=True).stderr
    kpn(*RUN, "--overwrite")
    assert read_manifest()["results_version"] == version + 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda old: "{", "is damaged"),
        (lambda old: "[]", "is damaged"),
        (lambda old: json.dumps(old | {"splits": None}), "is damaged"),
        (lambda old: json.dumps(old | {"config": old["config"] | {"new": 1}}), "this version"),
        (lambda old: json.dumps(old | {"format_version": 99}), "Upgrade kpn"),
    ],
)
def test_an_unreadable_manifest_is_refused_until_overwritten(kpn, held, change, message):
    Path("out/manifest.json").write_text(change(read_manifest()))
    assert message in kpn(*RUN, fails=True).stderr
    kpn(*RUN, "--overwrite")
    assert metric_bytes("out") == held["metrics.csv"]


def test_splits_without_their_manifest_are_not_trusted(kpn, held):
    Path("out/manifest.json").unlink()
    write_config(k=[4], seeds=[1])
    assert "manifest.json is missing" in kpn(*RUN, fails=True).stderr


@pytest.mark.parametrize("name", ["lists.npy", "split.npz", "metrics.csv", "results.json"])
def test_a_split_that_lost_a_file_is_computed_again(kpn, held, name):
    Path("out/splits/shop/seed-0", name).unlink()
    assert "Reusing" not in kpn(*RUN).stderr
    assert metric_bytes("out") == held["metrics.csv"]


def test_a_users_copy_of_a_split_is_not_counted_twice(kpn, held):
    shutil.copytree("out/splits/shop", "out/splits/shop copy")
    kpn(*RUN)
    assert metric_bytes("out") == held["metrics.csv"]


def test_results_whose_splits_are_gone_are_not_dropped(kpn, held):
    shutil.rmtree("out/splits")
    assert "seed 0 of 'shop' is missing" in kpn(*RUN, "--seed", 1, fails=True).stderr
    assert metric_bytes("out") == held["metrics.csv"]
    kpn(*RUN, "--seed", 0, "--seed", 1)
    assert metric_bytes("out").startswith(held["metrics.csv"])


def test_a_dataset_that_failed_can_be_mended(kpn, shop):
    write_rows("other.csv", [row[:2] for row in shop])
    two_datasets(model={"similarity": "pearson"})
    assert "other, seed 0: the method 'k-NN' makes no list" in kpn(*RUN, fails=True).stderr
    write_rows("other.csv", shop[::-1])
    assert "Reusing 1 finished" in kpn(*RUN).stderr


@pytest.mark.parametrize("name", ["metrics.csv", "manifest.json", "figures/mine.png"])
@pytest.mark.parametrize("extra", [[], ["--overwrite"]])
def test_a_users_own_files_are_never_taken_for_a_run(kpn, shop, name, extra):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("{}")
    assert "which no kpn run wrote" in kpn(*RUN, *extra, fails=True).stderr
    assert contents("out") == {name: b"{}"}


def test_overwrite_removes_only_what_kpn_wrote(kpn, shop):
    write_rows("other.csv", shop[::2])
    two_datasets(seeds=[0, 1])
    kpn(*RUN)
    own = [
        "notes.txt",
        "tables/shop/mine.csv",
        "splits/shop/seed-0/.DS_Store",
        "sub/.x.kpn-partial",
    ]
    for name in own:
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text("mine")
    write_config(k=[4], metrics=["ndcg"])
    kpn(*RUN, "--overwrite")
    kpn("run", "small.yaml", "--out", "fresh")
    assert contents("out").keys() == contents("fresh").keys() | set(own)
    assert metric_bytes("out") == metric_bytes("fresh")
    assert not Path("out/tables/other").exists()


def test_overwrite_stays_inside_the_folder(kpn, held, tmp_path):
    with Path("out/.kpn-files").open("a") as ledger:
        ledger.write(f"\n../shop.csv\n{tmp_path / 'small.yaml'}")
    kpn(*RUN, "--overwrite")
    assert Path("shop.csv").exists()
    assert Path("small.yaml").exists()


def test_a_copy_without_hidden_files_is_still_a_run(kpn, shop):
    kpn(*RUN, "--seed", 0, "--seed", 1)
    Path("out/.kpn-files").unlink()
    assert "Reusing 1" in kpn(*RUN).stderr
    write_config(k=[4])
    kpn(*RUN, "--overwrite")
    assert {(key[1], key[3]) for key in metric_values("out")} == {("0", "4")}


@pytest.mark.parametrize("bad", ["config", "file", "first dataset", "second dataset"])
def test_overwrite_loses_nothing_if_the_new_run_is_bad(kpn, shop, held, bad):
    log = [row[:2] for row in shop]
    write_rows("shop.csv", log if bad == "first dataset" else shop)
    write_rows("other.csv", [*shop, ("u1", "i1", "five", 0)] if bad == "file" else log)
    two_datasets(seeds=[0, 1], model={"similarity": "x" if bad == "config" else "pearson"})
    kpn(*RUN, "--overwrite", fails=True)
    assert contents("out") == held
