"""Settings on a seed's test part: in each window of a backtest, and at each size of basket."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from kpn_cli.config.methods import Setting
from kpn_cli.data.tasks import BASKET_SIZES, Split
from kpn_cli.experiment.evaluation import Evaluation, Evaluator
from kpn_cli.experiment.listing import Listing
from kpn_cli.experiment.stored import StoredSplit
from kpn_cli.experiment.trials import Measure, Part, Trial, means


class Window(NamedTuple):
    """A test part, and the `times` of its start and end if it is one of a backtest."""

    split: Split
    times: Sequence[str]
    coverage: Mapping[str, int] | None


class Tested(NamedTuple):
    """`trials` have the means over the windows. `evaluation` and `listing` are the last window's.

    `counts` are entries of the split's summary, and `breakdowns` of its results.
    """

    trials: list[Trial]
    counts: dict[str, Any]
    breakdowns: dict[str, Any]
    evaluation: Evaluation
    listing: Listing


def on_test_part(
    evaluator: Evaluator,
    settings: Sequence[Setting],
    measures: Sequence[Measure],
    windows: Iterator[Window],
    stored: StoredSplit,
    cuts: list[Split],
    share: float,
    keep: tuple[type, ...],
) -> Tested:
    """Each window is fitted afresh, and stored. The last is stored with the validation `cuts`."""
    count = evaluator.config.split.windows
    by_window, counts, coverage = [], [], Counter[str]()
    by_size: dict[int, list[list[Trial]]] = {}
    baskets = Counter[int]()
    for number, (target, window) in enumerate(zip(stored.windows(count), windows, strict=True), 1):
        part, is_last = Part(window.split.train.catalog.seed, "test"), number == count
        trials, evaluation, listing = replace(evaluator, file=target.lists).evaluate(
            settings, part, window.split, measures, share / count, keep * is_last
        )
        target.lists.sync()
        target.save_split(window.split, listing.candidates, cuts * is_last)
        by_window.append((dict(zip(("start", "end"), window.times, strict=False)), trials))
        counts.append(evaluation.counts())
        coverage.update(window.coverage or {})
        for size in BASKET_SIZES if evaluator.config.task == "basket" else ():
            if (rows := window.split.histories.ratings.sizes == size).any():
                by_size.setdefault(size, []).append(evaluation.trials(settings, part, rows))
                baskets[size] += int(rows.sum())
    breakdowns = {
        "windows": [
            {"window": number} | times | _figures(trials)
            for number, (times, trials) in enumerate(by_window, 1)
            if times
        ],
        "baskets": [
            {"size": size, "baskets": baskets[size]} | _figures(_mean(by_size[size]))
            for size in sorted(by_size)
        ],
    }
    summary = _total(counts) | ({"coverage": dict(coverage)} if coverage else {})
    mean = _mean([trials for _, trials in by_window])
    return Tested(mean, summary, breakdowns, evaluation, listing)


def skipped_windows(windows: list[dict[str, Any]]) -> list[str]:
    return [
        f"No user has a row from {one['end']} until {later['start']}, so no window tests that time."
        for one, later in pairwise(windows)
        if one["end"] != later["start"]
    ]


def _mean(windows: list[list[Trial]]) -> list[Trial]:
    first, trials = windows[0], [trial for window in windows for trial in window]
    if len(windows) == 1:
        return first
    found = {measure: means(trials, measure) for measure in first[0].metrics}
    return [t._replace(metrics={m: found[m][t.setting] for m in found}) for t in first]


def _total(counts: list[dict[str, Any]]) -> dict[str, Any]:
    """The last window's training part, and all the windows' test ratings."""
    added = {key: sum(one[key] for one in counts) for key in counts[0] if key.startswith("test_")}
    dropped = {why: sum(one["dropped"][why] for one in counts) for why in counts[0]["dropped"]}
    return counts[-1] | added | {"dropped": dropped}


def _figures(trials: list[Trial]) -> dict[str, Any]:
    """As JSON, by setting. It has null in place of NaN."""
    rows = [[None if np.isnan(v) else v for v in trial.metrics.values()] for trial in trials]
    return {"measures": list(trials[0].metrics), "figures": rows}
