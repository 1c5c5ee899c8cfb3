from unittest import mock

import pytest
from click.testing import CliRunner
from hypothesis import settings
from running import PROJECT, program, synthetic_rows, write_config, write_rows

from kpn_cli import plugins
from kpn_cli.cli import main
from kpn_cli.config.distributions import DISTRIBUTIONS
from kpn_cli.config.methods import ALGORITHMS
from kpn_cli.data.known import KNOWN
from kpn_cli.metrics.registry import METRICS

BESIDE = PROJECT.parent / "shared"
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]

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
    if not (BESIDE / "data").is_dir():
        pytest.skip("needs the real rating files in ../shared")
    return BESIDE


@pytest.fixture(scope="session")
def movietweetings():
    """The real MT file, from the project's data folder or from beside the project."""
    for file in (
        KNOWN["MT"].path(PROJECT / "data"),
        BESIDE / "data/movietweetings-50k/ratings.dat",
    ):
        if file.is_file():
            return file
    pytest.skip("needs MT: run `kpn download MT` in the project's folder")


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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield chromium
        chromium.close()
