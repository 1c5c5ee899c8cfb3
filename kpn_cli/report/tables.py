"""The tables that every run writes."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from kpn_cli.files import file_name
from kpn_cli.report.run import DatasetResults, Run


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.12g}" if value == value else ""
    # A spreadsheet would run text that starts like a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def as_csv(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))
    return text.getvalue()


def _setting_rows(run: Run, dataset: DatasetResults) -> Iterable[list[Any]]:
    cube = np.stack([dataset.values[metric] for metric in run.metrics], axis=-1)
    for seed, method, k in np.argwhere(dataset.present).tolist():
        name, users = dataset.methods[method], dataset.splits[seed]["evaluated_users"]
        setting = [dataset.seeds[seed], name, dataset.ks[k]]
        scope = run.config.methods[name].scope
        for l, values in zip(dataset.lengths, cube[seed, method, k].tolist(), strict=True):
            yield [*setting, l, scope, users[str(dataset.ks[k])], *values]


def write_tables(run: Run) -> None:
    for dataset in run.datasets:
        place = f"tables/{file_name(dataset.name)}"
        header = ["seed", "method", "k", "l", "scope", "users", *run.metrics]
        run.folder.write(f"{place}/settings.csv", as_csv(header, _setting_rows(run, dataset)))
        for metric in run.metrics:
            cells = zip(dataset.methods, dataset.table(metric).tolist(), strict=True)
            rows = ([method, *values] for method, values in cells)
            run.folder.write(f"{place}/{metric}.csv", as_csv(["method", *dataset.lengths], rows))
