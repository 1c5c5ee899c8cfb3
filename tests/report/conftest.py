"""Small runs whose reports several test files read, and runs made up from given values."""

import csv
import itertools
import shutil

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from kpn_cli.cli import main
from kpn_cli.config.load import load_config
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.record import DatasetRecord, Record
from kpn_cli.experiment.trials import Part, Trial
from kpn_cli.paper.analysis import Analysis
from kpn_cli.report.run import Results, Run

COUNTS = dict.fromkeys(
    ["users", "items", "train_ratings", "test_users", "test_ratings", "test_ratings_dropped"], 1
)
MARKUP = "<img src=x> & 5%_$x$"
AWKWARD = [
    MARKUP,
    "../x",
    "=1+1",
    '_[a]\\b{c}#~^|"*--',
    "近邻 Сосед Zoë",
    "long name " * 15 + "end",
]


def _invoke(*arguments):
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """Runs a config on a small file and reports it. Gives the folder and what was printed."""

    def run(name="shop", **keys):
        home = tmp_path_factory.mktemp("report")
        random = np.random.default_rng(0)
        with (home / "ratings.csv").open("w") as file:
            file.write("user,item,rating,timestamp\n")
            for user in range(50):
                liking = (1 + 4 * (np.arange(70) % 3 == user % 3)) / np.arange(5, 75)
                for item in random.choice(70, 14, replace=False, p=liking / liking.sum()):
                    time = 10**9 + random.integers(10**7)
                    file.write(f"u{user},i{item},{random.integers(1, 6)},{time}\n")
        config = {"datasets": [{"name": name, "path": "ratings.csv"}]} | keys
        (home / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        _invoke("run", home / "config.yaml", "--out", home / "run", "--jobs", 1)
        return home / "run", _invoke("report", home / "run").stdout

    return run


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD


@pytest.fixture(scope="session")
def full(reported):
    """Every exhibit but tuning and the paper's, under names that could be taken for code."""
    kinds = [
        {"select": "nearest"},
        {"select": "empirical"},
        {"select": "exponential", "rate": "2/k", "neighborhood": "per_prediction"},
        {"select": "nearest", "orientation": "item", "k": [4, 7]},
        {"select": "empirical", "orientation": "item"},
        {"select": "popular"},
    ]
    folder, _ = reported(
        MARKUP,
        seeds=list(range(5)),
        k=[2, 4, 12],
        list_lengths=[3, 10],
        metrics=["ndcg", "f1", "aggregate_diversity", "gini", "overlap", "mobility_down"],
        error_decomposition=True,
        model={"combiner": "mean_centered"},
        methods=dict(zip(AWKWARD, kinds, strict=True)),
    )
    return folder


@pytest.fixture
def copied(full, tmp_path):
    return shutil.copytree(full, tmp_path / "results" / "copy")


@pytest.fixture(scope="session")
def rows():
    def read(path):
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def made_up(tmp_path):
    """An Analysis of a grid's values [seed, method, k] by metric.

    They are alike at every list length, unless they have that as a fourth axis.
    """

    def analysis(values, config="", source=None, **keys):
        arrays = {metric: np.array(cells, float) for metric, cells in values.items()}
        seeds, _, ks, *_ = next(iter(arrays.values())).shape
        usual = {"datasets": ["MT"], "k": [10 * (at + 1) for at in range(ks)], "list_lengths": [10]}
        usual = load_config(config).as_json() if config else usual
        config = load_config(usual | {"metrics": list(values)} | keys)
        tested = []
        for seed, method, k in np.ndindex(seeds, len(config.methods), ks):
            figures = {
                (metric, l): float(value)
                for metric, cells in arrays.items()
                for l, value in zip(
                    config.list_lengths, itertools.cycle(cells[seed, method, k].flat)
                )
            }
            setting = config.setting(list(config.methods)[method], config.k[k])
            tested.append(Trial(setting, Part(seed, "test"), figures))
        info = {"source": source, "synthetic": False, "test_sha256": None}
        summary = {"notes": [], "evaluated_users": {str(k): 1 for k in config.k}} | COUNTS
        summaries = [summary | {"seed": seed} for seed in range(seeds)]
        record = DatasetRecord("MT", info, summaries, tested, config, RunFolder(tmp_path))
        dataset = Results(record)
        run = Run(Record(record.folder, {}, config, [record]), config, list(values), [dataset])
        return Analysis(run, dataset)

    return analysis


@pytest.fixture(scope="session")
def chosen(reported):
    """A run with `choose`, of which one method is too large."""
    return reported(
        seeds=[0, 1, 2],
        list_lengths=[10],
        metrics=["ndcg", "aggregate_diversity", "gini"],
        split={"validation_fraction": 0.2},
        choose={"loss": 0.2},
        memory_limit=0.002,
        methods={
            "k-NN": {"select": "nearest", "k": [3, 20]},
            "it's $EASE": {"algorithm": "ease", "l2": [5, 50, 60, 70], "balance": [0, 0.9, 1]},
            "big": {"algorithm": "ials", "factors": 1024},
            "any": {"select": "random"},
        },
    )
