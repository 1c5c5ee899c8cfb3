"""Everything that `kpn report` writes and prints."""

import logging
from pathlib import Path

from kpn_cli.experiment.folder import RunFolder
from kpn_cli.report import detail_tables, seed_tables
from kpn_cli.report.analysis import Analysis
from kpn_cli.report.caveats import caveats, coverage
from kpn_cli.report.contents import Contents, contents
from kpn_cli.report.findings import findings
from kpn_cli.report.latex import as_latex
from kpn_cli.report.page import page
from kpn_cli.report.run import load_run, manifest_of
from kpn_cli.report.summary import summary_table
from kpn_cli.report.table import wrapped
from kpn_cli.report.tables import write_settings
from kpn_cli.report.wording import scope_note

log = logging.getLogger(__name__)


def write_report(path: Path) -> str:
    """Writes the tables, the figures and report.html, and gives the text for a terminal."""
    folder = RunFolder(path)
    # Before locking, which would leave a file in a folder that holds no run.
    manifest_of(folder)
    with folder.locked():
        run = load_run(path)
        datasets = [contents(Analysis(run, dataset)) for dataset in run.datasets]
        for made in datasets:
            _write_files(made)
        run.folder.write("report.html", page(run, datasets))
    for made in datasets:
        if made.left_alone:
            name = made.analysis.dataset.name
            heading = f"splits/ does not hold all of {name}, so these were left alone:"
            log.warning("\n  ".join([heading, *(f"{stem}.*" for stem in made.left_alone)]))
    return "\n\n".join(_as_text(made.analysis) for made in datasets)


def _write_files(made: Contents) -> None:
    run = made.analysis.run
    write_settings(run, made.analysis.dataset)
    for exhibits in made.sections.values():
        for table, picture, _ in exhibits:
            if table:
                run.folder.write(f"{table.path}.csv", table.as_csv())
                run.folder.write(f"{table.path}.tex", as_latex(table))
            if picture:
                for suffix, content in picture.files.items():
                    run.folder.write(f"{picture.path}.{suffix}", content)


def _as_text(a: Analysis) -> str:
    tables = (
        seed_tables.gains(a, a.l, a.run.main_metrics[:4]),
        detail_tables.tuned_k(a),
        detail_tables.published_differences(a),
    )
    # The tables carry the note on scopes themselves.
    notes = [note for note in (*caveats(a), coverage(a)) if note != scope_note(a.run)]
    return "\n\n".join(
        [
            summary_table(a.run, a.dataset).as_text(),
            *(table.as_text() for table in tables if table),
            *(wrapped(" ".join(finding)) for finding in findings(a)),
            wrapped(" ".join(notes)),
        ]
    )
