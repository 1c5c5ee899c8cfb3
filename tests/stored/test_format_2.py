"""Folders of version 0.2.0 still open, with their own numbers.

The archive holds a plain grid, and runs with `tune` and with `choose`, on synthetic ratings. It
has the configs, tables and exports that 0.2.0 made, without the figures, LaTeX and page.
"""

import tarfile
from pathlib import Path

import pandas as pd
import pytest
from old_tables import check_metric_tables, check_report, check_without_splits
from running import contents

every = pytest.mark.parametrize("name", ["grid", "tune", "choose"])


@pytest.fixture(autouse=True)
def unpacked(kpn):
    with tarfile.open(Path(__file__).with_name("run-folders-format-2.tar.xz")) as archive:
        archive.extractall(filter="data")


@every
def test_the_report_has_the_old_figures(kpn, name):
    old, new = check_report(kpn, name)
    check_metric_tables(old, new)
    best, picks = pd.read_csv(old / "best.csv", index_col="method"), pd.read_csv(new / "picks.csv")
    means = picks.drop_duplicates(["among", "goal"], keep="last")
    assert len(means) == (8 if name == "choose" else 4)
    for pick in means.itertuples():
        row = {"grid": pick.method, "tune": pick.among}.get(name, f"{pick.among} ({pick.goal})")
        assert [pick.ndcg, pick.gini] == pytest.approx(list(best.loc[row, ["ndcg", "gini"]]))
    check_without_splits(kpn, name)


@pytest.mark.parametrize("name", ["grid", "choose"])
def test_the_answer_is_the_old_one(kpn, name):
    folders = check_report(kpn, name)
    for table in ("answer", "spread", "activity"):
        before, after = (pd.read_csv(folder / f"{table}.csv") for folder in folders)
        pd.testing.assert_frame_equal(after[before.columns], before, rtol=1e-9)


@every
def test_the_exports_are_the_old_ones(kpn, name):
    for what in ("splits", "lists", "users"):
        kpn("export", f"{name}/run", what, "--out", "out")
    assert contents("out") == contents(f"{name}/export")


def test_a_run_adds_nothing_to_them(kpn):
    before = contents("choose/run/splits")
    command = ["run", "choose.yaml", "--out", "choose/run", "--seed", 2]
    assert "results version is 2" in kpn(*command, fails=True).stderr
    assert contents("choose/run/splits") == before
