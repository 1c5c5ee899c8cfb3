"""Everything that `kpn report` writes and prints."""

import itertools
import logging
from collections.abc import Callable, Collection
from pathlib import Path

from kpn_cli.experiment.folder import RunFolder
from kpn_cli.experiment.record import manifest_of
from kpn_cli.experiment.tables import write_tables
from kpn_cli.report.comparison import comparison
from kpn_cli.report.contents import Contents, Exhibit, contents
from kpn_cli.report.latex import as_latex
from kpn_cli.report.page import page
from kpn_cli.report.run import load_run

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
        write_tables(run.record)
        datasets = [contents(run, one) for one in run.datasets]
        for made, add in itertools.product(datasets, additions):
            add(made)
        table = comparison(run, [made.caveat for made in datasets])
        exhibits = [Exhibit(table), *(one for made in datasets for one in made.exhibits())]
        files = {name: content for one in exhibits for name, content in _files(one).items()}
        for name, content in files.items():
            folder.write(name, content)
        # A typed file name need not be valid Unicode.
        folder.write("report.html", page(run, datasets, table, files).encode(errors="replace"))
    _name_older_files(path, files)
    return "\n\n".join(made.answer.as_text() for made in datasets)


def _files(exhibit: Exhibit) -> dict[str, bytes]:
    if table := exhibit.table:
        texts = {"csv": table.as_csv(), "tex": as_latex(table)}
        return {f"{table.path}.{suffix}": text.encode() for suffix, text in texts.items()}
    if picture := exhibit.picture:
        return {f"{picture.path}.{suffix}": content for suffix, content in picture.files.items()}
    return {}


def _name_older_files(path: Path, written: Collection[str]) -> None:
    """Those of an earlier version, or those that cannot be made again without splits/."""
    found = [*path.glob("tables/**/*.tex"), *path.glob("figures/*/*.svg")]
    names = (file.relative_to(path).as_posix() for file in sorted(found))
    if older := [f"{name[:-4]}.*" for name in names if name not in written]:
        log.warning("\n  ".join(["These are no part of this report, and were left alone:", *older]))
