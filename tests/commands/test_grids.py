"""Grids through the commands, and another tool's lists for each seed."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml
from running import config_keys, contents, metric_bytes, metric_values, records, write_config

from kpn_cli.models.ease import Ease

EASE = {"algorithm": "ease", "l2": [5, 500], "popularity_discount": [1, 0]}
GRID = {"k-NN": {"select": "nearest", "shrinkage": [0, 50]}, "EASE": EASE}
TUNED = {"split": {"validation_fraction": 0.2}, "tune": {"l": 5}}
SMALL = {"list_lengths": [5], "metrics": ["ndcg", "overlap"]}
RUN = Path("results/small")


def without_k(**keys):
    keys = {key: value for key, value in config_keys(**SMALL, **keys).items() if key != "k"}
    Path("small.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))


def exported(kpn, *options):
    shutil.rmtree("out", ignore_errors=True)
    kpn("export", RUN, "lists", "--out", "out", *options)
    return sorted(file.name for file in Path("out").rglob("*.csv"))


def test_a_grid_is_counted_resumed_and_exported(kpn, shop):
    write_config(methods=GRID, seeds=[0, 1], **SMALL)
    assert "To compute: 16 settings" in kpn("run", "small.yaml", "--dry-run").stdout
    kpn("run", "small.yaml", "--out", "whole")
    assert len(metric_values("whole")) == 24 * 2
    kpn("run", "small.yaml", "--seed", 1)
    assert "Already done: 8 settings" in kpn("run", "small.yaml", "--dry-run").stdout
    assert "Reusing 1 finished" in kpn("run", "small.yaml").stderr
    assert metric_bytes(RUN) == metric_bytes("whole")
    assert len(exported(kpn, "--seed", 0, "--k", 3, "--method", "EASE")) == 4
    assert len(exported(kpn, "--seed", 0, "--method", "k-NN:shrinkage=50")) == 2
    write_config(methods=GRID | {"EASE": EASE | {"l2": [5, 50]}}, **SMALL)
    assert "the methods" in kpn("run", "small.yaml", fails=True).stderr


def test_settings_that_differ_after_scoring_share_one_fit(kpn, shop, monkeypatch):
    fits, usual = [], Ease.scorer
    monkeypatch.setattr(Ease, "scorer", lambda *given: fits.append(given[2].l2) or usual(*given))
    write_config(methods=GRID, **SMALL)
    kpn("run", "small.yaml")
    assert fits == [5, 500]


def test_recommend_takes_a_name_with_any_values(kpn, shop):
    write_config(methods={"EASE": EASE, "one": EASE | {"l2": 77, "popularity_discount": 0.3}})
    lists = [
        kpn("recommend", "small.yaml", "-l", 3, "--method", name).stdout
        for name in ("one", "EASE:l2=77:popularity_discount=0.3", "EASE:l2=5:popularity_discount=0")
    ]
    assert lists[0] == lists[1] != lists[2]


def test_tuning_picks_what_is_best_on_the_exported_validation_part(kpn, shop):
    write_config(methods=GRID, **SMALL, **TUNED)
    kpn("run", "small.yaml")
    kpn("export", RUN, "splits", "--out", "split")
    parts = {
        file.stem: {tuple(row.values()) for row in records(file)}
        for file in Path("split/shop/seed-0").iterdir()
    }
    assert parts["train-without-validation"] | parts["validation"] <= parts["train"]
    assert not parts["train-without-validation"] & parts["validation"]
    assert len(parts["train-without-validation"]) == round(0.8 * len(parts["train"]))

    tried = Counter()
    for cut in ("validation", "validation-2", "validation-3"):
        files = {"train": f"train-without-{cut}", "test": cut}
        inner = {key: f"split/shop/seed-0/{name}.csv" for key, name in files.items()}
        write_config(f"{cut}.yaml", datasets=[{"name": "shop"} | inner], methods=GRID, **SMALL)
        kpn("run", f"{cut}.yaml")
        found = metric_values(f"results/{cut}")
        tried.update({key[2:4]: float(value) / 3 for key, value in found.items() if "ndcg" in key})
    best = {family: max((s for s in tried if family in s[0]), key=tried.get) for family in GRID}
    assert best["EASE"][0] == "EASE:l2=500:popularity_discount=0"
    write_config("plain.yaml", methods=GRID, **SMALL)
    kpn("run", "plain.yaml")
    tested = {key: v for key, v in metric_values(RUN).items() if "ndcg" in key}
    assert [key[2:4] for key in tested] == [best["k-NN"], (best["EASE"][0], best["k-NN"][1])]
    assert tested.items() <= metric_values("results/plain").items()

    assert "Chosen on a validation part" in " ".join(kpn("report", RUN).stdout.split())
    assert "l2: 5.0 or 500.0" in (RUN / "report.html").read_text()
    chosen = records(RUN / "tables/shop/picks.csv")
    assert [(row["method"], row["k"]) for row in chosen] == [
        best["k-NN"],
        (best["EASE"][0], ""),
    ]
    for row in records(RUN / "tables/shop/validation.csv"):
        assert float(row["none"] or row["3"]) == pytest.approx(tried[row["method"], "3"])
    assert len(exported(kpn, "--method", "EASE")) == 1


@pytest.mark.parametrize("keys", [{}, TUNED], ids=["untuned", "tuned"])
def test_a_run_without_k_never_shows_one(kpn, shop, keys):
    without_k(methods={"EASE": EASE | {"l2": 50}, "top": {"select": "popular"}}, **keys)
    text = "".join(
        kpn(*c).stdout for c in (["run", "small.yaml", "--dry-run"], ["run", "small.yaml"])
    )
    text += kpn("report", RUN).stdout
    for name, content in contents(RUN).items():
        text += content.decode() if name.endswith((".tex", ".html")) else ""
        if name.endswith(".csv") and not name.startswith("splits"):
            assert {row.get("k", "") for row in records(content.decode())} == {""}, name
    assert not re.search(r"\bk\s+=\s+0|tuned k\b|the same k", text)
    assert "top.csv" in exported(kpn)
    message = kpn("export", RUN, "lists", "--out", "out", "--k", 3, fails=True).stderr
    assert "has no k 3. Its methods have none" in message


def test_a_baseline_without_k_is_tested_against_the_best_k(kpn, shop):
    without_k(methods={"EASE": {"algorithm": "ease"}, "k-NN": {"select": "nearest", "k": [3, 8]}})
    kpn("run", "small.yaml")
    ndcg = {key[3]: float(value) for key, value in metric_values(RUN).items() if "ndcg" in key}
    kpn("report", RUN)
    [pair] = records(RUN / "tables/shop/pairs.csv")
    assert float(pair["difference"]) == pytest.approx(max(ndcg["3"], ndcg["8"]) - ndcg[""], 1e-5)


def test_a_file_of_lists_for_each_seed(kpn, shop):
    keys = SMALL | {"k": [3], "seeds": [0, 1]}
    write_config(methods={"m": {"select": "nearest"}}, **keys)
    kpn("run", "small.yaml")
    kpn("export", RUN, "lists", "--out", "out")
    write_config("given.yaml", methods={"m": {"lists": "als-{seed}.csv"}}, **keys)
    shutil.copy("out/shop/seed-0/lists/m-k3.csv", "als-0.csv")
    assert "als-1.csv does not exist" in kpn("run", "given.yaml", fails=True).stderr
    kpn("run", "given.yaml", "--seed", 0)
    shutil.copy("out/shop/seed-1/lists/m-k3.csv", "als-1.csv")
    assert "Reusing 1 finished" in kpn("run", "given.yaml").stderr
    assert metric_bytes("results/given") == metric_bytes(RUN)
    shutil.copy("als-0.csv", "als-1.csv")
    assert "seed 1" in kpn("run", "given.yaml", fails=True).stderr
