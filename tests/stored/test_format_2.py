"""Folders of version 0.2.0 still open, with their own numbers.

The archive holds a plain grid, and runs with `tune` and with `choose`, on synthetic ratings. It
has the configs, tables and exports that 0.2.0 made, without the figures, LaTeX and page.
"""

import shutil
import tarfile
from pathlib import Path

import pytest
from running import contents

every = pytest.mark.parametrize("name", ["grid", "tune", "choose"])


@pytest.fixture(autouse=True)
def unpacked(kpn):
    with tarfile.open(Path(__file__).with_name("run-folders-format-2.tar.xz")) as archive:
        archive.extractall(filter="data")


@every
def test_the_report_has_the_old_tables(kpn, name):
    expected = contents(f"{name}/run/tables")
    shutil.rmtree(f"{name}/run/tables")
    assert "left alone" not in kpn("report", f"{name}/run").stderr
    made = contents(f"{name}/run/tables")
    assert len(expected) > 10
    assert {file: made[file] for file in expected} == expected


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
