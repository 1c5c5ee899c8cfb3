"""`kpn report` on real runs."""

import re
import shutil
import subprocess
import sys
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from running import PROJECT
from scipy import stats

from kpn_cli.experiment.folder import RunFolder
from kpn_cli.files import file_name
from kpn_cli.paper import from_splits
from kpn_cli.paper.analysis import Analysis
from kpn_cli.paper.figures import bars, grids
from kpn_cli.report.build import write_report
from kpn_cli.report.run import load_run

NEAREST = {"select": "nearest"}
FROM_SPLITS = {
    *("1-sampling-probabilities", "2-neighborhoods", "4-rank-correlation", "6-mobility"),
    *("error-decomposition", "error_decomposition", "rank_correlation"),
    *("spread", "activity", "examples", "pairs"),
}


def written(folder):
    files = [*folder.glob("tables/**/*.*"), *folder.glob("figures/*/*"), folder / "report.html"]
    return {file.relative_to(folder): file.read_bytes() for file in files}


def analysis(folder):
    run = load_run(folder)
    return Analysis(run, run.datasets[0])


def only(folder, pattern):
    [found] = folder.glob(pattern)
    return found


def test_every_file_comes_back_with_the_same_bytes(kpn, full, copied):
    for part in ("tables", "figures"):
        shutil.rmtree(copied / part)
    kpn("report")
    assert written(copied) == written(full)
    assert len(list(copied.glob("figures/*/*.svg"))) == len(list(copied.glob("*/*/*.pdf"))) == 15
    tables = {file.stem for file in copied.glob("tables/*/*.csv")}
    assert {file.stem for file in copied.glob("tables/*/*.tex")} == tables - {"settings"}


def test_without_splits_it_makes_the_rest_and_names_what_it_left_alone(kpn, full, copied):
    shutil.rmtree(copied / "splits")
    for name in written(copied):
        (copied / name).write_text("old")
    said = kpn("report", copied).stderr
    before, after = written(full), written(copied)
    assert {name.stem for name in after if after[name] == b"old"} == FROM_SPLITS
    # These two lose their stars.
    changed = {name.stem for name in after if after[name] != before[name]}
    assert changed - {"answer", "comparison"} == {*FROM_SPLITS, "report"}
    assert all(f"/{stem}.*" in said for stem in FROM_SPLITS)


def test_names_stay_text(full, rows, awkward_names):
    assert {file.name for file in full.parent.iterdir()} == {"ratings.csv", "config.yaml", "run"}
    assert (
        only(full, "tables/*/").name == only(full, "figures/*").name == file_name(awkward_names[0])
    )
    assert [row["method"] for row in rows(full / "tables/comparison.csv")] == [
        "'=1+1" if name == "=1+1" else name for name in awkward_names
    ]
    for file in full.glob("tables/**/*.csv"):
        assert not any(cell.startswith("=") for row in rows(file) for cell in (*row, *row.values()))
    for file in full.glob("figures/*/*.svg"):
        assert awkward_names[0] in "".join(ElementTree.parse(file).getroot().itertext())
    legend = " ".join(ElementTree.parse(only(full, "figures/*/frontier.svg")).getroot().itertext())
    assert all(name[:3] in legend for name in awkward_names)


def test_friedman_follows_from_metrics_csv(full, awkward_names):
    cells = pd.read_csv(full / "metrics.csv").query("l == 10 and metric == 'ndcg'")
    blocks = cells.pivot_table("value", "seed", "method")[awkward_names]
    test = pd.read_csv(only(full, "tables/*/friedman.csv")).iloc[0]
    assert (test.statistic, test.p) == pytest.approx(stats.friedmanchisquare(*blocks.T.to_numpy()))


def test_transitions_equal_the_runs_own_metric(full):
    a = analysis(full)
    found = bars.transitions(a, a.rows, 10)["mobility_down"]
    np.testing.assert_allclose(found, a.by_seed("mobility_down", a.rows)[..., 0])


def test_rank_correlations_may_compare_only_some_methods(full, awkward_names):
    a, names = analysis(full), [awkward_names[4], awkward_names[1]]
    for stored in a.dataset.record.splits:
        stored.results.update(compared=names, rank_correlation=[[1, 0.25], [0.5, 1]])
    columns = {
        column.key: list(column.values) for column in from_splits.rank_correlation_table(a).columns
    }
    assert (columns["method"], columns[names[0]]) == (names, [1, 0.5])
    assert [text.get_text() for text in grids.rank_correlation(a).figure.axes[0].texts] == [
        *("1.00", ".25", ".50", "1.00")
    ]


def test_a_report_without_additions_has_nothing_of_the_paper(copied):
    shutil.rmtree(copied / "figures")
    assert "paper" not in write_report(copied)
    drawn = {file.stem for file in copied.glob("figures/*/*")}
    assert drawn == {"answer", "trade-off", "spread"}


def test_the_error_table_is_the_mean_over_seeds(full, rows):
    by_setting = defaultdict(list)
    for stored in RunFolder(full).finished_splits():
        for record in stored.results["error_decomposition"]:
            by_setting[record["method"], record["k"]].append(record["rmse"] ** 2)
    table = rows(only(full, "tables/*/error_decomposition.csv"))
    assert [float(row["own"]) + float(row["shared"]) for row in table] == pytest.approx(
        [np.mean(squares) for squares in by_setting.values()]
    )


def test_one_method_one_k_one_seed_and_one_metric(reported):
    folder, printed = reported(k=[5], list_lengths=[7], metrics=["mrr"], methods={"a": NEAREST})
    assert "lists of 7" in printed and "Most accurate: a, k = 5" in printed
    assert "nan" not in printed.split()
    assert "intervals over users" in (folder / "report.html").read_text()


def test_empty_metrics_are_never_shown_as_numbers(reported):
    folder, printed = reported(
        seeds=list(range(5)),
        k=[500, 600],
        list_lengths=[10],
        evaluate_users="more_than_k_candidates",
        methods={"a": NEAREST, "b": {"select": "empirical"}, "c": {"select": "popular"}},
    )
    assert "No setting can be recommended" in printed
    for text in (printed, *(file.read_text() for file in folder.glob("tables/*/*"))):
        assert "nan" not in text


def test_a_tuned_run_on_folds(reported, rows):
    folder, printed = reported(
        k=[2, 5, 20],
        list_lengths=[10],
        metrics=["ndcg", "aggregate_diversity"],
        split={"kind": "kfold", "folds": 3, "validation_fraction": 0.2},
        tune={"metric": "ndcg", "l": 10},
        methods={"a": NEAREST, "b": {"select": "empirical"}, "top": {"select": "popular"}},
    )
    picks = {
        (row["method"], seed): int(row["k"])
        for row in rows(folder / "tables/shop/picks.csv")
        for seed in ("012" if row["seed"] == "mean" else row["seed"])
        if row["k"]
    }
    assert picks == {
        (name, str(stored.key[1])): k
        for stored in RunFolder(folder).finished_splits()
        for name, k in stored.settings
        if name != "top"
    }
    assert "3 folds" in (folder / "tables/comparison.tex").read_text()
    assert "kpn recommend" in printed and not (folder / "tables/shop/frontier.csv").exists()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"tune": {"metric": "gini", "l": 3}}, "The best pick is"),
        ({"tune": {"metric": "novelty"}, "metrics": ["gini"]}, "The best pick is"),
        ({"choose": {}}, "Left out as too large: big."),
        ({"tune": {}}, "Left out as too large: big."),
    ],
)
def test_any_goal_and_a_method_that_was_left_out(reported, keys, said):
    methods = {"a": NEAREST | {"k": [2, 9]}, "big": {"algorithm": "ials", "factors": 1024}}
    usual = {"list_lengths": [5], "split": {"validation_fraction": 0.2}, "memory_limit": 0.002}
    _, printed = reported(methods=methods, **usual | keys)
    assert said in " ".join(printed.split()) and "--method a --k" in printed
    assert "nan" not in printed.split()


def test_the_python_examples_of_the_docs(kpn, full, capsys):
    shutil.copytree(full, "results/quick")
    names = {}
    for code in re.findall(r"(?s)```python\n(.*?)```", (PROJECT / "docs/report.md").read_text()):
        exec(code, names)
    assert names["low"] < names["mean"] < names["high"] and isinstance(names["beyond"], list)
    assert "most accurate" in capsys.readouterr().out


def test_given_lists_on_a_given_split_with_popularity_as_the_baseline(kpn, tmp_path):
    (tmp_path / "train.csv").write_text("user,item\nu,a\nv,a\nv,b\nw,b\nw,c\n")
    (tmp_path / "test.csv").write_text("user,item\nu,b\nw,a\n")
    (tmp_path / "other.csv").write_text("user,rank,item\nu,1,c\nw,1,a\n")
    (tmp_path / "given.yaml").write_text(
        "datasets: [{name: shop, train: train.csv, test: test.csv}]\n"
        "seeds: [0, 1, 2, 3, 4]\nk: [1, 2]\nlist_lengths: [1]\n"
        "methods: {top: {select: popular}, other: {lists: other.csv}}\n"
    )
    for command in (("run", "given.yaml", "--jobs", 1), ("report",)):
        printed = " ".join(kpn(*command).stdout.split())
        assert "Nothing beats popularity" in printed and "Most accurate: top" in printed
    assert "seeds, which share one split" in (tmp_path / "results/given/report.html").read_text()


def test_a_folder_without_a_run_is_refused_and_untouched(kpn, tmp_path):
    assert "kpn run demo" in kpn("report", fails=True).stderr
    assert "holds no run" in kpn("report", "typo", fails=True).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_or_busy_run_is_refused(kpn, copied):
    with RunFolder(copied).locked():
        assert "at work" in kpn("report", copied, fails=True).stderr
    (copied / "metrics.csv").write_text("dataset\n1,2\n")
    assert "not as kpn wrote it" in kpn("report", copied, fails=True).stderr


def test_what_a_run_calls_needs_no_heavy_library(copied):
    code = f"""
import sys, pathlib
from kpn_cli.paper import appendix, claims
from kpn_cli.report import run
loaded = run.load_run(pathlib.Path({str(copied)!r}))
appendix.write_appendix(loaded), claims.summary(loaded)
print(sorted({{"pandas", "scipy.stats", "matplotlib", "jinja2"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
