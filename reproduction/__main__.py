"""python -m reproduction [--work DIR]: makes or resumes the runs, then the results and the page."""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

from kpn_cli.errors import KpnError
from reproduction.evidence import write_evidence
from reproduction.figures import write_figures
from reproduction.runs import GRIDS, ROOT, choosing_config, grid_config, workshop
from reproduction.search import frontier_config
from reproduction.tables import filled, tables

REFERENCE, PAGE = ROOT / "results/reference", ROOT / "docs/reproduction.md"


def regenerate(work: Path, data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shop = workshop(work, Path(scratch), data)
        runs = {name: shop.run(grid_config(name)) for name in GRIDS["runs"]}
        runs["choosing"] = shop.run(choosing_config())
        runs["frontier"] = shop.run(frontier_config(runs["choosing"]))
    write_evidence(runs, REFERENCE)
    write_figures(REFERENCE)
    PAGE.write_text(filled(PAGE.read_text("utf-8"), tables(REFERENCE)), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduction", description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "results/reproduction")
    parser.add_argument("--data", type=Path, default=ROOT / "data", help="has copies of datasets")
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # It would otherwise list each font's glyphs.
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    try:
        regenerate(given.work, given.data)
    except KpnError as error:
        sys.exit(f"{error}\nAfter a change to a config or to kpn's results, delete {given.work}.")


if __name__ == "__main__":
    main()
