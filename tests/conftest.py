from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner
from hypothesis import settings
from running import synthetic_rows, write_config, write_rows

from kpn_cli import plugins
from kpn_cli.cli import main
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.methods import ALGORITHMS
from kpn_cli.metrics.registry import METRICS

settings.register_profile("kpn", derandomize=True, deadline=None, database=None)
settings.load_profile("kpn")


@pytest.fixture(autouse=True)
def forgotten_plugins():
    """What a test registers ends with it."""
    with (
        mock.patch.dict(ALGORITHMS),
        mock.patch.dict(DISTRIBUTIONS),
        mock.patch.dict(METRICS),
        mock.patch.dict(plugins._source_hashes),
    ):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data that may lie beside the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real rating files in ../shared")
    return folder


@pytest.fixture
def kpn(tmp_path, monkeypatch):
    """Runs a command in an empty folder. Any exception, which would be a traceback, fails."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, fails=False):
        result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return invoke


@pytest.fixture
def shop(kpn):
    """Puts synthetic ratings, shop.csv, and a small grid on them, small.yaml, in `kpn`'s folder."""
    rows = synthetic_rows()
    write_rows("shop.csv", rows)
    write_config("small.yaml")
    return rows
