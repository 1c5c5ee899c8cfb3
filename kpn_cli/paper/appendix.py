"""A run's results, laid out as the paper's Appendix A-E."""

from collections.abc import Iterator

from kpn_cli.metrics.registry import METRICS
from kpn_cli.paper import cells
from kpn_cli.paper.analysis import Analysis
from kpn_cli.report import wording
from kpn_cli.report.run import Run
from kpn_cli.report.table import Column, ReportTable, top_rows


def appendix_tables(a: Analysis) -> Iterator[ReportTable]:
    """The paper's rows in its order, and then any other methods, at its list lengths."""
    methods, lengths = a.dataset.methods, [l for l in cells.LENGTHS if l in a.dataset.lengths]
    order = [methods[name] for name in dict.fromkeys([*cells.ROWS, *methods]) if name in methods]
    for metric, number in cells.table_numbers(
        a.dataset.record.info["source"], a.run.metrics
    ).items():
        rows = [row for row in order if metric != "overlap" or row is not a.baseline]
        if rows and lengths:
            columns, lowest = a.method_columns(rows, False), METRICS[metric].lower_is_better
            for l, values in zip(
                lengths, a.by_seed(metric, rows, lengths).mean(axis=0).T, strict=True
            ):
                best, _ = top_rows(values, lowest)
                columns.append(Column(str(l), f"l = {l}", values, cells.DECIMALS, best=best))
            title = f"The paper's Table {number}: {METRICS[metric].title} on {a.label}"
            note = wording.sentences(a.averaging, "The best is bold.", a.scope_note)
            yield ReportTable(
                f"tables/appendix/table-{number:02}", title, note, columns, cells.DECIMALS
            )


def write_appendix(run: Run) -> None:
    """As CSV, for `kpn run`. The caller holds the folder's lock."""
    for dataset in run.datasets:
        if dataset.record.info["source"] in cells.DATASETS:
            for table in appendix_tables(Analysis(run, dataset)):
                run.record.folder.write(f"{table.path}.csv", table.as_csv())
