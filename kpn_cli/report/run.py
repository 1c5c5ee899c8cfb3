"""A run's folder, read into arrays."""

import csv
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kpn_cli import plugins
from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Method
from kpn_cli.errors import KpnError
from kpn_cli.experiment.commands import Typed, read_commands
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.manifest import Manifest, metrics_digest
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.tuning import GOALS
from kpn_cli.files import file_name
from kpn_cli.metrics.registry import chosen_metrics
from kpn_cli.metrics.tally import ratio

log = logging.getLogger(__name__)

Values = NDArray[np.float64]
# A row and its k, which is None where each seed picks its own.
Key = tuple[int, int | None]

_MAIN_METRICS = ("ndcg", "f1", "aggregate_diversity", "gini", "mobility", "overlap")
# By preference. The pooled nDCG is too noisy to judge a method by.
ACCURACY_METRICS = ("ndcg", "f1", "precision", "recall", "map", "mrr", "hit_rate", "f1_pooled")


@dataclass(frozen=True, eq=False)
class DatasetResults:
    """`values[metric]` is [seed, method, k, l], and NaN where empty.

    `present[seed, method, k]` says which settings were run: a method may have its own k, and
    tuning leaves it one per seed. `info` and `splits` are the manifest's entries.
    A tuned method is one row, and `variants[seed, method]` names the values that it took.
    Under `choose`, each pick is a row. One that `memory_limit` left out is present nowhere.
    """

    name: str
    info: dict[str, Any]
    splits: list[dict[str, Any]]
    seeds: list[int]
    methods: list[str]
    ks: list[int]
    lengths: list[int]
    present: NDArray[np.bool_]
    values: dict[str, Values]
    variants: dict[tuple[int, int], str] = field(default_factory=dict)

    def by_seed(self, metric: str) -> Values:
        """[seed, method, l]: the mean over a method's k, empty if any of them is."""
        present = self.present[..., None]
        return ratio(np.where(present, self.values[metric], 0).sum(axis=2), present.sum(axis=2))

    def table(self, metric: str) -> Values:
        """[method, l]: the mean over k and seeds."""
        return self.by_seed(metric).mean(axis=0)

    def picked(self, row: int) -> tuple[str, int]:
        """The variant and k that most seeds have in this row, and the first seed's in a tie."""
        places = np.argwhere(self.present[:, row]).tolist()
        return mode((self.variants.get((s, row), self.methods[row]), self.ks[k]) for s, k in places)

    @property
    def tables(self) -> str:
        """Its folder of tables, within the run's."""
        return f"tables/{file_name(self.name)}"

    def nearest_length(self, l: int = 10) -> int:
        """The index of the run's list length that is nearest to l."""
        return int(np.abs(np.array(self.lengths) - l).argmin())


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    manifest: Manifest
    config: Config
    metrics: list[str]
    datasets: list[DatasetResults]

    @cached_property
    def rows(self) -> dict[str, int]:
        """Each variant's index among the `methods`; under `choose`, its method's accurate pick."""
        return _rows(self.config)

    @cached_property
    def names(self) -> list[str]:
        return _names(self.config)

    @cached_property
    def methods(self) -> list[Method]:
        """A row of picks is stood for by the most frequent one, on the first dataset."""
        dataset, first = self.datasets[0], {row: name for name, row in reversed(self.rows.items())}
        picked = dataset.present.sum(axis=(0, 2)) * self.config.picks
        names = (
            dataset.picked(row)[0] if picked[row] else first.get(row) or first[row - 1]
            for row in range(len(self.names))
        )
        return [self.config.methods[name] for name in names]

    @cached_property
    def commands(self) -> dict[str, Typed]:
        return read_commands(self.folder)

    def slots(self, stored: StoredSplit) -> dict[Key, int]:
        """Where a split keeps the lists of each row and k."""
        dataset = next(one for one in self.datasets if one.name == stored.key[0])
        seed, found = dataset.seeds.index(stored.key[1]), {}
        places = {setting: slot for slot, setting in enumerate(stored.settings)}
        for row, at in np.argwhere(dataset.present[seed]).tolist():
            k = dataset.ks[at]
            found[row, None if self.config.picks else k] = places[dataset.variants[seed, row], k]
        return found

    @property
    def baseline(self) -> int:
        return self.rows[self.config.baseline]

    @property
    def tuned(self) -> str:
        """The word for what `tune` picks."""
        return "setting" if any(method.variant_of for method in self.methods) else "k"

    @cached_property
    def scopes_differ(self) -> bool:
        return len({method.scope for method in self.methods} - {""}) > 1

    @property
    def main_metrics(self) -> list[str]:
        """Up to six: one of each family if the run has it, and then the run's others."""
        usual = [name for name in _MAIN_METRICS if name in self.metrics]
        return list(dict.fromkeys([*usual, *self.metrics]))[: len(_MAIN_METRICS)]

    def first_metric(self, names: Iterable[str]) -> str | None:
        """The first of these that the run computed."""
        return next((name for name in names if name in self.metrics), None)

    def stored_splits(self, dataset: DatasetResults) -> list[StoredSplit]:
        """One per seed; none unless splits/ holds them all."""
        splits = [self.folder.split(dataset.name, seed) for seed in dataset.seeds]
        damaged = [file for one in splits if (file := self.folder.damage(one))]
        for file in damaged:
            if file.parent.exists():
                log.warning(f"{file} is missing or damaged. `kpn run` computes that split again.")
        return [] if damaged else splits


def pick_name(among: str | None, goal: str) -> str:
    """The row of a method's pick under `choose`, or of the pick among all."""
    return f"{goal} pick" if among is None else f"{among} ({goal})"


def _names(config: Config) -> list[str]:
    if config.choose:
        return [pick_name(among, goal) for among in (*config.families, None) for goal in GOALS]
    return list(config.families if config.tune else config.methods)


def _rows(config: Config) -> dict[str, int]:
    groups = config.families.values() if config.picks else ([name] for name in config.methods)
    step = len(GOALS) if config.choose else 1
    return {name: row * step for row, names in enumerate(groups) for name in names}


def manifest_of(folder: RunFolder) -> Manifest:
    manifest = folder.manifest()
    if manifest is None:
        raise KpnError(f"{folder.path} holds no run: it has no manifest.json. `kpn run` makes one.")
    return manifest


def load_run(path: Path | RunFolder) -> Run:
    """A folder that is already open need not check its splits again."""
    folder = path if isinstance(path, RunFolder) else RunFolder(path)
    manifest, path = manifest_of(folder), folder.path
    if not (path / "metrics.csv").exists():
        raise KpnError(f"the run in {path} is unfinished. Its `kpn run` command resumes it.")
    config = Config.of(manifest["config"], stored=True)
    plugins.describe_stored(manifest.get("plugins", {}))
    metrics = chosen_metrics(config.metrics)
    try:
        digest = metrics_digest((path / "metrics.csv").read_bytes())
        # Format 1 has no checksum.
        if manifest["format_version"] > 1 and digest != manifest["metrics_sha256"]:
            raise ValueError("another checksum")
        settings = _read_settings(path / "metrics.csv", config, metrics)
        datasets = [_results(name, own, manifest, config) for name, own in settings.items()]
    except (ValueError, KeyError, csv.Error):
        datasets = []
    if not datasets:
        raise KpnError(
            f"{path / 'metrics.csv'} is not as kpn wrote it. The run's `kpn run` command "
            "writes it again."
        )
    return Run(folder, manifest, config, metrics, datasets)


def _read_settings(path: Path, config: Config, metrics: list[str]) -> dict[str, dict[Any, Values]]:
    """By dataset, and then by (seed, method, k): the values [l, metric]."""
    cells: dict[tuple[str, ...], dict[tuple[str, str], str]] = defaultdict(dict)
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        next(rows, None)
        for dataset, seed, method, k, l, metric, value in rows:
            cells[dataset, seed, method, k][l, metric] = value
    order = [(str(l), metric) for l in config.list_lengths for metric in metrics]
    settings: dict[str, dict[Any, Values]] = defaultdict(dict)
    for (dataset, seed, method, k), texts in cells.items():
        values = np.array([float(texts[cell] or "nan") for cell in order])
        settings[dataset][int(seed), method, int(k or 0)] = values.reshape(-1, len(metrics))
    return settings


def _results(
    name: str, settings: dict[Any, Values], manifest: Manifest, config: Config
) -> DatasetResults:
    seeds, ks = (sorted({key[part] for key in settings}) for part in (0, 2))
    methods, metrics, rows = _names(config), chosen_metrics(config.metrics), _rows(config)
    summaries = {one["seed"]: one for one in manifest["splits"] if one["dataset"] == name}
    if config.choose:
        entries = [
            (methods.index(pick_name(pick["among"], pick["goal"])), seed, pick["method"], pick["k"])
            for seed in seeds
            for pick in summaries[seed]["picks"]
        ]
    else:
        entries = [(rows[method], seed, method, k) for seed, method, k in settings]
    present, variants = np.zeros((len(seeds), len(methods), len(ks)), np.bool_), {}
    cube = np.full((*present.shape, len(config.list_lengths), len(metrics)), np.nan)
    for row, seed, method, k in entries:
        at = seeds.index(seed), row, ks.index(k)
        present[at], cube[at], variants[at[:2]] = True, settings[seed, method, k], method
    if not (config.memory_limit or present.any(axis=2).all()):
        raise ValueError("a method has no rows")
    return DatasetResults(
        name=name,
        info=manifest["datasets"][name],
        splits=[summaries[seed] for seed in seeds],
        seeds=seeds,
        methods=methods,
        ks=ks,
        lengths=list(config.list_lengths),
        present=present,
        values={metric: cube[..., at] for at, metric in enumerate(metrics)},
        variants=variants,
    )
