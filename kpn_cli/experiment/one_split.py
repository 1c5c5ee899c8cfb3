"""Everything that a run computes for one dataset and seed: picks on validation, then the test."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpn_cli.config.experiment import Config
from kpn_cli.config.methods import Setting, model_class
from kpn_cli.config.splits import SplitSpec
from kpn_cli.data.auto_split import resolved_split
from kpn_cli.data.cuts import window_of
from kpn_cli.data.preparing.dataset import Dataset
from kpn_cli.data.ratings import Ratings
from kpn_cli.data.splits import numbered, train_and_test, train_and_validation
from kpn_cli.data.tasks import Split
from kpn_cli.errors import KpnError
from kpn_cli.experiment.capacity import within_limit
from kpn_cli.experiment.edges import edge_notes
from kpn_cli.experiment.evaluation import Evaluation, Evaluator, config_measures
from kpn_cli.experiment.inputs import weighs_age
from kpn_cli.experiment.journal import Journal
from kpn_cli.experiment.listing import Listing
from kpn_cli.experiment.search import Search
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.tables import metric_rows
from kpn_cli.experiment.testing import Window, on_test_part, skipped_windows
from kpn_cli.experiment.trials import Goal, Part, Trial, goals_of, measures_of, select
from kpn_cli.metrics.truth import relevant_ratings
from kpn_cli.workers import Workers

# The share of a split's time that validation takes, for the progress bar.
_VALIDATION_SHARE = 0.8
# With fewer users and ratings, chance decides between settings that differ by a few percent.
_USERS_TO_PICK_BY, _RATINGS_TO_PICK_BY, _MOST_CUTS = 3000, 50_000, 3


class Findings(NamedTuple):
    """Further entries of results.json, the arrays of samples.npz, and notes."""

    results: dict[str, Any]
    samples: dict[str, NDArray[Any]]
    notes: list[str]


class Study(NamedTuple):
    """What else to `measure` on the test part, from the fits that have one of the `protocols`."""

    measure: Callable[[Evaluation, Listing, Workers], Findings]
    protocols: Callable[[Config], tuple[type, ...]]


@dataclass(frozen=True)
class SplitRunner:
    """`workers` make the lists, perhaps elsewhere. They are measured here."""

    config: Config
    workers: Workers
    advance: Callable[[float], Any]
    study: Study

    def run(
        self, dataset: Dataset, seed: int, stored: StoredSplit, journal: Path
    ) -> dict[str, Any]:
        """Fills `stored`, and returns the split's summary. A search writes to `journal`."""
        config, goals, started = self.config, goals_of(self.config), time.perf_counter()
        spec, _ = resolved_split(dataset, config.split, config.task)
        first = seed - config.seeds[0] if spec.kind == "kfold" else 0
        train, test = train_and_test(dataset, spec, seed, first, config.task)
        windows = itertools.chain(
            [self._window(dataset, spec, seed, train, test)],
            (
                self._window(
                    dataset, spec, seed, *train_and_test(dataset, spec, seed, n, config.task)
                )
                for n in range(1, spec.windows)
            ),
        )
        # Only the rows before the first window decide the picks.
        cuts = _validation_cuts(train, spec, seed, config) if goals else []
        del train, test
        settings, left_out = within_limit(config, dataset.ratings.counts())
        if not weighs_age(config, spec, dataset):
            settings = [one for one in settings if not one.parameters.needs_dates]
        settings, lacking = _trainable(settings, cuts, config.family(config.baseline))

        evaluator = Evaluator(config, stored.lists, self.workers, self.advance)
        validated, notes = self._validate(evaluator, settings, cuts, goals, journal)
        picks = _picks(validated, settings, goals, notes)
        if config.tune:
            picks = _beside_baseline(picks, config)
        edges = []
        if goals:
            overall = dict.fromkeys(one for goal, one in picks.items() if not goal.among)
            edges = (
                [] if config.search else [n for one in overall for n in edge_notes(one, settings)]
            )
            settings = list(dict.fromkeys(picks.values()))
        else:
            settings = [one._replace(k=k) for one in settings for k in config.shown_at(one)]
        measures = [*config_measures(config), *(measures_of(goals[0]) if goals else ())]
        share = 1 - _VALIDATION_SHARE * bool(goals)
        trials, counts, breakdowns, evaluation, listing = on_test_part(
            evaluator,
            settings,
            measures,
            windows,
            stored,
            cuts,
            share,
            self.study.protocols(config),
        )
        findings = self.study.measure(evaluation, listing, self.workers)

        tested = {trial.setting: trial for trial in trials}
        summary = {
            "dataset": dataset.name,
            "seed": seed,
            "split": {"kind": spec.kind, "by": spec.by},
            **counts,
            "left_out": [{"method": one.method, "partly": one.partly} for one in left_out],
            "lacking": lacking,
            "notes": [
                *map(str, left_out),
                *(
                    f"{name} is left out: the rows before the validation part lack {lacked}."
                    for name, lacked in lacking.items()
                ),
                *skipped_windows(breakdowns["windows"]),
                *edges,
                *listing.notes,
                *evaluation.notes,
                *findings.notes,
            ],
            "picks": [
                {"among": goal.among, "goal": goal.name} | _entry(tested[setting], goal)
                for goal, setting in picks.items()
            ],
            "seconds": round(time.perf_counter() - started, 2),
        }
        results = {
            "summary": summary,
            **breakdowns,
            "settings": [one.key for one in settings],
            "tuning": [
                _entry(trial, goals[0]) | {"cut": trial.part.cut, "users": trial.part.users}
                for trial in validated
            ],
        }
        stored.save_samples(findings.samples)
        stored.save_results(results | findings.results, metric_rows(dataset.name, trials, config))
        return summary

    def _window(
        self, dataset: Dataset, spec: SplitSpec, seed: int, train: Ratings, test: Ratings
    ) -> Window:
        times = window_of(dataset.rows, spec, getattr(train, "window", 0)) if spec.horizon else ()
        texts = [str(np.datetime_as_string(one, "auto")) for one in times]
        try:
            split = numbered(train, test, seed, dataset.item_names, self.config.task)
        except KpnError as error:
            raise KpnError(*(f"from {start} on, " for start in texts[:1]), error) from None
        return Window(split, texts, getattr(train, "coverage", None))

    def _validate(
        self,
        evaluator: Evaluator,
        settings: list[Setting],
        cuts: list[Split],
        goals: list[Goal],
        journal: Path,
    ) -> tuple[list[Trial], list[str]]:
        """The trials on validation, and why a metric is empty. Nothing here sees a test rating."""
        # Another tool's lists were made for the whole training part.
        tried = [one for one in settings if one.parameters.algorithm != "lists"]
        if self.config.search:
            overall = [goal for goal in goals if not goal.among]
            return Search(evaluator, cuts, overall, Journal(journal), _VALIDATION_SHARE).run(
                tried
            ), []
        trials: list[Trial] = []
        reasons: list[str] = []
        for cut, split in enumerate(cuts):
            part, share = Part(split.train.catalog.seed, "validation", cut), 1 / len(cuts)
            found, evaluation, _ = evaluator.evaluate(
                tried, part, split, measures_of(goals[0]), _VALIDATION_SHARE * share
            )
            trials, reasons = trials + found, evaluation.notes
        return trials, reasons


def _trainable(
    settings: list[Setting], cuts: list[Split], baseline: str
) -> tuple[list[Setting], dict[str, str]]:
    """Those that every cut can train, and what each other method lacks. The baseline must stay."""
    models = {one.family: model_class(one.parameters.algorithm) for one in settings}
    lacking = {
        name: lacked
        for name, model in models.items()
        for cut in cuts
        if name != baseline and (lacked := model.lacks(cut.train))
    }
    return [one for one in settings if one.family not in lacking], lacking


def _picks(
    trials: list[Trial], settings: list[Setting], goals: list[Goal], reasons: list[str]
) -> dict[Goal, Setting]:
    picks = {}
    for goal in goals:
        eligible = [one for one in settings if goal.among in (None, one.family)]
        if pick := select(trials, goal) or (len(eligible) == 1 and eligible[0]):
            picks[goal] = pick
        elif eligible:
            reason = reasons[0] if reasons else f"{goal.metric} is empty on validation."
            raise KpnError(f"cannot tune {goal.among or 'any method'}: {reason}")
    return picks


def _validation_cuts(train: Ratings, spec: SplitSpec, seed: int, config: Config) -> list[Split]:
    """Cuts of the training part, until they judge enough between them.

    By time, each further cut is of the rows before the last one.
    """
    cuts: list[Split] = []
    users: list[int] = []
    ratings = 0
    while (
        sum(users) < _USERS_TO_PICK_BY and ratings < _RATINGS_TO_PICK_BY and len(cuts) < _MOST_CUTS
    ):
        try:
            earlier, later = train_and_validation(train, spec, seed, len(cuts), config.task)
            split = numbered(earlier, later, seed, task=config.task)
        except KpnError:
            if not cuts:
                raise
            break
        sizes = relevant_ratings(split, config.relevant).sizes
        users.append(int(np.count_nonzero(sizes)))
        ratings += int(sizes.sum())
        # Cuts count alike in the mean, so a much smaller one would add more noise than it removes.
        if cuts and 2 * users[-1] <= users[0]:
            break
        cuts.append(split)
        train = earlier if spec.cuts_by_time else train
    return cuts


def _beside_baseline(picks: dict[Goal, Setting], config: Config) -> dict[Goal, Setting]:
    """Under `tune`, metrics.csv shows a method that ignores k at the baseline's."""
    family = config.family(config.baseline)
    baseline = next(one for one in picks.values() if one.family == family)
    k = config.shown_at(baseline)[0]
    return {goal: one._replace(k=one.k or k) for goal, one in picks.items()}


def _entry(trial: Trial, goal: Goal) -> dict[str, Any]:
    """As JSON, which has null in place of NaN."""
    figures = {metric: trial.metrics.get((metric, l), np.nan) for metric, l in measures_of(goal)}
    known = {metric: None if np.isnan(value) else value for metric, value in figures.items()}
    return {"method": trial.setting.method, "k": trial.setting.k} | known
