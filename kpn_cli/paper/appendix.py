"""A run's results, laid out as the paper's Appendix A-E."""

from collections.abc import Iterator
from dataclasses import replace

from kpn_cli.paper import cells
from kpn_cli.report.analysis import Analysis, analyses
from kpn_cli.report.run import Run
from kpn_cli.report.table import Table
from kpn_cli.report.tables import metric_table, write_tables


def appendix_tables(a: Analysis) -> Iterator[Table]:
    """The paper's rows in its order, and then any other methods, at its list lengths."""
    run, dataset = a.run, a.dataset
    names = dict.fromkeys(
        [*(row for row in cells.ROWS if row in dataset.methods), *dataset.methods]
    )
    order = [dataset.methods.index(name) for name in names]
    lengths = [l for l in cells.LENGTHS if l in dataset.lengths]
    for metric, number in cells.table_numbers(dataset.info["source"], run.metrics).items():
        rows = [row for row in order if metric != "overlap" or row != run.baseline]
        if rows and lengths:
            table = metric_table(a, metric, rows, lengths)
            yield replace(
                table,
                path=f"tables/appendix/table-{number:02}",
                title=f"{table.title}, laid out as the paper's Table {number}",
                columns=[replace(c, form=c.form and cells.DECIMALS) for c in table.columns],
                csv_form=cells.DECIMALS,
            )


def write_tables_and_appendix(run: Run) -> None:
    """The tables that `kpn run` writes. The caller holds the folder's lock."""
    for a in analyses(run):
        write_tables(a, appendix_tables(a))
