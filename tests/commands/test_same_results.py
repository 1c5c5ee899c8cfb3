"""A result depends on the ratings, the setting and the seed, and on nothing else."""

import os
import random
from pathlib import Path

import pytest
from running import (
    ALL_KINDS,
    KPN,
    contents,
    finished,
    metric_bytes,
    metric_values,
    write_config,
    write_rows,
)


@pytest.fixture
def whole(kpn, shop):
    write_config("all.yaml", methods=ALL_KINDS, seeds=[0, 1], k=[3, 8, 20], list_lengths=[1, 5, 12])
    kpn("run", "all.yaml", "--out", "whole", "--jobs", 1)
    values = metric_values("whole")
    assert len(values) == 2 * len(ALL_KINDS) * 3 * 3 * 11
    return values


def test_any_jobs_and_row_order_give_the_same_bytes(whole, shop):
    for jobs in (2, 5):
        random.Random(jobs).shuffle(shop)
        write_rows("shop.csv", shop)
        command = [*KPN, "run", "all.yaml", "--out", f"jobs-{jobs}", "--jobs", jobs]
        finished(command, env=os.environ | {"PYTHONHASHSEED": str(jobs)})
        assert metric_bytes(f"jobs-{jobs}") == metric_bytes("whole")
        assert contents(f"jobs-{jobs}/tables") == contents("whole/tables")


def test_seeds_differ(whole):
    by_seed = [[value for key, value in whole.items() if key[1] == seed] for seed in "01"]
    assert sum(a != b for a, b in zip(*by_seed, strict=True)) > len(by_seed[0]) / 2


@pytest.mark.parametrize("name", list(ALL_KINDS)[1:])
def test_a_smaller_grid_gives_the_same_rows(kpn, whole, name):
    methods = {one: ALL_KINDS[one] for one in (name, "k-NN")}
    write_config(methods=methods, baseline="k-NN", seeds=[1], k=[8], list_lengths=[5])
    kpn("run", "small.yaml", "--out", "part")
    part = metric_values("part")
    assert len(part) == 2 * 11
    assert part == {key: whole[key] for key in part}


def test_other_k_lengths_and_metrics_leave_the_shared_rows_alone(kpn, whole):
    metrics = ["map", "ndcg", "gini", "overlap"]
    write_config(methods=ALL_KINDS, k=[1, 8, 50], list_lengths=[5, 110], metrics=metrics)
    kpn("run", "small.yaml", "--out", "other")
    shared = {key: value for key, value in metric_values("other").items() if key in whole}
    assert len(shared) == len(ALL_KINDS) * 3
    assert shared == {key: whole[key] for key in shared}


def test_names_do_not_matter(kpn, whole):
    methods = {f'=the "{name}", é': keys for name, keys in ALL_KINDS.items()}
    datasets = [{"name": "../007", "path": "shop.csv"}]
    grid = {"seeds": [0, 1], "k": [3, 8, 20], "list_lengths": [1, 5, 12]}
    write_config(name="../up", datasets=datasets, methods=methods, **grid)
    kpn("run", "small.yaml")
    (folder,) = Path("results").iterdir()
    assert metric_values(folder) == {
        ("../007", seed, f'=the "{name}", é', *rest): value
        for (_, seed, name, *rest), value in whole.items()
    }


def test_datasets_and_seeds_can_be_added_in_any_order(kpn, shop):
    write_rows("half.csv", shop[::2])
    datasets = [{"name": name, "path": f"{name}.csv"} for name in ("shop", "half")]
    write_config(datasets=datasets, seeds=[2, 10])
    kpn("run", "small.yaml", "--out", "once")
    for name, seed in (("shop", 10), ("half", 2), ("shop", 2), ("half", 10)):
        kpn("run", "small.yaml", "--out", "steps", "--dataset", name, "--seed", seed)
    assert metric_bytes("steps") == metric_bytes("once")
    assert contents("steps/tables") == contents("once/tables")
