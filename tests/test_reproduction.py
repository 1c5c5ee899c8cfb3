"""The committed results, and the page that is made from them. No ratings are needed."""

import json
import re
import shutil
import sys

import pandas as pd
import pytest
from running import PROJECT

from kpn_cli.config.experiment import Config
from kpn_cli.config.load import load_config
from kpn_cli.report.run import load_run

# The package is not installed with kpn.
sys.path.insert(0, str(PROJECT))
from reproduction import claims, diversity, evidence, runs, search, tables

REFERENCE, PAGE = PROJECT / "results/reference", PROJECT / "docs/reproduction.md"
FILES = [path for path in REFERENCE.rglob("*") if path.is_file()]


def test_the_results_are_under_10_mb():
    assert 0 < sum(path.stat().st_size for path in FILES) < 10_000_000


def test_the_results_hold_no_ratings_lists_or_paths():
    for path in FILES:
        assert path.suffix in (".csv", ".json", ".png"), path
        assert not path.name.startswith(".") and "splits" not in path.relative_to(REFERENCE).parts
        if path.suffix != ".png":
            text = path.read_text("utf-8")
            assert not re.search(r"""(^|[\s",])(~|\.\.|[A-Z]:)?[/\\]+\w""", text), path
            assert not {"user", "item", "rating"} & set(text.split("\n")[0].split(",")), path


def test_every_committed_run_opens():
    assert {path.name for path in REFERENCE.iterdir() if path.is_dir()} == set(evidence.WHOLE)
    for name, datasets in evidence.WHOLE.items():
        run = load_run(REFERENCE / name)
        assert tuple(dataset.name for dataset in run.datasets) == datasets
        assert {len(dataset.seeds) for dataset in run.datasets} == {5 if name == "choosing" else 10}


def test_report_works_on_a_copy_and_gives_the_committed_tables(kpn, tmp_path):
    copy = shutil.copytree(REFERENCE / "paper", tmp_path / "paper")
    shutil.rmtree(copy / "tables")
    kpn("report", copy)
    assert (copy / "report.html").exists()
    for table in (
        "MT/gains_all_lengths.csv",
        "published/table-06.csv",
        "comparison.csv",
        "appendix/table-06.csv",
    ):
        made, committed = (
            pd.read_csv(run / "tables" / table) for run in (copy, REFERENCE / "paper")
        )
        pd.testing.assert_frame_equal(made, committed)


def test_the_committed_runs_have_todays_configs():
    choosing = load_run(REFERENCE / "choosing")
    held = json.loads((REFERENCE / "manifests.json").read_text())
    held |= {
        "choosing": choosing.record.manifest,
        "frontier": load_run(REFERENCE / "frontier").record.manifest,
    }
    grids = map(runs.grid_config, runs.GRIDS["runs"])
    for keys in (*grids, runs.choosing_config(), search.frontier_config(choosing)):
        config = Config.of(held[keys["name"]]["config"], stored=True).as_json()
        assert load_config(keys).as_json() | {"datasets": 0} == config | {"datasets": 0}
    assert not set(runs.SEARCH["choosing_seeds"]) & set(runs.SEARCH["fresh_seeds"])


@pytest.mark.parametrize("name", tables.SCOPES)
def test_the_summary_agrees_with_metrics_csv(name):
    rows = pd.read_csv(REFERENCE / name / "metrics.csv")
    cells = claims.Cells.of(pd.read_csv(REFERENCE / "cells.csv"), name, "MT")
    for group, methods in (("k-NN", ["k-NN"]), ("k-PN", claims.KPN), ("ten", [*claims.KPN, "U"])):
        for metric, own in rows[rows.method.isin(methods)].groupby("metric"):
            means = own.pivot_table("value", "seed", "l").to_numpy()
            assert cells.values(metric, group) == pytest.approx(means, rel=1e-6)


@pytest.mark.parametrize(
    ("file", "rows_of"), [("cells", evidence.cell_rows), ("closeness", evidence.closeness_rows)]
)
def test_a_committed_run_gives_its_rows_of_the_summaries(file, rows_of):
    committed = pd.read_csv(REFERENCE / f"{file}.csv").query("run == 'paper'").drop(columns="run")
    made = pd.DataFrame(rows_of(load_run(REFERENCE / "paper")))
    keys = [key for key in made if made[key].dtype != float]
    pd.testing.assert_frame_equal(made, made[keys].merge(committed)[made.columns], rtol=1e-6)


def test_the_page_agrees_with_the_results():
    page = PAGE.read_text("utf-8")
    assert tables.filled(page, tables.tables(REFERENCE)) == page


def test_the_page_on_methods_and_the_readme_agree_with_the_results():
    page, made = diversity.PAGE.read_text("utf-8"), diversity.tables(REFERENCE)
    assert tables.filled(page, made) == page
    (row,) = (line for line in made["promise"].splitlines() if "our evenness" in line)
    mean, interval = re.search(r"(\S+) \(([^()]*)\) \|$", row).groups()
    readme = " ".join((PROJECT / "README.md").read_text("utf-8").split())
    assert f"{mean} times as even" in readme and f"interval {interval}" in readme


def test_the_bar_is_set_by_the_rivals_and_each_side_picks_its_most_even_setting_above_it():
    rows = [
        ("rival EASE:a", 0.500, 0.90),
        ("rival EASE:b", 0.491, 0.85),
        ("rival k-NN:a", 0.489, 0.10),
        ("EASE:a", 0.600, 0.80),
        ("EASE:b", 0.495, 0.70),
        ("k-PN:a", 0.400, 0.20),
        ("factors k-NN:a", 0.700, 0.05),
    ]
    picks = diversity.picks_of(pd.DataFrame(rows, columns=["method", "ndcg", "gini"]))
    assert picks["best rival", "accurate"].method == "rival EASE:a"
    assert picks["rivals", "even"].method == "rival EASE:b"
    assert picks["diversify", "even"].method == "EASE:b"
    assert ("k-PN", "even") not in picks


def test_the_page_shows_exactly_the_committed_images():
    shown = re.findall(r"!\[.*?\]\((.*?)\)", PAGE.read_text("utf-8"), re.DOTALL)
    images = {path for path in FILES if path.suffix == ".png"}
    assert images and {(PAGE.parent / link).resolve() for link in shown} == images


@pytest.mark.parametrize(
    ("dataset", "quoted"),
    [
        ("MT", ["64.17%", "46.09%", "3.67%", "0.95%", "0.0050", "20.05%"]),
        ("AMZ", ["64.64%", "13.52%", "1.67%", "0.19%", "0.0010", "89.85%"]),
    ],
)
def test_our_statistics_give_the_papers_quoted_figures_from_its_cells(dataset, quoted):
    assert list(map(claims.Cells.published(dataset).as_quoted, claims.CLAIMS)) == quoted


@pytest.mark.parametrize(
    ("metric", "sampled", "supported"),
    [
        ("ndcg", [0.60, 0.61, 0.62], True),
        ("ndcg", [0.40, 0.60, 0.80], False),
        ("gini", [0.60, 0.61, 0.62], False),
        ("gini", [0.40, 0.41, 0.42], True),
        ("overlap", [0.60, 0.61, 0.62], True),
        ("overlap", [0.72, 0.74, 0.76], False),
    ],
)
def test_support_takes_the_whole_interval(metric, sampled, supported):
    rows = [
        {"group": group, "seed": seed, "l": 10, metric: value}
        for group, values in (("k-NN", [0.5] * 3), ("k-PN", sampled))
        for seed, value in enumerate(values)
    ]
    assert claims.Cells(pd.DataFrame(rows)).supports(claims.Claim("", metric)) == supported
