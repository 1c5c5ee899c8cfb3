"""The table for a paper: methods by datasets, metrics and list lengths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.paired import PairedTests, StoredLists
from kpn_cli.report.picks import how_each_was_chosen
from kpn_cli.report.provenance import other_users_note, seeds_note
from kpn_cli.report.rows import Row
from kpn_cli.report.run import Results, Run
from kpn_cli.report.statistics import estimate
from kpn_cli.report.table import Column, ReportTable, decimals, top_rows

_RANKED = {
    "new": "Lists rank all training items that the user has not rated.",
    "next": "Lists rank all training items, also those that the user has had.",
    "basket": "Each user is here a basket from a later order, and tests cluster by order. "
    "Lists rank all training items that the basket lacks.",
}
_RELEVANT = {
    "positive": "A test rating above 0",
    "all": "Every test rating",
    "above_mean": "A test rating above the user's mean",
}


def heading(dataset: Results, l: int) -> str:
    return f"{dataset.label}, lists of {l}"


def comparison(run: Run, notes: Iterable[str] = ()) -> ReportTable:
    """Without any pick, as in a run with no metric of accuracy, a row is a mean over k."""
    rows = [dataset.best or dataset.methods for dataset in run.datasets]
    names = list(dict.fromkeys(name for found in rows for name in found))
    columns = [Column("method", "method", names)]
    for dataset, found in zip(run.datasets, rows, strict=True):
        columns += _columns(dataset, found, names)
    caption = wording.sentences(_caption(run), *dict.fromkeys(notes))
    return ReportTable("tables/comparison", "Comparison on the test part", caption, columns)


def _columns(dataset: Results, rows: Mapping[str, Row], names: Sequence[str]) -> Iterator[Column]:
    lists, by_length = StoredLists(dataset.record, dataset.lengths), dict[int, list[Column]]()
    missing = np.full((len(dataset.seeds), len(dataset.lengths)), np.nan)
    for metric in dataset.metrics:
        tests, lowest = PairedTests(lists, dataset.tested, metric), METRICS[metric].lower_is_better
        values = [rows[n].by_seed(metric, dataset.lengths) if n in rows else missing for n in names]
        found = estimate(np.stack(values, axis=1))
        for at, l in enumerate(dataset.lengths):
            mean, low, high = (one[:, at] for one in found)
            best, second = top_rows(mean, lowest)
            beats = len(best) == 1 and all(
                tests.differ(rows[names[best[0]]], rows[names[row]], l) for row in second
            )
            title, form, group = METRICS[metric].title, decimals(mean), heading(dataset, l)
            interval = (low, high) if len(dataset.seeds) > 1 else None
            by_length.setdefault(l, []).extend(
                [
                    Column(f"{dataset.name} {metric}@{l}", None, mean, interval=interval),
                    Column(None, title, mean, form, None, best, second, best * beats, group),
                ]
            )
    for columns in by_length.values():
        yield from columns


def _caption(run: Run) -> str:
    first, relevant = run.datasets[0], run.config.relevant
    setting = "Each cell is a mean over k." * (not first.best)
    if first.best and (chosen := how_each_was_chosen(first)):
        goal = first.record.goals[0]
        measure = f"{METRICS[goal.metric].title} in lists of {goal.l}"
        setting = f"Each method has the setting with its best {measure}. {chosen}"
    varies = any(row.setting is None for one in run.datasets for row in one.best.values())
    lowest = [METRICS[name].title for name in run.metrics if METRICS[name].lower_is_better]
    stars = any(one.record.splits for one in run.datasets)
    return wording.sentences(
        setting,
        "Each seed picks its own, so figures are those of that procedure." * varies,
        *dict.fromkeys(map(seeds_note, run.datasets)),
        other_users_note(first),
        "The best is bold and the second underlined.",
        f"Lower is better for {wording.listed(lowest)}." if lowest else "",
        f"A star means that the best beats the second: {wording.THE_TEST}. Only metrics that each "
        "user has are tested." * stars,
        f"{_RELEVANT.get(str(relevant), f'A test rating of at least {relevant}')} is relevant.",
        _RANKED[run.config.task],
        wording.definitions(run.metrics),
    )
