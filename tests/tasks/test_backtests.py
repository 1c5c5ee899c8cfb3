"""`horizon` and `windows`: one pick, refitted and tested week by week."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import orders
from reference.bridge import stored_lists
from running import contents, metric_bytes, records

from kpn_cli import api
from kpn_cli.experiment.folder import RunFolder

WEEKS = {"kind": "temporal", "by": "global", "horizon": "7d", "windows": 3}
METHODS = {
    "next_order": {"algorithm": "next_order"},
    "k-NN": {"select": "nearest", "k": [3, 10], "half_life": [None, "7d"]},
    "EASE": {"algorithm": "ease", "l2": [5, 50], "balance": [0, 1]},
    "popular": {"select": "popular"},
}
CHOOSING = {"split": WEEKS, "methods": METHODS, "choose": {"l": 5}, "list_lengths": [5]}
TASKS = ["new", "next", "basket"]


def run(rows, folder, **keys):
    config = CHOOSING | {"metrics": ["ndcg", "gini"]} | keys
    api.run(config, orders.frame(rows), dataset=orders.KEYS, out=folder, jobs=2)
    return RunFolder(folder).finished_splits()[0]


@pytest.mark.parametrize("task", TASKS)
def test_each_window_is_a_run_on_the_rows_up_to_its_end(task, tmp_path):
    rows, plain = orders.log(), {"choose": None, "task": task, "k": [3]}
    run(rows, tmp_path / "all", **plain)
    windows = pd.read_csv(tmp_path / "all/tables/ratings/windows.csv")
    assert ",".join(windows) == "seed,window,start,end,method,k,l,metric,value"
    assert windows[["window", "start", "end"]].drop_duplicates().to_numpy().tolist() == [
        [1, "2024-03-04", "2024-03-11"],
        [2, "2024-03-11", "2024-03-18"],
        [3, "2024-03-18", "2024-03-25"],
    ]
    for window, end in enumerate((70, 77, 84), 1):
        alone = tmp_path / str(window)
        run([row for row in rows if row[-1] < end], alone, split={"horizon": "7d"}, **plain)
        expected = pd.read_csv(alone / "metrics.csv").value
        assert windows.value[windows.window == window].tolist() == expected.tolist()
    means = windows.value.to_numpy().reshape(3, -1).mean(axis=0)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "all/metrics.csv").value, means, rtol=1e-10)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("seed", "changed"), [(0, 0), (1, 1), (2, 2)])
def test_a_window_changes_no_pick_and_no_earlier_list(task, seed, changed, tmp_path):
    """Its rows are redrawn, with new users and items, returns, and invoices of earlier orders."""
    rows, rng, start = orders.log(seed), random.Random(seed), 63 + 7 * changed
    other = [row for row in rows if row[-1] < start]
    for _ in range(rng.randrange(150, 900)):
        order, user = (
            rng.choice(rows)[:2]
            if rng.random() < 0.3
            else (f"n{rng.randrange(40)}", f"u{rng.randrange(3)}0")
        )
        other.append(
            (
                order,
                user,
                f"i{rng.randrange(60)}",
                rng.choice([1, 1, 5, -3]),
                rng.randrange(start, 84),
            )
        )
    first, second = (
        run(log, tmp_path / name, task=task, search=True)
        for name, log in (("a", rows), ("b", other))
    )
    assert first.results["tuning"] == second.results["tuning"] and first.settings == second.settings
    picks = [
        [(p["goal"], p["method"], p["k"]) for p in one.results["summary"]["picks"]]
        for one in (first, second)
    ]
    assert picks[0] == picks[1]
    # A window's own baskets come from its rows, but a user's list does not.
    count = changed + (task != "basket")
    for one, twin in zip(first.windows()[:count], second.windows(), strict=False):
        assert stored_lists(one) == stored_lists(twin)
    assert metric_bytes(tmp_path / "a") != metric_bytes(tmp_path / "b")


def test_validation_takes_the_windows_before(tmp_path):
    stored = run(orders.log(), tmp_path)
    days = [
        (cut.test_times - orders.START.to_numpy()) // np.timedelta64(1, "D")
        for cut in stored.validation()
    ]
    assert [(one.min(), one.max()) for one in days] == [(56, 62), (49, 55), (42, 48)]


def test_a_window_without_a_users_row_is_skipped_and_named(tmp_path):
    rows = [row for row in orders.log() if row[-1] // 7 not in (7, 10) or not row[1]]
    stored = run(rows, tmp_path)
    starts = [window["start"] for window in stored.results["windows"]]
    assert starts == ["2024-02-26", "2024-03-04", "2024-03-18"]
    assert "from 2024-03-11 until 2024-03-18" in " ".join(stored.results["summary"]["notes"])
    assert str(stored.validation()[0].test_times.min()).startswith("2024-02-12")


def test_a_mistyped_year_moves_no_window(tmp_path):
    rows = orders.log()
    run(rows, tmp_path / "a")
    run([*rows, ("typo", "u1", "i1", 1, 3650)], tmp_path / "b")
    assert metric_bytes(tmp_path / "a") == metric_bytes(tmp_path / "b")


def test_the_answer_and_the_page_show_the_windows(kpn, config):
    printed = kpn("run", config(**CHOOSING)).stdout
    kpn("report", "results/small")
    tables = Path("results/small/tables/shop")
    best = records(tables / "answer.csv")[0]
    weeks = [
        float(row["value"])
        for row in records(tables / "windows.csv")
        if (row["method"], row["k"], row["metric"]) == (best["method"], best["k"], "ndcg")
    ]
    assert (
        f"{np.mean(weeks):.4f} +-" in printed and f"{min(weeks):.4f} to {max(weeks):.4f}" in printed
    )
    shown = [float(row["most accurate"]) for row in records(tables / "backtest.csv")]
    assert shown == pytest.approx(weeks) and len(weeks) == 3
    figure = Path("results/small/figures/shop/backtest.svg").read_text()
    assert all(text in figure for text in ("2024-03-04", "tuned k-NN", "popularity"))


def test_windows_are_exported_checked_and_removed_with_their_split(kpn, config):
    kpn("run", config(**CHOOSING))
    kpn("export", "results/small", "splits", "--out", "out")
    assert {"validation.csv", "window-1/train.csv", "window-3/test.csv"} <= {
        *contents("out/shop/seed-0")
    }
    split = Path("results/small/splits/shop/seed-0")
    whole = json.loads((split / "checksums.json").read_text())["window-1.lists.npy"]
    (split / "window-1.lists.npy").write_bytes(b"")
    assert "window-1.lists.npy is missing or damaged" in kpn("run", "small.yaml").stderr
    assert json.loads((split / "checksums.json").read_text())["window-1.lists.npy"] == whole
    kpn("run", config(), "--overwrite")
    assert not list(split.glob("window*"))


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ({"kind": "temporal", "windows": 2}, "needs their length"),
        (WEEKS | {"by": "user"}, "cuts at one moment"),
        (WEEKS | {"test_fraction": 0.1}, "remove `test_fraction`"),
        (WEEKS | {"horizon": "7"}, "as in 30d"),
        (WEEKS | {"windows": 12}, "no row before the window from 2024-01-01"),
        (WEEKS | {"windows": 99}, "no row before the window from 2024-01-01"),
        (WEEKS | {"horizon": "999999999y"}, "no row before"),
    ],
)
def test_refusals(kpn, config, split, cause):
    assert cause in kpn("run", config(split=split), fails=True).stderr


@pytest.mark.parametrize("task", ["next", "basket"])
def test_stars_and_margins_are_those_of_the_figure_that_is_shown(kpn, config, task):
    """Against the sandwich formula, on the exported figure of each list."""
    methods = {"k-NN": {"select": "nearest"}, "popular": {"select": "popular"}}
    kpn("run", config(task=task, methods=methods, split={"horizon": "7d", "windows": 3}))
    kpn("report", "results/small")
    kpn("export", "results/small", "users", "--out", "out")
    figure, residuals = 0, Counter()
    for window in (1, 2, 3):
        ours, theirs = (
            {row["user"]: float(row["ndcg"]) for row in records(file) if row["ndcg"]}
            for file in sorted(Path(f"out/shop/seed-0/window-{window}/users").iterdir())
        )
        gains = {user: ours[user] - theirs[user] for user in ours}
        figure += (mean := np.mean([*gains.values()])) / 3
        for user, gain in gains.items():
            cluster = user if task == "next" else (window, user.partition(":")[0])
            residuals[cluster] += (gain - mean) / len(gains) / 3
    n = len(residuals)
    error = (n / (n - 1) * sum(one**2 for one in residuals.values())) ** 0.5
    (pair,) = records(Path("results/small/tables/shop/pairs.csv"))
    found = [abs(float(pair[key])) for key in ("users", "difference", "t")]
    assert found == pytest.approx([n, abs(figure), abs(figure) / error], rel=1e-5)


@pytest.mark.parametrize("task", ["new", "next", "basket"])
@pytest.mark.parametrize("picking", [{}, {"tune": {"metric": "recall", "l": 5}}])
def test_a_grid_with_samplers_is_reported_under_each_task(kpn, config, task, picking):
    keys = {"split": {"horizon": "7d", "windows": 2}, "seeds": [0, 1], "k": [3, 10]} | picking
    kpn("run", config(task=task, metrics=["ndcg", "recall", "gini", "aggregate_diversity"], **keys))
    assert "over 2 windows" in kpn("report", "results/small").stdout
    figures = " ".join(contents("results/small/figures/shop"))
    assert "backtest.svg" in figures and "mobility.svg" in figures
