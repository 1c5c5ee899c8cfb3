"""The short table that a run ends with."""

from kpn_cli.metrics.registry import METRICS
from kpn_cli.report import wording
from kpn_cli.report.popularity import against_popularity
from kpn_cli.report.run import DatasetResults, Run
from kpn_cli.report.table import Column, Table, decimals, wrapped
from kpn_cli.report.tables import method_columns

_SHORT_TITLES = {"aggregate_diversity": "diversity", "gini": "Gini"}


def short_title(metric: str) -> str:
    return _SHORT_TITLES.get(metric, METRICS[metric].title)


def summary(run: Run) -> str:
    texts = (
        f"{summary_table(run, dataset).as_text()}\n{wrapped(against_popularity(run, dataset))}"
        for dataset in run.datasets
    )
    return "\n\n".join(text.rstrip() for text in texts)


def summary_table(run: Run, dataset: DatasetResults) -> Table:
    at = dataset.nearest_length()
    columns = method_columns(run, range(len(dataset.methods)))
    for metric in run.main_metrics:
        values = dataset.table(metric)[:, at]
        columns.append(Column(metric, short_title(metric), values, decimals(values)))
    return Table(
        path="",
        title=f"{wording.dataset_label(dataset)}, lists of {dataset.lengths[at]}",
        note=wording.sentences(wording.averaging(run, dataset), wording.scope_note(run)),
        columns=columns,
    )
