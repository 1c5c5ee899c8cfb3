"""Folders of version 0.1.0 still open, with their own numbers.

The archive holds two runs on synthetic ratings from -2 to 2, with the configs, tables and exports
that 0.1.0 made. Their figures, LaTeX and page are left out.
"""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from old_tables import check_metric_tables, check_report, check_without_splits
from running import contents

from kpn_cli.report.run import load_run

both = pytest.mark.parametrize("name", ["holdout", "tuned"])


@pytest.fixture(autouse=True)
def unpacked(kpn):
    with tarfile.open(Path(__file__).with_name("run-folders-format-1.tar.xz")) as archive:
        archive.extractall(filter="data")


@both
def test_the_report_has_the_old_figures(kpn, name):
    check_metric_tables(*check_report(kpn, name))
    check_without_splits(kpn, name)


@both
def test_the_exports_are_the_old_ones(kpn, name):
    for what in ("splits", "lists", "users"):
        kpn("export", f"{name}/run", what, "--out", "out")
    assert contents("out") == contents(f"{name}/export")


def test_the_config_keeps_its_old_meaning():
    config = load_run(Path("holdout/run")).config
    assert (config.relevant, config.split.by) == ("all", "global")


def test_old_and_new_splits_never_mix(kpn):
    run, before = ["run", "holdout.yaml", "--out"], contents("holdout/run/splits")
    assert "results version is 1" in kpn(*run, "holdout/run", "--seed", 2, fails=True).stderr
    assert contents("holdout/run/splits") == before

    kpn(*run, "new")
    expected = Path("new/metrics.csv").read_bytes()
    shutil.rmtree("new/splits")
    shutil.copytree("holdout/run/splits", "new/splits")
    assert "Reusing" not in kpn(*run, "new").stderr
    kpn(*run, "holdout/run", "--overwrite")
    assert contents("holdout/run").keys() == contents("new").keys()
    for folder in ("new", "holdout/run"):
        assert Path(folder, "metrics.csv").read_bytes() == expected


def test_an_index_out_of_range_is_caught_without_a_checksum(kpn):
    (file,) = Path("tuned").rglob("lists.npy")
    np.load(file, mmap_mode="r+")[0, 0, 0] = 30_000
    assert "lists.npy" in kpn("export", "tuned/run", "users", "--out", "out", fails=True).stderr
