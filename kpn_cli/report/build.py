"""Everything that `kpn report` writes and prints."""

import logging
from collections.abc import Callable
from pathlib import Path

from kpn_cli.experiment.folder import RunFolder
from kpn_cli.report.analysis import analyses
from kpn_cli.report.contents import Contents, contents
from kpn_cli.report.findings import coverage
from kpn_cli.report.latex import as_latex
from kpn_cli.report.page import page
from kpn_cli.report.run import load_run, manifest_of
from kpn_cli.report.table import wrapped
from kpn_cli.report.tables import write_choice, write_settings

log = logging.getLogger(__name__)


def write_report(path: Path, *additions: Callable[[Contents], None]) -> str:
    """Writes the tables, the figures and report.html, and gives the text for a terminal.

    Each of `additions` may add to each dataset's contents.
    """
    folder = RunFolder(path)
    # Before locking, which would leave a file in a folder that holds no run.
    manifest_of(folder)
    with folder.locked():
        run = load_run(path)
        datasets = [contents(a) for a in analyses(run)]
        for made in datasets:
            for add in additions:
                add(made)
            _write_files(made)
        run.folder.write("report.html", page(run, datasets))
    for made in datasets:
        if made.left_alone:
            name = made.analysis.dataset.name
            heading = f"splits/ does not hold all of {name}, so these were left alone:"
            log.warning("\n  ".join([heading, *(f"{stem}.*" for stem in made.left_alone)]))
    return "\n\n".join(map(_as_text, datasets))


def _write_files(made: Contents) -> None:
    run = made.analysis.run
    write_settings(run, made.analysis.dataset)
    write_choice(made.analysis, made.analysis.splits)
    for exhibits in made.sections.values():
        for table, picture, _ in exhibits:
            if table:
                run.folder.write(f"{table.path}.csv", table.as_csv())
                run.folder.write(f"{table.path}.tex", as_latex(table))
            if picture:
                for suffix, content in picture.files.items():
                    run.folder.write(f"{picture.path}.{suffix}", content)


def _as_text(made: Contents) -> str:
    a = made.analysis
    # The tables carry the note on scopes themselves.
    notes = [note for note in (*made.caveats, coverage(a)) if note != a.scope_note]
    prose = [wrapped(" ".join(parts)) for parts in (*made.findings, notes)]
    return "\n\n".join([*(table.as_text() for table in made.printed), *prose])
