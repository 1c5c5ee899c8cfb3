"""`kpn inspect`: show how a file is read, and what is in it."""

from pathlib import Path

import click

from kpn_cli.cli import options, reading
from kpn_cli.errors import KpnError, suggestion

USUAL_K = (5, 10, 20, 40, 80, 160)


@click.command(cls=options.Command)
@click.argument("file_or_name")
@reading.read
@options.data_dir
def inspect(file_or_name: str, read: tuple[str, ...], data_dir: Path) -> None:
    """Show how a file is read, and what is in it.

    FILE_OR_NAME is a file of ratings, or a known dataset such as MT.
    """
    from kpn_cli.config.datasets import KNOWN_NAMES, DatasetSpec
    from kpn_cli.data.load import dataset_of, read_main_part
    from kpn_cli.data.summary import summary

    path = Path(file_or_name)
    if file_or_name in KNOWN_NAMES and not path.is_file():
        spec = DatasetSpec.checked({"name": file_or_name} | reading.read_keys(read))
    elif not path.suffix and len(path.parts) == 1 and not path.exists():
        advice = suggestion(file_or_name, KNOWN_NAMES)
        raise KpnError(f"{file_or_name} is neither a file nor a known dataset. {advice}")
    else:
        spec = reading.file_spec(path, read)
    as_read = read_main_part(spec, data_dir)
    dataset = dataset_of(spec, as_read)
    _section(f"{file_or_name} is read as", as_read.how)
    click.echo("Notes")
    for note in dataset.notes or ["Nothing was dropped."]:
        click.echo(f"  {note}")
    click.echo()
    ratings = dataset.ratings.merged()
    _section("It holds", summary(ratings))

    from kpn_cli.data.splits import numbered
    from kpn_cli.models.neighborhood.model import candidate_counts

    counts = candidate_counts(numbered(ratings, None, 0).train)
    shares = {f"k = {k}": f"{(counts > k).sum():,} ({(counts > k).mean():.0%})" for k in USUAL_K}
    _section("Users with more than k candidate neighbours, under the default model", shares)
    click.echo("With k or fewer candidates, every way of choosing k of them chooses the same.")


def _section(title: str, entries: dict[str, str]) -> None:
    click.echo(title)
    for key, value in entries.items():
        click.echo(f"  {key:<18}{value}")
    click.echo()
