"""`kpn inspect`: show how a file is read, and what is in it."""

from pathlib import Path

import click

from kpn_cli.cli import options, reading
from kpn_cli.cli.wording import worded
from kpn_cli.errors import KpnError, suggestion

USUAL_K = (5, 10, 20, 40, 80, 160)


@click.command(cls=options.Command)
@click.argument("file_or_name")
@reading.read
@options.task
@options.data_dir
def inspect(file_or_name: str, read: tuple[str, ...], task: str | None, data_dir: Path) -> None:
    """Show how a file is read, what is in it, and which keys it needs.

    FILE_OR_NAME is a file or folder of ratings, or a known dataset such as MT.
    """
    from kpn_cli.config.datasets import KNOWN_NAMES, DatasetSpec
    from kpn_cli.data.advice import advise
    from kpn_cli.data.draft import Draft
    from kpn_cli.data.load import read_parts
    from kpn_cli.data.preparing.prepare import prepare
    from kpn_cli.data.summary import summary

    path = Path(file_or_name)
    if file_or_name in KNOWN_NAMES and not path.is_file():
        spec = DatasetSpec.checked({"name": file_or_name} | reading.read_keys(read))
    elif not path.suffix and len(path.parts) == 1 and not path.exists() and "*" not in path.name:
        hint = suggestion(file_or_name, KNOWN_NAMES)
        raise KpnError(f"{file_or_name} is neither a file nor a known dataset. {hint}")
    else:
        spec = reading.file_spec(path, read)
    draft = Draft(spec, may_guess=True, finds_names=True)
    parts = read_parts(draft, data_dir)
    advised = parts[0] if spec.is_known else advise(draft, parts)
    if not all(doubt.routine for doubt in draft.doubts):
        raise draft.refusal()
    if draft.doubts:
        click.echo(f"As it is, {file_or_name} is refused:")
        for doubt in draft.doubts:
            click.echo(f"  {worded(doubt)}")
        click.echo("What follows is with the dataset entry at the end.\n")
    keys, shown = (draft.keys, advised) if draft.doubts else (spec, parts[0])
    dataset = prepare(keys, shown)
    ignored = {"ignored": ", ".join(shown.ignored)} if shown.ignored else {}
    _section(f"{file_or_name} is read as", shown.description | ignored)
    click.echo("Notes")
    for note in dataset.messages or ["Nothing was dropped."]:
        click.echo(f"  {worded(note)}")
    click.echo()
    ratings = dataset.prepared
    _section("It holds", summary(ratings))

    from kpn_cli.data.coverage import covered
    from kpn_cli.data.splits import latest_coverage, numbered
    from kpn_cli.models.neighborhood.model import candidate_counts

    if later := latest_coverage(dataset):
        click.echo(f"In its latest rows\n  {covered(later, task or 'new')}\n")
    counts = candidate_counts(numbered(ratings, None, 0).train, max(USUAL_K) + 1)
    shares = {f"k = {k}": f"{(counts > k).sum():,} ({(counts > k).mean():.0%})" for k in USUAL_K}
    _section("Users with more than k candidate neighbours, under the default model", shares)
    click.echo("With k or fewer candidates, every way of choosing k of them chooses the same.")
    if draft.findings:
        click.echo("\nWorth changing")
        for finding in draft.findings:
            click.echo(f"  {finding}")
    if draft.findings or draft.doubts:
        click.echo("\nPaste this into a config in the current folder:\n")
        click.echo(draft.entry().as_config())


def _section(title: str, entries: dict[str, str]) -> None:
    click.echo(title)
    for key, value in entries.items():
        click.echo(f"  {key:<18}{value}")
    click.echo()
