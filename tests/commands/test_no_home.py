"""A container may run as a user id that has neither a home folder nor a name."""

import os
import sys
from pathlib import Path

import pytest
from running import finished, write_config

START = "import pwd; pwd.getpwuid = {}.__getitem__; from kpn_cli.__main__ import main; main()"


@pytest.fixture
def homeless(shop):
    places = ("HOME", "XDG_", "NUMBA_CACHE_DIR", "MPLCONFIGDIR", "USER", "LOGNAME")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(places)}
    write_config(methods={"top": {"select": "popular"}}, metrics=["ndcg"])

    def run(*arguments, fails=False):
        result = finished([sys.executable, "-c", START, *arguments], fails, env=variables)
        assert not Path("~").exists()
        return result

    return run


def test_a_run_and_its_report_need_no_home(homeless):
    assert homeless("run", "small.yaml").stderr.count("Set NUMBA_CACHE_DIR") == 1
    homeless("report")
    assert Path("results/small/report.html").exists()


@pytest.mark.parametrize("arguments", [["~/small.yaml"], ["small.yaml", "--out=~/run"]])
def test_a_path_from_home_is_an_error(homeless, arguments):
    assert "there is no home folder" in homeless("run", *arguments, fails=True).stderr


def test_a_tilde_that_the_shell_leaves_means_home(kpn, shop, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    kpn("fit", "small.yaml", "--method", "k-NN", "--k", 3, "--out=~/m.kpn")
    assert Path("home/m.kpn").exists()
