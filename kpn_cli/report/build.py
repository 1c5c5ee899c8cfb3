"""Everything that `kpn report` writes and prints."""

import logging
from collections.abc import Callable
from pathlib import Path

from kpn_cli.experiment.folder import RunFolder
from kpn_cli.report.analysis import analyses
from kpn_cli.report.best_tables import across_datasets
from kpn_cli.report.contents import Contents, Exhibit, contents
from kpn_cli.report.latex import as_latex
from kpn_cli.report.page import page
from kpn_cli.report.run import load_run, manifest_of
from kpn_cli.report.tables import write_records

log = logging.getLogger(__name__)


def write_report(path: Path, *additions: Callable[[Contents], None]) -> str:
    """Writes the tables, the figures and report.html, and gives the answers for a terminal.

    Each of `additions` may add to each dataset's contents.
    """
    folder = RunFolder(path)
    # Before locking, which would leave a file in a folder that holds no run.
    manifest_of(folder)
    with folder.locked():
        run = load_run(folder)
        datasets = [contents(a) for a in analyses(run)]
        across = across_datasets([made.comparison for made in datasets])
        exhibits = [Exhibit(across)]
        for made in datasets:
            for add in additions:
                add(made)
            write_records(made.analysis)
            exhibits += [Exhibit(made.answer.table), made.answer_figure or Exhibit()]
            exhibits += [exhibit for section in made.sections.values() for exhibit in section]
        files = {name: content for one in exhibits for name, content in _files(one).items()}
        for name, content in files.items():
            folder.write(name, content)
        # A typed file name need not be valid Unicode.
        folder.write("report.html", page(run, datasets, across, files).encode(errors="replace"))
    for made in datasets:
        if made.left_alone:
            name = made.analysis.dataset.name
            heading = f"splits/ does not hold all of {name}, so these were left alone:"
            log.warning("\n  ".join([heading, *(f"{stem}.*" for stem in made.left_alone)]))
    return "\n\n".join(made.answer.as_text() for made in datasets)


def _files(exhibit: Exhibit) -> dict[str, bytes]:
    if table := exhibit.table:
        texts = {"csv": table.as_csv(), "tex": as_latex(table)}
        return {f"{table.path}.{suffix}": text.encode() for suffix, text in texts.items()}
    if picture := exhibit.picture:
        return {f"{picture.path}.{suffix}": content for suffix, content in picture.files.items()}
    return {}
