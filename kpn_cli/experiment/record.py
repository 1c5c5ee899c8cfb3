"""A run's folder, opened as trials and picks. Folders of every format become the same here."""

import csv
import logging
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kpn_cli import plugins
from kpn_cli.config.experiment import Choice, Config
from kpn_cli.errors import KpnError
from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.manifest import Manifest, metrics_digest
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.trials import (
    Goal,
    Measure,
    Part,
    Trial,
    goals_of,
    measures_of,
    on_most_users,
    select,
)
from kpn_cli.metrics.registry import chosen_metrics

log = logging.getLogger(__name__)

# By preference. The pooled nDCG is too noisy to judge a method by.
ACCURACY_METRICS = ("ndcg", "f1", "precision", "recall", "map", "mrr", "hit_rate", "f1_pooled")


class Pick(NamedTuple):
    """The `trial` on a seed's test part of the setting that met a goal on the part `chosen_on`."""

    goal: Goal
    chosen_on: str
    trial: Trial


class Slice(NamedTuple):
    """A seed's test `trials` in one window of a backtest, or at one size of basket."""

    label: dict[str, Any]
    trials: list[Trial]


@dataclass(frozen=True, eq=False)
class DatasetRecord:
    """`info` and `summaries` are the manifest's entries for the dataset, and for each seed.

    `tested` has the rows of metrics.csv, and the figures of the goals even where that lacks them.
    """

    name: str
    info: dict[str, Any]
    summaries: list[dict[str, Any]]
    tested: list[Trial]
    config: Config
    folder: RunFolder

    @property
    def seeds(self) -> list[int]:
        return [summary["seed"] for summary in self.summaries]

    @cached_property
    def splits(self) -> list[StoredSplit]:
        """One for each seed; none unless splits/ holds them all."""
        splits = [self.folder.split(self.name, seed) for seed in self.seeds]
        damaged = [file for one in splits if (file := self.folder.damage(one))]
        for file in damaged:
            if file.parent.exists():
                log.warning(f"{file} is missing or damaged. `kpn run` computes that split again.")
        return [] if damaged else splits

    @cached_property
    def validated(self) -> list[Trial]:
        """The trials on validation parts. Only splits/ holds them."""
        if not (goals := goals_of(self.config)):
            return []
        setting = cache(self.config.setting)
        return [
            Trial(
                setting(entry["method"], entry["k"]),
                Part(split.key[1], "validation", entry.get("cut", 0), entry.get("users", 0)),
                # Up to format 2, `tune` calls its metric "value".
                _figures({goals[0].metric: entry.get("value")} | entry, goals[0]),
            )
            for split in self.splits
            for entry in split.results["tuning"]
        ]

    def slices(self, kind: str) -> list[Slice]:
        """By seed, its `windows` or its `baskets`. Only splits/ holds them."""
        found = []
        for split in self.splits:
            for entry in split.results.get(kind, ()):
                label, part = dict(entry), Part(split.key[1], "test")
                measures = [*map(tuple, label.pop("measures"))]
                rows = np.array(label.pop("figures"), float).tolist()
                trials = [
                    Trial(self.config.setting(*key), part, dict(zip(measures, row, strict=True)))
                    for key, row in zip(split.settings, rows, strict=True)
                ]
                found.append(Slice(label, trials))
        return found

    @cached_property
    def goals(self) -> list[Goal]:
        """The run's. A plain grid gets such goals as its metrics allow, to meet on test data."""
        if goals := goals_of(self.config):
            return goals
        metrics = chosen_metrics(self.config.metrics)
        if not (metric := next((name for name in ACCURACY_METRICS if name in metrics), "")):
            return []
        spread = next((name for name in ("gini", "aggregate_diversity") if name in metrics), "")
        l = min(self.config.list_lengths, key=lambda length: abs(length - Choice().l))
        accurate = Goal("accurate", metric, l, spread)
        diverse = [accurate._replace(name="diverse", loss=Choice().loss)] if spread else []
        each = [accurate._replace(among=family) for family in self.config.families]
        return [*each, accurate, *diverse]

    def candidates(self, seed: int) -> list[Trial]:
        """The trials from which that seed's picks were made.

        In a plain grid these are all seeds' test trials, but for those of random lists, which are
        the most even of all, and for the repeats of a method that ignores k.
        """
        if goals_of(self.config):
            return on_most_users([trial for trial in self.validated if trial.part.seed == seed])
        return [t for t in self._distinct if t.setting.parameters.algorithm != "random"] or (
            self._distinct
        )

    @cached_property
    def _distinct(self) -> list[Trial]:
        first = {trial.setting.method: trial.setting.k for trial in reversed(self.tested)}
        return [
            trial
            for trial in self.tested
            if trial.setting.parameters.uses_k or trial.setting.k == first[trial.setting.method]
        ]

    @cached_property
    def picks(self) -> list[Pick]:
        """By goal and then seed. A goal that could not be met has none."""
        trials = {(trial.part.seed, trial.setting.key): trial for trial in self.tested}
        if not goals_of(self.config):
            found = [
                (goal, select(self._distinct if goal.among else self.candidates(0), goal))
                for goal in self.goals
            ]
            return [
                Pick(goal, "test", trials[seed, setting.key])
                for goal, setting in found
                for seed in self.seeds
                if setting
            ]
        entries = {
            (summary["seed"], entry["among"], entry["goal"]): (entry["method"], entry["k"])
            for summary in self.summaries
            for entry in summary.get("picks") or self._picks_of_format_2(summary["seed"])
        }
        return [
            Pick(goal, "validation", trials[seed, key])
            for goal in self.goals
            for seed in self.seeds
            if (key := entries.get((seed, goal.among, goal.name)))
        ]

    def _picks_of_format_2(self, seed: int) -> list[dict[str, Any]]:
        """Up to that format, `tune` records no picks: each method's is the one that was tested."""
        tested = {t.setting.family: t.setting for t in self.tested if t.part.seed == seed}
        best = select(self.candidates(seed), self.goals[-1])
        picks = [*tested.items(), *([(None, tested[best.family])] if best else [])]
        return [
            {"among": among, "goal": self.goals[-1].name, "method": one.method, "k": one.k}
            for among, one in picks
        ]


@dataclass(frozen=True, eq=False)
class Record:
    folder: RunFolder
    manifest: Manifest
    config: Config
    datasets: list[DatasetRecord]

    @property
    def metrics(self) -> list[str]:
        return chosen_metrics(self.config.metrics)


def manifest_of(folder: RunFolder) -> Manifest:
    manifest = folder.manifest()
    if manifest is None:
        raise KpnError(f"{folder.path} holds no run: it has no manifest.json. `kpn run` makes one.")
    return manifest


def open_record(path: Path | RunFolder) -> Record:
    """A folder that is already open need not check its splits again."""
    folder = path if isinstance(path, RunFolder) else RunFolder(path)
    manifest, file = manifest_of(folder), folder.path / "metrics.csv"
    if not file.exists():
        raise KpnError(f"the run in {folder.path} is unfinished. Its `kpn run` command resumes it.")
    config = Config.of(manifest["config"], stored=True)
    plugins.describe_stored(manifest.get("plugins", {}))
    try:
        digest = metrics_digest(file.read_bytes())
        # Format 1 has no checksum.
        if manifest["format_version"] > 1 and digest != manifest["metrics_sha256"]:
            raise ValueError("another checksum")
        datasets = [
            _dataset(name, figures, manifest, config, folder)
            for name, figures in _read_metrics(file).items()
        ]
    except (ValueError, KeyError, KpnError, csv.Error):
        datasets = []
    if not datasets:
        raise KpnError(
            f"{file} is not as kpn wrote it. The run's `kpn run` command writes it again."
        )
    return Record(folder, manifest, config, datasets)


_BySetting = dict[tuple[int, str, int], dict[Measure, float]]


def _read_metrics(path: Path) -> dict[str, _BySetting]:
    """By dataset, and then by seed, method and k."""
    texts: dict[tuple[str, ...], dict[Measure, float]] = defaultdict(dict)
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        next(rows, None)
        for dataset, seed, method, k, l, metric, value in rows:
            texts[dataset, seed, method, k][metric, int(l)] = float(value or "nan")
    found: dict[str, _BySetting] = defaultdict(dict)
    for (dataset, seed, method, k), figures in texts.items():
        found[dataset][int(seed), method, int(k or 0)] = figures
    return found


def _dataset(
    name: str, figures: _BySetting, manifest: Manifest, config: Config, folder: RunFolder
) -> DatasetRecord:
    """Raises ValueError or KeyError if rows are missing."""
    summaries = [summary for summary in manifest["splits"] if summary["dataset"] == name]
    wanted = {(metric, l) for metric in chosen_metrics(config.metrics) for l in config.list_lengths}
    # Without a memory limit, every method that could be trained has rows in every seed.
    expected = {
        (summary["seed"], family)
        for summary in summaries
        for family in config.families
        if family not in summary.get("lacking", ())
    }
    found = {(seed, config.family(method)) for seed, method, _ in figures}
    if any(one.keys() != wanted for one in figures.values()) or not (
        found == expected or (config.memory_limit and found < expected)
    ):
        raise ValueError("rows are missing")
    for goal in goals_of(config)[:1]:
        for summary in summaries:
            for entry in summary.get("picks", ()):
                key = summary["seed"], entry["method"], entry["k"]
                figures[key] = _figures(entry, goal) | figures[key]
    tested = [
        Trial(config.setting(method, k), Part(seed, "test"), metrics)
        for (seed, method, k), metrics in figures.items()
    ]
    return DatasetRecord(name, manifest["datasets"][name], summaries, tested, config, folder)


def _figures(entry: dict[str, Any], goal: Goal) -> dict[Measure, float]:
    """JSON has null in place of NaN."""
    return {
        (metric, l): float("nan") if entry[metric] is None else entry[metric]
        for metric, l in measures_of(goal)
    }
