"""`kpn download`: fetch and verify known datasets."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kpn_cli.cli import options
from kpn_cli.config.builtin import DOWNLOAD_NAMES
from kpn_cli.errors import KpnError, quoted, suggestion

if TYPE_CHECKING:
    from kpn_cli.data.ratings import Ratings

log = logging.getLogger(__name__)

PAPER_DATASETS = ("ML", "MT", "AMZ")


@click.command(
    cls=options.Command,
    help="Download and verify known datasets.\n\n"
    f"NAME is one of: {', '.join(DOWNLOAD_NAMES)}. "
    f"The default is the paper's: {', '.join(PAPER_DATASETS)}.",
)
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.data_dir
@click.option(
    "--from",
    "origin",
    metavar="PATH_OR_URL",
    help="Take one dataset's original file from here, with the same checks. For gowalla, give the "
    "folder with its two files.",
)
def download(names: tuple[str, ...], data_dir: Path, origin: str | None) -> None:
    from kpn_cli.data.known import KNOWN

    for name in names:
        if name not in KNOWN:
            raise KpnError(
                f"{quoted(name)} is not a dataset to download. {suggestion(name, KNOWN)}"
            )
    if origin is not None and (len(names) != 1 or not origin):
        raise KpnError("--from takes one dataset's file, as in: kpn download MT --from ratings.dat")
    failed = []
    for name in dict.fromkeys(names or PAPER_DATASETS):
        try:
            _download(name, data_dir, origin)
        except KpnError as error:
            if len(names) == 1:
                raise
            log.error(error)
            failed.append(name)
    if failed:
        raise KpnError(f"Still missing: {', '.join(failed)}.")


def _download(name: str, data_dir: Path, origin: str | None) -> None:
    from kpn_cli.config.datasets import DatasetSpec
    from kpn_cli.data.download import read_known
    from kpn_cli.data.known import KNOWN
    from kpn_cli.data.preparing.prepare import prepare

    readings = read_known(KNOWN[name], data_dir, origin, repair=True)
    dataset = prepare(DatasetSpec(name=name), *readings)
    click.echo(f"{name}: {', '.join(str(part.path(data_dir)) for part in KNOWN[name].parts)}")
    if dataset.test:
        click.echo(f"  training part: {_counts(dataset.ratings)}")
        click.echo(f"  test part:     {_counts(dataset.test)}")
    else:
        click.echo(f"  before condensing: {_counts(readings[0].ratings)}")
        click.echo(f"  after condensing:  {_counts(dataset.ratings)}")
    for note in dataset.notes:
        log.info("  %s", note)


def _counts(ratings: "Ratings") -> str:
    return ", ".join(f"{count:,} {what}" for what, count in ratings.counts().items())
