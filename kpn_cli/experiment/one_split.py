"""Everything that a run computes for one dataset and seed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kpn_cli.config.experiment import Config, Setting
from kpn_cli.data.list_files import RankedLists
from kpn_cli.data.ratings import Dataset, Ratings
from kpn_cli.data.splits import numbered, train_and_test, train_and_validation
from kpn_cli.errors import KpnError
from kpn_cli.experiment.agreement import agreement
from kpn_cli.experiment.decomposition import decomposition
from kpn_cli.experiment.evaluation import Evaluation
from kpn_cli.experiment.given_lists import align
from kpn_cli.experiment.listing import ready_engine, write_lists
from kpn_cli.experiment.samples import sample_neighborhoods
from kpn_cli.experiment.stored import ListsFile, StoredSplit
from kpn_cli.experiment.workers import Threads, Workers, in_order
from kpn_cli.metrics.registry import METRICS


@dataclass(frozen=True)
class SplitRunner:
    """`workers` make the lists, perhaps elsewhere; `threads` read them back here to measure."""

    config: Config
    given_lists: Mapping[Path, RankedLists]
    workers: Workers
    threads: Threads
    advance: Callable[[float], Any]

    def run(self, dataset: Dataset, seed: int, stored: StoredSplit) -> dict[str, Any]:
        """Fills `stored`, and returns the split's summary for the manifest."""
        config, started = self.config, time.perf_counter()
        fold = seed - config.seeds[0] if config.split.kind == "kfold" else 0
        train, test = train_and_test(dataset, config.split, seed, fold)
        split = numbered(train, test, seed)
        settings, tuning = self._tuned(train, seed, stored.lists)
        del train, test

        aligned = {path: align(lists, split, path) for path, lists in self.given_lists.items()}
        given = {path: rows for path, (rows, _) in aligned.items()}
        timeless = replace(split, times={})
        engine = ready_engine(timeless, config.methods, settings, self.workers, given)
        candidates = write_lists(engine, config, stored.lists, self.workers, self.advance)
        evaluation = Evaluation(config, split, settings, stored.lists, candidates)
        values = in_order(self.threads, Evaluation.values, evaluation, range(len(settings)))

        correlations = agreement(engine, evaluation, self.workers)
        results = {
            "settings": settings,
            "rank_correlation": np.where(np.isnan(correlations), None, correlations).tolist(),  # type: ignore[call-overload]
            "tuning": tuning,
            "error_decomposition": (
                decomposition(engine, self.workers) if config.error_decomposition else []
            ),
        }
        stored.lists.sync()
        stored.save_split(split, candidates)
        stored.save_samples(sample_neighborhoods(engine, candidates))
        summary = {
            "dataset": dataset.name,
            "seed": seed,
            **evaluation.counts(),
            "notes": [note for _, note in aligned.values()],
            "seconds": round(time.perf_counter() - started, 2),
        }
        stored.save_results(
            {"summary": summary} | results, evaluation.as_rows(dataset.name, values)
        )
        return summary

    def _tuned(
        self, train: Ratings, seed: int, scratch: ListsFile
    ) -> tuple[list[Setting], list[dict[str, Any]]]:
        """The settings to test, and what each k scored on validation. Sees no test rating."""
        config, tune = self.config, self.config.tune
        if tune is None:
            return config.settings, []
        split = numbered(*train_and_validation(train, config.split, seed), seed)
        trial = config.model_copy(update={"metrics": (tune.metric,), "list_lengths": (tune.l,)})
        tried = [one for one in config.settings if config.methods[one.method].has_neighbors]
        engine = ready_engine(split, config.methods, tried, self.workers)
        candidates = write_lists(engine, trial, scratch, self.workers, lambda share: None)
        evaluation = Evaluation(trial, split, tried, scratch, candidates)
        values = np.ravel(in_order(self.threads, Evaluation.values, evaluation, range(len(tried))))

        best: dict[str, int] = {}
        costs = values if METRICS[tune.metric].lower_is_better else -values
        # A stable sort, so that the smaller k wins a tie.
        for slot in np.argsort(costs, kind="stable").tolist():
            name, k = tried[slot]
            if name not in best and np.isnan(values[slot]):
                raise KpnError(f"cannot tune {name}: {tune.metric} is empty on validation.")
            best.setdefault(name, k)
        records = [
            {"method": name, "k": k, "value": None if np.isnan(value) else value}
            | {"chosen": best[name] == k}
            for (name, k), value in zip(tried, values.tolist(), strict=True)
        ]
        # Lists that don't depend on k stand beside the baseline's, so that overlap is defined.
        usual = best.get(config.baseline, config.k[0])
        return [Setting(name, best.get(name, usual)) for name in config.methods], records
