"""`kpn inspect`: show how a file is read, and what is in it."""

from functools import partial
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
    """Show how a file is read, what is in it, and which keys it needs.

    FILE_OR_NAME is a file or folder of ratings, or a known dataset such as MT.
    """
    from kpn_cli.config.datasets import KNOWN_NAMES, DatasetSpec
    from kpn_cli.data.advice import advised, first_reading
    from kpn_cli.data.entries import config_entry
    from kpn_cli.data.load import dataset_of, read_parts
    from kpn_cli.data.summary import summary

    path = Path(file_or_name)
    if file_or_name in KNOWN_NAMES and not path.is_file():
        spec = DatasetSpec.checked({"name": file_or_name} | reading.read_keys(read))
    elif not path.suffix and len(path.parts) == 1 and not path.exists() and "*" not in path.name:
        hint = suggestion(file_or_name, KNOWN_NAMES)
        raise KpnError(f"{file_or_name} is neither a file nor a known dataset. {hint}")
    else:
        spec = reading.file_spec(path, read)
    reader = partial(read_parts, data_dir=data_dir)
    first = first_reading(spec, reader)
    advice = advised(first, reader)
    if not all(problem.routine for problem in advice.problems):
        raise advice.refusal()
    if advice.problems:
        click.echo(f"As it is, {file_or_name} is refused:")
        for problem in advice.problems:
            click.echo(f"  {problem}")
        click.echo("What follows is with the dataset entry at the end.\n")
    shown = advice if advice.problems else first
    as_read = shown.parts[0]
    dataset = dataset_of(shown.spec, as_read)
    _section(f"{file_or_name} is read as", as_read.how)
    click.echo("Notes")
    for note in dataset.notes or ["Nothing was dropped."]:
        click.echo(f"  {note}")
    click.echo()
    ratings = dataset.prepared
    _section("It holds", summary(ratings))

    from kpn_cli.data.splits import numbered
    from kpn_cli.models.neighborhood.model import candidate_counts

    counts = candidate_counts(numbered(ratings, None, 0).train, max(USUAL_K) + 1)
    shares = {f"k = {k}": f"{(counts > k).sum():,} ({(counts > k).mean():.0%})" for k in USUAL_K}
    _section("Users with more than k candidate neighbours, under the default model", shares)
    click.echo("With k or fewer candidates, every way of choosing k of them chooses the same.")
    if advice.findings:
        click.echo("\nWorth changing")
        for finding in advice.findings:
            click.echo(f"  {finding}")
    if advice.findings or advice.problems:
        click.echo("\nPaste this into a config in the current folder:\n")
        click.echo(config_entry(advice.spec), nl=False)


def _section(title: str, entries: dict[str, str]) -> None:
    click.echo(title)
    for key, value in entries.items():
        click.echo(f"  {key:<18}{value}")
    click.echo()
