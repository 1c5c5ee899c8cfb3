"""The answer's rows in each window of a backtest, and at each size of basket."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report.rows import Row
from kpn_cli.report.run import Results
from kpn_cli.report.statistics import Values
from kpn_cli.report.table import Column, ReportTable, decimals


def sliced(dataset: Results, kind: str, rows: Sequence[Row]) -> tuple[list[dict[str, Any]], Values]:
    """The labels of the `windows` or `baskets`, and [slice, row]: the mean over the row's seeds."""
    labels: dict[int, dict[str, Any]] = {}
    figures: dict[Any, float] = {}
    for label, trials in dataset.record.slices(kind):
        labels.setdefault(number := next(iter(label.values())), label)
        measure = dataset.metric, dataset.l
        figures |= {(number, t.part.seed, t.setting.key): t.metrics[measure] for t in trials}
    values = [
        np.mean([figures.get((number, t.part.seed, t.setting.key), np.nan) for t in row.trials])
        for number in labels
        for row in rows
    ]
    return list(labels.values()), np.reshape(values, (len(labels), len(rows)))


def _table(dataset: Results, kind: str, name: str, what: str, note: str) -> ReportTable | None:
    labels, values = sliced(dataset, kind, dataset.featured)
    if not (labels and dataset.featured):
        return None
    columns = [Column(key, key, [str(one[key]) for one in labels]) for key in labels[0]]
    for row, figures in zip(dataset.featured, values.T, strict=True):
        columns.append(Column(row.name, row.label(), figures, decimals(values.ravel())))
    title = f"{METRICS[dataset.metric].title} {what} on {dataset.label}, lists of {dataset.l}"
    return ReportTable(f"{dataset.tables}/{name}", title, note, columns)


def backtest(dataset: Results) -> ReportTable | None:
    note = "Each setting is fitted again on all the rows before a window's start."
    return _table(dataset, "windows", "backtest", "in each window", note)


def basket_sizes(dataset: Results) -> ReportTable | None:
    note = "So many items of an order are shown. Only larger orders give larger baskets."
    return _table(dataset, "baskets", "basket_sizes", "by the basket's size", note)


def range_columns(dataset: Results) -> list[Column]:
    """For the answer: its rows' worst and best window."""
    labels, values = sliced(dataset, "windows", dataset.featured)
    if len(labels) < 2:
        return []
    low, high, form = values.min(axis=0), values.max(axis=0), decimals(values.ravel())
    texts = [f"{a:{form}} to {b:{form}}" for a, b in zip(low, high, strict=True)]
    return [
        Column(None, f"over {len(labels)} windows", texts),
        Column("lowest_window", None, low),
        Column("highest_window", None, high),
    ]
